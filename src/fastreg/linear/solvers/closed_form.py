"""Ridge at one alpha by a Cholesky factor, refined against the rows where the factor has lost digits.

A rough factor is that of a Gram matrix summed in float32, and is always refined to float64's accuracy.
Both solvers return (coefs, gaps) with a row for each target, or None where a factor cannot be trusted.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..._data.regression import Regression, RowRegression
from ..._kernels import core
from ..._typing import Floats, Indices
from ..penalty import Penalty
from .dual import Dual
from .refinement import refine_fully

NEEDS_NO_ROWS = 1e6  # by how much a factor may amplify rounding errors and still leave ten digits


def solve_primal(
    problem: Regression, penalty: Penalty, alpha: float, targets: Indices | slice
) -> tuple[Floats, Floats] | None:
    """w = inv(A.T @ A + alpha * D) @ A.T @ y. The gap is what a Newton step would still gain."""
    rows, correlations = problem if isinstance(problem, RowRegression) else None, problem.correlations[targets]
    system = core.RidgeSystem(problem.gram(), alpha, penalty.l2, penalty.used, problem.team)
    if not system.amplifies_within(core.CAN_BE_REFINED if rows else NEEDS_NO_ROWS):
        return None
    coefs = system.solve(correlations)
    if not rows or not (rows.is_rough or system.refining_steps):
        return coefs, system.gains(correlations, coefs)
    refine = partial(system.refine, rows.source, rows.target_values[targets], coefs)
    gains = _repeat(refine, system, np.vecdot(correlations, coefs) / 2 if rows.is_rough else None)
    return None if gains is None else (coefs, gains)


def solve_dual(
    problem: RowRegression, penalty: Penalty, alpha: float, targets: Indices | slice
) -> tuple[Floats, Floats] | None:
    """w = inv(D) @ A.T @ a with (K + alpha) @ a = y. The gap is |y - A @ w - alpha * a|**2 / 2."""
    weights = penalty.quadratic_weights(alpha)
    least = float(weights.min(initial=np.inf, where=penalty.used & (weights > 0)))  # in alpha, it keeps K in range
    with np.errstate(over="ignore"):  # such a column has no say in K
        weights = weights / least
    if not (dual := Dual.build(problem, weights, penalty.used)):
        return None
    y = problem.target_values[targets]
    ridge = core.DualRidge(dual.rows, dual.kernel(1), alpha * least, y)
    if ridge.coefs is None:
        return None
    needs_refining = problem.is_rough or ridge.system.refining_steps
    if needs_refining and _repeat(ridge.refine, ridge.system, ridge.sizes if problem.is_rough else None) is None:
        return None
    dual.fit_unpenalized(ridge.coefs, y)
    return ridge.coefs, ridge.gaps()


def _repeat(refine: Callable[[], Floats], system: core.RidgeSystem, rough_sizes: Floats | None) -> Floats | None:
    """Refine, and return the last step's size in the system's norm, for each target.

    `rough_sizes` are those of a rough factor's first solution. None if that cannot be refined.
    """
    if rough_sizes is None:
        return [refine() for _ in range(system.refining_steps)][-1]
    return refine_fully(refine, rough_sizes)
