"""Ridge at every alpha from one decomposition.

With D the penalty's weights, A @ inv(sqrt(D)) = U @ diag(sqrt(values)) @ V.T. The fit at alpha keeps the share
values / (values + alpha) of y along each column of U.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ..._data.regression import EPSILON, NeedsRows, Regression, RowRegression
from ..._kernels import core
from ..._typing import Floats
from ..penalty import Penalty
from .dual import Dual
from .orthogonal import penalized_svd, rank_cut

# An eigendecomposition loses the digits of the ratio between its largest and least values, once alpha is added.
WIDEST_SPREAD = 1e5
WIDEST_LARGE_SPREAD = 1e8  # where there are too many values for the careful route to be quick
MANY_VALUES = 500
# Values this many times under the largest can be found again from the rows. The digits lost are then those of the
# geometric mean of this ratio and the whole spread.
SMALL_VALUES = 1e3
MOST_VALUES = 46_000  # LAPACK counts its workspace in 32 bits
# A sparse X is read as dense blocks only where the work, or for wide data the one block, stays this small.
MOST_SPARSE_FLOPS = 1e12
MOST_SPARSE_CELLS = 1e7
UNPENALIZED = 1e100  # the value of a direction that no alpha shrinks
LARGEST_VALUE = 1e300  # a column whose penalty is fainter still counts as unpenalized, for its value would overflow


def widest_spread(values: Floats) -> float:
    return WIDEST_SPREAD if len(values) <= MANY_VALUES else WIDEST_LARGE_SPREAD


class Spectrum(ABC):
    values: Floats
    targets: Floats  # U.T @ y, of shape (targets, values)

    def least_alpha(self) -> float:
        """Down to here the solutions are accurate, however the spectrum was found."""
        values = self.values[self.values != UNPENALIZED]
        return values.max(initial=0) / widest_spread(self.values) - values.min(initial=np.inf)

    @abstractmethod
    def solve(self, alphas: Floats) -> tuple[Floats, Floats]:
        """The coefficients, of shape (targets, alphas, features), and the gaps."""

    @abstractmethod
    def left_rows(self, start: int, stop: int) -> Floats:
        """U[start:stop]"""


@dataclass
class PrimalSpectrum(Spectrum):
    """`root` and `root_targets` are a small problem with the same solutions as A and y."""

    problem: Regression
    values: Floats
    basis: Floats  # inv(sqrt(D)) @ V
    targets: Floats
    root: tuple[Floats, Floats, Floats] | None = None  # R, its U, and its targets; None to use the Gram matrix

    def solve(self, alphas: Floats) -> tuple[Floats, Floats]:
        lengths, shifted = np.sqrt(self.values), self.values + alphas[:, None]
        rotated = (lengths * self.targets)[:, None] / shifted
        coefs = rotated @ self.basis.T
        if self.root is None:
            slopes = (self.problem.correlations[:, None] - coefs @ self.problem.gram()) @ self.basis
        else:
            columns, left, targets = self.root
            slopes = (targets[:, None] - coefs @ columns.T) @ left * lengths
        slopes -= alphas[:, None] * rotated
        rounding = 16 * EPSILON * np.abs(coefs) @ np.sqrt(self.problem.squares)
        return coefs, np.maximum(np.sqrt(np.sum(slopes * (slopes / shifted), axis=-1)) - rounding, 0) ** 2 / 2

    def left_rows(self, start: int, stop: int) -> Floats:
        assert isinstance(self.problem, RowRegression)
        if self.root is not None and len(self.root[0]) == self.problem.n_rows < self.problem.n_features:
            return self.root[1][start:stop]
        return self.problem.rows(start, stop) @ (self.basis / np.sqrt(self.values))


@dataclass
class DualSpectrum(Spectrum):
    dual: Dual
    values: Floats
    left: Floats
    targets: Floats

    def solve(self, alphas: Floats) -> tuple[Floats, Floats]:
        y = np.repeat(self.dual.problem.target_values, len(alphas), axis=0)
        duals = (self.targets[:, None] / (self.values + alphas[:, None])) @ self.left.T
        misfits = (
            self.dual.rows.project(y).reshape(duals.shape) - duals @ self.dual.kernel(-1) - alphas[:, None] * duals
        )
        coefs = self.dual.rows.lift(duals.reshape(y.shape))
        self.dual.fit_unpenalized(coefs, y)
        return coefs.reshape(*duals.shape[:2], -1), np.sum(misfits**2, axis=-1) / 2

    def left_rows(self, start: int, stop: int) -> Floats:
        return self.left[start:stop]


def decompose(problem: Regression, penalty: Penalty, least_alpha: float) -> Spectrum | None:
    """A spectrum that is accurate down to a positive alpha, by the quickest route. None if that would cost too much."""
    if (short := min(problem.n_rows, problem.n_features)) > MOST_VALUES:
        raise ValueError(f"Many alphas need a decomposition of size {short:,}, and the limit is {MOST_VALUES:,}.")
    spectrum: Spectrum | None = None
    if isinstance(problem, RowRegression) and problem.n_features >= problem.n_rows:
        spectrum = _from_kernel(problem, penalty, least_alpha)
    elif penalty.used.any():
        spectrum = _from_gram(problem, penalty, least_alpha)
    return spectrum or decompose_carefully(problem, penalty, least_alpha)


def decompose_carefully(problem: Regression, penalty: Penalty, alpha: float) -> Spectrum | None:
    """A spectrum from the rows themselves, accurate at any scale and rank. None if they are sparse and too many."""
    if not isinstance(problem, RowRegression):
        raise NeedsRows
    return _from_root(problem, penalty, alpha, *small) if (small := few_rows(problem)) else None


def few_rows(problem: RowRegression) -> tuple[Floats, Floats] | None:
    """Dense columns and targets with the problem's inner products. None if its rows are sparse and too many."""
    n, p = problem.sample.X.shape
    if not problem.is_dense and (n * p > MOST_SPARSE_CELLS if p > n else n * p * p > MOST_SPARSE_FLOPS):
        return None
    return (problem.rows(0, n), problem.target_values) if p > n else problem.triangle


