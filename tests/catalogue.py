"""The estimators that every shared test runs on, with penalties weak enough to leave their coefficients alive."""

import pytest
from sklearn.base import clone

import fastreg

SOLVERS = [fastreg.Lasso(0.01), fastreg.ElasticNet(0.01), fastreg.Ridge(0.1)]
REGRESSORS = [
    *SOLVERS,
    fastreg.RidgeGD(0.1, tol=1e-14),
    fastreg.LassoCV(alphas=10),
    fastreg.RidgeCV(),
    fastreg.RidgeCV(cv=3),
]


def each(estimators):
    """Run a test with a fresh `model` for each estimator."""
    return pytest.mark.parametrize("model", estimators, ids=repr, indirect=True)


def fitted(model, X, y, sample_weight=None, **options):
    return clone(model).set_params(**options).fit(X, y, sample_weight=sample_weight)
