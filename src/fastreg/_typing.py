"""Names for the array types that signatures share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Indices = NDArray[np.intp]
type Names = NDArray[Any] | None  # of the columns, where the data has any
type Data = Any  # as users hold it: an array, nested lists, a sparse matrix or a data frame
type Matrix = Any  # checked: an aligned float32 or float64 array, or a sound CSR or CSC matrix
