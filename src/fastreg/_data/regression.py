"""A least-squares problem, in whichever form its solver reads fastest.

Throughout, A is the design: X centred and times its root weights. Targets are treated alike.
"""

from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from .._kernels import BUILD, core
from .._typing import Floats, Indices
from .designs import Rows, by_columns, is_summed_by_rows
from .kept import Kept
from .sample import Sample

EPSILON = float(np.finfo(np.float64).eps)
NARROW = 256  # up to this many columns, the Gram matrix costs no more than the passes that a working set needs
SHORT_ROW = 100  # likewise for the entries in a row of CSR, which a working set would first have to transpose
FEW_TARGETS = 32  # few enough to ride along in the pass that builds it
# From this side on, summing a Gram matrix in float32 pays for the passes that refine a solution from it. That comes
# sooner for wide data that stays in cache, unless AVX-512 has already made the sums cheap.
ROUGH_SIDE = 350
CACHED_ROUGH_SIDE, CACHED_CELLS = 280 if BUILD == "v4" else 180, 3_000_000
RESOLVED_ROWS = 20  # a column, likewise for the lasso, which solves anew for each step and target
WIDEST_GRAM = 10_000
QR_BLOCK = 2048  # rows


def checked(results: tuple[Any, ...]) -> tuple[Any, ...]:
    """What a LAPACK routine returned, less its `info`, which must not be that of a refused argument."""
    if results[-1] < 0:
        raise np.linalg.LinAlgError(f"LAPACK refused its argument {-results[-1]}.")
    return results[:-1]


class NeedsRows(Exception):
    """A problem known only by its moments has lost too many digits to be solved from them."""


class Regression:
    """What every solver may ask of a problem, whether or not its rows are at hand."""

    team: core.Team
    design: core.Design
    n_rows: int
    n_features: int
    weight: float  # of all rows, in the design
    unit: float  # the caller's weight for a weight of 1 in the design
    squares: Floats  # of each column of A
    means: Floats  # what was taken from each column; zeros without an intercept
    correlations: Floats  # A.T @ y, of shape (targets, features)
    target_squares: Floats
    target_means: Floats
    kept: Kept  # of the caller's features
    has_doubts = False  # its rows were made up from moments that had lost digits
    is_rough = False  # its Gram matrices are summed in float32, so a solution must be refined against the rows

    @cached_property
    def deviations(self) -> Floats:
        """Each column's weighted standard deviation, about its mean even where there is no intercept."""
        raise NotImplementedError

    def scales(self) -> Floats:
        """What standardizing divides each column by."""
        return np.where(self.deviations > 0, self.deviations, 1)

    def target(self, index: int) -> tuple[Floats | None, Floats, float]:
        """A target as the kernels take it."""
        return None, self.correlations[index], self.target_squares[index]

    def intercepts(self, index: int, features: Indices, coefs: Floats) -> Floats:
        """The intercepts that go with one target's coefficients, of shape (features, alphas)."""
        return self.target_means[index] - self.means[features] @ coefs

    def residual_squares(self, coefs: Floats) -> Floats:
        """|y - A @ w|**2, for coefficients of shape (alphas, targets, features)."""
        fitted = np.sum(coefs * (2 * self.correlations - coefs @ self.gram()), axis=-1)
        return np.maximum(self.target_squares - fitted, 0)

    def gram(self) -> Floats:
        """A.T @ A, which becomes the design."""
        assert isinstance(self.design, core.GramDesign)
        return self.design.array


def _suits_rough_gram(n_rows: int, n_features: int) -> bool:
    short, long = min(n_rows, n_features), max(n_rows, n_features)
    least = CACHED_ROUGH_SIDE if n_rows == short and short * long <= CACHED_CELLS else ROUGH_SIDE
    return short >= least and long >= 2 * short


