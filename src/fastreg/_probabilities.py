"""From logits to probabilities, accurately at any logit. A single logit is that of the second of two classes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special


def probabilities(logits: NDArray[Any]) -> NDArray[Any]:
    """Of shape (rows, classes). It works a class at a time, since NumPy is slow along a short axis."""
    if logits.shape[1] == 1:
        with np.errstate(over="ignore"):
            chances = np.exp(odds := logits.T * np.array([[1], [-1]], logits.dtype), out=odds)
        chances += 1
        return np.reciprocal(chances, out=chances).T
    odds = np.array(logits.T, order="C")
    odds -= odds.max(axis=0)
    np.exp(odds, out=odds)
    odds /= odds.sum(axis=0)
    return odds.T


def log_probabilities(logits: NDArray[Any]) -> NDArray[Any]:
    """Along the last axis."""
    if logits.shape[-1] == 1:
        return special.log_expit(logits * np.array([-1, 1], logits.dtype))
    top = logits.argmax(axis=-1, keepdims=True)
    logits = logits - np.take_along_axis(logits, top, axis=-1)
    odds = np.exp(logits)
    np.put_along_axis(odds, top, 0, axis=-1)
    return logits - np.log1p(odds.sum(axis=-1, keepdims=True))
