"""Time every public call over many shapes, layouts and options, beside the fastest of scikit-learn and NumPy.

    python benchmarks/sweep.py [PATTERN ...] [--chart FILE]

A ratio marked > is a lower bound: that peer was stopped before it had reached fastreg's objective.
"""

import argparse
import subprocess
import sys
import time
import warnings
from fnmatch import fnmatch
from functools import lru_cache, partial
from itertools import pairwise

import numpy as np
from sklearn import linear_model, neural_network, preprocessing
from threadpoolctl import threadpool_limits

import baselines
import contests
import fastreg
from contests import Contest, same_result
from inputs import classes, regression

PATIENCE = 1  # seconds for one run, after which a peer is not asked for more accuracy
CLOSE, MORE_ROUNDS = 2.5, 4  # under this ratio the two take more turns, so that a passing load decides nothing
TINY, SMALL, THIN = (50, 3, "C"), (1000, 30, "C"), (5_000_000, 3, "C")
TALL = [(100_000, 100, form) for form in ("C", "F", "C32", "F32", "frame")]
SQUARISH = [(300, 300, "C"), (2000, 500, "F")]
MIDDLE = [(1000, 1000, "C"), (10_000, 1000, "F"), (1500, 8000, "C32")]
WIDE = [(200, 10_000, "C"), (100, 200_000, "F")]
SPARSE = [(20_000, 50_000, "CSR"), (20_000, 50_000, "CSC"), (200_000, 500, "CSR")]
OTHER_SPARSE = [(20_000, 50_000, "CSR32"), (20_000, 50_000, "CSR-int64")]
SMALL_SPARSE = 1000, 3000, "CSC"  # on more, scikit-learn's paths take minutes
NARROW_SPARSE, HASHED = (3000, 1400, "CSC"), (2000, 1_000_000, "CSR")
EVERY = [TINY, SMALL, THIN, *TALL, *MIDDLE, *WIDE, *SPARSE]
SOME = [TINY, SMALL, TALL[0], TALL[3], WIDE[0], SPARSE[0]]


def borrowing(model, ours):
    """A peer's model with fastreg's coefficients."""
    names = "coef_", "intercept_", "classes_", "n_features_in_", "feature_names_in_"
    vars(model).update({name: getattr(ours, name) for name in names if hasattr(ours, name)})
    return model


def predicting(X, y, rows=slice(None)):
    ours, X = fastreg.Ridge(1e3).fit(X, y), X[rows]
    return same_result(partial(ours.predict, X), scikit_learn=partial(borrowing(linear_model.Lasso(), ours).predict, X))


def probabilities(X, y, count, rows=slice(None)):
    ours = fastreg.LogisticRegression(C=1e-3).fit(X[:2000], classes(y[:2000], count))
    theirs, X = borrowing(linear_model.LogisticRegression(), ours), X[rows]
    return same_result(partial(ours.predict_proba, X), scikit_learn=partial(theirs.predict_proba, X))


def scaling(X, _, fits, rows=slice(None)):
    options = {"with_mean": not hasattr(X, "nnz")}
    models = fastreg.Standardizer(**options).fit(X), preprocessing.StandardScaler(**options).fit(X)
    ours, theirs = (partial(model.fit_transform if fits else model.transform, X[rows]) for model in models)
    return same_result(ours, scikit_learn=theirs)


def streaming(X, y):
    """Ten chunks, with the model brought up to date after each."""
    chunks = [(X[start:stop], y[start:stop]) for start, stop in pairwise(np.linspace(0, len(y), 11, dtype=int))]

    def run(model):
        for chunk in chunks:
            model.partial_fit(*chunk)
        return contests.answer(model)

    peers = {
        "scikit-learn, SGD": (lambda _: run(linear_model.SGDRegressor(penalty="l1", alpha=0.01, eta0=1e-3)), [1]),
        "NumPy sums, scikit-learn": (partial(contests.lasso_from_sums, chunks, 0.01), contests.GAPS),
    }
    return Contest(lambda: run(fastreg.Lasso(0.01)), peers, contests.squared_loss(X, y, 0.01, 1))


def network(X, y, predicts=None):
    """Two epochs each, or the predictions for some rows."""

    def prepare(library):
        model = library.MLPClassifier((100, 30), "tanh", max_iter=2, random_state=0)
        fit = partial(model.fit, X, classes(y, 4))
        return fit if predicts is None else partial(fit().predict_proba, X[predicts])

    theirs = prepare(neural_network)
    return Contest(prepare(fastreg), {"scikit-learn": (lambda _: theirs(), [1])}, lambda _: 0)


