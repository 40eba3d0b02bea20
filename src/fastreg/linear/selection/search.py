"""Try alphas until the best is bracketed, then choose one."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import ceil, log
from typing import Any

import numpy as np

from ..._typing import Floats
from ..._warnings import warn
from ..grid import AutomaticGrid, Landmarks
from ..path import Path

BELOW_ENTRY = 3  # times the landmarks' depth will do, so that columns of about one scale need no longer grid
SATURATED = 1e-3  # the share of the training loss left unexplained, below which smaller alphas have nothing to add
SETTLED = 1e-5  # the share of that loss by which a path that has stopped changing falls, as alpha falls by e
LONGEST_REACH = 1e-100  # of a grid


class Trial(ABC):
    """One model's path on all rows, and its scores on held-out ones, for a grid that can grow."""

    model: Any
    path: Path | None = None

    @abstractmethod
    def landmarks(self) -> Landmarks: ...

    @abstractmethod
    def extend(self, alphas: Floats) -> None:
        """Go on with the path on all rows."""

    @abstractmethod
    def unexplained(self) -> Floats:
        """The training loss at the path's last two alphas, as shares of the intercept-only model's."""

    @abstractmethod
    def curve(self) -> tuple[Floats, Floats]:
        """The mean score at each alpha of the path, where higher is better, and its standard error."""

    @property
    def alphas(self) -> Floats:
        assert self.path is not None
        return self.path.alphas


@dataclass(slots=True)
class Choice:
    trial: Trial
    means: Floats
    errors: Floats
    best: int
    within_error: int  # the first alpha whose mean is within a standard error of the best

    def index(self, rule: str) -> int:
        return self.best if rule == "min" else self.within_error


def search(trials: list[Trial], grid: Floats | AutomaticGrid) -> Choice:
    """Run every trial on grids of one length, and return the best."""
    if not isinstance(grid, AutomaticGrid):
        for trial in trials:
            trial.extend(grid)
        choice = _choose(trials)
        _warn_at_ends(choice)
        return choice
    marks = {trial: trial.landmarks() for trial in trials}
    for trial, landmarks in marks.items():
        trial.extend(grid.alphas(landmarks))
    for trial, landmarks in marks.items():
        floor = BELOW_ENTRY * max(grid.eps or 0, landmarks.depth) * landmarks.entry
        while trial.alphas[-1] > floor and _is_worth_going_on(trial, grid, landmarks):
            _go_on(marks, grid, min(_steps(grid, landmarks, 0.1), _steps(grid, landmarks, floor / trial.alphas[-1])))
    while True:
        choice = _choose(trials)
        trial = choice.trial
        if choice.best < len(trial.alphas) - 1 or not _is_worth_going_on(trial, grid, marks[trial]):
            return choice
        _go_on(marks, grid, _steps(grid, marks[trial], 0.3))


def _steps(grid: AutomaticGrid, landmarks: Landmarks, fall: float) -> int:
    return max(ceil(log(max(fall, LONGEST_REACH)) / log(grid.ratio(landmarks))), 1)


def _go_on(marks: dict[Trial, Landmarks], grid: AutomaticGrid, steps: int) -> None:
    for trial, landmarks in marks.items():
        trial.extend(grid.alphas(landmarks, len(trial.alphas), len(trial.alphas) + steps))


def _is_worth_going_on(trial: Trial, grid: AutomaticGrid, landmarks: Landmarks) -> bool:
    ratio, alphas = grid.ratio(landmarks), trial.alphas
    if ratio == 1 or len(alphas) == 1 or landmarks.first == 0 or alphas[-1] < LONGEST_REACH * alphas[0]:
        return False
    before, last = trial.unexplained()
    has_settled = (
        before - last <= SETTLED * last * -log(ratio) and alphas[-1] < BELOW_ENTRY * landmarks.depth * landmarks.entry
    )
    return bool(last > SATURATED and not has_settled)


def _choose(trials: list[Trial]) -> Choice:
    choices = []
    for trial in trials:
        means, errors = trial.curve()
        if np.isnan(means).all():
            raise ValueError("The score is undefined at every alpha. R2, for one, needs two test rows in each fold.")
        best = int(np.nanargmax(means))
        choices.append(Choice(trial, means, errors, best, int(np.argmax(means >= means[best] - errors[best]))))
    return max(choices, key=lambda choice: choice.means[choice.best])


def _warn_at_ends(choice: Choice) -> None:
    alphas, path = choice.trial.alphas, choice.trial.path
    assert path is not None
    alpha = alphas[choice.best]
    if alphas[0] > alphas[-1] and (alpha == alphas[-1] > 0 or (alpha == alphas[0] and path.values[0].any())):
        better = "larger" if alpha == alphas[0] else "smaller"
        warn(
            f"The best alpha, {alpha:.4g}, is at the end of the given grid, so a {better} one may be better. Widen "
            "the grid, or leave it to be chosen from the data.",
            UserWarning,
        )
