# Random numbers as hashes of (seed, stream, sample, unit). They vectorize, and no thread's draws depend on another's.

from libc.math cimport M_LN2, M_PI

cdef extern from "math.h":
    float sqrtf(float x) nogil

cdef enum:  # Streams. The output of layer i has stream i, and the input has 0.
    SHUFFLE_STREAM = -1
    FIRST_TRANSFORM_STREAM = -2  # and downwards

cdef struct Dropout:
    uint32_t threshold  # a unit is dropped when its draw is below this
    real scale  # of the units that are kept


cdef inline uint64_t scramble(uint64_t x) noexcept nogil:
    """SplitMix64's bijection, in which each bit affects every other."""
    x += 0x9E3779B97F4A7C15ULL
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL
    return x ^ (x >> 31)


cdef inline uint64_t key_for(uint64_t seed, int64_t stream, int64_t position) noexcept nogil:
    """The key to one sample's draws. `position` counts the samples trained on before it."""
    return scramble(scramble(scramble(seed) + stream) + position)


cdef inline uint32_t draw(uint64_t key, uint32_t unit) noexcept nogil:
    """32 random bits, in 32-bit arithmetic: MurmurHash3's finalizer, with half of the key before each round."""
    cdef uint32_t x = unit * 0x9E3779B9U + <uint32_t>key
    x = (x ^ (x >> 16)) * 0x85EBCA6BU + <uint32_t>(key >> 32)
    x = (x ^ (x >> 13)) * 0xC2B2AE35U
    return x ^ (x >> 16)


cdef inline Py_ssize_t draw_below(uint64_t key, uint32_t unit, Py_ssize_t count) noexcept nogil:
    return scramble(key + unit) % <uint64_t>count


cdef inline float draw_normal(uint64_t key, uint32_t unit) noexcept nogil:
    """Box and Muller's sqrt(-2 log u) sin(angle), to float32's precision, with series for log and sin."""
    cdef float mantissa = <float><int32_t>(draw(key, 2 * unit) >> 1 | 1)  # u * 2**31
    cdef int32_t bits
    memcpy(&bits, &mantissa, 4)
    cdef int32_t exponent = (bits - 0x3F3504F3) >> 23  # leaves the mantissa between sqrt(1/2) and sqrt(2)
    bits -= exponent << 23
    memcpy(&mantissa, &bits, 4)
    cdef float s = (mantissa - <float>1) / (mantissa + <float>1), q = s * s
    cdef float atanh = s * (<float>1 + q * (<float>(1 / 3.0) + q * (<float>(1 / 5.0) + q * <float>(1 / 7.0))))
    cdef float radius = sqrtf(<float>(31 - exponent) * <float>(2 * M_LN2) - <float>4 * atanh)
    cdef float angle = <float><int32_t>draw(key, 2 * unit + 1) * <float>(M_PI / 2.0**32)  # within +-pi/2
    cdef float sine = <float>(1 / 362880.0) - angle * angle * <float>(1 / 39916800.0)
    q = angle * angle
    sine = <float>1 - q * (<float>(1 / 6.0) - q * (<float>(1 / 120.0) - q * (<float>(1 / 5040.0) - q * sine)))
    return radius * angle * sine


cdef Dropout dropout_at(double rate) noexcept nogil:
    return Dropout(<uint32_t>min(rate * 2.0**32, 2.0**32 - 1), <real>(1 / (1 - rate)))


cdef inline real dropout_factor(Dropout dropout, uint64_t key, uint32_t unit) noexcept nogil:
    return dropout.scale if draw(key, unit) >= dropout.threshold else <real>0


def dropout_mask(uint64_t seed, int64_t layer, double rate, Py_ssize_t n_rows, Py_ssize_t units):
    """The 0/1 mask that training gives a layer's output for its first samples."""
    cdef unsigned char[:, ::1] mask = empty((n_rows, units), np.uint8)
    cdef Dropout dropout = dropout_at(rate)
    cdef Py_ssize_t row
    cdef uint32_t unit
    cdef uint64_t key
    cdef unsigned char* out
    with nogil:
        for row in range(n_rows):
            key, out = key_for(seed, layer, row), &mask[row, 0]
            for unit in range(<uint32_t>units):
                out[unit] = dropout_factor(dropout, key, unit) != <real>0
    return mask.base


def shuffled(rows, uint64_t seed, int64_t position):
    """The rows in a random order, which depends on the seed and the position alone."""
    cdef Py_ssize_t[::1] order = rows.copy()
    cdef uint64_t key = key_for(seed, SHUFFLE_STREAM, position)
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(1, order.shape[0]):
            j = draw_below(key, i, i + 1)
            order[i], order[j] = order[j], order[i]
    return order.base
