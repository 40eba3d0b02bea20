"""Data augmentation for the network's `augment` parameter. Each sample of each batch gets its own random draw."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from ._data.arrays import as_numbers
from ._kernels import network_kernels
from ._parameters import check_count, check_number
from ._typing import Data

__all__ = ["Flip", "GaussianNoise", "Shift"]


def draw_seed(random_state: Any) -> int:
    """A seed for the kernels, from an integer, a Generator, a RandomState, or None for NumPy's global one."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**63))
    return int(check_random_state(random_state).randint(2**63, dtype=np.uint64))


class Transform(ABC):
    """An augmentation that the trainer can run inside its kernels."""

    @abstractmethod
    def kernel(self, kernels: Any, n_features: int) -> Any:
        """Its compiled form, for samples of this size."""

    def __call__(self, batch: Data, rng: Any = None) -> NDArray[Any]:
        """A transformed copy of a batch, whose first axis is the samples. `rng` is a generator or a seed."""
        samples = np.array(as_numbers(batch, "batch"), order="C")
        if samples.ndim < 2 or samples.size == 0:
            raise ValueError(f"batch must have shape (n_samples, ...) and not be empty, but has shape {samples.shape}.")
        rows = samples.reshape(len(samples), -1)
        self.kernel(network_kernels(rows.dtype), rows.shape[1]).apply_to_rows(rows, draw_seed(rng))
        return samples


@dataclass(frozen=True)
class _ImageTransform(Transform):
    shape: tuple[int, ...]

    def __post_init__(self) -> None:
        if np.shape(self.shape) not in ((2,), (3,)):
            raise ValueError(f"shape must be (height, width) or (height, width, channels), but is {self.shape!r}.")
        object.__setattr__(self, "shape", tuple(check_count("Each entry of shape", size) for size in self.shape))

    def _axes(self, n_features: int) -> tuple[int, ...]:
        if (size := math.prod(self.shape)) != n_features:
            raise ValueError(f"{self!r} needs samples of {size} values, but these have {n_features}.")
        return (*self.shape, 1)[:3]


@dataclass(frozen=True)
class Shift(_ImageTransform):
    """Move each image by a whole number in [-pixels, pixels] on each axis, and fill with zeros.

    Parameters
    ----------
    shape : tuple
        (height, width) or (height, width, channels). A sample is such an image, flattened in C order.
    pixels : int
        The longest move.

    Examples
    --------
    >>> dot = np.pad([[1.0]], 1).reshape(1, 9)
    >>> float(Shift((3, 3), pixels=1)(dot, rng=0).sum())
    1.0
    """

    pixels: int

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("pixels", self.pixels, 0)

    def kernel(self, kernels: Any, n_features: int) -> Any:
        return kernels.Shift(*self._axes(n_features), check_count("pixels", self.pixels, 0))


@dataclass(frozen=True)
class Flip(_ImageTransform):
    """Mirror each image left to right, with probability 1/2.

    Parameters
    ----------
    shape : tuple
        (height, width) or (height, width, channels). A sample is such an image, flattened in C order.

    Examples
    --------
    >>> np.unique(Flip((1, 3))([[1, 2, 3]] * 20, rng=0), axis=0).tolist()
    [[1.0, 2.0, 3.0], [3.0, 2.0, 1.0]]
    """

    def kernel(self, kernels: Any, n_features: int) -> Any:
        return kernels.Flip(*self._axes(n_features))


@dataclass(frozen=True)
class GaussianNoise(Transform):
    """Add independent normal noise to every value.

    Parameters
    ----------
    scale : float
        Its standard deviation, in the units of X.

    Examples
    --------
    >>> round(float(GaussianNoise(0.5)(np.zeros((1000, 100)), rng=0).std()), 2)
    0.5
    """

    scale: float

    def __post_init__(self) -> None:
        check_number("scale", self.scale)

    def kernel(self, kernels: Any, n_features: int) -> Any:
        return kernels.GaussianNoise(self.scale)
