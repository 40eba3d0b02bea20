"""Build the kernels' designs from checked matrices."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .._kernels import core
from .._typing import Floats, Indices, Matrix

# A sparse column is centred explicitly once its raw sum of squares is this many times its centred one. It is then
# all but full, and centring it lazily would lose more than two digits.
HEAVY_OFFSET = 100
SUMMED_BY_ROWS = 600  # columns of a CSR matrix, up to which their Gram matrix stays in cache


class Compressed(NamedTuple):
    """A sparse matrix's parts, under SciPy's names. Its own constructor takes as long as a small fit's pass."""

    data: Floats
    indices: NDArray[np.integer]
    indptr: Indices
    shape: tuple[int, int]


@dataclass(slots=True)
class Rows:
    """How the rows count: their weights, and whether columns are centred."""

    root_weights: Floats | None  # at most 1; None where all are equal
    unit: float  # the caller's weight for a root weight of 1
    typical: tuple[int, int, int]  # rows of positive weight, spread through the data
    centred: bool

    @classmethod
    def weigh(cls, n_rows: int, weights: Floats | None, centred: bool) -> Rows:
        if weights is None:
            return cls(None, 1.0, (n_rows // 6, n_rows // 2, 5 * n_rows // 6), centred)
        unit = float(weights.max())
        relative = weights / unit
        running = np.cumsum(relative)
        first, second, third = running.searchsorted(running[-1] * np.array([1, 3, 5]) / 6).tolist()
        return cls(np.sqrt(relative, out=relative), unit, (first, second, third), centred)

    def dense_design(self, X: Matrix) -> core.DenseDesign:
        return core.DenseDesign(X, self.root_weights, self.centred, self.typical)

    def summed_design(self, X: Matrix) -> core.DenseDesign | core.SparseRows:
        """A design for `core.comoments`, of an X that `is_summed_by_rows`."""
        if isinstance(X, np.ndarray):
            return self.dense_design(X)
        return core.SparseRows(*kernel_arrays(X), X.shape[1], self.root_weights, self.centred, self.typical)

    def measured_rows(self, X: Matrix, team: core.Team) -> core.Design | None:
        """A CSR matrix's means and lengths, with no transposing.

        A shifted column is visited in every row, so None where the typical rows are much fuller than the rest.
        """
        design = core.SparseRows(*kernel_arrays(X), X.shape[1], self.root_weights, True, self.typical)
        if np.count_nonzero(design.shift) * X.shape[0] > 2 * X.size:
            return None
        design.measure(team)
        return design

    def described_design(self, X: Matrix, targets: Floats, team: core.Team) -> tuple[core.Design, Floats]:
        """A design that has been read once, and its correlations with the rows of `targets`."""
        if isinstance(X, np.ndarray):
            dense = self.dense_design(X)
            return dense, dense.describe(targets, team)
        X = by_columns(X, team)
        design = self.sparse_design(X)
        correlations = design.describe(targets, team)
        if (heavy := _heavy_columns(design)).size:
            X, shift = _shift_columns(X, heavy, self.typical)
            design = self.sparse_design(X)
            correlations = design.describe(targets, team)
            design.shift[heavy] = shift
        return design, correlations

    def sparse_design(self, X: Matrix) -> core.SparseDesign:
        values, rows, starts = kernel_arrays(X)
        with np.errstate(invalid="ignore"):
            values = values if self.root_weights is None else values * self.root_weights.take(rows)
        return core.SparseDesign(values, rows, starts, X.shape[0], self.root_weights, self.centred)


def _heavy_columns(design: core.Design) -> Indices:
    with np.errstate(over="ignore", invalid="ignore"):  # the caller reports values that are not finite
        return np.flatnonzero(design.weight * design.offset**2 > HEAVY_OFFSET * np.abs(design.squares))


def _shift_columns(X: Matrix, columns: Indices, typical: tuple[int, int, int]) -> tuple[Matrix, Floats]:
    """A CSC matrix with the median of the typical rows subtracted from some columns; and those medians."""
    cuts = X.indptr[np.add.outer(columns, [0, 1])].ravel()
    values, rows, counts = np.split(X.data, cuts), np.split(X.indices, cuts), np.diff(X.indptr)
    shifts = np.empty(len(columns))
    for k, j in enumerate(columns):
        part, cells = 2 * k + 1, np.zeros(X.shape[0])
        cells[rows[part]] = values[part]
        shifts[k] = sorted(cells[list(typical)])[1]
        rows[part] = np.flatnonzero(cells != shifts[k]).astype(X.indices.dtype)
        values[part], counts[j] = cells[rows[part]] - shifts[k], len(rows[part])
    starts = np.cumulative_sum(counts, dtype=np.intp, include_initial=True)
    return Compressed(np.concatenate(values), np.concatenate(rows), starts, X.shape), shifts


def is_summed_by_rows(X: Matrix) -> bool:
    return isinstance(X, np.ndarray) or (X.format == "csr" and X.shape[1] <= SUMMED_BY_ROWS)


def kernel_arrays(X: Matrix) -> tuple[Floats, NDArray[np.int32], Indices]:
    """A checked sparse matrix's three arrays, in the kernels' types."""
    return X.data, X.indices.astype(np.int32, copy=False), X.indptr.astype(np.intp)


def stored_design(X: Matrix) -> core.SparseDesign:
    """A checked sparse matrix as it is, or its transpose if it is stored by rows."""
    return core.SparseDesign(*kernel_arrays(X), X.shape[X.format == "csr"], None, False)


def by_columns(X: Matrix, team: core.Team) -> Matrix:
    """A checked sparse matrix as CSC."""
    if X.format == "csc":
        return X
    values, rows, starts = core.transpose(*kernel_arrays(X), X.shape[1], team)
    return sparse.csc_array((values, rows, starts.astype(X.indptr.dtype)), shape=X.shape)
