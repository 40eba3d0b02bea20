"""Each job as fastreg does it and as its peers do, and how to tell that two answers are as good as each other.

fastreg runs at its defaults. A peer runs at the loosest of its tolerances that gives an objective within 1e-6 of
fastreg's, as a share of the intercept-only model's.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from time import perf_counter

import numpy as np
from scipy import sparse, special
from sklearn import linear_model, preprocessing
from sklearn.utils.extmath import safe_sparse_dot

import baselines
import fastreg
import path_peers
from inputs import first_alpha, plain

GAPS = [10.0**-k for k in range(2, 11)]
STEPS = [10.0**-k for k in range(5, 15)]


@dataclass
class Contest:
    ours: Callable
    peers: dict  # name: (a function of the tolerance, the tolerances)
    objective: Callable  # of an answer; lower is better
    margin: float = 1e-6

    def tuned(self, name, patience=np.inf):
        """A peer's call, and whether it reaches fastreg's objective before one run takes `patience` seconds."""
        solve, tolerances = self.peers[name]
        goal = self.objective(self.ours()) + self.margin
        for tol in tolerances:
            call, start = partial(solve, tol), perf_counter()
            answer, seconds = call(), perf_counter() - start
            if (is_equal := np.all(self.objective(answer) <= goal)) or seconds > patience:
                break
        return call, is_equal


def answer(model):
    return model.coef_, model.intercept_


def squared_loss(X, y, alphas, l1_ratio, weights=None, scales=1):
    def objective(found):
        coefs = np.atleast_2d(found[0]).astype(float)
        errors = np.average((y[:, None] - plain(X) @ coefs.T - found[1]) ** 2, axis=0, weights=weights)
        coefs = coefs * scales
        return (errors + alphas * (2 * l1_ratio * np.abs(coefs) + (1 - l1_ratio) * coefs**2).sum(axis=1)) / y.var()

    return objective


def elastic_net(X, y, share, l1_ratio=1.0, weights=None, **options):
    """At this share of the first alpha."""
    options |= {"alpha": share * first_alpha(X, y) / l1_ratio, "l1_ratio": l1_ratio}

    def theirs(tol, **hints):
        return answer(linear_model.ElasticNet(tol=tol, max_iter=10**5, **options, **hints).fit(X, y, weights))

    peers = {"scikit-learn": (theirs, GAPS)}
    if not sparse.issparse(X) and X.shape[0] > X.shape[1]:
        peers["scikit-learn, Gram"] = partial(theirs, precompute=True), GAPS
    return Contest(
        lambda: answer(fastreg.ElasticNet(**options).fit(X, y, weights)),
        peers,
        squared_loss(X, y, options["alpha"], l1_ratio, weights),
    )


def standardized_lasso(X, y, share):
    scales = plain(X).std(axis=0)
    alpha = share * first_alpha(X / scales, y)

    def theirs(tol):
        scaler = preprocessing.StandardScaler()
        model = linear_model.Lasso(alpha, tol=tol, max_iter=10**5).fit(scaler.fit_transform(X), y)
        return model.coef_ / scaler.scale_, model.intercept_ - model.coef_ @ (scaler.mean_ / scaler.scale_)

    def ours():
        return answer(fastreg.Lasso(alpha, standardize=True).fit(X, y))

    return Contest(ours, {"scikit-learn": (theirs, GAPS)}, squared_loss(X, y, alpha, 1, scales=scales))


def lasso_from_sums(chunks, alpha, tol):
    """An exact stream: keep the sums of products, and solve on their square root after each chunk."""
    n, sums, products, coef = 0, 0, 0, None
    for X, y in chunks:
        Z = sparse.hstack([X, y[:, None]], "csr") if sparse.issparse(X) else np.column_stack([X, y])
        n, sums, products = (
            n + len(y),
            sums + np.ones(len(y)) @ Z,
            products + safe_sparse_dot(Z.T, Z, dense_output=True),
        )
        centred = products - np.outer(sums, sums / n)
        root = np.linalg.cholesky(centred + 1e-9 * np.eye(len(sums))).T
        options = {"alphas": [alpha * n / len(root)], "coef_init": coef, "tol": tol, "check_input": False}
        coef = linear_model.lasso_path(root[:, :-1], root[:, -1], **options, precompute=False)[1][:, 0]
    return coef, (sums[-1] - sums[:-1] @ coef) / n


def lasso_path(X, y, eps, with_numpy=False):
    alphas = first_alpha(X, y) * np.geomspace(1, eps, 100)

    def ours():
        path = fastreg.regularization_path(fastreg.Lasso(), X, y, alphas=alphas)
        return path.coefs, path.intercepts

    def scikit_learn(tol):
        means = np.asarray(X.mean(axis=0)).ravel()
        lazily = {"X_offset": means, "X_scale": np.ones_like(means)} if sparse.issparse(X) else {}
        centred = X if lazily else X - means
        coefs = linear_model.lasso_path(centred, y - y.mean(), alphas=alphas, tol=tol, max_iter=10**5, **lazily)[1]
        return coefs.T, y.mean() - means @ coefs

    peers = {"scikit-learn": (scikit_learn, GAPS)} | installed_path_solvers(X, y, alphas, is_logistic=False)
    if with_numpy:
        peers["NumPy"] = partial(baselines.coordinate_descent, X, y, alphas), STEPS
    return Contest(ours, peers, squared_loss(X, y, alphas, 1))


def installed_path_solvers(X, y, alphas, is_logistic):
    """glmnet and adelie, where the optional group of peers is installed."""
    return {name: (path_peers.Peer(name, X, y, alphas, is_logistic), STEPS) for name in path_peers.NAMES}


def ridge(X, y, alpha):
    def theirs(tol, solver="auto"):
        return answer(linear_model.Ridge(alpha, tol=tol, solver=solver).fit(X, y))

    peers = {"scikit-learn": (theirs, GAPS if sparse.issparse(X) else [1])}
    if not sparse.issparse(X):
        peers["NumPy"] = (lambda _: baselines.ridge(np.asarray(X), y, alpha)), [1]
    return Contest(lambda: answer(fastreg.Ridge(alpha).fit(X, y)), peers, squared_loss(X, y, alpha / len(y), 0))


def positive_ridge(X, y, alpha):
    def fit(library, tol=1e-6):
        return answer(library.Ridge(alpha, positive=True, tol=tol).fit(X, y))

    peers = {"scikit-learn": (partial(fit, linear_model), GAPS)}
    return Contest(partial(fit, fastreg), peers, squared_loss(X, y, alpha / len(y), 0))


def ridge_by_descent(X, y, alpha):
    """NumPy is given the best fixed step and the objective to stop at, for nothing."""
    curvatures = np.linalg.eigvalsh(len(y) * np.cov(X.T, bias=True)) + alpha
    objective = squared_loss(X, y, alpha / len(y), 0)
    goal = (objective(baselines.ridge(X, y, alpha))[0] + 1e-6) * len(y) * y.var()
    theirs = partial(baselines.gradient_descent, X, y, alpha, 1 / (curvatures[0] + curvatures[-1]))
    return Contest(lambda: answer(fastreg.RidgeGD(alpha).fit(X, y)), {"NumPy": (theirs, [goal])}, objective)


def lasso_cv(X, y, eps):
    """The objective is the distance from the exact curve."""
    options = {"alphas": first_alpha(X, y) * np.geomspace(1, eps, 100), "cv": 5}

    def curve(library, **more):
        return library.LassoCV(**options, **more).fit(X, y).mse_path_.mean(axis=1)

    exact = curve(fastreg, tol=1e-10)
    peers = {"scikit-learn": (lambda tol: curve(linear_model, tol=tol, max_iter=10**5, n_jobs=-1), GAPS)}
    return Contest(partial(curve, fastreg), peers, lambda found: np.abs(found - exact).max(), 1e-3)


def ridge_cv(X, y):
    def best_score(library, _=None):
        return library.RidgeCV(np.geomspace(1e-2, 1e5, 30)).fit(X, y).best_score_

    peers = {"scikit-learn": (partial(best_score, linear_model), [1])}
    return Contest(partial(best_score, fastreg), peers, np.negative, 1e-5)


def log_loss(X, labels, alphas, l1_ratio):
    """Of answers with an axis of alphas, then one of outputs."""
    counts = np.bincount(labels)

    def one(coef, intercept, alpha):
        logits = plain(X) @ coef.T + intercept
        logits = np.column_stack([np.zeros(len(labels)), logits]) if len(coef) == 1 else logits
        loss = -special.log_softmax(logits, axis=1)[np.arange(len(labels)), labels].sum()
        return loss + alpha * np.sum(l1_ratio * np.abs(coef) + (1 - l1_ratio) * coef**2 / 2)

    def objective(found):
        coefs = np.reshape(found[0], (len(alphas), -1, X.shape[1])).astype(float)
        values = map(one, coefs, np.reshape(found[1], coefs.shape[:2]), alphas, strict=True)
        return np.array(list(values)) / -(counts @ np.log(counts / len(labels)))

    return objective


def logistic(X, labels, C, l1_ratio=0):
    """liblinear penalizes the intercept. So where it is the only peer, with an L1 term, the model has none."""
    model = {"C": C, "l1_ratio": l1_ratio, "fit_intercept": not l1_ratio}
    n_outputs = 1 if labels.max() == 1 else labels.max() + 1

    def theirs(solver, tol):
        options = {"solver": solver, "tol": tol, "max_iter": 1000, "intercept_scaling": 10}
        return answer(linear_model.LogisticRegression(**model, **options).fit(X, labels))

    suits = {
        "lbfgs": not l1_ratio,
        "newton-cg": not l1_ratio,
        "newton-cholesky": not l1_ratio and X.shape[1] * n_outputs < 1000,
        "liblinear": n_outputs == 1 and (l1_ratio or sparse.issparse(X)),
        "saga": l1_ratio and n_outputs > 1,
    }
    return Contest(
        lambda: answer(fastreg.LogisticRegression(**model).fit(X, labels)),
        {f"scikit-learn, {solver}": (partial(theirs, solver), GAPS[1:]) for solver in suits if suits[solver]},
        log_loss(X, labels, [1 / C], l1_ratio),
    )


def logistic_path(X, labels, eps):
    alphas = first_alpha(X, labels) * np.geomspace(1, eps, 100)

    def ours():
        path = fastreg.regularization_path(
            fastreg.LogisticRegression(l1_ratio=1), X, labels, alphas=len(labels) * alphas
        )
        return path.coefs, path.intercepts

    peers = installed_path_solvers(X, labels, alphas, is_logistic=True)
    return Contest(ours, peers, log_loss(X, labels, len(labels) * alphas, 1))


def same_result(ours, **peers):
    """For a call with one right answer. The objective is the distance from fastreg's."""
    expected = ours()
    peers = {name.replace("_", "-"): (lambda _, call=call: call(), [1]) for name, call in peers.items()}
    return Contest(ours, peers, lambda found: abs(found - expected).max(), 1e-3)
