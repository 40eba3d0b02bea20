"""Whole paths: `regularization_path`, and scikit-learn's two functions on top of it."""

from typing import Any

import numpy as np

from .._data.arrays import as_numbers
from .._typing import Data
from .elastic_net import ElasticNet
from .grid import check_grid
from .least_squares import PenalizedRegressor
from .logistic import LogisticRegression
from .path import Path
from .penalty import SHARED_OPTIONS
from .ridge import Ridge
from .ridge_gd import RidgeGD


def regularization_path(
    estimator: PenalizedRegressor | LogisticRegression | RidgeGD,
    X: Data,
    y: Data,
    *,
    alphas: Any = 100,
    eps: float | None = None,
    sample_weight: Data = None,
    verbose: bool = False,
) -> Path:
    """Fit a linear model at many alphas, for little more than the price of the smallest.

    Each point equals the estimator's own fit at that alpha, and carries the same certificate.

    Parameters
    ----------
    estimator : a linear model of fastreg
        Gives every setting but alpha. It is not changed.
    X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
    y : array-like of shape (n_samples,) or (n_samples, n_targets)
    alphas : int or array-like, default=100
        The alphas, or how many to choose. An automatic grid starts at the least alpha that makes every penalized
        coefficient zero, counting `l1_ratio` as at least 1e-3, and is evenly spaced in the logarithm.
    eps : float, default=None
        An automatic grid's last alpha, as a share of its first. None is 1e-3, or 1e-2 with more columns than rows.
        For `Ridge` and L2 logistic regression, the grid runs from where nothing is fitted to where every column has
        all but its full effect.
    sample_weight : array-like of shape (n_samples,), default=None
    verbose : bool, default=False
        Show a progress bar.

    Returns
    -------
    Path

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from fastreg import Lasso, regularization_path
    >>> path = regularization_path(Lasso(), *load_diabetes(return_X_y=True), alphas=5)
    >>> path.n_nonzero
    array([ 0,  4,  7,  9, 10])
    """
    if isinstance(estimator, RidgeGD):  # the same objective
        estimator = Ridge(fit_intercept=estimator.fit_intercept, standardize=estimator.standardize, tol=estimator.tol)
    if not isinstance(estimator, PenalizedRegressor | LogisticRegression):
        raise TypeError(
            f"estimator must be one of fastreg's linear models, such as fastreg.Lasso(), but is {estimator!r}."
        )
    return estimator._path(X, y, check_grid(alphas, eps), sample_weight, verbose)


def enet_path(
    X: Data,
    y: Data,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    n_alphas: int = 100,
    alphas: Any = None,
    precompute: Any = "auto",
    Xy: Data = None,
    copy_X: bool = True,
    coef_init: Data = None,
    verbose: bool | int = False,
    return_n_iter: bool = False,
    positive: bool = False,
    check_input: bool = True,
    **params: Any,
) -> tuple[Any, ...]:
    """The elastic net's path without an intercept, as scikit-learn's function of this name returns it.

    Parameters
    ----------
    X, y, eps, alphas
        As in `regularization_path`. y must be a single target.
    l1_ratio, positive
        As in `ElasticNet`.
    n_alphas : int, default=100
        The size of the automatic grid, where `alphas` is None.
    coef_init : array-like of shape (n_features,), default=None
        Where to start.
    return_n_iter : bool, default=False
    verbose : bool, default=False
        Show a progress bar.
    precompute, Xy, copy_X, check_input
        Accepted as in scikit-learn. They do not change the answer.
    **params
        `sample_weight`, and `ElasticNet`'s `tol`, `max_iter`, `standardize`, `penalty_factors` or `bounds`.

    Returns
    -------
    alphas : ndarray of shape (n_alphas,)
    coefs : ndarray of shape (n_features, n_alphas)
    dual_gaps : ndarray of shape (n_alphas,)
    n_iters : list of int
        Only with `return_n_iter`.

    Examples
    --------
    >>> from fastreg import enet_path
    >>> enet_path([[1, 0], [0, 1]], [3, 1], alphas=[2, 1])[1].round(6)
    array([[0.333333, 1.      ],
           [0.      , 0.      ]])
    """
    if np.ndim(y) == 2 and np.shape(y)[1] > 1:
        raise ValueError(
            "For several targets scikit-learn's path functions use the multi-task penalty, which fastreg does not "
            "have. For an independent path for each target, use regularization_path."
        )
    sample_weight = params.pop("sample_weight", None)
    for hint in "do_screening", "early_stopping":
        params.pop(hint, None)
    if unknown := params.keys() - {"random_state", "selection", *SHARED_OPTIONS} | params.keys() & {"fit_intercept"}:
        raise ValueError(
            f"Unexpected parameters in params: {sorted(unknown)}. For an intercept, use regularization_path."
        )
    model = ElasticNet(l1_ratio=l1_ratio, fit_intercept=False, positive=positive, **params)
    start = None if coef_init is None else np.array(as_numbers(coef_init, "coef_init"), np.float64, order="C", ndmin=2)
    path = model._path(X, y, check_grid(n_alphas if alphas is None else alphas, eps), sample_weight, verbose, start)
    result = path.alphas, np.moveaxis(path.coefs, 0, -1), path.dual_gaps.ravel()
    return (*result, path.n_iters.ravel().tolist()) if return_n_iter else result


def lasso_path(X: Data, y: Data, **options: Any) -> tuple[Any, ...]:
    """The lasso's path without an intercept: `enet_path` with ``l1_ratio=1``, and its other parameters.

    Examples
    --------
    >>> from fastreg import lasso_path
    >>> lasso_path([[1, 0], [0, 1]], [3, 1], alphas=[1, 0.25])[1].round(6)
    array([[1. , 2.5],
           [0. , 0.5]])
    """
    return enet_path(X, y, l1_ratio=1.0, **options)
