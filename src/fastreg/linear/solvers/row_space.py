"""A wide problem with only an L2 penalty, as an equal one with about as many columns as rows.

With D the penalty's weights and A @ inv(D) @ A.T = L @ L.T, the columns of L under an even penalty fit as A does.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from ..._data.classification import Classification
from ..._data.regression import checked
from ..._data.sample import LARGEST_SQUARE, LEAST_SQUARE
from ..._typing import Floats, Indices
from ..penalty import Penalty
from .dual import Dual
from .quadratic import EXACT_FEATURES

MOST_ROWS, ROWS_PER_COLUMN = 5000, 1 / 16  # beyond both, the matrices would take much memory beside X
TOWERING = 1e6  # times the squared length, over its penalty, that as many columns reach as there are rows
# What the route costs, in Newton steps on the columns:
ROWS_A_STEP = 25  # for the rows' Gram matrix
NARROW_GRAMS = 3  # for the narrow fit, as Gram matrices of its own
FIXED_CELLS = 5e6  # whatever the size, as the cells of X that a step would read


def suits_row_space(problem: Classification, penalty: Penalty) -> bool:
    n, p = problem.n_rows, problem.n_features
    is_wide = problem.is_dense and p > max(n, EXACT_FEATURES) and n <= max(MOST_ROWS, ROWS_PER_COLUMN * p)
    return is_wide and not (penalty.is_bounded or penalty.has_l1) and bool(penalty.l2[penalty.used].all())


def steps_for_row_space(problem: Classification) -> float:
    n, p = problem.n_rows, problem.n_features
    slowness = min(len(problem.correlations), 2)  # of a step for many outputs
    return (n / ROWS_A_STEP + FIXED_CELLS / (n * p)) / slowness + n / ROWS_A_STEP * NARROW_GRAMS * n / p


@dataclass(slots=True)
class RowSpace:
    """Its solutions have only the digits that squaring A has left, so they serve as starts."""

    problem: Classification
    penalty: Penalty
    dual: Dual
    pivots: Indices  # rows that span the rest
    upper: Floats  # L[pivots].T
    towering: Indices  # columns that would drown the others in L, and so follow it as they are

    @classmethod
    def build(cls, problem: Classification, penalty: Penalty) -> RowSpace | None:
        """None if the products of the rows are out of range."""
        n, roots = problem.n_rows, problem.root_weights
        with np.errstate(all="ignore"):
            heights = np.where(penalty.used, problem.squares / penalty.l2, 0)
            is_towering = heights > TOWERING * (np.partition(heights, -n)[-n] or np.inf)
            dual = Dual.build(problem, penalty.l2, penalty.used & ~is_towering)
            if not (dual and LEAST_SQUARE < dual.kernel(0).trace() < LARGEST_SQUARE):
                return None
        upper, order, rank = checked(lapack.dpstrf(dual.kernel(0)))
        upper, order, towering = np.triu(upper[:rank]), order - 1, np.flatnonzero(is_towering)
        X = np.empty((n, rank + len(towering)), order="F")
        X[order, :rank] = upper.T / np.where(roots > 0, roots, np.inf)[order, None]
        X[:, rank:] = problem.sample.X[:, towering]
        table = np.hstack([np.repeat([[0], [1], [-np.inf], [np.inf]], rank, axis=1), penalty.table[:, towering]])
        even = replace(penalty, table=table, used=np.ones(X.shape[1], bool))
        return cls(problem.with_matrix(X), even, dual, order[:rank], upper[:, :rank], towering)

    def lift(self, narrow: Floats) -> Floats:
        """The wide problem's coefficients, for each row of the narrow one's."""
        duals, rank = np.zeros((len(narrow), self.problem.n_rows)), len(self.pivots)
        duals[:, self.pivots] = linalg.solve_triangular(self.upper, narrow[:, :rank].T, check_finite=False).T
        coefs = self.dual.rows.lift(duals)
        coefs[:, self.towering] = narrow[:, rank:]
        return coefs
