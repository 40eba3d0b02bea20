from collections.abc import Mapping, MutableMapping
from typing import Any

from numpy.typing import NDArray

from .._typing import Data

type _Arrays = list[NDArray[Any]]

class Weights:
    matrices: _Arrays
    biases: _Arrays
    sizes: list[int]
    size: int
    kernels: Any
    def __init__(self, weights: Mapping[str, Data], L: int) -> None: ...

def as_shape(data: Data, name: str, rows: int, columns: int = ...) -> NDArray[Any]: ...
def read_entry(arrays: Mapping[str, Data], name: str, key: str, rows: int, columns: int = ...) -> NDArray[Any]: ...
def read_outputs(cache: Mapping[str, Data], sizes: list[int]) -> _Arrays: ...
def read_masks(
    cache: Mapping[str, Data], keep_prob: float | None, sizes: list[int], m: int
) -> tuple[_Arrays, float]: ...
def store(arrays: MutableMapping[str, Any], letter: str, values: _Arrays) -> None: ...
