"""The solvers. Each runs a `Training` to its end, and returns a complaint if a limit cut it short."""

from collections.abc import Callable
from typing import Any

import numpy as np
lazy from scipy import optimize

from .._typing import Floats
from .training import Training

ADAPTIVE_DIVISOR = 5
LEAST_ADAPTIVE_RATE = 1e-6


def run_epochs(training: Training, n_epochs: int, report: Callable[..., None]) -> str | None:
    """Adam, or SGD with its schedules."""
    given, state, optimizer = training.given, training.state, _resume_optimizer(training)
    schedule = given.learning_rate if given.solver == "sgd" else "constant"
    for _ in range(n_epochs):
        decay = (state.position + 1) ** -given.power_t if schedule == "invscaling" else 1
        optimizer.learning_rate = given.learning_rate_init * decay / state.slowdown
        report(**training.record(training.run_epoch(optimizer)))
        state.steps = optimizer.steps
        if state.rule.should_stop:
            if schedule != "adaptive" or optimizer.learning_rate <= LEAST_ADAPTIVE_RATE:
                return None
            state.slowdown *= ADAPTIVE_DIVISOR
            state.rule.stalled = 0
    return f"Training reached max_iter={n_epochs} epochs before the loss stopped improving. Raise max_iter or tol."


def _resume_optimizer(training: Training) -> Any:
    """An optimizer on copies of the state's moments, since the estimator holds those until the call succeeds."""
    given, state = training.given, training.state
    moments = [training.layout.buffer() for _ in range(2 if given.solver == "adam" else 1)]
    if state.solver == given.solver:
        for moment, saved in zip(moments, state.moments, strict=True):
            moment[:] = saved
    else:
        state.steps = 0
    state.solver, state.moments = given.solver, moments
    shared = moments, given.alpha, given.l1_alpha
    if given.solver == "adam":
        optimizer = training.kernels.Adam(*shared, given.beta_1, given.beta_2, given.epsilon)
    else:
        optimizer = training.kernels.Momentum(*shared, given.momentum, given.nesterovs_momentum)
    optimizer.steps = state.steps
    return optimizer


def run_lbfgs(training: Training, n_iterations: int, report: Callable[..., None]) -> str | None:
    """SciPy's L-BFGS-B. With early stopping, an iteration counts as an epoch."""
    given, objective = training.given, _SmoothObjective(training)
    training.state.solver, training.state.moments = "lbfgs", []

    def after_iteration(intermediate_result: optimize.OptimizeResult) -> None:
        objective.place(intermediate_result.x)
        report(**training.record(float(intermediate_result.fun)))
        if given.early_stopping and training.state.rule.should_stop:
            raise StopIteration

    result = optimize.minimize(
        objective,
        objective.start,
        method="L-BFGS-B",
        jac=True,
        bounds=objective.bounds,
        callback=after_iteration,
        options={"maxiter": n_iterations, "maxfun": given.max_fun, "gtol": given.tol},
    )
    objective.place(result.x)
    if not training.losses:
        training.record(float(result.fun))
    if result.success or (given.early_stopping and training.state.rule.should_stop):
        return None
    return f"L-BFGS stopped before it converged: {result.message}. Raise max_iter, max_fun or tol, or scale X."


class _SmoothObjective:
    """The objective of one vector: the biases, then the weights.

    Under an L1 penalty the weights are the difference of two non-negative parts. The penalty is then linear, and the
    bounds make weights exactly zero.
    """

    def __init__(self, training: Training) -> None:
        self.training, self.gradient = training, training.layout.buffer()
        places = training.layout.unpack(np.arange(training.layout.size))
        self.weights, self.biases = (np.concatenate(arrays, axis=None).astype(np.intp) for arrays in places)
        total = len(training.rows) if training.weights is None else training.weights[training.rows].sum()
        self.l2, self.l1 = training.given.alpha / total, training.given.l1_alpha / total
        weights, biases = training.parameters[self.weights], training.parameters[self.biases]
        parts = [np.maximum(weights, 0), np.maximum(-weights, 0)] if self.l1 else [weights]
        self.start = np.concatenate([biases, *parts])
        is_bias = np.arange(len(self.start)) < len(biases)
        self.bounds = optimize.Bounds(np.where(is_bias, -np.inf, 0), np.inf) if self.l1 else None

    def place(self, point: Floats) -> Floats:
        """Give the network these parameters, and return its weights."""
        biases, parts = point[: len(self.biases)], point[len(self.biases) :]
        weights = parts[: len(self.weights)] - parts[len(self.weights) :] if self.l1 else parts
        self.training.parameters[self.biases], self.training.parameters[self.weights] = biases, weights
        return weights

    def __call__(self, point: Floats) -> tuple[float, Floats]:
        weights = self.place(point)
        value = self.training.loss(self.training.rows, self.gradient) + self.l2 / 2 * float(weights @ weights)
        slopes = self.gradient[self.weights] + self.l2 * weights
        if not self.l1:
            return value, np.concatenate([self.gradient[self.biases], slopes])
        value += self.l1 * point[len(self.biases) :].sum()
        return value, np.concatenate([self.gradient[self.biases], self.l1 + slopes, self.l1 - slopes])
