"""A network's weights, and the pass that only reads them."""

import math
from contextlib import AbstractContextManager
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._threads import thread_team

TERMS_PER_READ = 16  # terms of a product that take as long as reading one number from memory
WORTH_PACKING = 512  # uses of each weight that pay for copying the weights into panels


def team_for(kernels: Any, n_rows: int, n_parameters: int) -> AbstractContextManager[Any]:
    """The threads for a pass of this many rows through a network."""
    return thread_team(n_rows * n_parameters // TERMS_PER_READ, kernels)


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

    def outputs(
        self, kernels: Any, activation: str, source: Any, first: int, seed: int = 0, dropout: float = 0
    ) -> list[NDArray[Any]]:
        """The outputs of the layers from index `first` on. The last layer's are its sums."""
        layout = kernels.Layout([source.n_columns, *map(len, self.biases)])
        if source.n_values >= WORTH_PACKING * source.n_columns:
            layout.bind_flat(layout.pack(*self))
        else:
            by_columns = source.is_dense and not all(matrix.flags.c_contiguous for matrix in self.weights)
            weights = [matrix.T for matrix in self.weights] if by_columns else self.weights
            layout.bind(*(_contiguous(part, kernels.DTYPE) for part in (weights, self.biases)), by_columns)
        with team_for(kernels, source.n_rows, layout.size) as team:
            network = kernels.Network(layout, activation, source, source.n_rows, team, seed, dropout)
            return network.outputs(source, np.arange(source.n_rows), first, noisy=True)


def _contiguous(arrays: list[NDArray[Any]], dtype: np.dtype[Any]) -> list[NDArray[Any]]:
    return [array.astype(dtype, "C", copy=not array.flags.aligned) for array in arrays]
