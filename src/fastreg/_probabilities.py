"""From logits to probabilities, accurately at any logit. A single logit is that of the second of two classes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._kernels import core
from ._threads import thread_team


def probabilities(logits: NDArray[Any]) -> NDArray[Any]:
    """Of shape (rows, classes)."""
    with thread_team(logits.size) as team:
        return core.softmax(core.DenseDesign(logits), team)


def log_probabilities(logits: NDArray[Any]) -> NDArray[Any]:
    """Along the last axis."""
    if logits.shape[-1] == 1:
        softened = np.log1p(np.exp(-np.abs(logits)))
        return np.concatenate([np.minimum(-logits, 0) - softened, np.minimum(logits, 0) - softened], axis=-1)
    top = logits.argmax(axis=-1, keepdims=True)
    logits = logits - np.take_along_axis(logits, top, axis=-1)
    odds = np.exp(logits)
    np.put_along_axis(odds, top, 0, axis=-1)
    return logits - np.log1p(odds.sum(axis=-1, keepdims=True))
