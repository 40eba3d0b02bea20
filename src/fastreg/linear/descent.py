"""Run the coordinate solver, changing the problem's form when another would be faster or more accurate."""

import numpy as np

from .._data.regression import Regression
from .._kernels import core
from .._typing import Floats
from .penalty import Penalty
from .solutions import Solutions, Stopping, concatenate

# Once a working set holds this share of a tall X, the whole Gram matrix takes less time and memory.
WORKING_SHARE = 1 / 8
# Certifying one alpha from the rows takes as long as this many columns of the Gram matrix.
COLUMNS_PER_ALPHA = 4
LEAST_GRID_RATIO = 1e-3  # the l1_ratio that an automatic grid counts on, at least


def descend(
    problem: Regression, index: int, penalty: Penalty, alphas: Floats, stopping: Stopping, start: Floats | None
) -> Solutions:
    """Solve for one target at falling alphas."""
    p = problem.sample.n_features
    if problem.design.has_rows and problem.can_use_moments and _favours_moments(problem, index, penalty, alphas):
        problem.use_moments()
    parts = []
    while True:
        may_switch = problem.design.has_rows and problem.can_use_moments and problem.is_dense
        solver = _new_solver(problem, index, penalty, stopping, start)
        parts.append(Solutions(*solver.solve(alphas, int(WORKING_SHARE * p) if may_switch else p)))
        if (done := len(parts[-1].gaps)) == len(alphas):
            return concatenate(parts)
        alphas, start = alphas[done:], parts[-1].column(-1, p) if done else start
        if solver.wants_rows:
            problem.use_rows()
        else:
            problem.use_moments()


def first_alpha(problem: Regression, index: int, penalty: Penalty, stopping: Stopping) -> float:
    """The least alpha at which every penalized coefficient of one target is zero."""
    solver = _new_solver(problem, index, penalty, stopping, None)
    if solver.wants_rows:
        problem.use_rows()
        solver = _new_solver(problem, index, penalty, stopping, None)
    return solver.entry_alpha(np.full(problem.sample.n_features, max(penalty.l1_ratio, LEAST_GRID_RATIO)) * penalty.l1_scales)


def _new_solver(
    problem: Regression, index: int, penalty: Penalty, stopping: Stopping, start: Floats | None
) -> core.PathSolver:
    return core.PathSolver(problem.design, problem.target(index), penalty.table, start, *stopping, problem.team)


def _favours_moments(problem: Regression, index: int, penalty: Penalty, alphas: Floats) -> bool:
    n_solves = len(alphas) * len(problem.correlations)
    if problem.sample.X.size <= COLUMNS_PER_ALPHA * n_solves * problem.sample.n_rows:
        return True
    tempted = np.abs(problem.correlations[index]) > alphas[-1] * penalty.l1
    return problem.is_dense and n_solves > 1 and tempted.mean() > 1 / 2
