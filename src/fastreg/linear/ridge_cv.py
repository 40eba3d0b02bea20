"""Ridge regression, with alpha chosen by exact leave-one-out or by folds."""

from typing import Any, Self

import numpy as np

from .._data.arrays import is_dask
from .._data.columns import feature_names
from .._data.regression import RowRegression
from .._data.sample import Sample
from .._parameters import check_choice, check_flag
from .._progress import reporting
from .._threads import thread_team
from .._typing import Data, Floats
from .grid import AutomaticGrid, check_grid
from .path import finish_path, fitted_at
from .penalty import shared_options
from .ridge import Ridge
from .selection.base import forget
from .selection.leave_one_out import LeaveOneOutTrial
from .selection.regressor import CURVE_LABELS, CrossValidatedRegressor
from .selection.search import search
from .stopping import DEFAULT_MAX_ITER


class RidgeCV(CrossValidatedRegressor):
    """`Ridge`, with alpha chosen by leave-one-out, exactly and for the whole grid from one decomposition.

    Parameters
    ----------
    alphas : array-like, default=None
        None is an automatic grid of 100 that follows the data's scale, and goes on as `ElasticNetCV`'s does.
    scoring : str or callable, default=None
        Any scikit-learn score; leave-one-out applies it to all the left-out predictions at once. None is the mean
        squared error for leave-one-out, and R2 for folds.
    cv : int, splitter or iterable, default=None
        None is leave-one-out, which leaves out a row with all its weight and takes `standardize`'s scales from all
        rows. `positive` and `bounds` need folds, as does a sparse X with over 10,000 rows and columns.
    store_cv_results : bool, default=False
        Keep `cv_results_`. Leave-one-out only.
    alpha_per_target : bool, default=False
        Choose the best alpha for each target. Leave-one-out only.
    rule, n_jobs, verbose
        As in `ElasticNetCV`. Under leave-one-out only the squared error has a standard error.
    fit_intercept, max_iter, tol, positive, standardize, penalty_factors, bounds
        As in `Ridge`.
    gcv_mode
        Accepted as in scikit-learn. It does not change the answer.

    Attributes
    ----------
    alpha_, best_score_ : float, or ndarray of shape (n_targets,) with `alpha_per_target`
    cv_results_ : ndarray of shape (n_samples, n_alphas) or (n_samples, n_targets, n_alphas)
        The weighted squared errors or, with `scoring`, the predictions; in the order of `alphas` if that was given.
    alphas_, alpha_min_, alpha_1se_, path_, mean_scores_, standard_errors_
        As in `ElasticNetCV`; with folds, so are `mse_path_` and `selection_frequency_`.
    coef_, intercept_, support_, standardized_coef_, dual_gap_, n_iter_, n_features_in_, feature_names_in_
        As in `ElasticNet`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from fastreg import RidgeCV
    >>> RidgeCV([1e-3, 1e-2, 1e-1, 1]).fit(*load_diabetes(return_X_y=True)).alpha_
    0.01
    """

    def __init__(
        self,
        alphas: Any = None,
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
        max_iter: int = DEFAULT_MAX_ITER,
        tol: float = 1e-6,
        positive: bool = False,
        standardize: bool = False,
        penalty_factors: Data = None,
        bounds: tuple[Data, Data] | None = None,
        rule: str = "min",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.gcv_mode = gcv_mode
        self.store_cv_results = store_cv_results
        self.alpha_per_target = alpha_per_target
        self.max_iter = max_iter
        self.tol = tol
        self.positive = positive
        self.standardize = standardize
        self.penalty_factors = penalty_factors
        self.bounds = bounds
        self.rule = rule
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Data, y: Data, sample_weight: Data = None, **params: Any) -> Self:
        """Choose alpha and fit on all rows, with arguments as in `ElasticNetCV.fit`."""
        check_choice("gcv_mode", self.gcv_mode, (None, "auto", "svd", "eigen"))
        for name in "store_cv_results", "alpha_per_target":
            if check_flag(name, getattr(self, name)) and self.cv is not None:
                raise ValueError(f"cv!=None and {name}=True are incompatible: it needs leave-one-out.")
        model = Ridge(**shared_options(self))
        model._check_parameters()
        grid = check_grid(100 if self.alphas is None else np.atleast_1d(self.alphas), None)
        if self.cv is None:
            if is_dask(X):
                raise ValueError("Leave-one-out needs the rows, which Dask input never gathers. Pass cv=5, say.")
            sample = Sample(X, y, sample_weight, self.fit_intercept)
            self._fit_leave_one_out(X, sample, model, grid, self._route(sample_weight, sample.weights, params))
        else:
            self._fit_folds((X, y, sample_weight), params, [model], grid, "r2")
            forget(self, "cv_results_")
        return self

    def _fit_leave_one_out(
        self, X: Data, sample: Sample, model: Ridge, grid: Floats | AutomaticGrid, routed: tuple[Any, Any]
    ) -> None:
        if routed[0]:
            raise ValueError("Leave-one-out takes no groups. Pass a splitter such as cv=GroupKFold().")
        if self.rule == "1se" and (self.scoring is not None or self.alpha_per_target):
            raise ValueError('Under leave-one-out, rule="1se" needs the default scoring and one alpha for all targets.')
        names, per_target = feature_names(X), self.alpha_per_target and sample.Y.shape[1] > 1
        scoring = None if self.scoring is None else self._scoring(None, None, sample.n_rows, routed[1])
        with thread_team(sample.effort, n_jobs=self.n_jobs) as team, reporting(team, self.verbose, len(grid), "alpha"):
            problem = RowRegression(sample, team, wants_gram=sample.n_features < sample.n_rows)
            trial = LeaveOneOutTrial(model, problem, scoring, per_target, self.store_cv_results)
            choice = search([trial], grid)
        assert trial.path is not None
        index: Any = self._keep_choice(choice, CURVE_LABELS["neg_mean_squared_error"])
        if per_target:
            index = trial.scores.argmax(axis=0)
            self.alpha_, self.best_score_ = trial.alphas[index], trial.scores.max(axis=0)
        self._adopt(fitted_at(trial.path, index), sample.is_flat, names)
        self.alphas_, self.path_ = trial.alphas, finish_path(trial.path, sample.is_flat, names)
        forget(self, "cv_results_", "mse_path_", "selection_frequency_")
        if self.store_cv_results:
            given = trial.alphas if self.alphas is None else np.array(self.alphas, np.float64, ndmin=1)
            results = trial.results[..., np.searchsorted(-trial.alphas, -given)]
            self.cv_results_ = results[:, 0] if sample.is_flat else results
