"""The estimators that shared tests run on, with penalties weak enough to leave their coefficients alive."""

import dask.array
import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier

import fastreg


class Streamed(fastreg.ElasticNet):
    """Takes its rows in two chunks, where they can be cut."""

    def fit(self, X, y, sample_weight=None):
        stream, weights = fastreg.ElasticNet(**self.get_params()), sample_weight
        if isinstance(X, np.ndarray) and len(X) == len(y) == len(y if weights is None else weights) > 9:
            stream.partial_fit(X[-9:], y[-9:], None if weights is None else weights[-9:])
            X, y, weights = X[:-9], y[:-9], None if weights is None else weights[:-9]
        vars(self).update(vars(stream.partial_fit(X, y, weights)))
        return self


class Partitioned(fastreg.Ridge):
    """Takes its rows through Dask."""

    def fit(self, X, y, sample_weight=None):
        X = dask.array.from_array(X.tocsr() if sparse.issparse(X) else X, chunks=(25, -1), asarray=False)
        return super().fit(X, y, sample_weight)


SOLVERS = [fastreg.Lasso(0.01), fastreg.ElasticNet(0.01), fastreg.Ridge(0.1)]
CHOOSERS = [fastreg.LassoCV(alphas=10), fastreg.ElasticNetCV(alphas=5), fastreg.RidgeCV(), fastreg.RidgeCV(cv=3)]
REGRESSORS = [*SOLVERS, fastreg.RidgeGD(0.1, tol=1e-14), *CHOOSERS]
CLASSIFIERS = [
    fastreg.LogisticRegression(),
    fastreg.LogisticRegression(l1_ratio=0.9),
    fastreg.LogisticRegressionCV(Cs=4, cv=3, tol=1e-12),
]
FROM_MOMENTS = [Streamed(0.01), Partitioned(0.1)]
LINEAR = [*REGRESSORS, *CLASSIFIERS, *FROM_MOMENTS]
_BRIEF = {"hidden_layer_sizes": 5, "tol": 1e9, "n_iter_no_change": 2, "random_state": 0}
OTHERS = [
    fastreg.MLPRegressor(**_BRIEF),
    fastreg.MLPClassifier(**_BRIEF),
    fastreg.EarlyStopping(fastreg.RidgeGD(), patience=2, min_delta=1e9, random_state=0),
    fastreg.Standardizer(with_mean=False),
]
EVERY = [*REGRESSORS, *CLASSIFIERS, *OTHERS]


def each(estimators):
    """Run a test with a fresh `model` for each estimator."""
    return pytest.mark.parametrize("model", estimators, ids=repr, indirect=True)


def fitted(model, X, y, sample_weight=None, **options):
    return clone(model).set_params(**options).fit(X, y, sample_weight=sample_weight)


def target(model, y):
    """y, or for a classifier its two halves."""
    return (y > np.median(y)) * 1.0 if is_classifier(model) else y


def respond(model, X):
    """The numbers that a fitted model gives for X."""
    method = next(name for name in ("transform", "predict_proba", "predict") if hasattr(model, name))
    result = getattr(model, method)(X)
    return result.toarray() if sparse.issparse(result) else result
