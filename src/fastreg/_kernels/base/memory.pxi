# Scratch memory for code that runs without the GIL.

cimport cython
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from libc.string cimport memcmp, memcpy, memmove, memset

import numpy as np

cdef extern from *:
    """
    #ifdef __GNUC__
    #define prefetch(address) __builtin_prefetch(address)
    #else
    #define prefetch(address)
    #endif
    """
    void prefetch(const void* address) nogil

cdef object empty = np.empty, zeros = np.zeros

cdef enum:
    LINE = 8  # doubles in a cache line, and in the widest vector
    POCKET = 256  # doubles that an arena holds in itself
    SMALL_BLOCK = 1 << 20  # doubles; up to here a buffer grows faster, for new pages cost more than spare ones


cdef inline Py_ssize_t padded(Py_ssize_t count) noexcept nogil:
    """A stride that keeps columns aligned, and off the powers of two at which they would share cache sets."""
    count = (count + LINE - 1) // LINE * LINE
    return count + LINE if count % 128 == 0 else count


cdef inline Py_ssize_t blocks_in(Py_ssize_t count, Py_ssize_t block) noexcept nogil:
    return (count + block - 1) // block


cdef inline void copy(Py_ssize_t count, const double* source, double* out) noexcept nogil:
    memcpy(out, source, count * sizeof(double))


cdef inline void clear(Py_ssize_t count, double* out) noexcept nogil:
    memset(out, 0, count * sizeof(double))


cdef double* address(array) except? NULL:
    """The data of a C-contiguous array that the caller keeps alive; NULL for None."""
    cdef Py_buffer view
    if array is None:
        return NULL
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    cdef double* data = <double*>view.buf
    PyBuffer_Release(&view)
    return data


cdef inline double* on_line(double* start) noexcept nogil:
    """The first address from here on that starts a cache line."""
    return <double*>((<size_t>start + 63) // 64 * 64)


cdef struct Buffer:
    double* data
    Py_ssize_t capacity


@cython.final
cdef class Arena:
    """Owns aligned, uninitialized blocks until it is collected.

    NumPy allocates all but the smallest: it asks for huge pages, reports to tracemalloc, and raises MemoryError.
    """
    cdef dict blocks
    cdef double[POCKET + LINE] pocket  # for small blocks, which would take NumPy longer to make than they are in use
    cdef Py_ssize_t pocketed

    def __cinit__(self):
        self.blocks = {}

    cdef double* take(self, Py_ssize_t count) except NULL with gil:
        cdef Py_ssize_t first = self.pocketed
        if first + count < POCKET:
            self.pocketed += (count // LINE + 1) * LINE
            return on_line(self.pocket) + first
        block = empty(count + LINE)
        cdef size_t start = <size_t>on_line(address(block))
        self.blocks[start] = block
        return <double*>start

    cdef Py_ssize_t* take_indices(self, Py_ssize_t count) except NULL nogil:
        return <Py_ssize_t*>self.take(count)

    cdef int release(self, void* start) except -1 with gil:
        self.blocks.pop(<size_t>start, None)
        return 0

    cdef double* reserve(self, Buffer* buffer, Py_ssize_t count, Py_ssize_t kept=0) except NULL nogil:
        """Make room for `count` values in a buffer, of which the first `kept` stay as they are."""
        cdef double* larger
        if count > buffer.capacity or buffer.data == NULL:
            count = max(count, 2 * buffer.capacity, min(4 * buffer.capacity, <Py_ssize_t>SMALL_BLOCK))
            larger = self.take(count)
            if kept:
                copy(kept, buffer.data, larger)
            self.release(buffer.data)
            buffer.data, buffer.capacity = larger, count
        return buffer.data


cdef struct Square:
    double* data
    Py_ssize_t stride


cdef int reserve_square(Arena arena, Square* matrix, Py_ssize_t size, Py_ssize_t kept, Py_ssize_t most) except -1 nogil:
    """Make room for `size` rows and columns, keeping the leading block. No more than `most` will ever be needed."""
    cdef Py_ssize_t j, stride = padded(min(most, max(size + size // 2, 128)))
    cdef double* larger
    if size > matrix.stride:
        larger = arena.take(stride * stride)
        for j in range(kept):
            copy(kept, matrix.data + j * matrix.stride, larger + j * stride)
        arena.release(matrix.data)
        matrix.data, matrix.stride = larger, stride
    return 0
