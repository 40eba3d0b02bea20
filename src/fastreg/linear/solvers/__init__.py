"""From a problem and a penalty to certified solutions. These two functions pick the solver."""

import numpy as np

from ..._data.regression import EPSILON, Regression
from ..._typing import Floats, Indices
from ..penalty import Penalty
from ..stopping import Stopping, warn_of_doubt, warn_of_gap
from .descent import descend, descend_to, prepare_descent
from .quadratic import solve_quadratic, solve_quadratic_path
from .solutions import EVERY, Answer, Solutions, concatenate


def solve(
    problem: Regression, penalty: Penalty, alphas: list[float], stopping: Stopping, starts: Floats | None
) -> Answer:
    """Solve every target at one alpha, or each at its own."""
    has_kinks = penalty.is_bounded or (alphas[0] > 0 and penalty.has_l1)  # otherwise there is a closed form
    solver = descend_to if has_kinks else solve_quadratic
    if has_kinks:
        prepare_descent(problem, penalty, alphas[:1])
    if len(alphas) == 1:
        answer = solver(problem, penalty, alphas[0], EVERY, stopping, starts if has_kinks else None)
    else:
        answer = Answer(np.empty(problem.correlations.shape), np.empty(len(alphas)), [1] * len(alphas))
        for alpha in set(alphas):
            targets = np.flatnonzero(np.equal(alphas, alpha))
            answer.coefs[targets], answer.gaps[targets], rounds = solver(problem, penalty, alpha, targets, stopping)
            for index, count in zip(targets.tolist(), rounds, strict=True):
                answer.rounds[index] = count
    for index, square in enumerate(problem.target_squares.tolist()):
        warn_of_gap(answer.gaps.item(index), square / 2, alphas[index % len(alphas)], stopping)
        if problem.has_doubts:
            answer.gaps[index] += _doubts(problem, index, EVERY, answer.coefs[index], stopping)
    return answer


def solve_path(
    problem: Regression, penalty: Penalty, alphas: Floats, stopping: Stopping, starts: Floats | None
) -> list[Solutions]:
    """Solve every target at falling alphas."""
    n_kinked = len(alphas) if penalty.is_bounded else np.count_nonzero(alphas) * penalty.has_l1
    parts: list[list[Solutions]] = [[] for _ in problem.correlations]
    if n_kinked:
        prepare_descent(problem, penalty, alphas[:n_kinked])
        for index, found in enumerate(parts):
            start = None if starts is None else starts[index]
            found.append(descend(problem, index, penalty, alphas[:n_kinked], stopping, start))
    if n_kinked < len(alphas):
        for found, rest in zip(parts, solve_quadratic_path(problem, penalty, alphas[n_kinked:], stopping), strict=True):
            found.append(rest)
    solutions = list(map(concatenate, parts))
    for index, (features, coefs, gaps, _) in enumerate(solutions):
        warn_of_gap(gaps[worst := gaps.argmax()], problem.target_squares[index] / 2, alphas[worst], stopping)
        if problem.has_doubts:
            gaps += _doubts(problem, index, features, coefs, stopping)
    return solutions


def _doubts(problem: Regression, index: int, features: Indices | slice, coefs: Floats, stopping: Stopping) -> Floats:
    """By how much moments that have lost digits may be wrong about the objective at these coefficients."""
    doubts = EPSILON * (np.sqrt(problem.squares[features]) @ np.abs(coefs)) ** 2
    warn_of_doubt(doubts.max(), problem.target_squares[index] / 2, stopping)
    return doubts
