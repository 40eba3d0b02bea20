"""Training data, checked for type and shape at once, and for its values by the first pass that reads them."""

import numpy as np

from .._typing import Data, Floats, Matrix
from .arrays import as_matrix, as_targets, as_weights, column_of, describe_column, refuse_values
from .designs import Rows

LARGEST_SQUARE = 1e290  # leaves room for the sums and products that the solvers form
LEAST_SQUARE = 1e-290


class Sample:
    """X, y and their weights."""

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
