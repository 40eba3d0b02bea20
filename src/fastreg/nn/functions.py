"""The network one step at a time. A sample is a column; hidden layers are tanh, and the last is softmax.

`weights` holds W1, b1, ..., WL, bL, with Wi of shape (units, inputs) and bi of shape (units, 1). `cache` holds the
activations A0, ..., AL; after dropout, also the 0/1 masks D1, ... and their `keep_prob`.
"""

import math
from collections.abc import Mapping, MutableMapping
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from .._data.arrays import LONGEST_AXIS, as_numbers
from .._kernels import network_kernels
from .._parameters import check_count, check_number
from .._probabilities import probabilities
from .._typing import Data, Floats
from ..augment import draw_seed
from .layers import Layers, team_for
from .samples import FLOAT32, FLOAT64, as_readable, is_readable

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
    matrices, biases = _layers(weights, L)
    sizes = [matrices[0].shape[1], *map(len, matrices)]
    X = _matrix(X, "X", sizes[0], None)
    m, kernels = X.shape[1], network_kernels(matrices[0].dtype)
    seed = draw_seed(random_state) if rate else 0
    layers = Layers([matrix.T for matrix in matrices], [bias[:, 0] for bias in biases])
    try:
        outputs = layers.outputs(kernels, "tanh", kernels.Source(X.T), 0, seed, rate)
    except kernels.UnusableRow:
        _refuse({"X": X}, kernels)
    if not np.isfinite(outputs[-1]).all():
        _refuse(_named(matrices, biases), kernels)
    outputs[-1] = probabilities(outputs[-1]) if sizes[-1] > 1 else np.ones_like(outputs[-1])
    cache: dict[str, Any] = {"A0": X} | {f"A{i}": output.T for i, output in enumerate(outputs, 1)}
    if rate:
        cache |= {f"D{i}": kernels.dropout_mask(seed, i, rate, m, sizes[i]).T for i in range(1, L)}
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
    matrices, biases = _layers(weights, L)
    sizes = [matrices[0].shape[1], *map(len, matrices)]
    m = _entry(cache, "cache", "A0", sizes[0], None).shape[1]
    outputs = {f"cache['A{i}']": _entry(cache, "cache", f"A{i}", size, m) for i, size in enumerate(sizes)}
    Y = _matrix(Y, "Y", sizes[-1], m)
    masks, keep_prob = _masks(cache, keep_prob, sizes[1:-1], m)
    kernels = network_kernels(matrices[0].dtype)
    with team_for(kernels, m, sum(matrix.size for matrix in matrices)) as team:
        stepped = kernels.descend_from_cache(
            matrices,
            biases,
            [output.T for output in outputs.values()],
            [mask.T for mask in masks.values()] if masks else [None] * (L - 1),
            Y.T,
            keep=keep_prob,
            decay=1 - alpha * lambtha / m,
            rate=alpha / m,
            team=team,
        )
    if stepped is None:
        for name, mask in masks.items():
            if not np.isin(mask, (0, 1)).all():
                raise ValueError(f"{name} must hold only 0 and 1: a mask is stored without its 1 / keep_prob.")
        _refuse({"Y": Y} | _named(matrices, biases) | outputs, kernels, f" Lower the learning rate, alpha={alpha}.")
    for i, (matrix, bias) in enumerate(zip(*stepped, strict=True), 1):
        weights[f"W{i}"], weights[f"b{i}"] = matrix, bias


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
    matrices, biases = _layers(weights, L)
    chances = _entry(cache, "cache", f"A{L}", len(matrices[-1]), None)
    Y = _matrix(Y, "Y", *chances.shape)
    floored = np.maximum(chances, math.ulp(0), dtype=np.float64)
    entropy = -np.einsum("ij,ij->", Y, np.log(floored))
    squares = sum(np.einsum("ij,ij->", matrix, matrix, dtype=np.float64) for matrix in matrices)
    cost = (float(entropy) + lambtha * float(squares) / 2) / Y.shape[1]
    if not math.isfinite(cost):
        _refuse({"Y": Y} | _named(matrices, biases) | {f"cache['A{L}']": chances}, network_kernels(FLOAT64))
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


