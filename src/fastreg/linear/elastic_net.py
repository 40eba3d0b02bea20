"""The lasso and the elastic net."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from .._data.regression import Regression
from .._parameters import check_choice, check_flag, check_number
from .._typing import Data, Floats
from .least_squares import PenalizedRegressor, check_starts
from .penalty import Penalty, build_penalty
from .stopping import DEFAULT_MAX_ITER, Stopping


class ElasticNet(PenalizedRegressor):
    """Least squares with L1 and L2 penalties, certified by its duality gap.

    Minimizes, over the coefficients w and an unpenalized intercept::

        RSS / (2 n) + alpha * (l1_ratio * |w|_1 + (1 - l1_ratio) * |w|**2 / 2)

    Sample weights are scaled to sum to n. Several targets are fitted independently. A solution with up to 500
    non-zero coefficients is exact to rounding, whatever `tol`.

    Parameters
    ----------
    alpha : float, default=1.0
        The penalty's strength. 0 gives least squares; the answer of least norm, where there are several.
    l1_ratio : float in [0, 1], default=0.5
        1 is the lasso, and 0 is ridge.
    fit_intercept : bool, default=True
    max_iter : int, default=1000
        The most solver rounds. A round is a Newton step and a sweep or, on a large support, up to 40 sweeps.
    tol : float, default=1e-6
        The fit returns once its duality gap, over all features, is at most `tol` times the objective of the
        intercept-only model. Otherwise it warns.
    warm_start : bool, default=False
        Start from the last fit's coefficients. That changes only the time taken.
    positive : bool, default=False
        Keep every coefficient at or above zero.
    standardize : bool, default=False
        Apply the penalty to columns scaled to unit variance. `coef_` stays in the units of X, which is not copied.
    penalty_factors : array-like of shape (n_features,), default=None
        Multiplies each feature's L1 and L2 terms. 0 leaves a feature unpenalized, and inf excludes it.
    bounds : (low, high), default=None
        Limits on the coefficients, in the units of X. Each is a number or one number a feature, with
        low <= 0 <= high.
    precompute, copy_X, random_state, selection
        Accepted as in scikit-learn. They do not change the answer, and X is never written to.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        Always float64. Among identical columns, the lasso gives the weight to the first.
    intercept_ : float or ndarray of shape (n_targets,)
    support_ : ndarray of bool
        Where `coef_` is not zero.
    standardized_coef_ : ndarray
        `coef_` times each column's standard deviation, for ranking features.
    sparse_coef_ : sparse matrix of shape (n_targets, n_features)
    dual_gap_ : float or ndarray of shape (n_targets,)
        A bound on how far the objective is above its minimum.
    n_iter_ : int or list of int
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only where X has column names.

    Examples
    --------
    >>> from fastreg import ElasticNet
    >>> model = ElasticNet(alpha=0.1).fit([[0, 0], [1, 1], [2, 2]], [0, 1, 2])
    >>> model.coef_.round(4)
    array([0.4458, 0.4458])
    """

    __metadata_request__fit: ClassVar = {"check_input": UNUSED}

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int | None = DEFAULT_MAX_ITER,
        copy_X: bool = True,
        tol: float = 1e-6,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        standardize: bool = False,
        penalty_factors: Data = None,
        bounds: tuple[Data, Data] | None = None,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.copy_X = copy_X
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.standardize = standardize
        self.penalty_factors = penalty_factors
        self.bounds = bounds

    def fit(self, X: Data, y: Data, sample_weight: Data = None, check_input: bool = True) -> Self:
        """Fit the model. If that fails, the estimator stays as it was.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            A memory map is never loaded whole. A Dask array or frame is computed once, and never gathered.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), default=None
            An integer weight acts as that many copies of the row.
        check_input : bool, default=True
            Accepted as in scikit-learn. The input is always checked, in the pass that reads it.
        """
        return self._fit(X, y, sample_weight)

    @property
    def sparse_coef_(self) -> sparse.csr_matrix:
        """`coef_` as a sparse matrix."""
        check_is_fitted(self, "coef_")
        return sparse.csr_matrix(np.atleast_2d(self.coef_))

    @classmethod
    def path(cls, X: Data, y: Data, **options: Any) -> tuple[Floats, ...]:
        """`enet_path`, with this class's default `l1_ratio`. For an estimator's own path see `regularization_path`."""
        from .path_functions import enet_path  # which is built on this class

        options.setdefault("l1_ratio", cls().l1_ratio)
        return enet_path(X, y, **options)

    def _check_parameters(self) -> Stopping:
        check_number("l1_ratio", self.l1_ratio, 0, 1)
        check_flag("warm_start", self.warm_start)
        check_choice("selection", self.selection, ("cyclic", "random"))
        return super()._check_parameters()

    def _starts(self, shape: tuple[int, int]) -> Floats | None:
        if not (self.warm_start and hasattr(self, "coef_")):
            return None
        starts = np.array(self.coef_, np.float64, order="C", ndmin=2)
        check_starts(starts, shape, "With warm_start=True, the last fit")
        return starts

    def _penalty(self, problem: Regression) -> Penalty:
        return build_penalty(self, problem, float(self.l1_ratio), problem.weight, 1 / problem.weight)


class Lasso(ElasticNet):
    """Least squares with an L1 penalty, certified by its duality gap.

    Minimizes ``RSS / (2 n) + alpha * |w|_1``. This is `ElasticNet` with ``l1_ratio=1``; see there for the other
    parameters and the attributes.

    Examples
    --------
    >>> from fastreg import Lasso
    >>> model = Lasso(alpha=0.1).fit([[0, 0], [1, 1], [2, 2]], [0, 1, 2])
    >>> model.coef_.round(6), float(model.intercept_.round(6))
    (array([0.85, 0.  ]), 0.15)
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Any = False,
        copy_X: bool = True,
        max_iter: int | None = DEFAULT_MAX_ITER,
        tol: float = 1e-6,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        standardize: bool = False,
        penalty_factors: Data = None,
        bounds: tuple[Data, Data] | None = None,
    ) -> None:
        super().__init__(
            alpha,
            l1_ratio=1.0,
            fit_intercept=fit_intercept,
            precompute=precompute,
            max_iter=max_iter,
            copy_X=copy_X,
            tol=tol,
            warm_start=warm_start,
            positive=positive,
            random_state=random_state,
            selection=selection,
            standardize=standardize,
            penalty_factors=penalty_factors,
            bounds=bounds,
        )
