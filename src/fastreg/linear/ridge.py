"""Ridge regression in closed form."""

from typing import Any, Self

import numpy as np

from .._data.arrays import as_vector
from .._data.regression import FEW_TARGETS, Regression
from .._data.sample import LARGEST_SQUARE, LEAST_SQUARE, Sample
from .._data.summary import Summary
from .._kernels import core
from .._parameters import check_choice
from .._typing import Data, Floats, Names
from .base import Fitted
from .grid import Landmarks, check_alphas, ridge_landmarks
from .least_squares import PenalizedRegressor
from .penalty import Penalty, build_penalty
from .stopping import Stopping

SOLVERS = ("auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs")
SMALL_CELLS = 200_000  # of X, beyond which the general route's Python costs little beside its sums


class Ridge(PenalizedRegressor):
    """Least squares with an L2 penalty, in closed form.

    Minimizes, over the coefficients w and an unpenalized intercept::

        RSS + alpha * |w|**2

    Sample weights count as they are. A dense fit is as accurate as QR, whatever `tol`. Sparse problems of over 500
    columns may be solved by conjugate gradients, and bounded ones are by coordinate descent, to a duality gap of `tol`.

    Parameters
    ----------
    alpha : float or array-like of shape (n_targets,), default=1.0
        The penalty's strength. 0 gives least squares; the answer of least norm, where there are several.
    fit_intercept, max_iter, tol, positive, standardize, penalty_factors, bounds
        As in `ElasticNet`. A `max_iter` of None is 1000 rounds, each of up to 20 steps of conjugate gradients.
    copy_X, solver, random_state
        Accepted as in scikit-learn. They do not change the answer, and X is never written to.

    Attributes
    ----------
    coef_, intercept_, support_, standardized_coef_, dual_gap_, n_features_in_, feature_names_in_
        As in `ElasticNet`.
    n_iter_ : ndarray of shape (n_targets,)
        1 for a closed form.
    solver_ : str
        The `solver` that was asked for.

    Examples
    --------
    >>> from fastreg import Ridge
    >>> Ridge(alpha=1.0).fit([[0, 0], [1, 1], [2, 2]], [0, 1, 2]).coef_.round(6)
    array([0.4, 0.4])
    """

    _wants_gram = True

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-6,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
        standardize: bool = False,
        penalty_factors: Data = None,
        bounds: tuple[Data, Data] | None = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver
        self.positive = positive
        self.random_state = random_state
        self.standardize = standardize
        self.penalty_factors = penalty_factors
        self.bounds = bounds

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit the model, with arguments as in `ElasticNet.fit`. If that fails, the estimator stays as it was."""
        return self._fit(X, y, sample_weight)

    def _alphas(self, n_targets: int) -> list[float]:
        if type(self.alpha) is float or np.ndim(self.alpha) == 0:
            return super()._alphas(n_targets)
        alphas = check_alphas("alpha", self.alpha)
        return (as_vector(alphas, "alpha", n_targets, "target") if len(alphas) > 1 else alphas).tolist()

    def _solve_data(
        self, data: Sample | Summary, alphas: list[float], stopping: Stopping, starts: Floats | None, team: core.Team
    ) -> Fitted:
        is_even = not (self.standardize or self.positive) and self.bounds is None and self.penalty_factors is None
        if is_even and self.fit_intercept and len(alphas) == 1 and isinstance(data, Sample) and _is_small(data):
            rows = data.rows
            X, y, squares = rows.dense_design(data.X), rows.dense_design(data.Y), (LEAST_SQUARE, LARGEST_SQUARE)
            found = core.PlainRidge(X, y, alphas[0], rows.unit, stopping.tol, squares, team)
            if found.coefs is not None:
                return Fitted(found.coefs, found.intercepts, found.gaps, [1] * len(found.gaps), found.deviations)
        return super()._solve_data(data, alphas, stopping, starts, team)

    def _adopt(self, fitted: Fitted, is_flat: bool, names: Names) -> None:
        super()._adopt(fitted, is_flat, names)
        self.n_iter_, self.solver_ = np.array(self.n_iter_, ndmin=1), self.solver

    def _check_parameters(self) -> Stopping:
        check_choice("solver", self.solver, SOLVERS)
        return super()._check_parameters()

    def _landmarks(self, problem: Regression, is_wide: bool) -> Landmarks:
        return ridge_landmarks(self._penalty(problem), problem.squares)

    def _penalty(self, problem: Regression) -> Penalty:
        return build_penalty(self, problem, 0.0, 1 / problem.unit, 2 * problem.unit)


def _is_small(sample: Sample) -> bool:
    return isinstance(sample.X, np.ndarray) and sample.size <= SMALL_CELLS and sample.n_targets <= FEW_TARGETS
