import pytest
from scipy import sparse
from sklearn.base import clone
from threadpoolctl import threadpool_limits


@pytest.fixture(params=["dense", "sparse"])
def store(request):
    """Turns an array into one of the two kinds of storage."""
    return sparse.csc_array if request.param == "sparse" else lambda X: X


@pytest.fixture
def model(request):
    return clone(request.param)


@pytest.fixture(scope="module")
def two_threads():
    """For files that test how work is shared: `make test` gives each process one thread."""
    with threadpool_limits(2):
        yield
