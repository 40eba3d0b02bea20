"""Check a sparse matrix's structure before any compiled code trusts it."""

from typing import Any, NoReturn

import numpy as np
from scipy import sparse

from .._kernels import core
from .._typing import Matrix


def check_structure(X: Any) -> Matrix:
    """A float64 CSR or CSC matrix with sorted, unique indices. It may share memory with X, which is left as it is."""
    if X.format in ("csr", "csc"):
        return _from_compressed(X)
    if X.format == "bsr":
        check_lines(X.indices, X.indptr, len(X.data), *(np.array(X.shape) // X.blocksize))
    elif X.format == "lil" and list(map(len, X.rows)) != list(map(len, X.data)):
        _refuse("its rows have other lengths than their values")
    if X.format == "lil":
        return _from_compressed(X.tocsr())
    entries = X.tocoo()
    try:  # the constructor checks every index, and the lengths
        return _from_compressed(sparse.csc_array((entries.data.astype(np.float64), entries.coords), shape=X.shape))
    except ValueError as error:
        _refuse(str(error))


def _from_compressed(X: Any) -> Matrix:
    n_lines, line_length = X.shape if X.format == "csr" else X.shape[::-1]
    if X.data.ndim != 1:
        _refuse("its data is not a vector")
    indices, starts, is_canonical = check_lines(X.indices, X.indptr, len(X.data), n_lines, line_length)
    values = np.require(X.data[: starts[-1]], np.float64, ["C", "A"])
    if is_canonical and _is_plain(X.data, values) and _is_plain(X.indices, indices) and X.indptr.dtype == np.int32:
        return X
    kind = sparse.csr_array if X.format == "csr" else sparse.csc_array
    if starts[-1] < 2**31:
        indices, starts = indices.astype(np.int32, copy=False), starts.astype(np.int32)
    matrix = kind((values, indices, starts), shape=X.shape, copy=not is_canonical)
    if not is_canonical:
        matrix.sum_duplicates()
    return matrix


def _is_plain(given: Any, checked: Any) -> bool:
    """Whether the checks found nothing to convert or to cut off."""
    return (
        given.shape == checked.shape and given.dtype in (np.float64, np.int32) and np.may_share_memory(given, checked)
    )


def check_lines(indices: Any, indptr: Any, n_values: int, n_lines: int, line_length: int) -> tuple[Any, Any, bool]:
    if indices.dtype.kind not in "iu" or indptr.dtype.kind not in "iu" or indices.ndim != 1:
        _refuse("its indices are not a vector of integers")
    if indptr.shape != (n_lines + 1,):
        _refuse(f"indptr has shape {indptr.shape}, not ({n_lines + 1},)")
    starts = np.require(indptr, np.intp, ["C", "A"])
    if starts[0] != 0 or starts[-1] > min(len(indices), n_values) or (starts[1:] < starts[:-1]).any():
        _refuse("indptr must rise from 0 to at most the number of stored values")
    indices = np.require(indices[: starts[-1]], np.int32 if indices.dtype == np.int32 else np.int64, ["C", "A"])
    least, greatest, is_canonical = core.inspect_indices(indices, starts)
    if least < 0 or greatest >= line_length:
        _refuse(f"index {least if least < 0 else greatest} is out of range for an axis of length {line_length}")
    return indices, starts, is_canonical


def _refuse(reason: str) -> NoReturn:
    raise ValueError(f"X is not a valid sparse matrix: {reason}.")
