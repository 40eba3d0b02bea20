"""scikit-learn's checks of an estimator, with no expected failures."""

import pytest
from sklearn.base import BaseEstimator
from sklearn.utils.estimator_checks import estimator_checks_generator

import fastreg
from fastreg import EarlyStopping, MLPClassifier, MLPRegressor

KINDS = [kind for kind in vars(fastreg).values() if isinstance(kind, type) and issubclass(kind, BaseEstimator)]
NETWORKS = MLPClassifier, MLPRegressor
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning", "ignore:fit keeps no moments")


def parametrize_with_checks(estimators):
    pairs = [pair for estimator in estimators for pair in estimator_checks_generator(estimator)]
    return pytest.mark.parametrize(
        ("estimator", "check"), pairs, ids=lambda part: getattr(part, "func", type(part)).__name__
    )


@parametrize_with_checks(
    [
        *(kind() for kind in KINDS if kind not in (EarlyStopping, *NETWORKS)),
        fastreg.RidgeCV(cv=3),
        fastreg.Standardizer(with_mean=False),
    ]
)
@pytest.mark.filterwarnings("ignore:The least populated class")
def test_estimators_that_converge(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(
    [
        *(kind() for kind in NETWORKS),
        MLPRegressor(10, solver="lbfgs", max_iter=15),
        *(EarlyStopping(kind(20, learning_rate_init=0.05, random_state=0), max_epochs=25) for kind in NETWORKS),
    ]
)
def test_estimators_that_run_out_of_epochs(estimator, check):
    check(estimator)
