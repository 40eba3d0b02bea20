# Arrays and constants in the working precision, and its tanh.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport llabs

cdef extern from *:
    """
    #define LANES (64 / (int)sizeof(real))
    #define PANEL_UNITS (4 * LANES)
    #define TILE_ROWS (HAS_AVX512 ? 64 : 256)
    #define TINY ((real)(SINGLE ? 0x1p-56 : 0x1p-480))
    #define LARGEST ((real)(SINGLE ? 1e18 : 1e150))
    """
    enum:
        LANES  # values in a cache line, and in the widest vector
        PANEL_UNITS  # as many sums as stay in registers
        # Samples, or inputs of a gradient. With AVX-512, OpenBLAS takes a small product as it lies; otherwise it packs
        # both factors first, which a taller tile pays for.
        TILE_ROWS
    const real TINY  # far below what can move a weight, and yet its square is not denormal
    const real LARGEST  # its square is finite
    real magnitude "REAL_MATH(fabs)"(real x) nogil
    real with_sign "REAL_MATH(copysign)"(real x, real sign) nogil
    real root "REAL_MATH(sqrt)"(real x) nogil

DTYPE = np.dtype(np.float32 if SINGLE else np.float64)
LARGEST_VALUE = LARGEST


cdef inline real* take_reals(Arena arena, Py_ssize_t count) except NULL nogil:
    return <real*>arena.take(blocks_in(count * sizeof(real), sizeof(double)))


cdef inline void* carve(size_t* cursor, Py_ssize_t size) noexcept nogil:
    """The next `size` bytes from a cursor, which moves on to the start of a cache line."""
    cdef size_t start = cursor[0]
    cursor[0] += blocks_in(size, 64) * 64
    return <void*>start


cdef inline real* carve_reals(size_t* cursor, Py_ssize_t count) noexcept nogil:
    return <real*>carve(cursor, count * sizeof(real))


cdef void* take_cleared(Arena arena, Py_ssize_t size) except NULL:
    return memset(arena.take(blocks_in(size, sizeof(double))), 0, size)


cdef inline void clear_reals(Py_ssize_t count, real* out) noexcept nogil:
    memset(out, 0, count * sizeof(real))


cdef inline Py_ssize_t whole_lines(Py_ssize_t count) noexcept nogil:
    return blocks_in(count, LANES) * LANES


cdef inline Py_ssize_t row_stride(Py_ssize_t count) noexcept nogil:
    """An odd number of cache lines, so that a column of the matrix spreads over all of the cache's sets."""
    return (blocks_in(count, LANES) | 1) * LANES


cdef inline real flushed(real x) noexcept nogil:
    """Zero for what is on its way to the denormal range, where arithmetic can be a hundred times slower."""
    return <real>0 if magnitude(x) < TINY else x


cdef inline real fast_tanh(real x) noexcept nogil:
    """e / (e + 2), where e = exp(2 |x|) - 1 is formed without cancellation."""
    cdef real exponent, size = magnitude(x)
    cdef real rest = split_exp(<real>40 if size > <real>20 else size + size, &exponent)
    cdef real scale = power_of_two(exponent)
    cdef real e = scale * rest + (scale - <real>1)
    return with_sign(e / (e + <real>2), x)


def exp_and_tanh(const real[::1] x):
    """Both functions at each value, so that their accuracy can be measured."""
    cdef Py_ssize_t i
    cdef real[:, ::1] out = empty((2, x.shape[0]), DTYPE)
    for i in range(x.shape[0]):
        out[0, i], out[1, i] = fast_exp(x[i]), fast_tanh(x[i])
    return out.base
