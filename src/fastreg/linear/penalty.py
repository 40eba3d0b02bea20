"""Every option that shapes the penalty, as four numbers a column."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.arrays import as_vector
from .._data.regression import Regression
from .._parameters import check_count, check_flag, check_number
from .._typing import Floats
from .stopping import DEFAULT_MAX_ITER, LEAST_TOL, Stopping

SHARED_OPTIONS = ("fit_intercept", "standardize", "positive", "penalty_factors", "bounds", "tol", "max_iter")


@dataclass(slots=True)
class Penalty:
    """alpha * (l1 @ |w| + l2 @ w**2 / 2) with low <= w <= high, to be added to the design's RSS / 2."""

    table: Floats  # the rows l1, l2, low and high
    used: np.ndarray  # the mask of columns that are neither constant nor excluded
    l1_ratio: float
    objective_unit: float  # the model's objective, per unit of the design's
    is_bounded: bool  # other than by excluding columns
    l1_scales: Floats | float  # what l1 would be for an l1_ratio of 1
    norm_weights: Floats | float  # of w**2, where the least norm decides among equally good answers

    @property
    def has_l1(self) -> bool:
        return self.l1_ratio > 0 and bool(np.count_nonzero(self.l1))

    @property
    def l1(self) -> Floats:
        return self.table[0]

    @property
    def l2(self) -> Floats:
        return self.table[1]

    def quadratic_weights(self, alpha: float) -> Floats:
        """The weights of w**2 that matter at an alpha with no L1 term."""
        return self.l2 if alpha else np.full(self.table.shape[1], self.norm_weights)


def shared_options(model: Any) -> dict[str, Any]:
    return {name: getattr(model, name) for name in SHARED_OPTIONS}


def check_shared_options(model: Any) -> Stopping:
    """Those that can be checked without the data."""
    for name in ("fit_intercept", "standardize", "positive"):
        check_flag(name, getattr(model, name))
    max_iter = DEFAULT_MAX_ITER if model.max_iter is None else check_count("max_iter", model.max_iter)
    return Stopping(max(check_number("tol", model.tol), LEAST_TOL), max_iter)


def build_penalty(model: Any, problem: Regression, l1_ratio: float, strength: float, objective_unit: float) -> Penalty:
    """The penalty for a model's shared options. `strength` converts its alpha to the design's units."""
    table = np.empty((4, problem.n_features))
    table[2], table[3] = -np.inf, np.inf
    if model.bounds is not None:
        table[2], table[3] = map(problem.kept.narrow, _check_bounds(model.bounds, problem.kept.width))
    if model.positive:
        table[2] = 0
    is_bounded = model.positive or (model.bounds is not None and bool(np.isfinite(table[2:]).any()))
    factors: Floats | float = strength
    scales: Floats | float = 1.0
    if model.penalty_factors is not None:
        given = as_vector(model.penalty_factors, "penalty_factors", problem.kept.width, "feature")
        if not given.min() >= 0:
            raise ValueError(f"penalty_factors must be non-negative, but one is {given.min()}.")
        given = problem.kept.narrow(given)
        table[2:, given == np.inf] = 0
        factors = strength * np.where(given == np.inf, 1, given)
    if model.standardize:  # to penalize w * deviation is to fit standardized columns
        scales = problem.scales()
    table[0], table[1] = l1_ratio * factors * scales, (1 - l1_ratio) * factors * scales**2
    used = problem.squares > 0.0
    if model.bounds is not None or model.penalty_factors is not None:
        used &= table[2] < table[3]
    return Penalty(table, used, l1_ratio, objective_unit, is_bounded, factors * scales, scales**2)


def _check_bounds(bounds: Any, n_features: int) -> tuple[Floats, Floats]:
    try:
        low, high = bounds
    except TypeError, ValueError:
        raise ValueError(f"bounds must be a pair (low, high), but is {bounds!r}.") from None
    low = as_vector(-np.inf if low is None else low, "The low end of bounds", n_features, "feature")
    high = as_vector(np.inf if high is None else high, "The high end of bounds", n_features, "feature")
    if not (contains_zero := (low <= 0) & (high >= 0)).all():
        j = contains_zero.argmin()
        raise ValueError(f"bounds must contain 0, but are ({low[j]}, {high[j]}) for feature {j}.")
    return low, high
