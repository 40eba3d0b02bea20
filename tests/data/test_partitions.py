"""Dask input gives the in-memory answer, computed once and never gathered."""

import os
import time

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.model_selection import KFold

import fastreg
from catalogue import SOLVERS, each, fitted
from fastreg import ElasticNetCV, Lasso, LassoCV, RidgeCV, Standardizer, regularization_path
from fastreg._threads import thread_budget
from problems import correlated

X, y = correlated(600, 12)
WEIGHTS = np.where(np.arange(600) < 60, 0, np.arange(600) % 3)
TABLE = pd.DataFrame(X).add_prefix("x").assign(y=y, weight=WEIGHTS)
COLUMNS = list(TABLE)[:-2]
FOLDED = [LassoCV(cv=5, standardize=True), ElasticNetCV(l1_ratio=[0.5, 1]), RidgeCV(cv=5)]


def frames(table):
    return table[COLUMNS], table["y"], table["weight"]


def unknown(array):
    return array.map_blocks(np.copy, chunks=((np.nan,) * array.numblocks[0], *array.chunks[1:]))


FORMS = {
    "arrays": lambda: (da.from_array(X, (60, 5)), da.from_array(y, 77), da.from_array(WEIGHTS, 600)),
    "sparse blocks": lambda: (da.from_array(X, (60, 7)).map_blocks(sparse.csr_matrix), y, WEIGHTS),
    "frames": lambda: frames(dd.from_pandas(TABLE, 10)),
    "unknown lengths": lambda: (unknown(da.from_array(X, (60, 5))), unknown(da.from_array(y, 77)), WEIGHTS),
}


@each([*SOLVERS, *FOLDED])
@pytest.mark.parametrize("form", FORMS)
def test_the_in_memory_answer(model, form):
    given, expected = FORMS[form](), fitted(model, X, y, WEIGHTS)
    assert_allclose(model.fit(*given).coef_, expected.coef_, atol=1e-10)
    assert_allclose(getattr(model, "mse_path_", 0), getattr(expected, "mse_path_", 0))
    predictions = model.predict(given[0])
    assert dask.is_dask_collection(predictions)
    assert_allclose(predictions.compute(), expected.predict(X), atol=1e-9)


@pytest.mark.parametrize("form", FORMS)
def test_paths_of_two_targets(form):
    data, Y = FORMS[form]()[0], np.column_stack([y, X[:, 0]])
    path, expected = regularization_path(Lasso(), data, Y, alphas=7), regularization_path(Lasso(), X, Y, alphas=7)
    assert_allclose(path.predict(data).compute(), expected.predict(X), atol=1e-9)


@pytest.mark.parametrize("form", ["arrays", "frames", "unknown lengths"])
def test_standardizer(form):
    data, _, weights = FORMS[form]()
    model = Standardizer()
    scaled = model.fit_transform(data, sample_weight=weights)
    assert_allclose(scaled.compute(), Standardizer().fit(X, sample_weight=WEIGHTS).transform(X), atol=1e-12)
    assert_allclose(model.inverse_transform(scaled).compute(), X, atol=1e-12)


def test_a_frame_stays_a_lazy_frame_with_set_output():
    scaled = Standardizer().set_output(transform="pandas").fit_transform(FORMS["frames"]()[0])
    assert isinstance(scaled, dd.DataFrame)
    assert_allclose(scaled["x3"].compute(), (X[:, 3] - X[:, 3].mean()) / X[:, 3].std())


@each([Lasso(0.01), LassoCV(cv=3)])
def test_each_partition_is_computed_once_and_some_are_empty(model):
    calls = []

    def note(part):
        calls.append(len(part))
        return part[part["weight"] > 0]

    table = dd.from_pandas(TABLE, 12).map_partitions(note, meta=TABLE[:0])
    predictions = model.fit(*frames(table)).predict(table[COLUMNS])
    assert calls == [50] * 12
    assert_allclose(
        predictions.compute(), Lasso(getattr(model, "alpha_", 0.01)).fit(X, y, WEIGHTS).predict(X)[WEIGHTS > 0]
    )


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LassoCV(cv=11), "has 10 for cv=11"),
        (LassoCV(cv=KFold(3)), "Pass a number"),
        (LassoCV(scoring="max_error"), "Pass scoring=None"),
        (RidgeCV(), "Pass cv=5"),
        (fastreg.RidgeGD(), "Dask collection"),
        (fastreg.LogisticRegression(), "Dask collection"),
        (fastreg.LogisticRegressionCV(), "Dask collection"),
        (fastreg.MLPRegressor(), "Dask collection"),
        (fastreg.EarlyStopping(fastreg.RidgeGD()), "Dask collection"),
    ],
    ids=str,
)
@pytest.mark.parametrize("form", ["arrays", "frames"])
def test_what_cannot_be_done_is_refused_before_any_computing(model, message, form):
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed")), pytest.raises(ValueError, match=message):
        model.fit(*FORMS[form]()[:2])


def test_bad_data():
    with pytest.raises(ValueError, match=r"partition 2: Column 'x4' of X contains NaN"):
        Lasso().fit(*frames(dd.from_pandas(TABLE.assign(x4=np.where(TABLE.index == 130, np.nan, 1)), 10)))
    for data in FORMS["arrays"]()[0], FORMS["frames"]()[0]:
        with pytest.raises(ValueError, match="inconsistent numbers of samples: 600 and 599"):
            Lasso().fit(data, y[1:])
    with pytest.raises(ValueError, match="limit"):
        Lasso().fit(da.zeros((10**9, 10**5), chunks=(10**8, -1)), da.zeros(10**9))


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_on_a_cluster_that_loses_a_worker(tmp_path):
    def die_once(block, block_id):
        time.sleep(0.02)
        if block_id[0] == 6 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return block

    expected, data = LassoCV(cv=5).fit(X, y), da.from_array(X, (60, -1))
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**options, scheduler_kwargs=scheduler) as cluster, Client(cluster):
        assert_allclose(LassoCV(cv=5).fit(data, y).coef_, expected.coef_, atol=1e-10)
        fragile = data.map_blocks(die_once, meta=X[:0])
        assert_allclose(LassoCV(cv=5).fit(fragile, y).mse_path_, expected.mse_path_)
    assert (tmp_path / "died").exists()


def test_dask_threads_do_not_each_start_threads_of_blas():
    def note(block):
        budgets.append(thread_budget())
        return block

    budgets, before = [], thread_budget()
    noted = da.from_array(X, (100, -1)).map_blocks(note, meta=X[:0])
    fitted(Lasso(), *correlated(5000, 50))  # after this, OpenBLAS takes limits from this thread alone
    Lasso().fit(noted, y)
    assert budgets == [1] * 6
    assert thread_budget() == before
