import tracemalloc

import numpy as np
import pytest

from catalogue import each
from fastreg import Lasso, Ridge


def peak_of(function):
    """The most memory that a call adds. NumPy allocates the kernels' too, so it is all counted."""
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@each([Lasso(0.1, standardize=True), Ridge(standardize=True)])
@pytest.mark.parametrize("shape", [(100_000, 100), (400, 25_000)])
@pytest.mark.parametrize("order", "CF")
def test_a_dense_x_is_not_copied(model, shape, order):
    X = np.asarray(np.random.default_rng(0).random(shape), order=order)
    y = X[:, :5].sum(axis=1)
    assert peak_of(lambda: model.fit(X, y).predict(X)) < X.nbytes / 4
