"""Plain NumPy versions of the kernels, to time them against."""

import numpy as np


def coordinate_descent(X, y, alphas, tol):
    """The lasso's coefficients and intercepts: cyclic sweeps of the active columns, then of all, from warm starts."""
    means, n = X.mean(axis=0), len(y)
    X, residual = np.asfortranarray(X - means), y - y.mean()
    squares, coef, coefs = np.einsum("ij,ij->j", X, X), np.zeros(X.shape[1]), []

    def sweep(columns, threshold):
        largest = 0
        for j in columns:
            pull = X[:, j] @ residual + squares[j] * coef[j]
            step = np.sign(pull) * max(abs(pull) - threshold, 0) / squares[j] - coef[j]
            if step:
                residual[:] -= step * X[:, j]
                coef[j] += step
                largest = max(largest, squares[j] * step**2)
        return largest > tol * n * y.var()

    for alpha in alphas:
        while sweep(np.flatnonzero((np.abs(residual @ X) > n * alpha) | (coef != 0)), n * alpha):
            while sweep(np.flatnonzero(coef), n * alpha):
                pass
        coefs.append(coef.copy())
    return np.array(coefs), y.mean() - np.array(coefs) @ means


def ridge(X, y, alpha):
    """By the normal equations, over the columns or the rows."""
    means, (n, p) = X.mean(axis=0), X.shape
    X, centred = X - means, y - y.mean()
    if p <= n:
        coef = np.linalg.solve(X.T @ X + alpha * np.eye(p), centred @ X)
    else:
        coef = np.linalg.solve(X @ X.T + alpha * np.eye(n), centred) @ X
    return coef, y.mean() - means @ coef


def gradient_descent(X, y, alpha, step, goal):
    """Ridge with a fixed step, until its objective is down to `goal`."""
    means, coef = X.mean(axis=0), np.zeros(X.shape[1])
    X, centred = X - means, y - y.mean()
    while (residual := centred - X @ coef) @ residual + alpha * coef @ coef > goal:
        coef += 2 * step * (residual @ X - alpha * coef)
    return coef, y.mean() - means @ coef


def forward(X, weights, L):
    cache = {"A0": X}
    for i in range(1, L + 1):
        Z = weights[f"W{i}"] @ cache[f"A{i - 1}"] + weights[f"b{i}"]
        cache[f"A{i}"] = np.tanh(Z) if i < L else np.exp(Z - Z.max(axis=0))
    cache[f"A{L}"] /= cache[f"A{L}"].sum(axis=0)
    return cache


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