class RowRegression(Regression):
    """A problem with its rows. `source` always reads them; `design` may be their Gram matrix or their QR triangle.

    One that `is_single` will be solved for one alpha only, and so may be rough.
    """

    def __init__(
        self, sample: Sample, team: core.Team, wants_gram: bool | None = None, is_single: bool = False
    ) -> None:
        self.sample, self.team, self.unit, self.kept = sample, team, sample.rows.unit, sample.kept
        self.n_rows, self.n_features = n, p = sample.X.shape
        self.is_dense = isinstance(sample.X, np.ndarray)
        self.last_kernel: dict[Hashable, Floats] = {}  # a matrix of the rows, which a solver may want again
        self.can_use_moments = p <= WIDEST_GRAM and p * p <= sample.X.size
        self._targets = targets = sample.rows.dense_design(sample.Y)
        if self.is_dense:
            is_refined_cheaply = (
                sample.n_targets <= FEW_TARGETS if wants_gram else sample.n_targets == 1 and n >= RESOLVED_ROWS * p
            )
            self.is_rough = is_single and is_refined_cheaply and _suits_rough_gram(n, p)
            wants_gram = p <= NARROW if wants_gram is None else wants_gram
        else:
            wants_gram = wants_gram is not False and sample.size <= SHORT_ROW * n and is_summed_by_rows(sample.X)
        wants_gram = wants_gram and p * p <= sample.size and sample.n_targets <= FEW_TARGETS
        if wants_gram and not self.is_rough:
            summed = sample.rows.summed_design(sample.X)
            read: core.Design = summed
            joint = core.comoments(summed, targets, team)
            self.target_squares = joint.diagonal()[p:].copy()
            self.design, self.correlations = core.GramDesign(joint[:p, :p], n), joint[p:, :p]
            summed.adopt_squares(self.design.squares)
        else:
            targets.describe(np.empty((0, n)), team)
            self.target_squares = targets.squares
            if wants_gram:
                read = self.source = sample.rows.dense_design(sample.X)
                self.correlations = self._sum_roughly(self.target_values)
            else:
                read, self.correlations = sample.rows.described_design(sample.X, self.target_values, team)
                self.design = read
        if read.has_rows:
            self.source = read
        sample.check_squares("X", self.design.squares)
        sample.check_squares("y", self.target_squares)
        sample.check_underflow("y", self.target_squares, targets.sums)
        self.squares, self.weight = self.design.squares, read.weight
        self.centred, self.sums = read.centred, read.sums
        self.means, self.target_means = read.means(), targets.means()

    @cached_property
    def source(self) -> core.Design:
        return self.sample.rows.described_design(self.sample.X, np.empty((0, self.n_rows)), self.team)[0]

    @cached_property
    def target_values(self) -> Floats:
        """Each target as a row, centred and weighted like a column of the design."""
        return np.ascontiguousarray(self._targets.rows(0, self.n_rows).T)

    def target(self, index: int) -> tuple[Floats | None, Floats, float]:
        values = None
        if self.design.has_rows:
            values = (self.target_values if self.design is self.source else self.triangle[1])[index]
        return values, self.correlations[index], self.target_squares[index]

    @cached_property
    def deviations(self) -> Floats:
        squares = self.squares
        if not self.centred:
            squares = squares - self.sums**2 / self.weight
            if (squares < 1e-4 * self.squares).any():  # too many digits cancelled
                rows, no_targets = replace(self.sample.rows, centred=True), np.empty((0, self.n_rows))
                squares = rows.described_design(self.sample.X, no_targets, self.team)[0].squares
        return core.deviations(squares, self.weight)

    def scales(self) -> Floats:
        self.sample.check_underflow("X", self.squares, self.sums)
        return super().scales()

    def residual_squares(self, coefs: Floats) -> Floats:
        if isinstance(self.design, core.GramDesign):
            return super().residual_squares(coefs)
        fits = self.source.products(np.ascontiguousarray(coefs.reshape(-1, self.n_features)), self.team)
        return np.sum((self.target_values - fits.reshape(*coefs.shape[:2], -1)) ** 2, axis=-1)

    def gram(self) -> Floats:
        if self.is_rough and self.design.has_rows:
            self._sum_roughly(None)
        if not isinstance(self.design, core.GramDesign):
            self.design = core.GramDesign(self.source.gram(self.team), self.n_rows)
        return self.design.array

    def row_gram(self, scales: Floats) -> Floats:
        """(A * scales) @ (A * scales).T, up to terms along the root weights where the design is centred."""
        if isinstance(self.source, core.DenseDesign):
            if not self.is_rough:
                return core.row_gram(self.source, scales, self.team)
            longest = np.max(self.squares * scales**2)
            gram = core.rough_row_gram(self.source, scales / np.sqrt(longest), self.team)
            return np.multiply(gram, longest, out=gram)
        transposed = Rows.weigh(self.n_features, scales**2, centred=False)
        return transposed.unit * transposed.sparse_design(self._stored_rows.T).gram(self.team)

    def _sum_roughly(self, targets: Floats | None) -> Floats:
        """Make a rough Gram matrix the design, if float32 can hold it. Given targets, also describe the columns."""
        assert isinstance(self.source, core.DenseDesign)
        with np.errstate(all="ignore"):  # the caller reports values that are not finite
            gram, correlations = core.rough_gram(self.source, targets, self.team)
        self.is_rough = gram is not None
        self.design = self.source if gram is None else core.GramDesign(gram, self.n_rows, self.source.fingerprints)
        return correlations

    def sharpen(self) -> None:
        """Give up on float32: the next Gram matrix will be exact."""
        self.is_rough, self.design = False, self.source

    def use_rows(self) -> None:
        """Leave a Gram matrix that has lost too many digits: for sparse rows, or for the triangle of their QR."""
        self.can_use_moments, self.design = False, self.source
        if self.is_dense:
            columns, targets = self.triangle
            rows = Rows.weigh(len(columns), None, centred=False)
            self.design, self.correlations = rows.described_design(columns, targets, self.team)

    def rows(self, start: int, stop: int) -> Floats:
        """A[start:stop], as a new dense array."""
        if isinstance(self.source, core.DenseDesign):
            return self.source.rows(start, stop)
        return self._stored_rows[start:stop].toarray() - np.outer(self.root_weights[start:stop], self.source.offset)

    def prepare_rows(self) -> None:
        """Let other threads call `rows`, whose first use needs the whole team."""
        self.rows(0, 0)

    def row_reader(self, centre: Floats, y: Floats) -> core.RowReader:
        """Reads the rows of A - outer(root_weights, centre) in any order, beside their targets y."""
        if self.is_dense:
            return core.RowReader(self.source, self.root_weights, centre, y)
        transposed = Rows.weigh(self.n_features, None, centred=False).sparse_design(self._stored_rows.T)
        return core.RowReader(transposed, self.root_weights, centre + self.source.offset, y)

    @cached_property
    def root_weights(self) -> Floats:
        roots = self.sample.rows.root_weights
        return np.ones(self.n_rows) if roots is None else roots

    @cached_property
    def _stored_rows(self) -> sparse.csr_array:
        assert isinstance(self.source, core.SparseDesign)
        arrays = tuple(map(np.asarray, (self.source.values, self.source.rows, self.source.starts)))
        return by_columns(sparse.csr_array(arrays, shape=self.sample.X.shape[::-1]), self.team).T

    @cached_property
    def triangle(self) -> tuple[Floats, Floats]:
        """R and (Q.T @ y).T, where A = Q @ R, with a last row for what is left of y."""
        n, p = self.sample.X.shape
        upper, targets = np.zeros((p, p), order="F"), np.zeros((p, len(self.correlations)), order="F")
        left = np.zeros(targets.shape[1])
        for start in range(0, n, QR_BLOCK):
            stop = min(start + QR_BLOCK, n)
            upper, vectors, scales = checked(lapack.dtpqrt(0, min(p, 32), upper, self.rows(start, stop), True, True))
            below = self._targets.rows(start, stop)
            targets, rest = checked(lapack.dtpmqrt(0, vectors, scales, targets, below, "L", "T"))
            left += np.einsum("ij,ij->j", rest, rest)
        return np.vstack([upper, np.zeros(p)]), np.ascontiguousarray(np.vstack([targets, np.sqrt(left)]).T)
