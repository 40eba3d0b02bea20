import tracemalloc

import numpy as np
import pytest

from catalogue import each, target
from fastreg import Lasso, LogisticRegression, Ridge


def peak_of(function):
    """The most memory that a call adds. NumPy allocates the kernels' too, so it is all counted."""
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@each([Lasso(0.1, standardize=True), Ridge(standardize=True), LogisticRegression()])
@pytest.mark.parametrize("shape", [(100_000, 100), (400, 25_000)])
@pytest.mark.parametrize("order", "CF")
def test_a_dense_x_is_not_copied(model, shape, order):
    X = np.asarray(np.random.default_rng(0).random(shape), order=order)
    y = target(model, X[:, :5].sum(axis=1) + X[::-1, 0])
    assert peak_of(lambda: model.fit(X, y).predict(X)) < X.nbytes / 4


@each([Lasso(0.1), Ridge()])
@pytest.mark.parametrize("dtype", ["i1", ">f2"])
def test_a_memory_map_is_not_loaded(model, dtype, tmp_path):
    X = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", dtype, (100_000, 200))
    X[:] = np.random.default_rng(0).integers(0, 9, X.shape, np.int8)
    y = X[:, :5].sum(axis=1)
    assert peak_of(lambda: model.partial_fit(X, y).fit(X, y).predict(X)) < X.size / 2