def _matrix(data: Data, name: str, rows: int | None, columns: int | None) -> NDArray[Any]:
    """A matrix of this shape, where None is any size."""
    array = as_readable(data, name)
    if not _has_shape(array, rows, columns):
        if array.ndim == 2 and array.shape == (rows or array.shape[0], columns or array.shape[1]):
            raise ValueError(f"{name} has shape {array.shape}, but each axis must be from 1 to {LONGEST_AXIS:,} long.")
        expected = f"({rows or 'units'}, {columns or ('m' if rows else 'inputs')})"
        raise ValueError(f"{name} must have shape {expected}, but has shape {array.shape}.")
    return array


def _has_shape(array: NDArray[Any], rows: int | None, columns: int | None) -> bool:
    if array.ndim != 2:
        return False
    height, width = array.shape
    return 0 < height == (rows or height) <= LONGEST_AXIS and 0 < width == (columns or width) <= LONGEST_AXIS


def _entry(arrays: Mapping[str, Data], owner: str, key: str, rows: int | None, columns: int | None) -> NDArray[Any]:
    if key not in arrays:
        raise ValueError(f"{owner} has no entry {key!r}.")
    array = arrays[key]
    is_ready = is_readable(array) and (array.shape == (rows, columns) or _has_shape(array, rows, columns))
    return array if is_ready else _matrix(array, f"{owner}[{key!r}]", rows, columns)


def _layers(weights: Mapping[str, Data], L: int) -> tuple[list[NDArray[Any]], list[NDArray[Any]]]:
    """Each layer's W and b, contiguous and in the working precision."""
    matrices: list[NDArray[Any]] = []
    biases = []
    for i in range(1, check_count("L", L) + 1):
        matrices.append(_entry(weights, "weights", f"W{i}", None, len(matrices[-1]) if matrices else None))
        biases.append(_entry(weights, "weights", f"b{i}", len(matrices[-1]), 1))
    if f"W{L + 1}" in weights:
        raise ValueError(f"L is {L}, but weights has a further layer, 'W{L + 1}'.")
    dtype = FLOAT32 if {matrix.dtype for matrix in matrices + biases} == {FLOAT32} else FLOAT64
    return [np.ascontiguousarray(W, dtype) for W in matrices], [np.ascontiguousarray(b, dtype) for b in biases]


def _masks(cache: Mapping[str, Data], keep_prob: float | None, hidden: list[int], m: int) -> tuple[Arrays, float]:
    """Every hidden layer's mask, or none; and their keep_prob."""
    stated = {"keep_prob": keep_prob, "cache['keep_prob']": cache.get("keep_prob")}
    known = {check_number(name, value, 0, 1, above_low=True) for name, value in stated.items() if value is not None}
    if len(known) > 1:
        raise ValueError(f"keep_prob is {keep_prob}, but the cache's masks were drawn with {cache['keep_prob']}.")
    has_masks = any(f"D{i}" in cache for i in range(1, len(hidden) + 1))
    if has_masks and not known:
        raise ValueError("The cache has dropout masks, but no 'keep_prob'. Pass the keep_prob they were drawn with.")
    keep_prob = min(known, default=1.0)
    if keep_prob == 1 and not has_masks:
        return {}, 1.0
    return {f"cache['D{i}']": _entry(cache, "cache", f"D{i}", size, m) for i, size in enumerate(hidden, 1)}, keep_prob


def _named(matrices: list[NDArray[Any]], biases: list[NDArray[Any]]) -> Arrays:
    groups = (("W", matrices), ("b", biases))
    return {f"weights['{letter}{i}']": array for letter, arrays in groups for i, array in enumerate(arrays, 1)}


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
