"""Names for the array types that signatures share."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Names: TypeAlias = NDArray[Any] | None  # of the columns, where the data has any
Data: TypeAlias = Any  # as users hold it: an array, nested lists, a sparse matrix or a data frame
Matrix: TypeAlias = Any  # checked: an aligned float32 or float64 array, or a sound CSR or CSC matrix
