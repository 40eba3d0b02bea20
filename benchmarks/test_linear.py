"""The linear models beside NumPy, scikit-learn and, where they are installed, glmnet and adelie."""

import time
from functools import cache

import pytest
from sklearn.datasets import load_digits

import contests
from inputs import classes, regression
from path_peers import NAMES as PATH_PEERS

SMOOTH = [f"scikit-learn, {solver}" for solver in ("lbfgs", "newton-cg")]


def labelled(n, p, form, count):
    X, y = regression(n, p, form)
    return X, classes(y, count)


JOBS = {  # name: (how to set it up, the peers)
    "lasso path, 2,000 x 100": (
        lambda: contests.lasso_path(*regression(2000, 100), 1e-3, with_numpy=True),
        ["scikit-learn", "NumPy", *PATH_PEERS],
    ),
    "lasso path, 200 x 5,000": (
        lambda: contests.lasso_path(*regression(200, 5000, "F"), 3e-2, with_numpy=True),
        ["scikit-learn", "NumPy", *PATH_PEERS],
    ),
    "lasso path, sparse 2,000 x 5,000": (
        lambda: contests.lasso_path(*regression(2000, 5000, "CSC"), 1e-2),
        ["scikit-learn", *PATH_PEERS],
    ),
    "lasso, 100,000 x 100": (
        lambda: contests.elastic_net(*regression(100_000, 100), 0.01),
        ["scikit-learn", "scikit-learn, Gram"],
    ),
    "lasso CV, 50,000 x 100": (lambda: contests.lasso_cv(*regression(50_000, 100), 1e-3), ["scikit-learn"]),
    "ridge, 100,000 x 100": (lambda: contests.ridge(*regression(100_000, 100), 10), ["scikit-learn", "NumPy"]),
    "ridge leave-one-out, 20,000 x 100": (lambda: contests.ridge_cv(*regression(20_000, 100)), ["scikit-learn"]),
    "ridge by descent, 20,000 x 50": (lambda: contests.ridge_by_descent(*regression(20_000, 50), 10), ["NumPy"]),
    "logistic L2, 50,000 x 100": (
        lambda: contests.logistic(*labelled(50_000, 100, "C", 2), C=1),
        [*SMOOTH, "scikit-learn, newton-cholesky"],
    ),
    "logistic L1, sparse 20,000 x 50,000": (
        lambda: contests.logistic(*labelled(20_000, 50_000, "CSR", 2), C=1, l1_ratio=1),
        ["scikit-learn, liblinear"],
    ),
    "multinomial, digits": (
        lambda: contests.logistic(load_digits().data / 16, load_digits().target, C=1),
        [*SMOOTH, "scikit-learn, newton-cholesky"],
    ),
    "multinomial, sparse 10,000 x 30,000": (
        lambda: contests.logistic(*labelled(10_000, 30_000, "CSR", 10), C=1),
        SMOOTH,
    ),
    "logistic path, 300 x 5,000": (lambda: contests.logistic_path(*labelled(300, 5000, "F", 2), 1e-2), PATH_PEERS),
}


@cache
def contest(job):
    return JOBS[job][0]()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("job", "name"), [(job, name) for job in JOBS for name in ["fastreg", *JOBS[job][1]]])
def test_linear(benchmark, job, name):
    call, is_equal = (contest(job).ours, True) if name == "fastreg" else contest(job).tuned(name)
    time.sleep(0.3)  # BLAS's idle threads spin for a while, and would slow the next contender
    benchmark.group = job
    theirs = contest(job).objective(benchmark.pedantic(call, rounds=5))
    assert is_equal
    assert (contest(job).objective(contest(job).ours()) <= theirs + contest(job).margin).all()
