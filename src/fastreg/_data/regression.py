"""A least-squares problem: checked data, in whichever form its solver reads fastest."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from .._kernels import core
from .._typing import Data, Floats, Matrix
from .arrays import as_matrix, as_targets, as_weights, column_of, describe_column, refuse_values
from .designs import Rows

NARROW = 256  # up to this many columns, the Gram matrix costs no more than the passes that a working set needs
FEW_TARGETS = 32  # few enough to ride along in the pass that builds it
WIDEST_GRAM = 10_000
LARGEST_SQUARE = 1e290  # leaves room for the sums and products that the solvers form
LEAST_SQUARE = 1e-290
QR_BLOCK = 4096  # rows


class Sample:
    """X, y and their weights, checked for type and shape."""

    def __init__(self, X: Data, y: Data, sample_weight: Data, centred: bool) -> None:
        self.sources = {"X": X, "y": y}
        self.X: Matrix = as_matrix(X)
        self.n_rows, self.n_features = self.X.shape
        targets = as_targets(y, self.n_rows)
        self.is_flat = targets.ndim == 1
        self.Y = targets[:, None] if self.is_flat else targets
        self.rows = Rows.weigh(self.n_rows, as_weights(sample_weight, self.n_rows), centred)

    @property
    def is_wide(self) -> bool:
        """Whether there are more columns than rows, counting a row of weight w as w rows, and at least as one."""
        roots = self.rows.root_weights
        if roots is None:
            return self.n_rows < self.n_features
        return np.maximum(roots[roots > 0] ** 2 * self.rows.unit, 1).sum().round() < self.n_features

    def check_squares(self, name: str, squares: Floats) -> None:
        """A column's sum of squares is finite only if all its values are."""
        if not squares.max() < LARGEST_SQUARE:
            position = int(np.argmin(squares < LARGEST_SQUARE))
            refuse_values(self._column(name, position), describe_column(name, self.sources[name], position))

    def check_underflow(self, name: str, squares: Floats, sums: Floats) -> None:
        """Refuse a column that varies, but so little that its squares vanish."""
        if squares.min() < LEAST_SQUARE and (tiny := (squares < LEAST_SQUARE) & (sums != 0)).any():
            where = describe_column(name, self.sources[name], int(tiny.argmax()))
            raise ValueError(f"{where} has values so small that their squares underflow float64. Rescale it.")

    def _column(self, name: str, position: int) -> Floats:
        return column_of(self.X if name == "X" else self.Y, position)


class Regression:
    """The design, and each target's products with it. `use_moments` and `use_rows` change the form, not the problem."""

    design: core.Design
    correlations: Floats  # (targets, features)

    def __init__(self, sample: Sample, team: core.Team) -> None:
        self.sample, self.team = sample, team
        self.is_dense = isinstance(sample.X, np.ndarray)
        p, n_targets = sample.n_features, sample.Y.shape[1]
        self.can_use_moments = p <= WIDEST_GRAM and p * p <= sample.X.size
        self._targets = sample.rows.dense_design(sample.Y)
        if self.is_dense and self.can_use_moments and p <= NARROW and n_targets <= FEW_TARGETS:
            self.source: core.Design = sample.rows.dense_design(sample.X)
            joint = core.comoments(self.source, self._targets, team)
            self.target_squares = joint.diagonal()[p:].copy()
            self.design, self.correlations = core.GramDesign(joint[:p, :p], self.source), joint[p:, :p]
        else:
            self._targets.describe(np.empty((0, sample.n_rows)), team)
            self.target_squares = self._targets.squares
            self.source, self.correlations = sample.rows.described_design(sample.X, self.target_values, team)
            self.design = self.source
        sample.check_squares("X", self.design.squares)
        sample.check_squares("y", self.target_squares)
        sample.check_underflow("y", self.target_squares, self._targets.sums)
        self.squares, self.weight = self.design.squares, self.design.weight

    @cached_property
    def target_values(self) -> Floats:
        """Each target as a row, centred and weighted like a column of the design."""
        return self._targets.rows(0, self.sample.n_rows).T

    def target(self, index: int) -> tuple[Floats | None, Floats, float]:
        values = self.target_values[index] if self.design.has_rows else None
        return values, self.correlations[index], self.target_squares[index]

    @cached_property
    def deviations(self) -> Floats:
        """Each column's weighted standard deviation, about its mean even where there is no intercept."""
        squares = self.squares
        if not self.source.centred:
            squares = squares - self.source.sums**2 / self.weight
            if (squares < 1e-4 * self.squares).any():  # too many digits cancelled
                rows, no_targets = replace(self.sample.rows, centred=True), np.empty((0, self.sample.n_rows))
                squares = rows.described_design(self.sample.X, no_targets, self.team)[0].squares
        return np.sqrt(np.maximum(squares, 0) / self.weight)

    def intercepts(self, index: int, features: slice | np.ndarray, coefs: Floats) -> Floats:
        """The intercepts that go with one target's coefficients, of shape (features, alphas)."""
        mean = self._targets.shift[index] + self._targets.offset[index]
        return mean - (self.source.shift[features] + self.source.offset[features]) @ coefs

    def use_moments(self) -> None:
        """Sum the rows into a Gram matrix."""
        source = self.source
        gram = source.gram(self.team) if isinstance(source, core.SparseDesign) else core.comoments(source, None, self.team)
        self.design = core.GramDesign(gram, source)

    def use_rows(self) -> None:
        """Leave a Gram matrix that has lost too many digits: for sparse rows, or for the triangle of their QR."""
        self.can_use_moments = False
        if not isinstance(self.source, core.DenseDesign):
            self.design = self.source
            return
        columns, self.target_values = self.triangle(self.source)
        rows = Rows.weigh(len(columns), None, centred=False)
        self.design, self.correlations = rows.described_design(columns, self.target_values, self.team)

    def triangle(self, source: core.DenseDesign) -> tuple[Floats, Floats]:
        """R and (Q.T @ y).T, where design = Q @ R, with a last row for what is left of y."""
        n, p = self.sample.X.shape
        upper, targets = np.zeros((p, p), order="F"), np.zeros((p, self.sample.Y.shape[1]), order="F")
        left = np.zeros(targets.shape[1])
        for start in range(0, n, QR_BLOCK):
            stop = min(start + QR_BLOCK, n)
            upper, vectors, scales, _ = lapack.dtpqrt(0, min(p, 32), upper, source.rows(start, stop), True, True)
            targets, rest, _ = lapack.dtpmqrt(0, vectors, scales, targets, self._targets.rows(start, stop), "L", "T")
            left += np.einsum("ij,ij->j", rest, rest)
        return np.vstack([upper, np.zeros(p)]), np.ascontiguousarray(np.vstack([targets, np.sqrt(left)]).T)