def network_step(X, y):
    rng, start, Y = np.random.default_rng(0), {}, fastreg.nn.one_hot(classes(y, 4), 4)
    for i, (inputs, units) in enumerate(pairwise([X.shape[1], 64, 32, 4]), 1):
        start |= {f"W{i}": rng.standard_normal((units, inputs)) / np.sqrt(inputs), f"b{i}": np.zeros((units, 1))}

    def step(forward, update):
        weights = dict(start)
        update(Y, weights, forward(X.T, weights, 3), 0.1, 0.1, 3)
        return weights["W1"]

    ours = partial(step, fastreg.nn.forward, fastreg.nn.l2_reg_gradient_descent)
    return same_result(ours, NumPy=partial(step, baselines.forward, baselines.lean_update))


def importing(*_):
    def run(module):
        subprocess.run([sys.executable, "-c", f"import {module}"], check=True)

    peer = (lambda _: run("sklearn.linear_model, sklearn.neural_network")), [1]
    return Contest(partial(run, "fastreg"), {"scikit-learn": peer}, lambda _: 0)


def logistic(count, C, l1_ratio=0):
    return lambda X, y: contests.logistic(X, classes(y, count), C, l1_ratio)


def weighted(X, y):
    return contests.elastic_net(X, y, 0.05, weights=1.0 + np.arange(len(y)) % 3)


ONE_ROW = slice(1)
CALLS = {  # name: (how to set it up from X and y, the inputs)
    "lasso strong": (partial(contests.elastic_net, share=0.3), EVERY),
    "lasso weak": (partial(contests.elastic_net, share=0.01), EVERY),
    "lasso one thread": (partial(contests.elastic_net, share=0.05), [*SOME[2:], NARROW_SPARSE]),
    "lasso weights": (weighted, SOME),
    "lasso positive": (partial(contests.elastic_net, share=0.05, positive=True), SOME),
    "lasso no intercept": (partial(contests.elastic_net, share=0.05, fit_intercept=False), SOME),
    "lasso standardize": (partial(contests.standardized_lasso, share=0.05), SOME[:-1]),
    "elastic net": (partial(contests.elastic_net, share=0.05, l1_ratio=0.2), SOME + SQUARISH),
    "elastic net, little L1": (partial(contests.elastic_net, share=0.02, l1_ratio=0.02), [WIDE[0], SMALL_SPARSE]),
    "lasso path": (partial(contests.lasso_path, eps=0.03), [*SOME[:-1], SMALL_SPARSE, MIDDLE[0]]),
    "lasso CV": (partial(contests.lasso_cv, eps=0.03), [*SOME[:-1], SMALL_SPARSE]),
    "lasso stream": (streaming, [SMALL, THIN, TALL[0], SPARSE[2]]),
    "ridge": (partial(contests.ridge, alpha=1.0), [*EVERY, HASHED]),
    "ridge one thread": (partial(contests.ridge, alpha=1.0), SOME[2:]),
    "ridge positive": (partial(contests.positive_ridge, alpha=1.0), [SMALL, TALL[0], WIDE[0], SMALL_SPARSE]),
    "ridge leave-one-out": (contests.ridge_cv, [*SOME[:-1], *SQUARISH, MIDDLE[0], NARROW_SPARSE]),
    "ridge by descent": (partial(contests.ridge_by_descent, alpha=1.0), SOME[:3]),
    "logistic L2": (logistic(2, 1), [*SOME, MIDDLE[0], SPARSE[2], HASHED]),
    "logistic L1 strong": (logistic(2, 0.1, 1), [TINY, SMALL, WIDE[0], SPARSE[0], HASHED]),
    "logistic L1 weak": (logistic(2, 10, 1), [SMALL, WIDE[0], SPARSE[0], SMALL_SPARSE]),
    "multinomial": (logistic(5, 1), [TINY, SMALL, (50_000, 20, "C"), WIDE[0], SPARSE[0]]),
    "predict": (predicting, [*SOME, THIN, TALL[4], SPARSE[1], *OTHER_SPARSE]),
    "predict one row": (partial(predicting, rows=ONE_ROW), [SMALL, TALL[4], WIDE[0], SPARSE[0], *OTHER_SPARSE]),
    "predict_proba": (partial(probabilities, count=2), [SMALL, THIN, TALL[0], SPARSE[0]]),
    "predict_proba 5 classes": (partial(probabilities, count=5), [SMALL, TALL[0], SPARSE[0]]),
    "predict_proba one row": (partial(probabilities, count=5, rows=ONE_ROW), [SMALL]),
    "fit_transform": (partial(scaling, fits=True), [*SOME, THIN, TALL[4]]),
    "transform": (partial(scaling, fits=False), [*SOME, THIN, TALL[4]]),
    "transform one row": (partial(scaling, fits=False, rows=ONE_ROW), [SMALL]),
    "network fit": (network, [TINY, SMALL, TALL[2], TALL[4], WIDE[0], (20_000, 2000, "CSR")]),
    "network predict": (partial(network, predicts=slice(None)), [SMALL, (20_000, 100, "C32")]),
    "network predict one row": (partial(network, predicts=ONE_ROW), [SMALL]),
    "network step": (network_step, [TINY, SMALL, TALL[0], (600, 3072, "F")]),
    "import": (importing, [TINY]),
}


