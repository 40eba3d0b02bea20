# The working precision, and elementary functions without branches or calls, so that loops over them vectorize.
# Constants are cast to `real`: a bare one would turn float32 arithmetic into float64.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport llabs

cdef extern from *:
    """
    #include <math.h>
    #include <stdint.h>
    #if SINGLE
    typedef float real;
    typedef uint32_t real_bits;
    #define REAL_MATH(name) name##f
    #else
    typedef double real;
    typedef uint64_t real_bits;
    #define REAL_MATH(name) name
    #endif
    #ifdef __AVX512F__
    #define HAS_AVX512 1
    #else
    #define HAS_AVX512 0
    #endif
    #define LANES (64 / (int)sizeof(real))
    #define PANEL_UNITS (4 * LANES)
    #define TILE_ROWS (HAS_AVX512 ? 64 : 256)
    #define TINY ((real)(SINGLE ? 0x1p-56 : 0x1p-480))
    #define LARGEST ((real)(SINGLE ? 1e18 : 1e150))
    """
    ctypedef double real
    ctypedef uint64_t real_bits
    const bint SINGLE, HAS_AVX512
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


cdef inline real rounder() noexcept nogil:
    """Adding this rounds a small number to an integer, and leaves that integer in the low bits."""
    return <real>(1.5 * 2.0**23 if SINGLE else 1.5 * 2.0**52)


cdef inline real power_of_two(real exponent) noexcept nogil:
    cdef real_bits bits
    cdef real value = exponent + (rounder() + <real>(127 if SINGLE else 1023))
    memcpy(&bits, &value, sizeof(real))
    bits <<= 23 if SINGLE else 52
    memcpy(&value, &bits, sizeof(real))
    return value


cdef inline real split_exp(real x, real* exponent) noexcept nogil:
    """The `rest` in exp(x) = 2**exponent * (1 + rest), by Taylor's series on |r| <= log(2) / 2."""
    cdef real k = (x * <real>1.4426950408889634 + rounder()) - rounder()
    # log(2) in two parts, the first so short that its product with k is exact
    cdef real r = (x - k * <real>(45426 / 65536.0)) - k * <real>1.4286068203094173e-06
    cdef real series = <real>(1 / 5040.0)
    if not SINGLE:
        series = <real>(1 / 479001600.0) + r * <real>(1 / 6227020800.0)
        series = <real>(1 / 3628800.0) + r * (<real>(1 / 39916800.0) + r * series)
        series = <real>(1 / 5040.0) + r * (<real>(1 / 40320.0) + r * (<real>(1 / 362880.0) + r * series))
    series = <real>(1 / 24.0) + r * (<real>(1 / 120.0) + r * (<real>(1 / 720.0) + r * series))
    exponent[0] = k
    return r + r * r * (<real>0.5 + r * (<real>(1 / 6.0) + r * series))


cdef inline real fast_exp(real x) noexcept nogil:
    cdef real exponent, limit = 110 if SINGLE else 750  # exp is 0 or infinite beyond; NaN passes through
    cdef real rest = split_exp(limit if x > limit else -limit if x < -limit else x, &exponent)
    cdef real half = (exponent * <real>0.5 + rounder()) - rounder()  # two factors reach both ends of the range
    return (<real>1 + rest) * power_of_two(half) * power_of_two(exponent - half)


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
