import multiprocessing
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

from catalogue import SOLVERS, each, fitted
from fastreg import Lasso, Ridge
from fastreg._threads import share, thread_team
from problems import correlated, wordlike

PROBLEMS = {"tall": correlated(5000, 100), "square": correlated(900, 600), "wide": correlated(200, 3000)}
PROBLEMS["text"] = wordlike(2000, 3000)


def blas_threads():
    return [library["num_threads"] for library in threadpool_info()]


@each(SOLVERS)
@pytest.mark.parametrize("name", PROBLEMS)
def test_the_bits_do_not_depend_on_the_threads(model, name):
    results = []
    for limit in 1, 2, 2, 3:
        with threadpool_limits(limit):
            results.append(fitted(model, *PROBLEMS[name], alpha=1e-3).coef_)
    for result in results[1:]:
        assert_array_equal(result, results[0])


def test_concurrent_fits_leave_blas_as_it_was():
    before, expected = blas_threads(), Lasso(0.01).fit(*PROBLEMS["wide"]).coef_
    with ThreadPoolExecutor(4) as pool:
        for model in pool.map(lambda _: Lasso(0.01).fit(*PROBLEMS["wide"]), range(12)):
            assert_allclose(model.coef_, expected, atol=1e-11)
    assert blas_threads() == before


@pytest.mark.parametrize("limit", [1, 2])
def test_a_team_has_the_threads_that_blas_may_use(limit):
    with threadpool_limits(limit), thread_team(10**6) as team:
        assert team.size == limit
        assert share(team, lambda item, _: item + 1, range(9)) == list(range(1, 10))
        with pytest.raises(ZeroDivisionError):
            share(team, lambda item, _: 1 / item, [1, 2, 0, 3])


def fit_tall():
    return Lasso(0.01).fit(*PROBLEMS["tall"]).coef_


@pytest.mark.skipif(not hasattr(signal, "SIGALRM"), reason="needs POSIX")
@pytest.mark.filterwarnings("ignore:This process.*multi-threaded")
def test_a_forked_child_can_fit():
    expected, context = fit_tall(), multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=lambda: results.put(fit_tall()), daemon=True)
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
