"""Choose the solver for a penalty with no L1 term and no bounds: ridge, and plain least squares."""

from math import ceil

import numpy as np

from ..._data.regression import WIDEST_GRAM, Regression, RowRegression
from ..._kernels import core
from ..._typing import Floats, Indices
from ..penalty import Penalty
from ..stopping import Stopping
from .closed_form import solve_dual, solve_primal
from .descent import descend
from .solutions import Solutions
from .spectrum import decompose, decompose_carefully

FEW_ALPHAS = 8  # up to here, a factorization for each is quicker than one eigendecomposition
EXACT_FEATURES = 500  # up to here a solution is exact to rounding, so it is found directly
STEPS_A_ROUND = 20  # of conjugate gradients
FEWEST_STEPS = 40  # a direct solve that takes less time than these is chosen at once
FLOPS_PER_ENTRY = 70  # dense arithmetic that takes as long as visiting an entry of a sparse matrix


def solve_quadratic(problem: Regression, penalty: Penalty, alphas: Floats, stopping: Stopping) -> list[Solutions]:
    """Solve for every target. `alphas` has a falling row for each target, or one for all."""
    shape = n_targets, n_alphas = len(problem.correlations), alphas.shape[1]
    coefs, gaps, rounds = np.zeros((*shape, problem.n_features)), np.empty(shape), np.ones(shape, np.intp)
    used, done = penalty.allowed & (problem.squares > 0), 0
    if n_alphas > FEW_ALPHAS and _steps_worth_trying(problem) < n_alphas * FEWEST_STEPS / 10:
        positive = alphas[0, alphas[0] > 0]
        if positive.size and (spectrum := decompose(problem, penalty, used, positive[-1])):
            done = positive.size
            coefs[:, :done], gaps[:, :done] = spectrum.solve(positive)
    for k in range(done, n_alphas):
        for alpha in sorted(set(alphas[:, k].tolist())):
            targets = np.flatnonzero(alphas[:, k] == alpha) if len(alphas) > 1 else slice(None)
            starts = coefs[targets, k - 1 if k and alpha else k].copy()  # a start would spoil the least norm
            found = _solve_one(problem, penalty, used, alpha, targets, starts, stopping, alphas.size == 1)
            coefs[targets, k], gaps[targets, k], rounds[targets, k] = found
    if problem.team.progress:
        problem.team.progress(gaps.size)
    features = used.nonzero()[0]
    coefs = coefs if len(features) == len(used) else coefs[..., features]
    return [Solutions(features, coefs[index].T, gaps[index], rounds[index]) for index in range(n_targets)]


def _solve_one(
    problem: Regression,
    penalty: Penalty,
    used: np.ndarray,
    alpha: float,
    targets: Indices | slice,
    coefs: Floats,
    stopping: Stopping,
    is_alone: bool,
) -> tuple[Floats, Floats, Indices | int]:
    """The coefficients, gaps and rounds for some targets. Iterate while that is cheaper than factoring would be."""
    most_steps, trial_steps = STEPS_A_ROUND * stopping.max_iter, _steps_worth_trying(problem)
    if isinstance(problem, RowRegression) and trial_steps >= FEWEST_STEPS:
        if alpha and used.sum() <= EXACT_FEATURES:  # most columns are empty or excluded
            indices = np.arange(len(problem.correlations))[targets]
            few = [descend(problem, index, penalty, np.array([alpha]), stopping, None) for index in indices]
            return np.array([one.column(0, len(used)) for one in few]), np.hstack([one.gaps for one in few]), 1
        steps = int(min(trial_steps / len(coefs), most_steps))
        gaps, rounds = _iterate(problem, penalty, used, alpha, targets, coefs, stopping.tol, steps)
        if trial_steps == np.inf or (gaps <= stopping.tol * problem.target_squares[targets] / 2).all():
            return coefs, gaps, rounds
    weights = penalty.quadratic_weights(alpha)
    suits_rough = problem.design.has_rows and isinstance(problem, RowRegression) and problem.suits_rough_gram
    for is_rough in (True, False) if is_alone and suits_rough else (False,):
        if isinstance(problem, RowRegression) and problem.n_features > max(problem.n_rows, EXACT_FEATURES / 4):
            found = solve_dual(problem, weights, used, alpha, targets, is_rough)
        else:
            found = solve_primal(problem, alpha * weights, used, targets, is_rough)
        if found:
            return *found, 1
    if spectrum := decompose_carefully(problem, penalty, used, alpha):
        coefs, gaps = spectrum.solve(np.array([alpha]))
        return coefs[targets, 0], gaps[targets, 0], 1
    assert isinstance(problem, RowRegression)  # only large sparse data is refused above
    return coefs, *_iterate(problem, penalty, used, alpha, targets, coefs, stopping.tol, most_steps)


def _steps_worth_trying(problem: Regression) -> float:
    """How many steps of conjugate gradients take as long as a direct solve; 0 where only that will do."""
    if not isinstance(problem, RowRegression) or problem.is_dense or problem.n_features <= EXACT_FEATURES:
        return 0
    short, long = sorted(problem.sample.X.shape)
    entries = problem.sample.size
    if short > WIDEST_GRAM:
        return np.inf
    summing = entries * (4 + entries / long) if problem.design.has_rows else 0
    return (summing + short**3 / 3 / FLOPS_PER_ENTRY) / (2 * entries + 4 * long)


def _iterate(
    problem: RowRegression,
    penalty: Penalty,
    used: np.ndarray,
    alpha: float,
    targets: Indices | slice,
    coefs: Floats,
    tol: float,
    most_steps: int,
) -> tuple[Floats, Indices]:
    """Improve `coefs` in place by conjugate gradients. Return the gaps and the rounds."""
    assert isinstance(problem.source, core.SparseDesign)
    ridge = alpha * penalty.l2
    # Without a penalty, the preconditioner decides which norm is least.
    diagonal = problem.squares + ridge if alpha else penalty.quadratic_weights(0)
    preconditioner = np.divide(1, diagonal, out=np.zeros_like(ridge), where=used)
    gaps, rounds = np.empty(len(coefs)), np.empty(len(coefs), np.intp)
    for i, (y, square) in enumerate(zip(problem.target_values[targets], problem.target_squares[targets], strict=True)):
        solver = core.ConjugateGradients(problem.source, y, ridge, preconditioner, problem.team)
        gaps[i], steps = solver.solve(coefs[i], tol * square / 2, most_steps)
        rounds[i] = ceil(steps / STEPS_A_ROUND)
    return gaps, rounds
