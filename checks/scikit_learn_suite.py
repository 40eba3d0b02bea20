"""Run scikit-learn's own tests from its installed copy, with fastreg's classes in place of its own.

Tests that fail for a reason in `EXPECTED` are counted by reason. Any other failure fails the run.
"""

import sys
from collections import Counter

import pytest
from sklearn import linear_model, neural_network

import fastreg

MODULES = [
    *(
        f"linear_model.tests.test_{name}"
        for name in ("coordinate_descent", "sparse_coordinate_descent", "ridge", "logistic")
    ),
    "neural_network.tests.test_mlp",
]
EXPECTED = {  # each reason but the first is on the manual's page of differences; the names lack their "test_"
    "private API": """
        lassoCV_does_not_set_precompute logistic_cv_multinomial_score logreg_predict_proba_multinomial fit gradient
        learning_rate_warmstart adaptive_learning_rate n_iter_no_change n_iter_no_change_inf get_default_scorer
        ridge_array_api_support_tag""",
    "the same error in other words": """
        enet_nonfinite_params lassocv_alphas_validation ridge_individual_penalties ridgecv_alphas_validation nan
        raises_value_error_if_sample_weights_greater_than_1d inconsistent_input nonfinite_params warm_start
        passing_params_without_enabling_metadata_routing ridgecv_alphas_zero
        logistic_regression_passing_params_without_enabling_metadata_routing""",
    "no error or warning that is particular to one solver or hint": """
        lasso_alpha_warning elasticnet_precompute_incorrect_gram check_input_false
        enet_copy_X_False_check_input_False overridden_gram_matrix regularization_limits_ridge_gcv
        ridge_fit_intercept_sparse_error lbfgs_solver_error ridge_fit_intercept_sparse_sag
        ridge_positive_error_test check_solver_option liblinear_dual_random_state large_sparse_matrix
        liblinear_with_large_values newton_cholesky_fallback_to_lbfgs liblinear_multiclass_raises tags""",
    "no deprecation warnings": """
        path_function_deprecated_n_alphas lr_scoring_warns C_deprecated Cs_deprecated liblinear_deprecated
        dual_deprecated intercept_scaling_deprecated""",
    "works where scikit-learn refuses": """
        multioutput_enetcv_error enet_l1_ratio cv_estimators_reject_params_with_no_routing_enabled
        lr_cv_scores_differ_when_sample_weight_is_requested early_stopping_stratified minimum_input_sample_size""",
    "refuses what scikit-learn ignores or lets through": """
        mlp_diverging_loss zero_max_iter""",
    "tol, max_iter and n_iter_ mean something else": """
        lasso_dual_gap 1d_multioutput_enet_and_multitask_enet_cv 1d_multioutput_lasso_and_multitask_lasso_cv n_iter
        warm_start_convergence enet_coordinate_descent_raises_convergence max_iter warm_start_newton_solver
        logistic_regression_sample_weights LogisticRegressionCV_on_folds enet_coordinate_descent_sparse""",
    "automatic grids, and the larger alpha first": """
        uniform_targets dense_sparse multinomial_cv_iris ridge_loo_cv_asym_scoring logistic_cv_mock_scorer""",
    "coefficients are float64": """
        enet_float_precision dtype_match dtype_match_cholesky mlp_param_dtypes""",
    "left out": """
        sparse_dense_descent_paths sparsify logistic_cv logistic_cv_folds_with_classes_missing
        logistic_regression_callback_support logistic_regression_callback_fitted_estimator
        logistic_regression_callback_support_warning enet_cd_screening_with_warm_start_at_optimum
        use_legacy_attributes_deprecated logistic_regression_fit_stopped_by_callback
        logistic_regression_callback_max_iter_convergence_warning logistic_regression_callback_metadata
        logistic_regression_callbacks_receive_sample_weight""",
    "the network's tanh, standardized y, logarithms and progress bar": """
        predict_proba_multilabel verbose_sgd mlp_regressor_dtypes_casting mlp_loading_from_joblib_partial_fit""",
}


class Tally:
    def __init__(self):
        self.counts, self.surprises, self.failed = Counter(), [], set()

    def pytest_runtest_logreport(self, report):
        if report.when == "call" and report.passed:
            self.counts["passed"] += 1
        elif report.failed:
            name = report.nodeid.partition("::")[2]
            stem = name.partition("[")[0].removeprefix("test_")
            self.failed.add(stem)
            reason = next((reason for reason, names in EXPECTED.items() if stem in names.split()), None)
            self.counts[reason or "UNEXPECTED"] += 1
            if reason is None:
                self.surprises.append(f"{name}: {' '.join(report.longrepr.reprcrash.message.split())[:200]}")


def main():
    for module in linear_model, neural_network:
        for name in set(module.__all__) & set(fastreg.__all__):
            setattr(module, name, getattr(fastreg, name))
    tally = Tally()
    options = ["-q", "--tb=line", "--no-summary", "--config-file=/dev/null", "-p", "no:cacheprovider", *sys.argv[1:]]
    pytest.main([*options, "--pyargs", *(f"sklearn.{module}" for module in MODULES)], [tally])
    print(*tally.surprises, *(f"{count:6} {reason}" for reason, count in tally.counts.most_common()), sep="\n")
    if mended := set(" ".join(EXPECTED.values()).split()) - tally.failed:
        print("Listed, but did not fail:", *sorted(mended))
    sys.exit(bool(tally.surprises) or not tally.counts["passed"])


if __name__ == "__main__":
    main()
