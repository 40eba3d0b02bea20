"""Run the coordinate solver, changing the problem's form when another would be faster or more accurate."""

import sys

import numpy as np

from ..._data.regression import NeedsRows, Regression, RowRegression
from ..._kernels import core
from ..._typing import Floats, Indices
from ..grid import grid_l1
from ..penalty import Penalty
from ..stopping import Stopping
from .refinement import descend_roughly
from .solutions import Answer, Solutions, concatenate

# A tall X is summed into its Gram matrix once a working set would hold more than WORKING_SHARE of it and
# SPARE_CELLS. Up to SWEPT_COLUMNS for each alpha, that is also quicker than a working set of QUICK_SHARE.
WORKING_SHARE, SPARE_CELLS = 1 / 8, 10_000_000
QUICK_SHARE, SWEPT_COLUMNS = 1 / 2, 800
SWEPT_ENTRIES = 100  # in a sparse row, likewise
SHRINKAGE = 2.5  # a guess at how far a column's correlation with y falls, once the others are fitted
# Certifying one alpha from the rows takes as long as this many columns of the Gram matrix.
COLUMNS_PER_ALPHA = 4


def descend(
    problem: Regression, index: int, penalty: Penalty, alphas: Floats, stopping: Stopping, start: Floats | None
) -> Solutions:
    """Solve for one target at falling alphas."""
    p, parts = problem.n_features, []
    while True:
        if isinstance(problem, RowRegression) and problem.is_rough and not problem.design.has_rows:
            if found := descend_roughly(problem, index, penalty, alphas, stopping, start):
                return found
            problem.sharpen()
            problem.gram()
        solver = _new_solver(problem, index, penalty, stopping, start)
        parts.append(Solutions(*solver.solve(alphas, _largest_working_set(problem, len(alphas)))))
        if (done := len(parts[-1].gaps)) == len(alphas):
            return concatenate(parts)
        alphas, start = alphas[done:], parts[-1].column(-1, p) if done else start
        if solver.wants_rows:
            _use_rows(problem)
        else:
            problem.gram()


def descend_to(
    problem: Regression,
    penalty: Penalty,
    alpha: float,
    targets: Indices | slice,
    stopping: Stopping,
    starts: Floats | None = None,
) -> Answer:
    """Solve for some targets at one alpha."""
    indices = range(len(problem.correlations))[targets] if isinstance(targets, slice) else targets.tolist()
    answer = Answer(np.zeros((len(indices), problem.n_features)), np.empty(len(indices)), [])
    for k, index in enumerate(indices):
        found = descend(problem, index, penalty, np.array([alpha]), stopping, None if starts is None else starts[k])
        answer.coefs[k].put(found.features, found.coefs)
        answer.gaps[k] = found.gaps.item()
        answer.rounds.append(max(found.rounds.item(), 1))
    return answer


def prepare_descent(problem: Regression, penalty: Penalty, alphas: Floats | list[float]) -> None:
    """Sum the rows into a Gram matrix at once, if that will pay over all the targets and alphas."""
    if isinstance(problem, RowRegression) and problem.design.has_rows and problem.can_use_moments:
        n_solves = len(alphas) * len(problem.correlations)
        row_length = problem.sample.X.size / problem.n_rows
        if row_length <= COLUMNS_PER_ALPHA * n_solves or (
            row_length <= (SWEPT_COLUMNS if problem.is_dense else SWEPT_ENTRIES) * n_solves
            and _likely_share(problem, alphas[-1] * penalty.l1) > QUICK_SHARE
        ):
            problem.gram()


def _likely_share(problem: RowRegression, thresholds: Floats) -> float:
    """The share of a pass over X that goes to columns likely to end up non-zero. Even an empty one takes a visit."""
    is_likely = np.mean(np.abs(problem.correlations) > SHRINKAGE * thresholds, axis=0)
    counts = np.diff(problem.source.starts) + 1 if isinstance(problem.source, core.SparseDesign) else None
    return float(np.average(is_likely, weights=counts))


def first_alpha(problem: Regression, index: int, penalty: Penalty, stopping: Stopping) -> float:
    """The least alpha at which every penalized coefficient of one target is zero."""
    solver = _new_solver(problem, index, penalty, stopping, None)
    if solver.wants_rows:
        _use_rows(problem)
        solver = _new_solver(problem, index, penalty, stopping, None)
    return solver.entry_alpha(grid_l1(penalty))


def _new_solver(
    problem: Regression, index: int, penalty: Penalty, stopping: Stopping, start: Floats | None
) -> core.PathSolver:
    return core.PathSolver(problem.design, problem.target(index), penalty.table, start, *stopping, problem.team)


def _largest_working_set(problem: Regression, n_alphas: int) -> int:
    if isinstance(problem, RowRegression) and problem.design.has_rows and problem.can_use_moments and problem.is_dense:
        n, p = problem.sample.X.shape
        affordable = max(WORKING_SHARE * p, SPARE_CELLS / n)
        return int(min(affordable, QUICK_SHARE * p) if p <= SWEPT_COLUMNS * n_alphas else affordable)
    return sys.maxsize


def _use_rows(problem: Regression) -> None:
    if not isinstance(problem, RowRegression):
        raise NeedsRows
    problem.use_rows()
