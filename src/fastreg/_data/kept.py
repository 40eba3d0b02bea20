"""Leave out a sparse matrix's empty columns. Hashed text has millions, and solvers spend time on each column."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from .._kernels import core
from .._typing import Floats, Indices, Matrix
from .designs import SUMMED_BY_ROWS, by_columns

WORTH_DROPPING = 0.05  # the share of empty columns that pays for it


@dataclass(slots=True)
class Kept:
    """Which of the caller's columns a matrix has."""

    width: int  # of the caller's
    places: Indices | None = None  # None for all

    def among_given(self, positions: Any) -> Any:
        """From positions in the matrix to the caller's."""
        return positions if self.places is None else self.places[positions]

    def narrow[Values: (Floats, Floats | None)](self, values: Values) -> Values:
        """From a last axis of the caller's columns to one of the matrix's."""
        return values if self.places is None or values is None else values.take(self.places, axis=-1)

    def widen(self, values: Floats) -> Floats:
        """The other way, with zeros for the columns left out."""
        if self.places is None:
            return values
        wide = np.zeros((*values.shape[:-1], self.width))
        wide[..., self.places] = values
        return wide


def drop_empty_columns(X: Matrix, team: core.Team) -> tuple[Matrix, Kept]:
    """A checked matrix. If it is sparse and too wide to be read by rows, it comes back as CSC."""
    n, p = X.shape
    if isinstance(X, np.ndarray) or p <= SUMMED_BY_ROWS:
        return X, Kept(p)
    X = by_columns(X, team)
    places = np.flatnonzero(X.indptr[1:] != X.indptr[:-1])
    if not 0 < len(places) < (1 - WORTH_DROPPING) * p:
        return X, Kept(p)
    starts = np.append(X.indptr[places], X.indptr[-1:])
    return sparse.csc_array((X.data, X.indices, starts), shape=(n, len(places))), Kept(p, places)
