"""Ridge at one alpha by a Cholesky factor, refined against the rows where the factor has lost digits.

Both solvers return (coefs, gaps) with a row for each target, or None where a factor cannot be trusted.
"""

from math import ceil, log

import numpy as np

from ..._data.regression import EPSILON, Regression, RowRegression
from ..._kernels import core
from ..._typing import Floats, Indices
from .dual import Dual

# By how much a factor may amplify rounding errors:
NEEDS_NO_REFINING = 30  # and still be within a digit of QR
CAN_BE_REFINED = 1e10
NEEDS_NO_ROWS = 1e6  # and still leave ten digits, where there are only moments


def solve_primal(
    problem: Regression, ridge: Floats, used: np.ndarray, targets: Indices
) -> tuple[Floats, Floats] | None:
    """w = inv(A.T @ A + diag(ridge)) @ A.T @ y. The gap is what a Newton step would still gain."""
    gram, correlations = problem.gram(), problem.correlations[targets]
    system = core.RidgeSystem(gram, ridge, used, problem.team)
    if not system.amplification <= (CAN_BE_REFINED if isinstance(problem, RowRegression) else NEEDS_NO_ROWS):
        return None
    coefs = system.solve(correlations)
    if isinstance(problem, RowRegression) and (n_steps := _refining_steps(system)):
        for _ in range(n_steps):
            residuals = problem.target_values[targets] - problem.source.products(coefs, problem.team)
            slopes = problem.source.correlations(residuals, problem.team) - ridge * coefs
            steps = system.solve(slopes)
            coefs += steps
    else:
        slopes = correlations - coefs @ gram - ridge * coefs
        steps = system.solve(slopes)
    return coefs, np.abs(np.einsum("ij,ij->i", slopes, steps)) / 2


def solve_dual(
    problem: RowRegression, weights: Floats, used: np.ndarray, alpha: float, targets: Indices
) -> tuple[Floats, Floats] | None:
    """w = inv(D) @ A.T @ a with (K + alpha) @ a = y. The gap is |y - A @ w - alpha * a|**2 / 2."""
    if not (dual := Dual.build(problem, weights, used)):
        return None
    n, y = problem.n_rows, dual.project(problem.target_values[targets])
    system = core.RidgeSystem(dual.kernel(1), np.full(n, alpha), np.ones(n, bool), problem.team)
    if not system.amplification <= CAN_BE_REFINED:
        return None
    duals = system.solve(y)
    coefs, misfits = dual.lift(duals), y - duals @ dual.kernel(1) - alpha * duals
    for _ in range(_refining_steps(system)):
        misfits = dual.project(y - problem.source.products(coefs, problem.team) - alpha * duals)
        steps = system.solve(misfits)
        duals += steps
        coefs += dual.lift(steps)
    dual.fit_unpenalized(coefs, problem.target_values[targets])
    return coefs, np.einsum("ij,ij->i", misfits, misfits) / 2


def _refining_steps(system: core.RidgeSystem) -> int:
    """Each solve leaves about this share of the error before it: amplification * EPSILON, with a margin."""
    if system.amplification <= NEEDS_NO_REFINING:
        return 0
    return ceil(log(EPSILON) / log(10 * system.amplification * EPSILON)) - 1
