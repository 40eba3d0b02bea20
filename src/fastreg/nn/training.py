"""A network on its data: the passes that the solvers make, and the record that they keep."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from .._patience import StoppingRule, hold_out
from .._saving import record
from .._typing import Floats, Indices
from ..augment import Flip, GaussianNoise, Shift
from .layers import Layers
from .parameters import Parameters, augmentations, batch_size
from .samples import as_readable, refuse
from .targets import Classes, Coding

if TYPE_CHECKING:
    from .._kernels.network import Layout, Network, Optimizer, Source

# A loss has diverged once it is this many times an untrained network's, or 1 if that is more. Early epochs can
# overshoot far and recover, so the bar is lower only for the weights that a fit returns.
RUNAWAY = 1e6
WORSE_THAN_UNTRAINED = 10
TRIED_ROWS = 64  # spread through the data, for a first look at those weights


@record("training")
@dataclass
class State:
    """What a fit leaves for prediction, and for the next call to go on from, besides the weights."""

    sizes: list[int]
    activation: str
    precision: np.dtype[Any]
    coding: Any
    seed: int
    rule: StoppingRule
    slowdown: float = 1  # of the adaptive schedule
    position: int = 0  # samples trained on
    solver: str = ""  # whose steps and moments these are
    steps: int = 0
    moments: list[NDArray[Any]] = field(default_factory=list)


class Targets(NamedTuple):
    coding: Coding
    values: NDArray[Any]  # encoded, a row for each of X's
    weights: Floats | None


class Training:
    """One call's work. It changes `parameters`, a flat buffer, and `state`, which must be its own."""

    def __init__(self, given: Parameters, state: State, kernels: Any, source: Source, targets: Targets) -> None:
        self.given, self.state, self.kernels, self.source = given, state, kernels, source
        self.coding = targets.coding
        if not np.abs(targets.values).max() < kernels.LARGEST_VALUE:
            refuse(targets.values, "y", kernels.DTYPE)
        self.targets = np.ascontiguousarray(targets.values, kernels.DTYPE)
        self.weights = None if targets.weights is None else np.ascontiguousarray(targets.weights)
        self.rows = np.arange(source.n_rows) if self.weights is None else np.flatnonzero(self.weights)
        self.held_rows: Indices | None = None
        if given.early_stopping:
            is_stratified = isinstance(self.coding, Classes) and not self.coding.is_multilabel
            labels = self.targets[:, 0] if is_stratified else None
            self.rows, self.held_rows = hold_out(self.rows, given.validation_fraction, labels, state.seed % 2**32)
        self.batch_size = len(self.rows) if given.solver == "lbfgs" else min(batch_size(given), len(self.rows))
        self.layout: Layout = kernels.Layout(state.sizes)
        self.losses: list[float] = []
        self.validation_losses: list[float] = []
        self.validation_scores: list[float] = []
        self.best_epoch = 0
        self._untrained_loss: float | None = None

    def begin(self, layers: Layers, team: Any) -> None:
        given, steps = self.given, augmentations(self.given)
        if all(type(step) in (Shift, Flip, GaussianNoise) for step in steps):
            compiled, self._callables = tuple(step.kernel(self.kernels, self.source.n_columns) for step in steps), []
        else:
            compiled, self._callables = (), steps
        self.parameters = self.layout.pack(*layers, team)
        self.layout.bind_flat(self.parameters)
        self.network: Network = self.kernels.Network(
            self.layout,
            self.state.activation,
            self.source,
            self.batch_size,
            team,
            self.state.seed,
            given.dropout,
            given.input_dropout,
            compiled,
            densifies=bool(steps),
        )
        if self.weights is not None and not self.weights.all():  # no pass would read these rows, and so check them
            self.network.loss(self.source, np.flatnonzero(self.weights == 0), self.coding.output, self.targets, None)

    def loss(self, rows: Indices, gradient: NDArray[Any] | None = None) -> float:
        """The mean loss on these rows, with no penalty, dropout or augmentation."""
        return self.network.loss(self.source, rows, self.coding.output, self.targets, self.weights, gradient)

    def run_epoch(self, optimizer: Optimizer) -> float:
        """Take a step for each batch, and return the mean of their objectives."""
        state = self.state
        order = self.kernels.shuffled(self.rows, state.seed, state.position) if self.given.shuffle else self.rows
        if self._callables:
            loss, penalty, weight = self._train_through_python(order, optimizer)
        else:
            loss, penalty, weight = self._train(self.source, order, self.targets, self.weights, optimizer)
        if not math.isfinite(penalty) or self._exceeds(loss / weight, RUNAWAY):
            self.refuse_divergence(loss / weight)
        return (loss + penalty) / weight

    def _train(
        self, source: Source, order: Indices, targets: Any, weights: Any, optimizer: Optimizer
    ) -> tuple[float, ...]:
        output, position = self.coding.output, self.state.position
        self.state.position += len(order)
        return self.network.train(source, order, output, targets, weights, optimizer, self.batch_size, position)

    def _train_through_python(self, order: Indices, optimizer: Optimizer) -> tuple[float, ...]:
        rng, sums = np.random.default_rng([self.state.seed, self.state.position]), np.zeros(3)
        for start in range(0, len(order), self.batch_size):
            rows = order[start : start + self.batch_size]
            batch = self.source.take(rows)
            shape = batch.shape
            for step in self._callables:
                batch = as_readable(step(batch, rng), "The batch that augment returned")
                if batch.shape != shape:
                    raise ValueError(f"augment must return a batch of shape {shape}, but {step!r} gave {batch.shape}.")
            weights = None if self.weights is None else self.weights[rows]
            source = self.kernels.Source(batch)
            try:
                sums += self._train(source, np.arange(len(rows)), self.targets[rows], weights, optimizer)
            except self.kernels.UnusableRow:
                refuse(np.abs(batch).max(axis=1), "The batch that augment returned", self.kernels.DTYPE)
        return tuple(sums.tolist())

    def record(self, objective: float) -> dict[str, float]:
        """Take note of an epoch, and return its figures."""
        self.losses.append(objective)
        if (rows := self.held_rows) is None:
            self.state.rule.record(objective)
            return {"loss": objective}
        loss = self.loss(rows)
        if not math.isfinite(loss):
            self.refuse_divergence(loss)
        sums = self.kernels.last_sums(self.network, self.source, rows)
        weights = None if self.weights is None else self.weights[rows]
        self.validation_losses.append(loss)
        self.validation_scores.append(self.coding.score(sums, self.targets[rows], weights))
        if self.state.rule.record(loss):
            self.best_epoch, self._best_parameters = len(self.losses), self.parameters.copy()
        return {"loss": objective, "validation": loss}

    def finish(self, is_final: bool) -> Layers:
        """The weights to keep: the best epoch's, with early stopping."""
        if self.best_epoch:
            self.parameters[:] = self._best_parameters
        if not np.isfinite(self.parameters).all():
            self.refuse_divergence(math.nan)
        # No epoch's loss reflects the last step, so try some rows. Only all of them can show a divergence.
        limit = WORSE_THAN_UNTRAINED if is_final else RUNAWAY
        step = math.ceil(len(self.rows) / (TRIED_ROWS if is_final else 1))
        looks_sound = self.loss(self.rows[::step].copy()) <= limit
        if not looks_sound and self._exceeds(loss := self.loss(self.rows), limit):
            self.refuse_divergence(loss)
        return Layers(*self.layout.unpack(self.parameters))

    def _exceeds(self, loss: float, ratio: float) -> bool:
        """Whether a loss is this many times that of an untrained network, and of 1."""
        if loss <= ratio:
            return False
        if self._untrained_loss is None:
            untrained = Layers.draw(self.state.sizes, self.state.activation, np.random.RandomState(0))
            self.layout.bind_flat(self.layout.pack(*untrained, self.kernels.Team()))
            self._untrained_loss = self.loss(self.rows)
            self.layout.bind_flat(self.parameters)
        return not loss < ratio * self._untrained_loss

    def refuse_divergence(self, loss: float) -> NoReturn:
        advice = "Scale X"
        if self.given.solver != "lbfgs":
            advice = f"Lower the learning rate (learning_rate_init={self.given.learning_rate_init:g}), or scale X"
        raise ValueError(f"Training diverged: the loss reached {loss:.3g}. {advice}.")
