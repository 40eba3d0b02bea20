"""From a solution on a Gram matrix that was summed in float32 to one as exact as float64 would have given."""

import sys
from collections.abc import Callable

import numpy as np

from ..._data.regression import EPSILON, RowRegression
from ..._kernels import core
from ..._typing import Floats
from ..penalty import Penalty
from ..stopping import Stopping
from .solutions import Solutions

# Each step must leave no more than the first share of the error, and is not trusted to leave less than the second.
SLOWEST_RATE, FASTEST_RATE = 0.02, 3e-7


def refine_fully(refine: Callable[[], Floats], sizes: Floats) -> Floats | None:
    """Take steps until what is left is harmless, and return the last one's size. None if they shrink too slowly.

    A size is a squared length for each target, in any one unit; `sizes` are those of the rough solutions.
    """
    last = 1.0
    while True:
        squares = refine()
        share = np.sqrt(np.max(squares / np.where(sizes > 0, sizes, 1)))
        if share * max(share / last, FASTEST_RATE) <= core.HARMLESS * EPSILON:
            return squares
        if not share <= SLOWEST_RATE * last:
            return None
        last = share


def descend_roughly(
    problem: RowRegression, index: int, penalty: Penalty, alphas: Floats, stopping: Stopping, start: Floats | None
) -> Solutions | None:
    """`descend` to one alpha. None where the rough matrix will not do.

    A step solves again, with correlations that give the last solution its true gradient on that matrix.
    """
    _, correlations, square = target = problem.target(index)
    p, table = problem.n_features, penalty.table.copy()

    def solve(target: tuple[Floats | None, Floats, float], start: Floats | None) -> Solutions | None:
        solver = core.PathSolver(problem.design, target, table, start, *stopping, problem.team)
        table[2:, solver.excluded] = 0  # twins, which would no longer look alike
        found = Solutions(*solver.solve(alphas, sys.maxsize))
        return found if len(found.gaps) and found.gaps[0] <= stopping.tol * square / 2 else None

    if not (first := solve(target, start)):
        return None
    steps = [first]

    def refine() -> Floats:
        coef = steps[-1].column(0, p)
        (gradient,) = problem.source.gradients(coef[None], problem.target_values[index], problem.team)
        matched = gradient + problem.gram() @ coef
        if not (found := solve((None, matched, square + coef @ (matched - correlations)), coef)):
            return np.array(np.inf)
        steps.append(found)
        return (found.column(0, p) - coef) ** 2 @ problem.squares

    is_refined = refine_fully(refine, first.column(0, p) ** 2 @ problem.squares) is not None
    return steps[-1]._replace(rounds=first.rounds) if is_refined else None
