"""Set up wide ridge over the rows, for `core.RowMap`: find the unpenalized directions, and fit them afterwards."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from ..._data.regression import RowRegression
from ..._kernels import core
from ..._typing import Floats, Indices

LEAST_PIVOT = 1e-4  # unpenalized columns closer to dependence than this need the careful route


@dataclass(slots=True)
class Dual:
    problem: RowRegression
    rows: core.RowMap  # its basis spans the unpenalized columns, then the intercept's
    free: Indices  # the unpenalized columns
    upper: Floats  # A[:, free] = basis[: len(free)].T @ upper

    @classmethod
    def build(cls, problem: RowRegression, weights: Floats, used: np.ndarray) -> Dual | None:
        """None where the unpenalized columns are about dependent, or are all there is."""
        penalized = used & (weights > 0)
        free = np.flatnonzero(used & ~penalized)
        if len(free) >= problem.n_rows - 1 or not penalized.any():
            return None
        basis, upper = np.empty((problem.n_rows, 0)), np.empty((0, 0))
        if len(free):
            selectors = np.zeros((len(free), problem.n_features))
            selectors[np.arange(len(free)), free] = 1
            basis, upper = linalg.qr(problem.source.products(selectors, problem.team).T, mode="economic")
            if not (upper.diagonal() ** 2 > LEAST_PIVOT**2 * problem.squares[free]).all():
                return None
        basis = np.vstack([basis.T, problem.root_weights / np.sqrt(problem.weight)]) if problem.centred else basis.T
        inverse_weights = np.divide(1, weights, out=np.zeros_like(weights), where=penalized)
        rows = core.RowMap(problem.source, inverse_weights, np.ascontiguousarray(basis), problem.team)
        return cls(problem, rows, free, upper)

    def kernel(self, sign: int) -> Floats:
        """K, made once for all alphas. The directions projected out get its mean eigenvalue times `sign`."""
        problem, inverse_weights = self.problem, self.rows.inverse_weights
        key = sign, problem.is_rough, inverse_weights.tobytes(), self.free.tobytes()
        if key not in problem.last_kernel:
            problem.last_kernel.clear()
            problem.last_kernel[key] = kernel = problem.row_gram(np.sqrt(inverse_weights))
            self.rows.deflate(kernel, sign)
        return problem.last_kernel[key]

    def fit_unpenalized(self, coefs: Floats, targets: Floats) -> None:
        """Fill in the other coefficients, by least squares on what those leave of each target."""
        if count := len(self.free):
            residuals = targets - self.problem.source.products(coefs, self.problem.team)
            coefs[:, self.free] = linalg.solve_triangular(self.upper, self.rows.basis[:count] @ residuals.T).T
