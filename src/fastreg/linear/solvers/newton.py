"""Run the proximal Newton solver, which takes the coefficients of all outputs as one vector."""

import sys
from dataclasses import replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..._data.classification import Classification
from ..._kernels import core
from ..._typing import Floats
from ..._warnings import warn
from ..base import Fitted
from ..grid import grid_l1
from ..penalty import Penalty
from ..stopping import Stopping, warn_of_gap
from .redundancy import Redundancy
from .solutions import Solutions

FEW_COLUMNS = 64  # too few for a working set to pay for its copies


def solve_by_newton(
    problem: Classification, penalty: Penalty, alphas: Floats, stopping: Stopping, start: Fitted | None, is_exact: bool
) -> tuple[list[Solutions], Floats]:
    """Each output's solutions and the intercepts on centred columns. The alphas fall, and are all zero or none."""
    if alphas[0] == 0:
        penalty = replace(penalty, table=np.vstack([np.zeros_like(penalty.table[:2]), penalty.table[2:]]))
    if redundancy := Redundancy.find(problem, penalty):
        penalty, start = redundancy.set_aside(penalty), None
    solver, inner = _new_solver(problem, penalty, stopping, start, is_exact)
    features, coefs, gaps, rounds = solver.solve(alphas, sys.maxsize)
    if inner.runs_off:
        warn(
            "Unpenalized columns separate some classes perfectly, so no finite optimum exists. The model predicts as "
            "the limit would, but the size of its coefficients is arbitrary. Add a penalty to make them meaningful.",
            ConvergenceWarning,
        )
    else:
        warn_of_gap(gaps[worst := gaps.argmax()], problem.null_loss, alphas[worst], stopping)
    starts = np.arange(len(problem.correlations) + 1) * problem.n_features
    cuts = features.searchsorted(starts)
    solutions = [
        Solutions(features[first:last] - offset, coefs[first:last], gaps, rounds)
        for offset, first, last in zip(starts, cuts, cuts[1:], strict=False)
    ]
    if redundancy:
        solutions = list(map(redundancy.share_out, solutions))
    return solutions, inner.accepted_intercepts(len(alphas))


def first_alpha(problem: Classification, penalty: Penalty, stopping: Stopping) -> float:
    """The least alpha at which every penalized coefficient is zero."""
    if redundancy := Redundancy.find(problem, penalty):
        penalty = redundancy.set_aside(penalty)
    solver, _ = _new_solver(problem, penalty, stopping, None, True)
    return solver.entry_alpha(np.tile(grid_l1(penalty), len(problem.correlations)))


def _new_solver(
    problem: Classification, penalty: Penalty, stopping: Stopping, start: Fitted | None, is_exact: bool
) -> tuple[core.PathSolver, core.NewtonSolver]:
    n_outputs, has_kinks = len(problem.correlations), bool(penalty.l1.any())
    coefs, intercepts = None, problem.null_intercepts
    if start is not None:
        coefs = np.ascontiguousarray(start.coefs, np.float64)
        intercepts = (start.intercepts + coefs @ problem.means) * problem.centred
    inner = core.NewtonSolver(problem.loss, intercepts, not (has_kinks or penalty.is_bounded), is_exact)
    design = core.StackedDesign(problem.source, n_outputs, not has_kinks or problem.n_features <= FEW_COLUMNS)
    target = None, problem.correlations, 2 * problem.null_loss
    table = np.tile(penalty.table, n_outputs) if n_outputs > 1 else penalty.table
    return core.PathSolver(design, target, table, coefs, *stopping, problem.team, inner), inner
