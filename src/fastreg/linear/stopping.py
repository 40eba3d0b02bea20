"""When a fit stops, and what it says if that is too soon."""

from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._warnings import warn

DEFAULT_MAX_ITER = 1000
LEAST_TOL = 1e-14  # what float64 can certify


class Stopping(NamedTuple):
    tol: float  # the duality gap to reach, as a share of the intercept-only model's objective
    max_iter: int


def warn_of_gap(gap: float, null_objective: float, alpha: float, stopping: Stopping) -> None:
    if not gap <= stopping.tol * null_objective:
        warn(
            f"The fit at alpha={alpha:.4g} did not converge: its duality gap is {np.divide(gap, null_objective):.2e} "
            f"of the intercept-only model's objective, and tol is {stopping.tol:.2e}. Raise max_iter (now "
            f"{stopping.max_iter}), tol or alpha.",
            ConvergenceWarning,
        )


def warn_of_doubt(doubt: float, null_objective: float, stopping: Stopping) -> None:
    if doubt > stopping.tol * null_objective:
        warn(
            f"The columns are so nearly dependent that their moments fix the objective only to "
            f"{doubt / null_objective:.2e} of the intercept-only model's, and tol is {stopping.tol:.2e}. Raise alpha "
            "or tol, or fit the rows in memory.",
            ConvergenceWarning,
        )
