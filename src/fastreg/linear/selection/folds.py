"""Cross-validation over any folds, for any family of linear models."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from ..._kernels import core
from ..._threads import share
from ..._typing import Floats, Indices
from ..grid import Landmarks
from ..path import Path, join_paths, last_points
from .search import Trial


class Folds(ABC):
    """A family's data and splits, which all the trials of one search share. A fold of None is all rows."""

    team: core.Team
    count: int
    is_worth_threads = True

    @abstractmethod
    def landmarks(self, model: Any) -> Landmarks: ...

    @abstractmethod
    def fit(self, model: Any, fold: int | None, alphas: Floats, before: Path | None, team: core.Team) -> Path:
        """A fold's path, going on from where an earlier one ends."""

    @abstractmethod
    def evaluate(self, model: Any, fold: int, path: Path) -> tuple[Floats, Floats]:
        """At each alpha, the family's own mean loss on the fold's test rows, and the score."""

    @abstractmethod
    def unexplained(self, path: Path) -> Floats: ...


class FoldTrial(Trial):
    """`paths` has each fold's whole path if it `keeps_paths`, and otherwise only the last point."""

    def __init__(self, model: Any, folds: Folds, keeps_paths: bool = False) -> None:
        self.model, self.folds, self.keeps_paths, count = model, folds, keeps_paths, folds.count
        self.losses, self.scores = np.empty((0, count)), np.empty((0, count))  # (alphas, folds)
        self.paths: list[Any] = [None] * count
        self._supports: list[tuple[int, Indices, Any]] = []  # the first alpha, the features, the masks

    def landmarks(self) -> Landmarks:
        return self.folds.landmarks(self.model)

    def extend(self, alphas: Floats) -> None:
        self.path = join_paths(self.path, self.folds.fit(self.model, None, alphas, self.path, self.folds.team))

    def unexplained(self) -> Floats:
        assert self.path is not None
        return self.folds.unexplained(self.path)

    def curve(self) -> tuple[Floats, Floats]:
        team, count = self.folds.team, len(self.paths)
        if len(self.scores) < len(self.alphas):
            folds = range(count)
            found = (
                share(team, self._run, folds) if self.folds.is_worth_threads else [self._run(k, team) for k in folds]
            )
            losses, scores = np.transpose(found, (1, 2, 0))
            self.losses, self.scores = np.vstack([self.losses, losses]), np.vstack([self.scores, scores])
        with np.errstate(invalid="ignore"):  # a score may be infinite
            return self.scores.mean(axis=1), np.nan_to_num(self.scores.std(axis=1)) / np.sqrt(max(count - 1, 1))

    def selection_frequency(self, index: int) -> Floats:
        """Each feature's share of the folds in which it is not zero, at one alpha."""
        assert self.path is not None
        counts = np.zeros(self.path.n_features)
        for first, features, masks in self._supports:
            if 0 <= index - first < len(masks):
                counts[features] += masks[index - first]
        return counts / len(self.paths)

    def _run(self, fold: int, team: core.Team) -> tuple[Floats, Floats]:
        done = len(self.scores)
        path = self.folds.fit(self.model, fold, self.alphas[done:], self.paths[fold], team)
        self.paths[fold] = join_paths(self.paths[fold], path) if self.keeps_paths else last_points(path, 1)
        self._supports.append((done, path.features, path.values.any(axis=1)))
        return self.folds.evaluate(self.model, fold, path)
