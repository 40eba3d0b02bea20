"""Run the proximal Newton solver, which takes the coefficients of all outputs as one vector."""

import sys
from dataclasses import replace
from math import inf, prod
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..._data.classification import Classification
from ..._kernels import core
from ..._progress import silenced
from ..._typing import Floats
from ..._warnings import warn
from ..base import Fitted
from ..grid import grid_l1
from ..penalty import Penalty
from ..stopping import Stopping, warn_of_gap
from .redundancy import Redundancy
from .row_space import RowSpace, steps_for_row_space, suits_row_space
from .solutions import Solutions, concatenate

FEW_COLUMNS = 64  # too few for a working set to pay for its copies
FEWEST_STEPS = 20  # that even an easy wide fit takes on its columns


class Start(NamedTuple):
    coefs: Floats  # (outputs, features)
    intercepts: Floats  # on centred columns


class Run(NamedTuple):
    found: Solutions  # of all outputs as one vector
    intercepts: Floats  # (alphas, outputs), on centred columns
    runs_off: bool


def solve_by_newton(
    problem: Classification, penalty: Penalty, alphas: Floats, stopping: Stopping, last: Fitted | None, is_exact: bool
) -> tuple[list[Solutions], Floats]:
    """Each output's solutions and the intercepts on centred columns. The alphas fall, and are all zero or none."""
    start = None
    if last is not None:
        last_coefs = problem.kept.narrow(last.coefs)
        start = Start(last_coefs, (last.intercepts + last_coefs @ problem.means) * problem.centred)
    if alphas[0] == 0:
        penalty = replace(penalty, table=np.vstack([np.zeros_like(penalty.table[:2]), penalty.table[2:]]))
    if redundancy := Redundancy.find(problem, penalty):
        penalty, start = redundancy.set_aside(penalty), None
    run = _run_wide if suits_row_space(problem, penalty) else _run
    (features, coefs, gaps, rounds), intercepts, runs_off = run(problem, penalty, alphas, stopping, start, is_exact)
    if runs_off:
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
    return solutions, intercepts


def _run(
    problem: Classification,
    penalty: Penalty,
    alphas: Floats,
    stopping: Stopping,
    start: Start | None,
    is_exact: bool,
    spare_steps: float = inf,
) -> Run:
    solver, inner = _new_solver(problem, penalty, stopping, start, is_exact)
    inner.spare_steps = spare_steps
    found = Solutions(*solver.solve(alphas, sys.maxsize))
    return Run(found, inner.accepted_intercepts(len(found.gaps)), inner.runs_off)


def _run_wide(
    problem: Classification, penalty: Penalty, alphas: Floats, stopping: Stopping, start: Start | None, is_exact: bool
) -> Run:
    """Work on the columns for as long as the rows' space would take. Then solve there, and certify on the columns."""
    runs, spare_steps = [], steps_for_row_space(problem)
    if start or len(alphas) > 1 or spare_steps > FEWEST_STEPS:
        runs.append(_run(problem, penalty, alphas, stopping, start, is_exact, spare_steps))
        if not len(alphas := alphas[len(runs[0].intercepts) :]):
            return runs[0]
    if space := RowSpace.build(problem, penalty):
        with silenced(problem.team):
            narrow = _run(space.problem, space.penalty, alphas, stopping._replace(tol=stopping.tol / 2), None, is_exact)
        shape = len(problem.correlations), space.problem.n_features
        for k, spent in enumerate(narrow.found.rounds):
            start = Start(space.lift(narrow.found.column(k, prod(shape)).reshape(shape)), narrow.intercepts[k])
            rest = stopping._replace(max_iter=stopping.max_iter - spent)
            runs.append(_run(problem, penalty, alphas[k : k + 1], rest, start, is_exact))
            runs[-1].found.rounds[0] += spent
    else:
        runs.append(_run(problem, penalty, alphas, stopping, start, is_exact))
    return Run(concatenate([run.found for run in runs]), np.vstack([run.intercepts for run in runs]), False)


def first_alpha(problem: Classification, penalty: Penalty, stopping: Stopping) -> float:
    """The least alpha at which every penalized coefficient is zero."""
    if redundancy := Redundancy.find(problem, penalty):
        penalty = redundancy.set_aside(penalty)
    solver, _ = _new_solver(problem, penalty, stopping, None, True)
    return solver.entry_alpha(np.tile(grid_l1(penalty), len(problem.correlations)))


def _new_solver(
    problem: Classification, penalty: Penalty, stopping: Stopping, start: Start | None, is_exact: bool
) -> tuple[core.PathSolver, core.NewtonSolver]:
    n_outputs, has_kinks = len(problem.correlations), penalty.has_l1
    coefs = None if start is None else np.ascontiguousarray(start.coefs, np.float64)
    intercepts = problem.null_intercepts if start is None else start.intercepts
    inner = core.NewtonSolver(problem.loss, intercepts, not (has_kinks or penalty.is_bounded), is_exact)
    design = core.StackedDesign(problem.source, n_outputs, not has_kinks or problem.n_features <= FEW_COLUMNS)
    target = None, problem.correlations, 2 * problem.null_loss
    table = np.tile(penalty.table, n_outputs) if n_outputs > 1 else penalty.table
    return core.PathSolver(design, target, table, coefs, *stopping, problem.team, inner), inner
