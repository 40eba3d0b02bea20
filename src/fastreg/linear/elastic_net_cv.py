"""The lasso and the elastic net, with alpha chosen by cross-validation."""

from typing import Any, Self

import numpy as np

from .._typing import Data
from .elastic_net import ElasticNet
from .grid import check_grid
from .least_squares import PenalizedRegressor
from .penalty import shared_options
from .selection.regressor import CrossValidatedRegressor
from .stopping import DEFAULT_MAX_ITER


class ElasticNetCV(CrossValidatedRegressor):
    """`ElasticNet`, with alpha and `l1_ratio` chosen by cross-validation.

    On tall data with disjoint folds, X is read once. Otherwise the folds run on threads, with no copy of a dense X.
    `standardize=True` scales inside each training fold. Several targets share one alpha.

    Parameters
    ----------
    l1_ratio : float or list of float, default=0.5
    eps : float, default=None
        As in `regularization_path`.
    alphas : int or array-like, default=100
        An array is used as it is, with a warning if the best is at its end. A count starts as `regularization_path`'s
        grid and goes on at that spacing: until it is well below the alpha at which the column of least scale could
        enter, and then for as long as the best alpha is its last. It goes no further once the model explains 99.9% of
        the training variance, or has stopped changing.
    n_alphas : int, default=None
        Another name for a count.
    cv : int, splitter or iterable, default=None
        None is 5 consecutive folds. A fold whose test or training weights are all zero is left out.
    scoring : str or callable, default=None
        Any scikit-learn score. None is the mean squared error.
    rule : {"min", "1se"}, default="min"
        Take the best alpha, or the largest whose score is within one standard error of the best.
    n_jobs : int, default=None
        The number of threads. None is as many as BLAS may use.
    verbose : bool, default=False
        Show a progress bar.
    fit_intercept, max_iter, tol, positive, standardize, penalty_factors, bounds
        As in `ElasticNet`.
    precompute, copy_X, random_state, selection
        Accepted as in scikit-learn. They do not change the answer.

    Attributes
    ----------
    alpha_, l1_ratio_ : float
        Those chosen.
    alpha_min_, alpha_1se_ : float
        What each rule chooses.
    alphas_ : ndarray of shape (n_alphas,)
        Every alpha tried. Automatic grids for a list of `l1_ratio` have a row each.
    mse_path_ : ndarray of shape (n_alphas, n_folds) or (n_l1_ratios, n_alphas, n_folds)
    path_ : Path
        On all rows, for the chosen `l1_ratio`.
    mean_scores_, standard_errors_ : ndarray of shape (n_alphas,)
        The score along `path_`, averaged over the folds; higher is better, so by default minus the squared error.
    best_score_ : float
    selection_frequency_ : ndarray of shape (n_features,)
        Each feature's share of the folds in which it is not zero, at `alpha_`.
    coef_, intercept_, support_, standardized_coef_, dual_gap_, n_iter_, n_features_in_, feature_names_in_
        As in `ElasticNet`, for the fit on all rows at `alpha_`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from fastreg import ElasticNetCV
    >>> ElasticNetCV(l1_ratio=[0.1, 0.9, 1]).fit(*load_diabetes(return_X_y=True)).alphas_.shape[0]
    3
    """

    def __init__(
        self,
        *,
        l1_ratio: Any = 0.5,
        eps: float | None = None,
        alphas: Any = 100,
        n_alphas: int | None = None,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = DEFAULT_MAX_ITER,
        tol: float = 1e-6,
        cv: Any = None,
        copy_X: bool = True,
        verbose: bool | int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        standardize: bool = False,
        penalty_factors: Data = None,
        bounds: tuple[Data, Data] | None = None,
        scoring: Any = None,
        rule: str = "min",
    ) -> None:
        self.l1_ratio = l1_ratio
        self.eps = eps
        self.alphas = alphas
        self.n_alphas = n_alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.cv = cv
        self.copy_X = copy_X
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.standardize = standardize
        self.penalty_factors = penalty_factors
        self.bounds = bounds
        self.scoring = scoring
        self.rule = rule

    def fit(self, X: Data, y: Data, sample_weight: Data = None, **params: Any) -> Self:
        """Choose alpha and fit on all rows. If that fails, the estimator stays as it was.

        Parameters
        ----------
        X, y, sample_weight
            As in `ElasticNet.fit`. The weights also count in the scores.
        **params
            `groups` for the splitter and, with metadata routing on, whatever the splitter and the scorer request.
        """
        if np.ndim(self.l1_ratio) > 1 or np.size(self.l1_ratio) == 0:
            raise ValueError(f"l1_ratio must be a number or a non-empty list of numbers, but is {self.l1_ratio!r}.")
        models: list[PenalizedRegressor] = []
        for l1_ratio in np.atleast_1d(self.l1_ratio).tolist():
            models.append(ElasticNet(l1_ratio=l1_ratio, selection=self.selection, **shared_options(self)))
            models[-1]._check_parameters()
        has_array = np.ndim(self.alphas) > 0
        count = self.n_alphas if self.n_alphas is not None else 100 if self.alphas is None else self.alphas
        grid, data = check_grid(self.alphas if has_array else count, self.eps), (X, y, sample_weight)
        self.l1_ratio_ = self._fit_folds(data, params, models, grid, "neg_mean_squared_error").l1_ratio
        return self


class LassoCV(ElasticNetCV):
    """`Lasso`, with alpha chosen by cross-validation.

    This is `ElasticNetCV` with ``l1_ratio=1``; see there for the parameters and the attributes.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from fastreg import LassoCV
    >>> model = LassoCV(rule="1se").fit(*load_diabetes(return_X_y=True))
    >>> round(model.alpha_min_, 4), round(model.alpha_, 4), int(model.support_.sum())
    (0.0038, 0.1868, 6)
    """

    def __init__(
        self,
        *,
        eps: float | None = None,
        alphas: Any = 100,
        n_alphas: int | None = None,
        fit_intercept: bool = True,
        precompute: Any = "auto",
        max_iter: int = DEFAULT_MAX_ITER,
        tol: float = 1e-6,
        copy_X: bool = True,
        cv: Any = None,
        verbose: bool | int = False,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        standardize: bool = False,
        penalty_factors: Data = None,
        bounds: tuple[Data, Data] | None = None,
        scoring: Any = None,
        rule: str = "min",
    ) -> None:
        super().__init__(
            l1_ratio=1.0,
            eps=eps,
            alphas=alphas,
            n_alphas=n_alphas,
            fit_intercept=fit_intercept,
            precompute=precompute,
            max_iter=max_iter,
            tol=tol,
            copy_X=copy_X,
            cv=cv,
            verbose=verbose,
            n_jobs=n_jobs,
            positive=positive,
            random_state=random_state,
            selection=selection,
            standardize=standardize,
            penalty_factors=penalty_factors,
            bounds=bounds,
            scoring=scoring,
            rule=rule,
        )
