"""A network's weights, and the pass that only reads them."""

import math
from contextlib import AbstractContextManager
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._threads import thread_team

TERMS_PER_READ = 26  # so that a small job has under 2**18 terms, from which OpenBLAS may use threads of its own
ROWS_TO_LOAD = 5  # fetching the weights takes as long as multiplying this many rows by them


def team_for(kernels: Any, n_rows: int, n_parameters: int) -> AbstractContextManager[Any]:
    """The threads for a pass of this many rows through a network."""
    return thread_team((n_rows + ROWS_TO_LOAD) * n_parameters // TERMS_PER_READ, kernels)


class Layers(NamedTuple):
    weights: list[NDArray[Any]]  # (inputs, units)
    biases: list[NDArray[Any]]

    @classmethod
    def draw(cls, sizes: list[int], activation: str, rng: np.random.RandomState) -> Layers:
        """Glorot's uniform start, drawn in scikit-learn's order so that one seed gives both the same network."""
        layers = cls([], [])
        for inputs, units in pairwise(sizes):
            bound = math.sqrt((2 if activation == "logistic" else 6) / (inputs + units))
            values = rng.uniform(-bound, bound, (inputs + 1, units))
            layers.weights.append(values[:-1])
            layers.biases.append(values[-1])
        return layers

    def last_sums(self, kernels: Any, activation: str, source: Any) -> NDArray[Any]:
        with team_for(kernels, source.n_rows, sum(matrix.size for matrix in self.weights)) as team:
            return kernels.predict(self.weights, self.biases, activation, source, team)
