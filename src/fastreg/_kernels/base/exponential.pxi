# A module's working precision, and an exp and a log without branches or calls, so that loops over them vectorize.
# Constants are cast to `real`: a bare one would turn float32 arithmetic into float64.

from libc.stdint cimport uint64_t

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
    """
    ctypedef double real
    ctypedef uint64_t real_bits
    const bint SINGLE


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
    # Two terms at a time, which halves the chain of operations that wait for each other.
    cdef real square = r * r, series = <real>(1 / 720.0) + r * <real>(1 / 5040.0), tail
    if not SINGLE:
        tail = 1 / 3628800.0 + r * (1 / 39916800.0) + square * (1 / 479001600.0 + r * (1 / 6227020800.0))
        series += square * (1 / 40320.0 + r * (1 / 362880.0) + square * tail)
    series = <real>(1 / 24.0) + r * <real>(1 / 120.0) + square * series
    exponent[0] = k
    return r + square * (<real>0.5 + r * <real>(1 / 6.0) + square * series)


cdef inline real modest_exp(real x) noexcept nogil:
    """For a result that is neither infinite nor denormal."""
    cdef real exponent
    cdef real rest = split_exp(x, &exponent)
    return (<real>1 + rest) * power_of_two(exponent)


cdef inline real fast_exp(real x) noexcept nogil:
    cdef real exponent, limit = 110 if SINGLE else 750  # exp is 0 or infinite beyond; NaN passes through
    cdef real rest = split_exp(limit if x > limit else -limit if x < -limit else x, &exponent)
    cdef real half = (exponent * <real>0.5 + rounder()) - rounder()  # two factors reach both ends of the range
    return (<real>1 + rest) * power_of_two(half) * power_of_two(exponent - half)


cdef inline double fast_log1p(double x) noexcept nogil:
    """For x >= 0: the log of the nearest power of two, plus the series of 2 atanh(z), where |z| < 0.172."""
    cdef double power = (1 + x) * 1.4142135623730951
    cdef uint64_t bits
    memcpy(&bits, &power, sizeof(double))
    bits = bits >> 52 << 52
    memcpy(&power, &bits, sizeof(double))
    cdef double z = (x - (power - 1)) / (x + (power + 1)), s = z * z
    cdef double series = 1 / 11.0 + s * (1 / 13.0 + s * (1 / 15.0 + s * (1 / 17.0 + s * (1 / 19.0))))
    series = 1 + s * (1 / 3.0 + s * (1 / 5.0 + s * (1 / 7.0 + s * (1 / 9.0 + s * series))))
    return 2 * z * series + 0.6931471805599453 * (<int>(bits >> 52) - 1023)
