"""The dictionaries of the network functions, read and checked. In Python, that takes longer than a small step."""

cimport cython

import numpy as np

from .._data.arrays import LONGEST_AXIS
from .._kernels import network_kernels
from .._parameters import check_count, check_number
from .samples import FLOAT32, FLOAT64, as_readable

cdef enum:
    ANY = 0  # length of an axis
    COMMON_LAYERS = 16

cdef object ndarray = np.ndarray
cdef Py_ssize_t LONGEST = LONGEST_AXIS
cdef dict KEYS = {letter: [f"{letter}{i}" for i in range(COMMON_LAYERS)] for letter in "WbAD"}


cdef str key_of(str letter, Py_ssize_t layer):
    return (<list>KEYS[letter])[layer] if layer < COMMON_LAYERS else f"{letter}{layer}"


cpdef as_shape(data, str name, Py_ssize_t rows, Py_ssize_t columns=ANY, str key=None):
    """A matrix of this shape that the kernels can read. Messages call it name, or name[key]."""
    if not (type(data) is ndarray and (data.dtype is FLOAT64 or data.dtype is FLOAT32) and data.flags.aligned):
        data = as_readable(data, describe(name, key))
    cdef tuple shape = data.shape
    if len(shape) != 2 or (rows != ANY and shape[0] != rows) or (columns != ANY and shape[1] != columns):
        expected = f"({rows or 'units'}, {columns or ('m' if rows else 'inputs')})"
        raise ValueError(f"{describe(name, key)} must have shape {expected}, but has shape {shape}.")
    if not (0 < <Py_ssize_t>shape[0] <= LONGEST and 0 < <Py_ssize_t>shape[1] <= LONGEST):
        raise ValueError(f"{describe(name, key)} has shape {shape}, but each axis must be from 1 to {LONGEST:,} long.")
    return data


cdef str describe(str name, str key):
    return name if key is None else f"{name}[{key!r}]"


cpdef read_entry(arrays, str name, str key, Py_ssize_t rows, Py_ssize_t columns=ANY):
    if key not in arrays:
        raise ValueError(f"{name} has no entry {key!r}.")
    return as_shape(arrays[key], name, rows, columns, key)


@cython.final
cdef class Weights:
    """Each layer's W and b, contiguous and in the working precision of their `kernels`."""
    cdef readonly list matrices, biases
    cdef readonly list sizes  # of the inputs, then of each layer
    cdef readonly Py_ssize_t size  # of all the matrices
    cdef readonly object kernels

    def __cinit__(self, weights, L):
        cdef Py_ssize_t i, inputs = ANY, depth = check_count("L", L)
        dtype, self.matrices, self.biases, self.sizes = FLOAT32, [], [], []
        for i in range(1, depth + 1):
            matrix = read_entry(weights, "weights", key_of("W", i), ANY, inputs)
            if i == 1:
                self.sizes.append(matrix.shape[1])
            inputs = len(matrix)
            bias = read_entry(weights, "weights", key_of("b", i), inputs, 1)
            self.size += inputs * <Py_ssize_t>self.sizes[i - 1]
            self.matrices.append(matrix)
            self.biases.append(bias)
            self.sizes.append(inputs)
            if dtype is FLOAT32 and not matrix.dtype == bias.dtype == FLOAT32:
                dtype = FLOAT64
        if key_of("W", depth + 1) in weights:
            raise ValueError(f"L is {L}, but weights has a further layer, 'W{L + 1}'.")
        self.matrices, self.biases = contiguous(self.matrices, dtype), contiguous(self.biases, dtype)
        self.kernels = network_kernels(dtype)


cdef list contiguous(list arrays, dtype):
    return [a if a.dtype is dtype and a.flags.c_contiguous else np.ascontiguousarray(a, dtype) for a in arrays]


def read_outputs(cache, list sizes):
    """A0 to AL."""
    cdef Py_ssize_t i
    inputs = read_entry(cache, "cache", "A0", sizes[0])
    cdef Py_ssize_t m = inputs.shape[1]
    return [inputs] + [read_entry(cache, "cache", key_of("A", i), sizes[i], m) for i in range(1, len(sizes))]


def read_masks(cache, keep_prob, list sizes, Py_ssize_t m):
    """Every hidden layer's mask, or none; and their keep_prob."""
    cdef Py_ssize_t i, depth = len(sizes) - 1
    if keep_prob is not None:
        keep_prob = check_number("keep_prob", keep_prob, 0, 1, above_low=True)
    drawn = cache.get("keep_prob")
    if drawn is not None:
        drawn = check_number("cache['keep_prob']", drawn, 0, 1, above_low=True)
        if keep_prob and keep_prob != drawn:
            raise ValueError(f"keep_prob is {keep_prob}, but the cache's masks were drawn with {drawn}.")
        keep_prob = drawn
    if (keep_prob or 1) == 1 and not any(key_of("D", i) in cache for i in range(1, depth)):
        return [], 1.0
    if keep_prob is None:
        raise ValueError("The cache has dropout masks, but no 'keep_prob'. Pass the keep_prob they were drawn with.")
    return [read_entry(cache, "cache", key_of("D", i), sizes[i], m) for i in range(1, depth)], keep_prob


def store(arrays, str letter, list values):
    """Bind an entry for each layer, from the first."""
    cdef Py_ssize_t i
    for i in range(len(values)):
        arrays[key_of(letter, i + 1)] = values[i]
