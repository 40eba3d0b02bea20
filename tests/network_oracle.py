"""The network's mathematics in plain NumPy, and the data that its tests share."""

from pathlib import Path

import numpy as np
import pytest
from scipy import special

MNIST = Path(__file__).parents[2] / "shared" / "data" / "mnist.npz"
needs_mnist = pytest.mark.skipif(not MNIST.exists(), reason="../shared/data is absent")
stops_at_max_iter = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

FUNCTIONS = {
    "tanh": np.tanh,
    "relu": lambda z: np.maximum(z, 0),
    "logistic": special.expit,
    "identity": lambda z: z,
}


def regression(n=60, p=4):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p))
    return X, 2 * X[:, 0] - X[:, 1] + 0.5 * X[:, 2] + 1 + 0.1 * rng.standard_normal(n)


def classification(n=150, p=6, classes=3, density=1.0):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p)) * (rng.random((n, p)) < density)
    return X, (X @ rng.standard_normal((p, classes)) + rng.gumbel(size=(n, classes))).argmax(axis=1)


def parameters(model):
    return np.concatenate(model.coefs_ + model.intercepts_, axis=None)


def last_sums(model, X):
    for W, b in zip(model.coefs_[:-1], model.intercepts_, strict=False):
        X = FUNCTIONS[model.activation](X @ W + b)
    return X @ model.coefs_[-1] + model.intercepts_[-1]


def random_weights(sizes, scale=1.0):
    rng, weights = np.random.default_rng(0), {}
    for i in range(1, len(sizes)):
        weights[f"W{i}"] = scale * rng.standard_normal((sizes[i], sizes[i - 1])) / np.sqrt(sizes[i - 1])
        weights[f"b{i}"] = 0.1 * rng.standard_normal((sizes[i], 1))
    return weights


def propagate(X, weights, depth, masks=None, keep_prob=1.0):
    cache = {"A0": X, **(masks or {})}
    for i in range(1, depth + 1):
        Z = weights[f"W{i}"] @ cache[f"A{i - 1}"] + weights[f"b{i}"]
        cache[f"A{i}"] = special.softmax(Z, axis=0) if i == depth else np.tanh(Z) * cache.get(f"D{i}", 1) / keep_prob
    return cache


def stepped(Y, weights, cache, alpha, lambtha, depth, keep_prob=1.0):
    m, dZ, new = Y.shape[1], cache[f"A{depth}"] - Y, {}
    for i in range(depth, 0, -1):
        W, below = weights[f"W{i}"], cache[f"A{i - 1}"].astype(float)
        new[f"W{i}"] = (1 - alpha * lambtha / m) * W - alpha * dZ @ below.T / m
        new[f"b{i}"] = weights[f"b{i}"] - alpha * dZ.mean(axis=1, keepdims=True)
        dZ = W.T @ dZ * cache.get(f"D{i - 1}", 1) / keep_prob * (1 - (keep_prob * below) ** 2)
    return new