def shortest(call):
    """Of three runs or more; of one, if that takes a second."""
    time.sleep(0.2)  # BLAS's idle threads spin for a while, and would slow the next contender
    times = []
    while sum(times) < (0.05 if len(times) > 2 else 1):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def run_cell(name, shape, data):
    contest = CALLS[name][0](*data)
    with threadpool_limits(1 if "one thread" in name else None):
        peers = [
            (shortest(call), is_equal, peer, call)
            for peer in contest.peers
            for call, is_equal in [contest.tuned(peer, PATIENCE)]
        ]
        theirs, is_equal, peer, call = min([entry for entry in peers if entry[1] or entry[0] > PATIENCE / 2] or peers)
        rounds = [(theirs, shortest(contest.ours))]
        if theirs < CLOSE * rounds[0][1]:
            rounds += [(shortest(call), shortest(contest.ours)) for _ in range(MORE_ROUNDS)]
    ratio, ours = np.median([theirs / ours for theirs, ours in rounds]), np.median(rounds, axis=0)[1]
    shown = f"{'' if is_equal else '>'}{ratio:.1f}x"
    print(f"{name:24}{'{:,} x {:,} {}'.format(*shape):27}{1e3 * ours:10.3f} ms{shown:>9}  {peer}", flush=True)
    return ratio


def draw(ratios, file):
    from matplotlib.figure import Figure

    ax = Figure((7, 0.23 * len(ratios) + 0.9), layout="constrained").subplots()
    for row, values in enumerate(ratios.values()):
        ax.scatter(values, [row] * len(values), 16, ["C0" if value >= 1 else "C3" for value in values], alpha=0.7)
    ax.set_yticks(range(len(ratios)), ratios, fontsize=8)
    ax.set(xscale="log", ylim=(len(ratios) - 0.5, -0.5), xlabel="times as fast as the best of scikit-learn and NumPy")
    ax.set_xticks(ticks := [1, 2, 5, 10, 20, 50, 100], [f"{tick}x" for tick in ticks])
    ax.axvline(1, color="0.3", linewidth=0.8)
    ax.grid(color="0.92")
    ax.set_axisbelow(True)
    ax.figure.savefig(file, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("patterns", nargs="*", default=["*"], help='such as "ridge*" or "*CSR"')
    parser.add_argument("--chart")
    arguments, make = parser.parse_args(), lru_cache(1)(regression)
    warnings.simplefilter("ignore")  # peers stop early on purpose
    cells = [(shape, name) for name, (_, shapes) in CALLS.items() for shape in shapes]
    ratios = {name: [] for name in CALLS}
    for shape, name in sorted(cells, key=lambda cell: cell[0]):
        if any(fnmatch("{} {}x{} {}".format(name, *shape), pattern) for pattern in arguments.patterns):
            ratios[name].append(run_cell(name, shape, make(*shape)))
    every = np.concatenate(list(ratios.values()))
    print(f"{len(every)} cells: geometric mean {np.exp(np.log(every).mean()):.1f}x,", end=" ")
    print(f"{np.sum(every < 2)} under 2x, {np.sum(every < 1)} under 1x")
    if arguments.chart:
        draw(ratios, arguments.chart)


if __name__ == "__main__":
    main()
