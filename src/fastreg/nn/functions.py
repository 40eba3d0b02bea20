"""The network one step at a time. A sample is a column; hidden layers are tanh, and the last is softmax.

`weights` holds W1, b1, ..., WL, bL, with Wi of shape (units, inputs) and bi of shape (units, 1). `cache` holds the
activations A0, ..., AL; after dropout, also the 0/1 masks D1, ... and their `keep_prob`.
"""

import math
from collections.abc import Mapping, MutableMapping
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from .._data.arrays import as_numbers
from .._kernels import network_kernels
from .._parameters import check_count, check_number
from .._typing import Data, Floats
from ..augment import draw_seed
from .entries import Weights, as_shape, read_entry, read_masks, read_outputs, store
from .layers import team_for
from .samples import FLOAT64

Arrays = dict[str, NDArray[Any]]


def forward(
    X: Data, weights: Mapping[str, Data], L: int, *, keep_prob: float = 1.0, random_state: Any = None
) -> dict[str, Any]:
    """Propagate X through the network, with inverted dropout on its hidden layers.

    Parameters
    ----------
    X : array of shape (inputs, m)
    weights : dict
        W1, b1, ..., WL, bL.
    L : int
        The number of layers.
    keep_prob : float, default=1.0
        The chance that a hidden unit is kept. A hidden Ai is then tanh(...) * Di / keep_prob.
    random_state : int, Generator, RandomState or None, default=None
        Draws the masks.

    Returns
    -------
    cache : dict
        A0, which is X itself, to AL. Where `keep_prob` is below 1, also D1, ... and "keep_prob".

    Examples
    --------
    >>> forward(np.ones((3, 1)), {"W1": np.zeros((2, 3)), "b1": np.zeros((2, 1))}, 1)["A1"].tolist()
    [[0.5], [0.5]]
    """
    rate = 1 - check_number("keep_prob", keep_prob, 0, 1, above_low=True)
    layers = Weights(weights, L)
    X, kernels = as_shape(X, "X", layers.sizes[0]), layers.kernels
    m, seed = X.shape[1], draw_seed(random_state) if rate else 0
    try:
        with team_for(kernels, m, layers.size) as team:
            outputs = kernels.propagate(layers.matrices, layers.biases, X, team, seed, rate)
    except kernels.UnusableRow:
        _refuse({"X": X}, kernels)
    if outputs is None:
        _refuse(_named_weights(layers), kernels)
    cache: dict[str, Any] = {"A0": X}
    store(cache, "A", outputs)
    if rate:
        store(cache, "D", [kernels.dropout_mask(seed, i, rate, m, layers.sizes[i]).T for i in range(1, L)])
        cache["keep_prob"] = keep_prob
    return cache


def l2_reg_gradient_descent(
    Y: Data,
    weights: MutableMapping[str, Data],
    cache: Mapping[str, Data],
    alpha: float,
    lambtha: float,
    L: int,
    *,
    keep_prob: float | None = None,
) -> None:
    """Take one step of gradient descent on `l2_reg_cost`.

    From dZ = AL - Y, each layer gets W = (1 - alpha lambtha / m) W - alpha dZ A_below' / m and b = b - alpha mean(dZ).
    The entries of `weights` are rebound to new arrays; no array of the caller's is written to.

    Parameters
    ----------
    Y : array of shape (classes, m)
        One-hot labels.
    weights : dict
        W1, b1, ..., WL, bL. The step is computed in float32 if they all are, and otherwise in float64.
    cache : dict
        From `forward`, or built by hand in any layout and dtype.
    alpha : float
        The learning rate.
    lambtha : float
        The strength of the L2 penalty.
    L : int
        The number of layers.
    keep_prob : float, default=None
        The one that the cache's masks were drawn with, where the cache does not say.

    Examples
    --------
    >>> weights = {"W1": np.zeros((2, 1)), "b1": np.zeros((2, 1))}
    >>> l2_reg_gradient_descent(one_hot([0], 2), weights, forward([[2]], weights, 1), 0.1, 0.0, 1)
    >>> weights["W1"].tolist()
    [[0.1], [-0.1]]
    """
    alpha, lambtha = check_number("alpha", alpha), check_number("lambtha", lambtha)
    layers = Weights(weights, L)
    kernels, outputs = layers.kernels, read_outputs(cache, layers.sizes)
    classes, m = outputs[-1].shape
    Y = as_shape(Y, "Y", classes, m)
    masks, keep_prob = read_masks(cache, keep_prob, layers.sizes, m)
    decay, rate = 1 - alpha * lambtha / m, alpha / m
    with team_for(kernels, m, layers.size) as team:
        new = kernels.descend_from_cache(
            layers.matrices, layers.biases, outputs, masks, Y, keep_prob, decay, rate, team
        )
    if new is None:
        for name, mask in _named("cache", "D", masks).items():
            if not np.isin(mask, (0, 1)).all():
                raise ValueError(f"{name} must hold only 0 and 1: a mask is stored without its 1 / keep_prob.")
        suspects = {"Y": Y} | _named_weights(layers) | _named("cache", "A", outputs, first=0)
        _refuse(suspects, kernels, f" Lower the learning rate, alpha={alpha}.")
    store(weights, "W", new[0])
    store(weights, "b", new[1])


