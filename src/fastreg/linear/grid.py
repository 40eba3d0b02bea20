"""The alphas that a path is asked for."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from .._data.arrays import as_numbers
from .._parameters import check_count, check_number
from .._typing import Floats
from .penalty import Penalty

TALL_EPS, WIDE_EPS = 1e-3, 1e-2
LEAST_GRID_RATIO = 1e-3  # the l1_ratio that an automatic grid counts on, at least
# A column alone has its coefficient halved when alpha equals its squared length. A ridge grid starts at
# GRID_START times the sum of those alphas, and ends at GRID_END times the least.
GRID_START, GRID_END = 100, 1e-3


class Landmarks(NamedTuple):
    """What a problem's scales say about its alphas."""

    first: float  # above it, the penalized coefficients are zero or as good as zero
    entry: float  # above it, the column of least scale cannot be of use
    depth: float  # the share of `entry` at which that column has had its chance
    eps: float  # a path's last alpha as a share of its first, unless the user says otherwise


def lasso_landmarks(
    first: float, penalty: Penalty, squares: Floats, residual_square: float, is_wide: bool
) -> Landmarks:
    """A column cannot enter above the alpha at which it would if it were parallel to the residual."""
    l1, eps = grid_l1(penalty), WIDE_EPS if is_wide else TALL_EPS
    candidates = penalty.used & (l1 > 0)
    entry = np.min(np.sqrt(squares[candidates]) / l1[candidates], initial=np.inf) * np.sqrt(residual_square or 1)
    return Landmarks(first, float(entry), eps, eps)


def ridge_landmarks(penalty: Penalty, squares: Floats) -> Landmarks:
    penalized = penalty.used & (penalty.l2 > 0)
    halving = squares[penalized] / penalty.l2[penalized] if penalized.any() else np.ones(1)
    first, entry = GRID_START * halving.sum(), halving.min()
    return Landmarks(first, entry, GRID_END, GRID_END * entry / first)


def grid_l1(penalty: Penalty) -> Floats:
    return np.full(len(penalty.l1), max(penalty.l1_ratio, LEAST_GRID_RATIO)) * penalty.l1_scales


@dataclass(slots=True)
class AutomaticGrid:
    """`count` alphas, evenly spaced in the logarithm, that span a factor of `eps`."""

    count: int
    eps: float | None

    def __len__(self) -> int:
        return self.count

    def ratio(self, landmarks: Landmarks) -> float:
        """Of each alpha to the one before."""
        return (self.eps or landmarks.eps) ** (1 / max(self.count - 1, 1))

    def alphas(self, landmarks: Landmarks, start: int = 0, stop: int | None = None) -> Floats:
        """The grid, or any stretch of its endless continuation. Where nothing can enter, any grid will do."""
        return (landmarks.first or 1.0) * self.ratio(landmarks) ** np.arange(start, stop or self.count)


def check_grid(alphas: Any, eps: float | None) -> Floats | AutomaticGrid:
    """A count becomes an automatic grid; an array is sorted to fall."""
    if eps is not None:
        eps = check_number("eps", eps, 0, 1, above_low=True)
    if isinstance(alphas, Integral):
        return AutomaticGrid(check_count("alphas", alphas), eps)
    return np.sort(check_alphas("alphas", alphas))[::-1].copy()


def check_alphas(name: str, alphas: Any) -> Floats:
    values = as_numbers(alphas, name).astype(np.float64)
    if values.ndim != 1 or values.size == 0:
        raise ValueError(f"{name} must be a non-empty sequence of numbers, but is {alphas!r}.")
    if not (is_valid := (values >= 0) & (values < np.inf)).all():
        raise ValueError(f"{name} must be finite and non-negative, but one is {values[is_valid.argmin()]}.")
    return values
