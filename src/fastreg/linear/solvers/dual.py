"""Wide ridge as a problem over the rows: K = A @ inv(D) @ A.T, with the unpenalized directions projected out."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.linalg.blas import dgemm

from ..._data.regression import RowRegression
from ..._typing import Floats, Indices

LEAST_PIVOT = 1e-4  # unpenalized columns closer to dependence than this need the careful route


@dataclass(slots=True)
class Dual:
    problem: RowRegression
    inverse_weights: Floats  # inv(D); zero for the columns that are unpenalized or unused
    free: Indices  # the unpenalized columns
    basis: Floats  # orthonormal columns that span those, then the intercept's
    upper: Floats  # A[:, free] = basis @ upper
    _kernel: Floats | None = None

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
        if problem.centred:
            basis = np.column_stack([basis, problem.root_weights / np.sqrt(problem.weight)])
        inverse_weights = np.divide(1, weights, out=np.zeros_like(weights), where=penalized)
        return cls(problem, inverse_weights, free, basis, upper)

    def kernel(self, sign: int) -> Floats:
        """K, made once. The directions projected out get its mean eigenvalue times `sign`, rather than zero."""
        if self._kernel is None:
            scale = self.inverse_weights.max()
            kernel = self.problem.row_gram(np.sqrt(self.inverse_weights / scale))
            kernel *= scale
            if count := self.basis.shape[1]:  # kernel -= basis @ half.T + half @ basis.T
                half = kernel @ self.basis
                half -= self.basis @ (self.basis.T @ half + sign * kernel.diagonal().mean() * np.eye(count)) / 2
                left, right = np.hstack([self.basis, half]), np.hstack([half, self.basis])
                kernel = dgemm(-1, left, right, 1, kernel.T, trans_b=True, overwrite_c=True).T
            self._kernel = kernel
        return self._kernel

    def project(self, vectors: Floats) -> Floats:
        return vectors - (vectors @ self.basis) @ self.basis.T

    def lift(self, duals: Floats) -> Floats:
        """The penalized coefficients, inv(D) @ A.T @ a, for each row a."""
        coefs = self.problem.source.correlations(self.project(duals), self.problem.team)
        coefs *= self.inverse_weights
        return coefs

    def fit_unpenalized(self, coefs: Floats, targets: Floats) -> None:
        """Fill in the other coefficients, by least squares on what those leave of each target."""
        if count := len(self.free):
            residuals = targets - self.problem.source.products(coefs, self.problem.team)
            coefs[:, self.free] = linalg.solve_triangular(self.upper, (residuals @ self.basis[:, :count]).T).T
