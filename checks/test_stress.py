"""Slow checks of size, memory and interruption. They need Linux and about 4 GB, and print what they measure."""

import gc
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone

import fastreg
from catalogue import EVERY, each, respond, target
from fastreg import Lasso, LassoCV, LogisticRegression, Ridge, RidgeGD
from inputs import classes, regression
from test_memory import peak_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def model(request):
    return clone(request.param)


def resident():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(500_000, 200), (2000, 50_000)])
def test_800_mb_are_not_copied(shape, order):
    X = np.random.default_rng(0).random(shape if order == "C" else shape[::-1])
    X = X if order == "C" else X.T
    y = X[:, :5].sum(axis=1) + X[::-1, 0]
    labels, strong = y > np.median(y), LogisticRegression(alpha=0.05 * len(y), l1_ratio=1, standardize=True)
    fits = [(Lasso(0.05, standardize=True), y), (Ridge(), y), (LogisticRegression(), labels), (strong, labels)]
    for model, values in fits + [(LassoCV(cv=10), y)] * (shape[0] > shape[1]):
        share = peak_of(lambda model=model, values=values: model.fit(X, values)) / X.nbytes
        print(f"\n{shape} {order} {model}: {share:.1%} of X", end="")
        assert share < 0.25
    assert peak_of(lambda: fastreg.standardize(X)) < 1.02 * X.nbytes


@pytest.mark.parametrize("order", "CF")
def test_more_than_two_billion_cells(order):
    shape = 50_000, 43_000
    X = np.zeros(shape, np.float32, order)  # pages that are never written take no memory
    X[-100:, -2:] = np.random.default_rng(0).standard_normal((100, 2))
    y = X[:, -1] * 2.0 - X[:, -2]
    assert X.size > 2**31
    model = Lasso(1e-9, standardize=True).fit(X, y)
    assert_allclose(model.coef_[-3:], [0, -1, 2], atol=1e-5)
    assert_allclose(model.predict(X)[-100:], y[-100:], atol=1e-4)


CAPPED = """
import resource, sys
import numpy as np
import fastreg
from inputs import classes, regression

X, y = regression(3000, 1500)
words = regression(20_000, 50_000, "CSR")
jobs = [
    lambda: fastreg.Lasso(1e-3).fit(X, y),
    lambda: fastreg.Lasso(1e-4).fit(*words),
    lambda: fastreg.Ridge().fit(X, y),
    lambda: fastreg.Ridge().partial_fit(X, y),
    lambda: fastreg.LassoCV(alphas=[0.1], cv=2).fit(X, y),
    lambda: fastreg.LogisticRegression(C=0.01).fit(words[0], classes(words[1], 4)),
    lambda: fastreg.MLPRegressor(1000, max_iter=1).fit(X, y),
    lambda: fastreg.standardize(X),
]
job = jobs[int(sys.argv[1])]
job()  # BLAS aborts if it cannot get its buffers, so let it take them now
size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
for megabytes in 0, 1, 2, 4, 8, 12, 16, 24, 32, 48, 64, 96, 2000:
    resource.setrlimit(resource.RLIMIT_AS, (size + (megabytes << 20), resource.RLIM_INFINITY))
    try:
        job()
        print("done")
    except MemoryError:
        print("refused")
"""


@pytest.mark.parametrize("job", range(8))
def test_a_failed_allocation_is_a_memory_error(job, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[1] / "benchmarks")
    monkeypatch.setenv("MALLOC_MMAP_THRESHOLD_", "65536")  # so that freed memory is given back
    monkeypatch.setenv("MALLOC_ARENA_MAX", "1")
    result = subprocess.run([sys.executable, "-c", CAPPED, str(job)], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith("refused")
    assert result.stdout.endswith("done\n")


@each(EVERY)
def test_many_small_fits_leak_nothing(model):
    X, y = regression(40, 4)
    forms, y = [X, sparse.csr_array(X)], target(model, y)
    for count in 300, 1000 if hasattr(model, "cv") else 10_000:
        gc.collect()
        before = resident(), sys.getallocatedblocks(), sys.getrefcount(X)
        for k in range(count):
            respond(model.fit(forms[k % 2], y), X)
    gc.collect()
    assert resident() - before[0] < 1e6
    assert sys.getallocatedblocks() - before[1] < count / 5
    assert sys.getrefcount(X) == before[2]


def long_jobs():
    square, words, wide = regression(6000, 3000), regression(200_000, 100_000, "CSC"), regression(1000, 40_000, "F")
    return {
        "lasso": (Lasso(1e-4, tol=0), *square),
        "lasso, sparse": (Lasso(1e-6, tol=0), *words),
        "lasso CV": (LassoCV(), *wide),
        "ridge": (Ridge(), *regression(10_000, 5000)),
        "ridge, sparse": (Ridge(1e-6, tol=0), *words),
        "ridge by descent": (RidgeGD(1e-9, tol=0), *regression(3000, 3000)),
        "ridge by minibatches": (RidgeGD(batch_size=1, tol=0), *words),
        "logistic": (LogisticRegression(C=100, l1_ratio=1), square[0], classes(square[1], 5)),
        "logistic, sparse": (LogisticRegression(C=1e4), words[0], classes(words[1], 10)),
        "network": (fastreg.MLPRegressor(2000), *square),
        "early stopping": (fastreg.EarlyStopping(RidgeGD(), patience=999), *square),
    }


def fit_for_ever(models, X, y):
    while True:
        models.append(clone(models[-1]))
        models[-1].fit(X, y)


def test_ctrl_c_is_heard_within_a_fifth_of_a_second():
    previous, worst = signal.signal(signal.SIGALRM, signal.default_int_handler), {}
    for name, (model, X, y) in long_jobs().items():
        for delay in 0.3, 0.7, 1.2:
            signal.setitimer(signal.ITIMER_REAL, delay)
            start, models = time.monotonic(), [model]
            with pytest.raises(KeyboardInterrupt):
                fit_for_ever(models, X, y)
            worst[name] = max(worst.get(name, 0), round(time.monotonic() - start - delay, 3))
            assert not hasattr(models[-1], "n_features_in_")
    signal.signal(signal.SIGALRM, previous)
    print(worst)
    assert max(worst.values()) < 0.2


@pytest.mark.parametrize(
    ("usual", "larger"),
    [
        ((100_000, 50), (1_000_000, 50)),
        ((300, 10_000), (300, 100_000)),
        ((20_000, 50_000, "CSR"), (200_000, 50_000, "CSR")),
    ],
    ids=["rows", "columns", "non-zeros"],
)
def test_ten_times_the_data_takes_about_ten_times_the_memory(usual, larger):
    costs = {}
    for X, y in regression(*usual), regression(*larger):
        scale = np.abs(X.T @ (y - y.mean())).max()
        for name, model in {
            "lasso": Lasso(0.1 * scale / len(y)),
            "ridge": Ridge(len(y) / 1e4),
            "logistic": LogisticRegression(alpha=len(y) / 1e4),
        }.items():
            fit, times = lambda model=model, X=X, y=y: model.fit(X, target(model, y)), []
            for _ in range(3):
                times.append(-time.perf_counter())
                fit()
                times[-1] += time.perf_counter()
            costs.setdefault(name, []).append(np.array([min(times), peak_of(fit)]))
    for name, (before, after) in costs.items():
        print(f"\n{name}: time x{after[0] / before[0]:.1f}, memory x{after[1] / before[1]:.1f}", end="")
        assert after[1] < 11 * before[1]
