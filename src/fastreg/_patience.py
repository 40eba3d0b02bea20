"""The rule for stopping early, and the rows that it watches."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from ._saving import record
from ._typing import Data, Indices


@record("patience")
@dataclass(slots=True)
class StoppingRule:
    """Stop after `patience` epochs in a row that fail to beat the best loss by more than `min_delta`."""

    patience: float
    min_delta: float
    best_loss: float = math.inf
    stalled: int = 0

    def record(self, loss: float) -> bool:
        """Take note of an epoch's loss, and say whether it is the best so far."""
        self.stalled = 0 if loss < self.best_loss - self.min_delta else self.stalled + 1
        is_best = loss < self.best_loss
        if is_best:
            self.best_loss = loss
        return is_best

    @property
    def should_stop(self) -> bool:
        return self.stalled >= self.patience


def hold_out(rows: Indices, fraction: float, labels: Data, random_state: Any) -> tuple[Indices, Indices]:
    """Split rows at random into training and validation. Each label with two rows or more is on both sides."""
    rows = check_random_state(random_state).permutation(rows)
    strata = np.zeros(len(rows), np.intp) if labels is None else np.unique(labels[rows], return_inverse=True)[1]
    sizes = np.bincount(strata)
    shares = np.rint(fraction * sizes)
    quotas = shares.clip(1, sizes - 1)
    if not quotas.any():
        each = "" if labels is None else " of each class"
        raise ValueError(f"Early stopping holds rows out for validation, but there is only 1 sample{each}.")
    rows = rows[np.argsort(strata, kind="stable")]
    is_held = np.arange(len(rows)) < np.repeat(sizes.cumsum() - sizes + quotas, sizes)
    return np.sort(rows[~is_held]), np.sort(rows[is_held])