def l2_reg_cost(Y: Data, weights: Mapping[str, Data], cache: Mapping[str, Data], lambtha: float, L: int) -> float:
    """The mean cross-entropy of the cache's AL, plus lambtha * sum(|W|²) / 2m.

    The parameters are those of `l2_reg_gradient_descent`. A probability that has underflowed to 0 counts as the least
    positive float64, so the cost stays finite.

    Examples
    --------
    >>> weights = {"W1": np.ones((2, 1)), "b1": np.zeros((2, 1))}
    >>> round(l2_reg_cost(one_hot([0], 2), weights, forward([[2]], weights, 1), 1.0, 1), 4)  # log(2) + 1
    1.6931
    """
    lambtha = check_number("lambtha", lambtha)
    layers = Weights(weights, L)
    chances = read_entry(cache, "cache", f"A{L}", layers.sizes[-1])
    Y = as_shape(Y, "Y", *chances.shape)
    floored = np.maximum(chances, math.ulp(0), dtype=np.float64)
    entropy = -np.einsum("ij,ij->", Y, np.log(floored))
    squares = sum(np.einsum("ij,ij->", matrix, matrix, dtype=np.float64) for matrix in layers.matrices)
    cost = (float(entropy) + lambtha * float(squares) / 2) / Y.shape[1]
    if not math.isfinite(cost):
        _refuse({"Y": Y} | _named_weights(layers) | {f"cache['A{L}']": chances}, network_kernels(FLOAT64))
    return cost


def one_hot(labels: Data, classes: int) -> Floats:
    """A matrix of shape (classes, m) with a 1 in each column, in the row that its label gives.

    Examples
    --------
    >>> one_hot([1, 0, 1], 2).tolist()
    [[0.0, 1.0, 0.0], [1.0, 0.0, 1.0]]
    """
    classes, labels = check_count("classes", classes), as_numbers(labels, "labels")
    if labels.ndim != 1:
        raise ValueError(f"labels must have shape (m,), but has shape {labels.shape}.")
    is_valid = (labels >= 0) & (labels < classes) & (labels == np.floor(labels))
    if not is_valid.all():
        at = is_valid.argmin()
        raise ValueError(f"labels must be whole numbers from 0 to {classes - 1}, but labels[{at}] is {labels[at]:g}.")
    encoded = np.zeros((classes, len(labels)))
    encoded[labels.astype(np.intp), np.arange(len(labels))] = 1
    return encoded


def _named(owner: str, letter: str, arrays: list[NDArray[Any]], first: int = 1) -> Arrays:
    return {f"{owner}['{letter}{i}']": array for i, array in enumerate(arrays, first)}


def _named_weights(layers: Weights) -> Arrays:
    return _named("weights", "W", layers.matrices) | _named("weights", "b", layers.biases)


def _refuse(inputs: Arrays, kernels: Any, advice: str = "") -> NoReturn:
    """Name the input that made a result not finite."""
    for name, array in inputs.items():
        if len(faults := np.argwhere(~(np.abs(array.astype(float)) < kernels.LARGEST_VALUE))):
            row, column = faults[0]
            raise ValueError(
                f"{name} has {array[row, column]} in row {row}, column {column}. Values must be finite, and small "
                f"enough to square in {kernels.DTYPE}."
            )
    raise ValueError(f"The result overflows {kernels.DTYPE}.{advice}")
