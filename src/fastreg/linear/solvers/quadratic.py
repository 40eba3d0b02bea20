"""Choose the solver for a penalty with no L1 term and no bounds: ridge, and plain least squares."""

from math import ceil

import numpy as np

from ..._data.regression import WIDEST_GRAM, Regression, RowRegression
from ..._kernels import core
from ..._typing import Floats, Indices
from ..penalty import Penalty
from ..stopping import Stopping
from .closed_form import solve_dual, solve_primal
from .descent import descend_to
from .solutions import EVERY, Answer, Solutions
from .spectrum import decompose, decompose_carefully

FEW_ALPHAS = 8  # up to here, a factorization for each is quicker than one eigendecomposition
EXACT_FEATURES = 500  # up to here a solution is exact to rounding, so it is found directly
STEPS_A_ROUND = 20  # of conjugate gradients
FEWEST_STEPS = 12  # a direct solve that takes less time than these, for each target, is chosen at once
STEPS_AN_ALPHA = 4  # on a path, beyond which one eigendecomposition is quicker
# Work is counted in visits to an entry of a sparse matrix: the dense arithmetic that takes as long as one, and those
# that a direct solve spends on each cell of its matrix and on setting up.
FLOPS_PER_ENTRY, CELL_WORK, SETUP_WORK = 70, 6, 300_000


def solve_quadratic_path(problem: Regression, penalty: Penalty, alphas: Floats, stopping: Stopping) -> list[Solutions]:
    """Solve every target at falling alphas."""
    shape = n_targets, n_alphas = len(problem.correlations), len(alphas)
    coefs, gaps, rounds = np.zeros((*shape, problem.n_features)), np.empty(shape), np.ones(shape, np.intp)
    done = 0
    if n_alphas > FEW_ALPHAS and _steps_worth_trying(problem) < n_alphas * STEPS_AN_ALPHA:
        positive = alphas[alphas > 0]
        if positive.size and (spectrum := decompose(problem, penalty, positive[-1])):
            done = positive.size
            coefs[:, :done], gaps[:, :done] = spectrum.solve(positive)
    for k in range(done, n_alphas):
        starts = coefs[:, k - 1] if k and alphas[k] else None  # a start would spoil the least norm
        found = solve_quadratic(problem, penalty, alphas[k], EVERY, stopping, starts)
        coefs[:, k], gaps[:, k], rounds[:, k] = found
    if problem.team.progress:
        problem.team.progress(gaps.size)
    features = penalty.used.nonzero()[0]
    coefs = coefs if len(features) == problem.n_features else coefs[..., features]
    return [Solutions(features, coefs[index].T, gaps[index], rounds[index]) for index in range(n_targets)]


def solve_quadratic(
    problem: Regression,
    penalty: Penalty,
    alpha: float,
    targets: Indices | slice,
    stopping: Stopping,
    starts: Floats | None = None,
) -> Answer:
    """Solve for some targets at one alpha. Iterate while that is cheaper than factoring would be."""
    rows, trial_steps = problem if isinstance(problem, RowRegression) else None, _steps_worth_trying(problem)
    if rows and trial_steps >= FEWEST_STEPS * len(rows.target_squares[targets]):
        owes_exactness = penalty.used.sum() <= EXACT_FEATURES  # most columns are empty or excluded
        if alpha and owes_exactness:
            return descend_to(rows, penalty, alpha, targets, stopping)
        if trial_steps == np.inf or not owes_exactness:
            answer = _iterate(rows, penalty, alpha, targets, stopping, starts, trial_steps)
            if trial_steps == np.inf or (answer.gaps <= stopping.tol * rows.target_squares[targets] / 2).all():
                return answer
            starts = answer.coefs
    while True:
        if rows and rows.n_features > max(rows.n_rows, EXACT_FEATURES / 4):
            found = solve_dual(rows, penalty, alpha, targets)
        else:
            found = solve_primal(problem, penalty, alpha, targets)
        if found:
            return Answer(*found, [1] * len(found[1]))
        if not (rows and rows.is_rough):
            break
        rows.sharpen()
    if spectrum := decompose_carefully(problem, penalty, alpha):
        coefs, gaps = (array[targets, 0] for array in spectrum.solve(np.array([alpha])))
        return Answer(coefs, gaps, [1] * len(gaps))
    assert rows  # only large sparse data is refused above
    return _iterate(rows, penalty, alpha, targets, stopping, starts, np.inf)


def _steps_worth_trying(problem: Regression) -> float:
    """How many steps of conjugate gradients take as long as a direct solve; 0 where only that will do."""
    if not isinstance(problem, RowRegression) or problem.is_dense or problem.n_features <= EXACT_FEATURES:
        return 0
    short, long = sorted(problem.sample.X.shape)
    entries = problem.sample.size
    if short > WIDEST_GRAM:
        return np.inf
    summing = entries * (4 + entries / long) + CELL_WORK * short**2 + SETUP_WORK if problem.design.has_rows else 0
    return (summing + short**3 / 3 / FLOPS_PER_ENTRY) / (2 * entries + 4 * long)


def _iterate(
    problem: RowRegression,
    penalty: Penalty,
    alpha: float,
    targets: Indices | slice,
    stopping: Stopping,
    starts: Floats | None,
    steps_in_all: float,
) -> Answer:
    """By conjugate gradients."""
    assert isinstance(problem.source, core.SparseDesign)
    ridge, squares = alpha * penalty.l2, problem.target_squares[targets]
    if alpha:
        least = core.least_square(problem.squares, ridge, problem.n_rows)
        diagonal = ridge + np.maximum(problem.squares, least * ridge)
    else:  # the preconditioner then decides which norm is least
        diagonal = penalty.quadratic_weights(0)
    preconditioner = np.divide(1, diagonal, out=np.zeros_like(ridge), where=penalty.used)
    coefs = np.zeros((len(squares), problem.n_features)) if starts is None else starts.copy()
    most_steps = int(min(steps_in_all / len(squares), STEPS_A_ROUND * stopping.max_iter))
    answer = Answer(coefs, np.empty(len(squares)), [])
    for k, y in enumerate(problem.target_values[targets]):
        solver = core.ConjugateGradients(problem.source, y, ridge, preconditioner, problem.team)
        answer.gaps[k], steps = solver.solve(coefs[k], stopping.tol * squares[k] / 2, most_steps)
        answer.rounds.append(max(ceil(steps / STEPS_A_ROUND), 1))
    return answer
