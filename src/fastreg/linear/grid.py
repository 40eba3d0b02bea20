"""The alphas that a path is asked for."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from .._data.arrays import as_numbers
from .._parameters import check_count, check_number
from .._typing import Floats

TALL_EPS, WIDE_EPS = 1e-3, 1e-2


@dataclass(slots=True)
class AutomaticGrid:
    """`count` alphas, evenly spaced in the logarithm, that span a factor of `eps`."""

    count: int
    eps: float | None

    def below(self, first: float, is_wide: bool) -> Floats:
        eps = self.eps or (WIDE_EPS if is_wide else TALL_EPS)
        return (first or 1.0) * eps ** np.linspace(0, 1, self.count)  # where nothing can enter, any grid will do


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
