"""From a problem and a penalty to certified solutions. `solve` picks the solver."""

import numpy as np

from ..._data.regression import Regression
from ..._typing import Floats
from ..penalty import Penalty
from ..stopping import Stopping, warn_of_doubts, warn_of_gaps
from .descent import descend, prepare_descent
from .quadratic import solve_quadratic
from .solutions import Solutions, concatenate


def solve(
    problem: Regression, penalty: Penalty, alphas: Floats, stopping: Stopping, starts: Floats | None = None
) -> list[Solutions]:
    """Solve for every target. `alphas` has a falling row for each target, or one for all."""
    n_kinked = alphas.shape[1]
    if not penalty.is_bounded:  # without an L1 term or bounds, there is a closed form
        n_kinked = np.count_nonzero(alphas[0]) if np.count_nonzero(penalty.l1) else 0
    parts: list[list[Solutions]] = [[] for _ in problem.correlations]
    if n_kinked:
        prepare_descent(problem, penalty, alphas[0, :n_kinked])
    for index, found in enumerate(parts if n_kinked else []):
        start = None if starts is None else starts[index]
        found.append(descend(problem, index, penalty, alphas[index % len(alphas), :n_kinked], stopping, start))
    if n_kinked < alphas.shape[1]:
        for found, rest in zip(parts, solve_quadratic(problem, penalty, alphas[:, n_kinked:], stopping), strict=True):
            found.append(rest)
    solutions = list(map(concatenate, parts))
    for index, joined in enumerate(solutions):
        null_objective, doubts = problem.target_squares[index] / 2, problem.doubts(joined.features, joined.coefs)
        warn_of_gaps(joined.gaps, null_objective, alphas[index % len(alphas)], stopping)
        warn_of_doubts(doubts, null_objective, stopping)
        joined.gaps[:] += doubts
    return solutions
