"""When a fit stops, and what it says if that is too soon."""

from typing import NamedTuple

from sklearn.exceptions import ConvergenceWarning

from .._typing import Floats
from .._warnings import warn

DEFAULT_MAX_ITER = 1000
LEAST_TOL = 1e-14  # what float64 can certify


class Stopping(NamedTuple):
    tol: float  # the duality gap to reach, as a share of the intercept-only model's objective
    max_iter: int


def warn_of_gaps(gaps: Floats, null_objective: float, alphas: Floats, stopping: Stopping) -> None:
    worst = gaps.argmax()
    if not gaps[worst] <= stopping.tol * null_objective:
        warn(
            f"The fit at alpha={alphas[worst]:.4g} did not converge: its duality gap is "
            f"{gaps[worst] / null_objective:.2e} of the intercept-only model's objective, and tol is "
            f"{stopping.tol:.2e}. Raise max_iter (now {stopping.max_iter}), tol or alpha.",
            ConvergenceWarning,
        )


def warn_of_doubts(doubts: Floats | float, null_objective: float, stopping: Stopping) -> None:
    if (worst := doubts if isinstance(doubts, float) else doubts.max()) > stopping.tol * null_objective:
        warn(
            f"The columns are so nearly dependent that their moments fix the objective only to "
            f"{worst / null_objective:.2e} of the intercept-only model's, and tol is {stopping.tol:.2e}. Raise alpha "
            "or tol, or fit the rows in memory.",
            ConvergenceWarning,
        )
