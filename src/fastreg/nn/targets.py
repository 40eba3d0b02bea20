"""How y becomes the targets of the last layer, and that layer's sums become predictions."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from .._data.arrays import as_targets, describe_column, refuse_values
from .._saving import record
from .._typing import Data, Floats


class Coding(Protocol):
    """It is fixed by an estimator's first fit."""

    @property
    def output(self) -> str:
        """The output function, which implies the loss."""

    @property
    def n_outputs(self) -> int: ...

    def score(self, sums: NDArray[Any], targets: NDArray[Any], weights: Floats | None) -> float:
        """The estimator's score, from the last layer's sums and encoded targets."""


@record("classes")
@dataclass(frozen=True)
class Classes:
    names: NDArray[Any]
    is_multilabel: bool

    @property
    def output(self) -> str:
        return "logistic" if self.is_multilabel or len(self.names) == 2 else "softmax"

    @property
    def n_outputs(self) -> int:
        return 1 if len(self.names) == 2 and not self.is_multilabel else len(self.names)

    def encode(self, labels: NDArray[Any]) -> NDArray[Any]:
        """A column of class numbers, or one of 0 and 1 for each label."""
        if labels.shape[1:] != ((len(self.names),) if self.is_multilabel else ()):
            expected = f"{len(self.names)} label columns" if self.is_multilabel else "one label a row"
            raise ValueError(f"y has shape {labels.shape}, but this network has {expected}.")
        if self.is_multilabel:
            return labels
        if not (is_known := np.isin(labels, self.names)).all():
            raise ValueError(f"y has classes {np.unique(labels[~is_known])} that are not among {self.names}.")
        return np.searchsorted(self.names, labels)[:, None]

    def choose(self, sums: NDArray[Any]) -> NDArray[Any]:
        """The likeliest classes, as `encode` gives them."""
        return sums.argmax(axis=1)[:, None] if self.output == "softmax" else (sums > 0).astype(np.intp)

    def score(self, sums: NDArray[Any], targets: NDArray[Any], weights: Floats | None) -> float:
        return float(np.average((self.choose(sums) == targets).all(axis=1), weights=weights))


@record("quantities")
@dataclass(frozen=True)
class Quantities:
    """y = mean + scale * output. For the Poisson loss, those are 0 and 1."""

    output: str
    mean: Floats
    scale: Floats
    dtype: np.dtype[Any]  # of what is in y's units

    @classmethod
    def of(cls, Y: NDArray[Any], weights: Floats | None, loss: str, precision: np.dtype[Any]) -> Quantities:
        dtype = np.result_type(Y, precision)
        if loss == "poisson":
            return cls("exp", np.zeros(Y.shape[1]), np.ones(Y.shape[1]), dtype)
        if weights is not None:
            Y, weights = Y[weights > 0], weights[weights > 0] / weights.max()
        shifted = Y - Y[0].astype(np.float64)  # so that a constant column has no spread at all
        reach = np.abs(shifted).max(axis=0)
        shifted /= np.where(reach > 0, reach, 1)  # so that squares neither overflow nor vanish
        offset = np.average(shifted, axis=0, weights=weights)
        scale = reach * np.sqrt(np.average((shifted - offset) ** 2, axis=0, weights=weights))
        return cls("identity", Y[0] + reach * offset, np.where(scale > 0, scale, 1), dtype)

    @property
    def n_outputs(self) -> int:
        return len(self.mean)

    def encode(self, Y: NDArray[Any]) -> Floats:
        if Y.shape[1] != self.n_outputs:
            raise ValueError(f"y has {Y.shape[1]} target(s), but this network has {self.n_outputs}.")
        if self.output == "exp" and Y.min() < 0:
            raise ValueError(f"loss='poisson' needs y to be non-negative, but it goes down to {Y.min():g}.")
        return (Y - self.mean) / self.scale

    def decode(self, sums: NDArray[Any]) -> NDArray[Any]:
        values = np.exp(sums, dtype=np.float64) if self.output == "exp" else self.mean + self.scale * sums
        return values.astype(self.dtype, copy=False)

    def layer_in_y_units(self, weights: NDArray[Any], biases: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        return (weights * self.scale).astype(self.dtype), (self.mean + self.scale * biases).astype(self.dtype)

    def score(self, sums: NDArray[Any], targets: NDArray[Any], weights: Floats | None) -> float:
        predictions = self.decode(sums) if self.output == "exp" else sums
        centre = np.average(targets, axis=0, weights=weights)
        squares: list[Floats] = [np.square(targets - guess, dtype=np.float64) for guess in (predictions, centre)]
        error, spread = (np.average(each, axis=0, weights=weights) for each in squares)
        return float(np.mean(1 - np.divide(error, spread, out=np.ones_like(error), where=spread > 0)))


def as_quantities(y: Data, n_rows: int) -> NDArray[Any]:
    """A finite matrix with a column for each target."""
    Y = as_targets(y, n_rows).reshape(n_rows, -1)
    if not (is_finite := np.isfinite(Y)).all():
        position = int(is_finite.all(axis=0).argmin())
        refuse_values(Y[:, position], describe_column("y", y, position))
    return Y
