"""Any splitter's folds, checked and held compactly."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
lazy from sklearn.model_selection import KFold

from ..._typing import Data, Floats, Indices


@dataclass(slots=True, eq=False)
class Split:
    test: slice | Indices
    train: Indices | None = None  # None is every row not tested

    def training_weights(self, weights: Floats | None, n_rows: int) -> Floats:
        """A weight for every row; zero for those not trained on."""
        if self.train is None:
            counts = np.ones(n_rows)
            counts[self.test] = 0
        else:
            counts = np.bincount(self.train, minlength=n_rows).astype(np.float64)
        return counts if weights is None else counts * weights

    def test_rows(self) -> Indices:
        return np.arange(self.test.start, self.test.stop) if isinstance(self.test, slice) else self.test


def make_splits(splitter: Any, X: Data, y: Data, n_rows: int, weights: Floats | None, **params: Any) -> list[Split]:
    """The splitter's folds, less any that has no weight to train or to test on."""
    if type(splitter) is KFold and not splitter.shuffle and not params and splitter.n_splits <= n_rows:
        size, extra = divmod(n_rows, splitter.n_splits)
        starts = [k * size + min(k, extra) for k in range(splitter.n_splits + 1)]
        splits = [Split(slice(start, stop)) for start, stop in pairwise(starts)]
    else:
        pairs = splitter.split(X, y, **params)
        splits = [_check_split(k, train, test, n_rows) for k, (train, test) in enumerate(pairs)]
    if not splits:
        raise ValueError("cv gave no folds. If it is a generator, it may have been used up.")
    if weights is not None:
        splits = [s for s in splits if weights[s.test].any() and s.training_weights(weights, n_rows).any()]
    if not splits:
        raise ValueError("No fold has a positive sample_weight among both its training and its test rows.")
    return splits


def are_a_partition(splits: list[Split], n_rows: int) -> bool:
    """Whether each row is tested once, and trained on in all the other folds."""
    if any(split.train is not None for split in splits):
        return False
    counts = np.zeros(n_rows, np.int32)
    for split in splits:
        counts[split.test] += 1
    return bool((counts == 1).all())


def _check_split(number: int, train: Any, test: Any, n_rows: int) -> Split:
    train, test = (
        _check_rows(train, f"training rows of fold {number}", n_rows),
        _check_rows(test, f"test rows of fold {number}", n_rows),
    )
    seen = np.zeros(n_rows, bool)
    seen[train] = seen[test] = True
    is_complement = len(train) + len(test) == n_rows and seen.all()
    is_run = (np.diff(test) == 1).all()
    return Split(slice(int(test[0]), int(test[-1]) + 1) if is_run else test, None if is_complement else train)


def _check_rows(given: Any, what: str, n_rows: int) -> Indices:
    rows = np.asarray(given)
    if rows.dtype == bool and rows.shape == (n_rows,):
        rows = np.flatnonzero(rows)
    if rows.size == 0:
        raise ValueError(f"The {what} are empty. Use fewer folds, or another splitter.")
    if rows.ndim != 1 or rows.dtype.kind not in "iu" or rows.min() < -n_rows or rows.max() >= n_rows:
        raise ValueError(f"The {what} must be a vector of indices below {n_rows}.")
    return (rows % n_rows if rows.min() < 0 else rows).astype(np.intp, copy=False)
