"""Run the gradient-descent kernel for some epochs, from a state that can be saved between them."""

from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._data.moments import Moments, column_moments
from ..._data.regression import RowRegression
from ..._kernels import core
from ..._saving import record
from ..._typing import Floats, Indices
from ..base import Fitted

STALLED_EPOCHS = 10
DAMPING = 0.5  # of an automatic minibatch step, each time that an epoch raises the loss
AUTOMATIC = -1.0
EPOCHS_A_CALL = 1 << 16  # bounds the room set aside for losses


class Settings(NamedTuple):
    alpha: float
    standardize: bool
    rate: float | None  # None is automatic
    momentum: float | None
    batch_size: int | None
    tol: float


@record("descent")
@dataclass(slots=True)
class State:
    """All that the next epoch needs but the coefficients. The arrays have an entry for each target."""

    velocities: Floats
    steepest: Floats
    streaks: Indices
    dampings: Floats
    seed: int
    epochs: int = 0
    seen: Moments | None = None  # of the columns of [X, y], over all calls

    @classmethod
    def at_rest(cls, shape: tuple[int, ...], seed: int) -> State:
        count = shape[0]
        return cls(np.zeros(shape), np.ones(count), np.zeros(count, np.intp), np.ones(count), seed)


class Descent:
    """Works on its own copy of the state, and on `coefs` in place."""

    def __init__(self, problem: RowRegression, settings: Settings, state: State, coefs: Floats) -> None:
        self.problem, self.settings, self.state, self.coefs = problem, settings, deepcopy(state), coefs
        p, fresh = problem.n_features, column_moments(problem)
        seen = self.state.seen = fresh if state.seen is None else state.seen + fresh
        variances, centred = seen.squares[:p] / seen.weight, problem.centred
        self.deviations, self.means = np.sqrt(variances), seen.mean * centred
        self.drift = fresh.mean_above(seen) * centred  # these rows' means, once centred on all rows'
        scales = np.where(variances > 0, variances, 1) if settings.standardize else np.ones(p)
        self.ridge = settings.alpha / problem.unit * scales
        self.objective_unit = 2 * problem.unit
        lengths = problem.weight * (variances if centred else variances + seen.mean[:p] ** 2)
        curvatures = lengths + self.ridge if settings.rate is None else scales
        self.preconditioner = np.divide(1, curvatures, out=np.zeros(p), where=lengths > 0)

    def run(self, epochs: int) -> tuple[Fitted, Floats, str | None]:
        """The fit, the objective after each epoch, and why it has not converged if it has not."""
        curves, gaps, shortfall = [], [], None
        for index in range(len(self.coefs)):
            kernel = self._kernel(index)
            if self.settings.batch_size is None:
                losses, reason = self._on_all_rows(kernel, epochs)
            else:
                losses, reason = self._on_minibatches(kernel, index, self.settings.batch_size, epochs)
            if kernel.diverged:
                raise ValueError(
                    f"Gradient descent diverged with learning_rate={self.settings.rate or 'auto'!r} and momentum="
                    f"{'auto' if self.settings.momentum is None else self.settings.momentum!r}. Lower them, or leave "
                    'the learning rate and the momentum at "auto".'
                )
            self.state.steepest[index], self.state.streaks[index] = kernel.steepest, kernel.streak
            curves.append(losses)
            gaps.append(kernel.gap())
            shortfall = shortfall or reason
        longest, p = max(map(len, curves)), self.problem.n_features
        self.state.epochs += longest
        total = np.sum([curve[np.minimum(np.arange(longest), len(curve) - 1)] for curve in curves], axis=0)
        intercepts, rounds = self.means[p:] - self.coefs @ self.means[:p], list(map(len, curves))
        fitted = Fitted(self.coefs, intercepts, self.objective_unit * np.array(gaps), rounds, self.deviations)
        return fitted, self.objective_unit * total, shortfall

    def _kernel(self, index: int) -> core.GradientDescent:
        problem, settings, p = self.problem, self.settings, self.problem.n_features
        row = np.sqrt(problem.weight) * self.drift
        target = problem.correlations[index] + row[p + index] * row[:p]
        kernel = core.GradientDescent(
            problem.design,
            (target, problem.target_squares[index] + row[p + index] ** 2, row[:p]),
            (self.ridge, self.preconditioner),
            (self.coefs[index], self.state.velocities[index]),
            (
                AUTOMATIC if settings.rate is None else settings.rate * self.objective_unit,
                AUTOMATIC if settings.momentum is None else settings.momentum,
            ),
            problem.team,
        )
        kernel.steepest, kernel.streak = self.state.steepest[index], self.state.streaks[index]
        return kernel

    def _on_all_rows(self, kernel: core.GradientDescent, epochs: int) -> tuple[Floats, str | None]:
        parts, left, (alpha, tol) = [], np.inf, (self.settings.alpha, self.settings.tol)
        while epochs and not (left <= tol or kernel.diverged):
            losses = np.empty(min(epochs, EPOCHS_A_CALL))
            steps, left = kernel.descend(losses, tol, alpha > 0)
            parts.append(losses[:steps])
            epochs -= steps
        measure = "duality gap" if alpha else "gradient"
        whole = "the intercept-only model's objective" if alpha else "the first"
        reason = f"its {measure} is {left:.2e} of {whole}, and tol is {tol:.2e}"
        return np.concatenate(parts), None if left <= tol else reason

    def _on_minibatches(
        self, kernel: core.GradientDescent, index: int, batch_size: int, epochs: int
    ) -> tuple[Floats, str | None]:
        problem, state, p = self.problem, self.state, self.problem.n_features
        y = problem.target_values[index] + problem.root_weights * self.drift[p + index]
        reader, rows = problem.row_reader(-self.drift[:p], y), np.flatnonzero(problem.root_weights)
        losses, best, stalled = [kernel.loss], kernel.loss, 0
        while len(losses) <= epochs and stalled < STALLED_EPOCHS and not kernel.diverged:
            order = np.random.default_rng([state.seed, state.epochs + len(losses)]).permutation(rows)
            kernel.run_epoch(reader, order, batch_size, state.dampings[index])
            state.dampings[index] *= DAMPING if kernel.loss > losses[-1] else 1
            has_gained = kernel.loss < best - self.settings.tol * problem.target_squares[index] / 2
            best, stalled = (kernel.loss, 0) if has_gained else (best, stalled + 1)
            losses.append(kernel.loss)
            if problem.team.progress:
                problem.team.progress(1)
        return np.array(losses[1:]), None if stalled == STALLED_EPOCHS else "its objective is still falling"
