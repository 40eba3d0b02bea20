import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from joblib import Parallel, delayed, parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

from catalogue import EVERY, each, fitted, respond, target
from fastreg import ElasticNet, Lasso, LogisticRegression, MLPRegressor, Ridge
from fastreg._kernels import core
from fastreg._kernels.cpu import supported_builds
from fastreg._threads import share, thread_team
from problems import correlated, wordlike

pytestmark = pytest.mark.usefixtures("two_threads")

PROBLEMS = {"tall": correlated(5000, 100), "square": correlated(900, 600), "wide": correlated(200, 3000)}
PROBLEMS |= {"text": wordlike(2000, 3000), "short rows": wordlike(20_000, 200), "long": correlated(710, 1500)}


def output_of(script, **environment):
    """In a new process, where BLAS and the helpers start afresh."""
    return subprocess.check_output([sys.executable, "-c", script], env=os.environ | environment, text=True).strip()


def blas_threads():
    return [library["num_threads"] for library in threadpool_info()]


@each([Lasso(1e-3), ElasticNet(1e-3), Ridge(1e-3), LogisticRegression(), LogisticRegression(l1_ratio=1)])
@pytest.mark.parametrize("name", PROBLEMS)
def test_the_bits_do_not_depend_on_the_threads(model, name):
    (X, y), results = PROBLEMS[name], []
    for limit in 1, 2, 2, 3:
        with threadpool_limits(limit):
            results.append(fitted(model, X, target(model, y)).coef_)
    for result in results[1:]:
        assert_array_equal(result, results[0])


@pytest.mark.parametrize("name", ["wide", "long"])
def test_nor_do_those_of_a_fit_on_the_dual(name):
    (X, y), results = PROBLEMS[name], []
    for limit in 1, 2, 3:
        with threadpool_limits(limit):
            results.append(Ridge(positive=True).fit(X - X.mean(axis=1, keepdims=True), y).coef_)
    assert np.count_nonzero(results[0]) > len(y) / 2
    for result in results[1:]:
        assert_array_equal(result, results[0])


@pytest.mark.parametrize(("shape", "units"), [((47, 1500), (20,)), ((700, 1000), (40,)), ((513, 30), (1100, 8))])
def test_nor_do_those_of_a_wide_networks_predictions(shape, units):
    (X, y), results = correlated(*shape), []
    model = MLPRegressor(units, random_state=0).partial_fit(X[:20], y[:20])
    for limit in 1, 2, 3, 5:
        with threadpool_limits(limit):
            results.append(model.predict(X))
    for result in results[1:]:
        assert_array_equal(result, results[0])


def fit_tall(model):
    X, y = PROBLEMS["tall"]
    return respond(fitted(model, X[:1500], target(model, y[:1500])), X)


@each(EVERY)
def test_concurrent_fits_leave_blas_as_it_was(model):
    before, expected = blas_threads(), fit_tall(model)
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(fit_tall, [model] * 8):
            assert_allclose(result, expected, atol=1e-9)
    assert blas_threads() == before


def test_joblib_workers_keep_to_their_share_of_the_threads():
    def work(model):
        with thread_team(10**6) as team:
            size = team.size
        return size, model.fit(X, y > 3).coef_

    X, y = PROBLEMS["tall"]
    models = Lasso(0.01), LogisticRegression()
    with parallel_config("loky", inner_max_num_threads=1):
        results = Parallel(2)(delayed(work)(model) for model in models)
    for model, (size, coef) in zip(models, results, strict=True):
        assert size == 1
        assert_allclose(coef, fitted(model, X, y > 3).coef_, atol=1e-10)


@pytest.mark.parametrize("limit", [1, 2])
def test_a_team_has_the_threads_that_blas_may_use(limit):
    with threadpool_limits(limit), thread_team(10**6) as team:
        assert team.size == limit
        assert share(team, lambda item, _: item + 1, range(9)) == list(range(1, 10))
        with pytest.raises(ZeroDivisionError):
            share(team, lambda item, _: 1 / item, [1, 2, 0, 3])


@pytest.mark.skipif(not hasattr(signal, "SIGALRM"), reason="needs POSIX")
@pytest.mark.filterwarnings("ignore:This process.*multi-threaded")
@each(EVERY)
def test_a_forked_child_can_fit(model):
    expected, context = fit_tall(model), multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=lambda: results.put(fit_tall(model)), daemon=True)
    child.start()
    assert_array_equal(results.get(timeout=60), expected)


@pytest.mark.skipif(not hasattr(signal, "SIGALRM"), reason="needs POSIX")
@each([Lasso(1e-4), Ridge()])
def test_an_interrupted_fit_changes_nothing(model):
    X, y = np.broadcast_to(np.sin(np.arange(3000.0)), (10**7, 3000)), np.zeros(10**7)  # many minutes of work
    before, previous = blas_threads(), signal.signal(signal.SIGALRM, signal.default_int_handler)
    start = time.monotonic()
    signal.setitimer(signal.ITIMER_REAL, 0.3)
    try:
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, y)
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert time.monotonic() - start < 10  # that it ended early; how early is a matter for a benchmark
    assert not hasattr(model, "coef_")
    assert blas_threads() == before


def test_a_team_takes_no_work_while_its_threads_are_lent():
    design, coefs = core.DenseDesign(np.eye(3)), np.ones((1, 3))
    with thread_team(10**6) as team:
        with pytest.raises(RuntimeError, match="lent out"):
            share(team, lambda *_: design.products(coefs, team), range(2))
        assert_array_equal(design.products(coefs, team), coefs)


def test_teams_at_the_same_time_share_their_helpers():
    X = correlated(3000, 60)[0]
    expected = core.DenseDesign(X).gram(core.Team())

    def work(_):
        with thread_team(10**6, n_jobs=3) as team:
            return [core.DenseDesign(X).gram(team) for _ in range(30)]

    with threadpool_limits(1), ThreadPoolExecutor(4) as pool:
        for grams in pool.map(work, range(8)):
            assert_allclose(grams, [expected] * 30, rtol=1e-12)


@pytest.mark.skipif("v3" not in supported_builds(), reason="needs AVX2")
def test_a_small_network_has_the_same_bits_on_a_blas_that_shares_small_products():
    script = """
import numpy as np, threadpoolctl, fastreg.nn
rng, found = np.random.default_rng(0), set()
X, W, b = (rng.standard_normal(shape, np.float32) for shape in [(230, 60), (65, 230), (65, 1)])
for limit in 1, 2:
    with threadpoolctl.threadpool_limits(limit):
        found.add(fastreg.nn.forward(X, {"W1": W / 15, "b1": b}, 1)["A1"].tobytes())
print(len(found))
"""
    assert output_of(script, OPENBLAS_CORETYPE="Haswell") == "1"


def test_a_team_that_outlives_a_limit_leaves_blas_as_it_was():
    script = """
from threadpoolctl import threadpool_limits
from fastreg._threads import share, thread_budget, thread_team
with threadpool_limits(1):
    team = thread_team(10**6, n_jobs=2).__enter__()
before = thread_budget()
share(team, lambda item, _: item, range(9))
print(thread_budget() == before)
"""
    assert output_of(script, OPENBLAS_NUM_THREADS="2") == "True"