def _from_kernel(problem: RowRegression, penalty: Penalty, least_alpha: float) -> Spectrum | None:
    if not (dual := Dual.build(problem, penalty.l2, penalty.used)):
        return None
    values, left = core.eigen(dual.kernel(-1), problem.team)
    n_free, n_fixed = len(dual.free), len(dual.rows.basis)
    least = values[n_fixed] + least_alpha
    if not values[-1] <= widest_spread(values) * least:
        if not values[-1] <= WIDEST_SPREAD**2 / SMALL_VALUES * least:
            return None
        small = slice(n_fixed, values.searchsorted(values[-1] / SMALL_VALUES))
        rows = dual.rows.lift(left[:, small].T) * np.sqrt(penalty.l2)
        values[small], turn = core.eigen(rows @ rows.T, problem.team)
        left[:, small] = left[:, small] @ turn
    values = np.append(np.full(n_free, UNPENALIZED), values[n_fixed:].clip(min=0))
    left = np.hstack([dual.rows.basis[:n_free].T, left[:, n_fixed:]])
    return DualSpectrum(dual, values, left, problem.target_values @ left)


def _from_gram(problem: Regression, penalty: Penalty, least_alpha: float) -> Spectrum | None:
    used = penalty.used
    gram, correlations = problem.gram()[np.ix_(used, used)], problem.correlations[:, used]
    if penalty.l2[used].min() > 0:
        scales = penalty.l2[used] ** -0.5
        values, vectors = core.eigen(scales[:, None] * gram * scales, problem.team)
        if values[-1] <= widest_spread(values) * (values[0] + least_alpha):
            values, basis = np.maximum(values, EPSILON * values[-1]), np.zeros((len(used), len(values)))
            basis[used] = scales[:, None] * vectors
            return PrimalSpectrum(problem, values, basis, problem.correlations @ basis / np.sqrt(values))
    # Where only the columns' scales spread the values, the Gram matrix still has all the digits.
    norms = np.sqrt(gram.diagonal())
    values, vectors = core.eigen(gram / norms[:, None] / norms, problem.team)
    if not values[-1] <= widest_spread(values) * values[0]:
        return None
    columns = np.zeros((len(values), len(used)))
    columns[:, used] = np.sqrt(values)[:, None] * vectors.T * norms
    return _from_root(problem, penalty, least_alpha, columns, (correlations / norms) @ vectors / np.sqrt(values))


def _from_root(problem: Regression, penalty: Penalty, alpha: float, columns: Floats, targets: Floats) -> Spectrum:
    """The spectrum of a problem with few rows. It holds for any alpha that is positive if the given one is."""
    weights, norms = penalty.quadratic_weights(alpha), np.sqrt(problem.squares)
    used, cut = penalty.used, rank_cut(problem)
    free = used & (weights <= problem.squares / LARGEST_VALUE if alpha else True)
    penalized = used & ~free
    # The unpenalized columns fit what they can, with ties among them broken by their own least norm.
    free_left, free_lengths, free_basis = penalized_svd(
        columns[:, free], norms[free], penalty.quadratic_weights(0)[free], cut, any_basis=True
    )
    free_basis /= free_lengths
    shared = free_left.T @ columns[:, penalized]
    left, lengths, penalized_basis = penalized_svd(
        columns[:, penalized] - free_left @ shared, norms[penalized], weights[penalized], cut
    )
    basis = np.zeros((len(used), len(free_lengths) + len(lengths)))
    basis[free] = np.hstack([np.sqrt(UNPENALIZED) * free_basis, -free_basis @ (shared @ penalized_basis)])
    basis[penalized, len(free_lengths) :] = penalized_basis
    values, left = np.append(np.full(len(free_lengths), UNPENALIZED), lengths**2), np.hstack([free_left, left])
    return PrimalSpectrum(problem, values, basis, targets @ left, (columns, left, targets))
