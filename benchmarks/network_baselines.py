"""The network's update in NumPy, to time the kernels against."""

import numpy as np


def tutorial_update(Y, weights, cache, alpha, lambtha, L):
    """As tutorials write it: whole-matrix temporaries, and a last product back into the input that nothing uses."""
    m = Y.shape[1]
    dZ = cache[f"A{L}"] - Y
    for i in range(L, 0, -1):
        W, below = weights[f"W{i}"], cache[f"A{i - 1}"]
        dW = np.matmul(dZ, below.T) / m + lambtha / m * W
        db = np.sum(dZ, axis=1, keepdims=True) / m
        dZ = np.matmul(W.T, dZ) * _slope(cache, i - 1)
        weights[f"W{i}"] = W - alpha * dW
        weights[f"b{i}"] = weights[f"b{i}"] - alpha * db


def lean_update(Y, weights, cache, alpha, lambtha, L):
    """The same step with no wasted product, and in place wherever an array is its own."""
    m = Y.shape[1]
    dZ = (Y - cache[f"A{L}"]) * (alpha / m)
    for i in range(L, 0, -1):
        W, new = weights[f"W{i}"], dZ @ cache[f"A{i - 1}"].T
        new += (1 - alpha * lambtha / m) * W
        weights[f"W{i}"], weights[f"b{i}"] = new, weights[f"b{i}"] + dZ.sum(axis=1, keepdims=True)
        if i > 1:
            dZ = W.T @ dZ
            dZ *= _slope(cache, i - 1)


def _slope(cache, i):
    if f"D{i}" not in cache:
        return 1 - cache[f"A{i}"] ** 2
    return cache[f"D{i}"] / cache["keep_prob"] * (1 - (cache["keep_prob"] * cache[f"A{i}"]) ** 2)
