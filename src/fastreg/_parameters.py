"""Checks of estimators' parameters, with messages that name them."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np


def check_number(name: str, value: Any, low: float = 0, high: float = math.inf, *, above_low: bool = False) -> float:
    """A finite real number in [low, high], or in (low, high]."""
    is_real = type(value) is float or isinstance(value, Real)
    if is_real and low <= value <= high and value < math.inf and not (above_low and value == low):
        return float(value)
    interval = f"{'(' if above_low else '['}{low}, {high}{']' if high < math.inf else ')'}"
    raise ValueError(f"{name} must be a number in {interval}, but is {value!r}.")


def check_count(name: str, value: Any, least: int = 1) -> int:
    if (type(value) is int or isinstance(value, Integral)) and int(value) >= least:
        return min(int(value), 2**31 - 1)
    raise ValueError(f"{name} must be an integer of at least {least}, but is {value!r}.")


def check_flag(name: str, value: Any) -> bool:
    if value is True or value is False or isinstance(value, np.bool_):
        return bool(value)
    raise ValueError(f"{name} must be True or False, but is {value!r}.")


def check_choice(name: str, value: Any, choices: Collection[str | None]) -> None:
    if not ((value is None or isinstance(value, str)) and value in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, but is {value!r}.")


def check_fraction(name: str, value: Any, *, above_zero: bool = False) -> float:
    """A number in [0, 1), or in (0, 1)."""
    if check_number(name, value, 0, 1, above_low=above_zero) == 1:
        raise ValueError(f"{name} must be less than 1, but is {value!r}.")
    return float(value)
