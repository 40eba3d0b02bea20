"""Plain NumPy statements of what a fit must satisfy. Nothing here uses fastreg's code."""

import numpy as np
from scipy import sparse, special


def dense(X):
    return np.asarray(X.toarray() if sparse.issparse(X) else X, dtype=float)


def penalty_terms(model, X, weights, alpha=None):
    """(l1, l2, low, high) by feature, for the objective weighted RSS / 2 + l1 @ |w| + l2 @ w**2 / 2."""
    p = X.shape[1]
    alpha = model.alpha if alpha is None else alpha
    is_ridge = not hasattr(model, "l1_ratio")
    l1_ratio, strength = (0.0, alpha) if is_ridge else (model.l1_ratio, alpha * weights.sum())
    given = getattr(model, "penalty_factors", None)
    factors = np.ones(p) if given is None else np.asarray(given, float)
    scales = np.ones(p)
    if model.standardize:
        scales = np.sqrt(np.average(centre(dense(X), weights) ** 2, axis=0, weights=weights))
        scales[scales == 0] = 1
    bounds = getattr(model, "bounds", None) or (-np.inf, np.inf)
    low, high = (np.broadcast_to(end, p).astype(float) for end in bounds)
    if getattr(model, "positive", False):
        low[:] = 0
    low[np.isinf(factors)] = high[np.isinf(factors)] = 0
    factors = strength * np.where(np.isinf(factors), 0, factors)
    return l1_ratio * factors * scales, (1 - l1_ratio) * factors * scales**2, low, high


def centre(values, weights):
    values = values - values[np.argmax(weights)]
    return values - np.average(values, axis=0, weights=weights)


def violations(gradient, coef, l1, l2, low, high):
    """How far each entry of the loss's negative gradient lies outside the penalty's subdifferential."""
    assert np.all((low <= coef) & (coef <= high))
    least = np.where(coef <= low, -np.inf, np.where(coef > 0, l1, -l1))
    most = np.where(coef >= high, np.inf, np.where(coef < 0, -l1, l1))
    rest = gradient - l2 * coef
    return np.abs(rest - np.clip(rest, least, most))


def optimality_error(model, X, y, weights=None, *, coef=None, intercept=None, alpha=None):
    """The worst breach of the optimality conditions, as a correlation between a column and y."""
    coef = model.coef_ if coef is None else coef
    intercept = model.intercept_ if intercept is None else intercept
    X, y = dense(X), np.asarray(y, float)
    weights = np.ones(len(y)) if weights is None else np.asarray(weights, float)
    terms = penalty_terms(model, X, weights, alpha)
    if model.fit_intercept:
        means, mean = np.average(X, axis=0, weights=weights), np.average(y, weights=weights)
        assert abs(intercept - mean + means @ coef) <= 1e-11 * (np.abs(y).max() + np.abs(X).max(axis=0) @ np.abs(coef))
        X, y = centre(X, weights), centre(y, weights)
    else:
        assert intercept == 0
    gradient = X.T @ (weights * (y - X @ coef))
    sizes = np.sqrt(weights @ X**2 * (weights @ y**2))
    return np.max(violations(gradient, coef, *terms) / np.where(sizes > 0, sizes, 1))


def ridge_by_qr(X, y, alpha, weights=None):
    """Coefficients from an orthogonal factorization of centred, unit-length columns stacked on the penalty."""
    weights = np.ones(len(y)) if weights is None else weights
    A = np.vstack([centre(dense(X), weights) * np.sqrt(weights)[:, None], np.sqrt(alpha) * np.eye(X.shape[1])])
    norms = np.linalg.norm(A, axis=0)
    Q, R = np.linalg.qr(A / norms)
    return np.linalg.solve(R, Q[: len(y)].T @ (centre(y, weights) * np.sqrt(weights))) / norms


def logistic_error(model, X, y, weights=None, *, coef=None, intercept=None, alpha=None):
    """As `optimality_error`, for the summed log loss."""
    coef = np.atleast_2d(model.coef_ if coef is None else coef)
    intercept = model.intercept_ if intercept is None else intercept
    X, weights = dense(X), np.ones(len(y)) if weights is None else np.asarray(weights, float)
    Y = np.equal.outer(y, np.unique(y[weights > 0])) * 1.0
    alpha = (1 if model.alpha is None else model.alpha) if alpha is None else alpha
    terms = penalty_terms(model, X, weights, alpha / weights.sum())
    if model.fit_intercept:
        intercept, X = intercept + coef @ np.average(X, axis=0, weights=weights), centre(X, weights)
    logits = X @ coef.T + intercept
    logits = np.column_stack([np.zeros(len(X)), logits]) if len(coef) == 1 else logits
    residuals = (weights[:, None] * (Y - special.softmax(logits, axis=1)))[:, -len(coef) :]
    sizes = np.sqrt(weights @ X**2 * weights.sum())
    errors = violations(residuals.T @ X, coef, *terms) / np.where(sizes > 0, sizes, 1)
    return max(errors.max(), model.fit_intercept * np.abs(residuals.sum(axis=0)).max() / weights.sum())


def logistic_objective(model, X, y):
    logits = X @ model.coef_.T + model.intercept_
    logits = np.column_stack([np.zeros(len(y)), logits]) if logits.shape[1] == 1 else logits
    penalty = model.l1_ratio * np.abs(model.coef_).sum() + (1 - model.l1_ratio) * np.sum(model.coef_**2) / 2
    return model.alpha * penalty - special.log_softmax(logits, axis=1)[np.arange(len(y)), y].sum()
