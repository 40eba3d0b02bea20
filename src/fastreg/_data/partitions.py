"""Dask arrays and frames, as partitions of whole rows that are worked on where they live."""

import sys
from collections.abc import Callable
from copy import copy
from functools import partial, reduce, wraps
from itertools import accumulate
from operator import add
from typing import Any

import numpy as np
from scipy import sparse
lazy import dask
lazy import dask.array as da

from .._threads import thread_team
from .._typing import Data
from .arrays import as_numbers, is_dask

MERGED_AT_ONCE = 4


def count_columns(X: Data) -> int:
    if X.ndim != 2 or np.isnan(X.shape[1]):
        raise ValueError("A Dask X must have two dimensions and a known number of columns.")
    return X.shape[1]


def reduce_partitions(measure: Callable[..., Any], X: Data, columns: dict[str, Data], n_groups: int) -> list[Any]:
    """The sum of measure(rows of X, **the same rows of each of `columns`) in each of some runs of partitions.

    A measure may be None, and so may a sum. The graphs are not optimized apart, so what they share is computed once.
    """
    parts = (
        [dask.delayed(_join)(*blocks) for blocks in X.to_delayed(optimize_graph=False)] if _is_array(X) else _parts(X)
    )
    if len(parts) < n_groups:
        raise ValueError(
            f"Folds of Dask input are groups of partitions, but X has {len(parts)} for cv={n_groups}. Pass a smaller "
            "cv, or more partitions."
        )
    aligned = {name: _align(values, name, X, parts) for name, values in columns.items()}
    measures = [
        dask.delayed(_measure)(measure, number, part, {name: values[number] for name, values in aligned.items()})
        for number, part in enumerate(parts)
    ]
    groups = [measures[run[0] : run[-1] + 1] for run in np.array_split(np.arange(len(parts)), n_groups)]
    with thread_team(sys.maxsize):  # holds BLAS to one thread, which Dask's own threads cannot always do
        return list(dask.compute(*map(_tree, groups)))


def lazy_on_dask(method: Callable[..., Any]) -> Callable[..., Any]:
    """Let a method that maps each row of X to a row of its result do that lazily for a Dask X."""

    @wraps(method)
    def dispatch(self: Any, X: Data, *arguments: Any, **options: Any) -> Any:
        if is_dask(X):
            return _map_rows(getattr(copy(self), method.__name__), X)
        return method(self, X, *arguments, **options)

    return dispatch


def _map_rows(function: Callable[[Data], Any], X: Data) -> Data:
    row = np.zeros((1, count_columns(X)), X.dtype if _is_array(X) else float)
    if not _is_array(X):
        nothing = function(type(X._meta)(row, columns=X.columns).astype(X.dtypes, errors="ignore"))[:0]
        return X.map_partitions(partial(_unless_empty, function, nothing), meta=nothing)
    nothing = function(type(X._meta)(row) if sparse.issparse(X._meta) else row)[:0]
    if hasattr(nothing, "columns"):
        raise ValueError("The output is set to be a data frame, so pass a Dask frame rather than a Dask array.")
    whole_rows = X.rechunk({1: -1}) if X.numblocks[1] > 1 else X
    return whole_rows.map_blocks(
        partial(_unless_empty, function, nothing),
        chunks=(X.chunks[0], *nothing.shape[1:]),
        drop_axis=1 if nothing.ndim == 1 else None,
        new_axis=list(range(2, nothing.ndim)) or None,
        meta=nothing,
    )


def _unless_empty(function: Callable[[Data], Any], nothing: Data, rows: Data) -> Data:
    return function(rows) if rows.shape[0] else nothing


def _is_array(data: Data) -> bool:
    return hasattr(data, "numblocks")


def _parts(data: Data) -> list[Any]:
    if not _is_array(data):
        return data.to_delayed(optimize_graph=False)
    whole_rows = data.rechunk({1: -1}) if data.ndim == 2 and data.numblocks[1] > 1 else data
    return list(whole_rows.to_delayed(optimize_graph=False).ravel())


def _align(values: Data, name: str, X: Data, parts: list[Any]) -> list[Any]:
    """A column or a few, cut as X is."""
    if not is_dask(values) and np.ndim(values) == 0:
        return [values] * len(parts)
    values = values if is_dask(values) else as_numbers(values, name)
    lengths: list[Any] = [data.shape[0] if _is_array(data) or not is_dask(data) else np.nan for data in (X, values)]
    if not np.isnan(lengths).any():
        _check_lengths(lengths[0], lengths[1], name)
        return _parts(da.asarray(values).rechunk({0: X.chunks[0]}))
    if is_dask(values) and len(pieces := _parts(values)) == len(parts):
        return pieces
    # Only X itself can say where it is cut, so these values are joined on one worker and cut there.
    whole = dask.delayed(_stack)(_parts(values), name) if is_dask(values) else dask.delayed(values)
    ends = list(accumulate((part.shape[0] for part in parts), initial=0))
    return [dask.delayed(_cut)(whole, ends[k], ends[k + 1], k + 1 == len(parts), name) for k in range(len(parts))]


def _join(*blocks: Data) -> Data:
    return blocks[0] if len(blocks) == 1 else sparse.hstack(blocks) if sparse.issparse(blocks[0]) else np.hstack(blocks)


def _stack(pieces: list[Data], name: str) -> Data:
    return np.concatenate([as_numbers(piece, name) for piece in pieces])


def _cut(whole: Data, start: int, stop: int, is_last: bool, name: str) -> Data:
    if is_last or stop > len(whole):
        _check_lengths(stop, len(whole), name)
    return whole[start:stop].copy()


def _check_lengths(n_rows: int, length: int, name: str) -> None:
    if n_rows != length:
        raise ValueError(f"X and {name} have inconsistent numbers of samples: {n_rows} and {length}.")


def _measure(measure: Callable[..., Any], number: int, X: Data, columns: dict[str, Data]) -> Any:
    for name, values in columns.items():
        if np.ndim(values) and len(values) != X.shape[0]:
            raise ValueError(
                f"Partition {number} has {X.shape[0]} rows of X but {len(values)} of {name}. Take both from one Dask "
                "frame, or make their lengths known: to_dask_array(lengths=True), or compute_chunk_sizes()."
            )
    try:
        return measure(X, **columns)
    except ValueError as error:
        raise ValueError(f"In partition {number}: {error}") from error


def _tree(measures: list[Any]) -> Any:
    while len(measures) > 1:
        starts = range(0, len(measures), MERGED_AT_ONCE)
        measures = [dask.delayed(add_up)(measures[start : start + MERGED_AT_ONCE]) for start in starts]
    return measures[0]


def add_up(measures: list[Any]) -> Any:
    """The sum of those that are not None, or None."""
    present = [measure for measure in measures if measure is not None]
    return reduce(add, present) if present else None
