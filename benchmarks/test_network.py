"""The 784-256-128-10 network beside NumPy and scikit-learn, on random images that are a fifth ink, or all ink."""

import time
from itertools import pairwise

import numpy as np
import pytest
from sklearn import neural_network

import baselines
import fastreg
from fastreg import nn

UPDATES = {"fastreg": nn.l2_reg_gradient_descent, "lean": baselines.lean_update, "tutorial": baselines.tutorial_update}
SIZES = (784, 256, 128, 10)


def images(count, ink):
    rng = np.random.default_rng(0)
    X = rng.random((count, SIZES[0]))
    X[ink < X] = 0
    return X / ink, (X @ rng.standard_normal((SIZES[0], SIZES[-1]))).argmax(axis=1)


def let_blas_sleep():
    time.sleep(0.3)  # its idle threads spin for a while, and would slow the next contender


@pytest.mark.parametrize("contender", UPDATES)
@pytest.mark.parametrize("keep_prob", [1.0, 0.8])
@pytest.mark.parametrize("ink", [0.2, 1.0])
@pytest.mark.parametrize("m", [128, 20_000])
def test_update(benchmark, m, ink, keep_prob, contender):
    X, labels = images(m, ink)
    rng, start, Y = np.random.default_rng(0), {}, nn.one_hot(labels, SIZES[-1])
    for i, (inputs, units) in enumerate(pairwise(SIZES), 1):
        start |= {f"W{i}": rng.standard_normal((units, inputs)) / np.sqrt(inputs), f"b{i}": np.zeros((units, 1))}
    cache = nn.forward(X.T, start, 3, keep_prob=keep_prob, random_state=0)
    cache |= {name: np.ascontiguousarray(cache[name]) for name in cache.keys() - {"A0", "keep_prob"}}  # as NumPy's are

    def step(update):
        weights = dict(start)
        update(Y, weights, cache, 0.1, 0.1, 3)
        return weights

    let_blas_sleep()
    benchmark.group = f"update: m={m}, ink={ink}, keep_prob={keep_prob}"
    found = benchmark(step, UPDATES[contender])
    for name, expected in step(UPDATES["tutorial"]).items():
        np.testing.assert_allclose(found[name], expected, rtol=0, atol=1e-10)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("library", [fastreg, neural_network], ids=["fastreg", "scikit-learn"])
@pytest.mark.parametrize("ink", [0.2, 1.0])
def test_training(benchmark, ink, library):
    X, labels = images(20_000, ink)
    model = library.MLPClassifier(SIZES[1:-1], "tanh", batch_size=128, max_iter=3, random_state=0)
    let_blas_sleep()
    benchmark.group = f"training: ink={ink}"
    benchmark.pedantic(model.fit, (X.astype(np.float32), labels), rounds=3)
    assert model.loss_curve_[-1] < model.loss_curve_[0]
