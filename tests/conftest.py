import pytest
from scipy import sparse
from sklearn.base import clone


@pytest.fixture(params=["dense", "sparse"])
def store(request):
    """Turns an array into one of the two kinds of storage."""
    return sparse.csc_array if request.param == "sparse" else lambda X: X


@pytest.fixture
def model(request):
    return clone(request.param)
