from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._typing import Floats, Indices

type _Reals = NDArray[Any]  # contiguous, of DTYPE
type _Arrays = Sequence[NDArray[Any]]  # aligned and native
type _Layers = tuple[list[_Reals], list[_Reals]]  # weights and biases

DTYPE: np.dtype[Any]
LARGEST_VALUE: float

class UnusableRow(Exception): ...

class Team:
    size: int
    def __init__(self, helpers: tuple[int, ...] = ()) -> None: ...
    def dismiss(self) -> None: ...

class Source:
    n_rows: int
    n_columns: int
    def __init__(
        self,
        values: NDArray[Any],
        indices: NDArray[Any] | None = None,
        starts: Indices | None = None,
        n_columns: int = 0,
    ) -> None: ...
    def take(self, rows: Indices) -> _Reals: ...

class Transform:
    def apply_to_rows(self, batch: _Reals, seed: int) -> None: ...

class Shift(Transform):
    def __init__(self, height: int, width: int, channels: int, pixels: int) -> None: ...

class Flip(Transform):
    def __init__(self, height: int, width: int, channels: int) -> None: ...

class GaussianNoise(Transform):
    def __init__(self, scale: float) -> None: ...

class Layout:
    size: int
    def __init__(self, sizes: Sequence[int]) -> None: ...
    def buffer(self) -> _Reals: ...
    def pack(self, weights: _Arrays, biases: _Arrays, team: Team, by_units: bool = False) -> _Reals: ...
    def unpack(self, flat: NDArray[Any]) -> _Layers: ...
    def bind_flat(self, flat: _Reals) -> None: ...

class Optimizer:
    learning_rate: float
    steps: int

class Adam(Optimizer):
    def __init__(
        self, moments: Sequence[_Reals], alpha: float, l1_alpha: float, beta_1: float, beta_2: float, epsilon: float
    ) -> None: ...

class Momentum(Optimizer):
    def __init__(
        self, moments: Sequence[_Reals], alpha: float, l1_alpha: float, momentum: float, looks_ahead: bool
    ) -> None: ...

class Network:
    def __init__(
        self,
        layout: Layout,
        activation: str,
        like: Source,
        batch_size: int,
        team: Team,
        seed: int = 0,
        dropout: float = 0,
        input_dropout: float = 0,
        transforms: tuple[Transform, ...] = (),
        densifies: bool = False,
    ) -> None: ...
    def train(
        self,
        source: Source,
        order: Indices,
        output: str,
        targets: _Reals,
        weights: Floats | None,
        optimizer: Optimizer,
        batch_size: int,
        position: int,
    ) -> tuple[float, float, float]: ...
    def loss(
        self,
        source: Source,
        order: Indices,
        output: str,
        targets: _Reals,
        weights: Floats | None,
        gradient: _Reals | None = None,
    ) -> float: ...

def last_sums(network: Network, source: Source, order: Indices) -> _Reals: ...
def predict(weights: _Arrays, biases: _Arrays, activation: str, source: Source, team: Team) -> _Reals: ...
def propagate(
    weights: _Arrays, biases: _Arrays, X: NDArray[Any], team: Team, seed: int, dropout: float
) -> list[_Reals] | None: ...
def descend_from_cache(
    weights: Sequence[_Reals],
    biases: Sequence[_Reals],
    outputs: _Arrays,
    masks: _Arrays,
    targets: NDArray[Any],
    keep: float,
    decay: float,
    rate: float,
    team: Team,
) -> _Layers | None: ...
def dropout_mask(seed: int, layer: int, rate: float, n_rows: int, units: int) -> NDArray[np.uint8]: ...
def shuffled(rows: Indices, seed: int, position: int) -> Indices: ...
def exp_and_tanh(x: _Reals) -> _Reals: ...
