# Columns that repeat an earlier one, up to sign and a scale that the penalty undoes.
#
# The lasso is indifferent to how it splits their weight. Leaving out all but the first makes the answer unique and
# leaves the objective, and so the certificate, as it was.

from libc.stdint cimport uint32_t

cdef double TWIN_TOLERANCE = 1e-12

cdef enum:
    # A feature's slot in the working set, when it has none.
    OUTSIDE = -1
    EXCLUDED = -2


cdef inline bint is_close(double a, double b, double scale) noexcept nogil:
    return fabs(a - b) <= TWIN_TOLERANCE * scale


cdef inline bint is_sign_bound(double bound) noexcept nogil:
    return bound == 0 or fabs(bound) == INFINITY


cdef bint are_twins(
    Py_ssize_t j, Py_ssize_t k, const double* prints, const double* lengths, const Target* target,
    const Penalty* penalty,
) noexcept nogil:
    cdef double a = 1 / sqrt(lengths[j]), b = copysign(1 / sqrt(lengths[k]), prints[j] * prints[k])
    cdef double low = penalty.low[k] if b > 0 else -penalty.high[k]
    cdef double high = penalty.high[k] if b > 0 else -penalty.low[k]
    return (
        is_close(a * prints[j], b * prints[k], max(1.0, fabs(a * prints[j])))
        and is_close(a * target.correlations[j], b * target.correlations[k], sqrt(target.square))
        and is_close(a * penalty.l1[j], fabs(b) * penalty.l1[k], a * penalty.l1[j])
        and penalty.low[j] == low and penalty.high[j] == high and is_sign_bound(low) and is_sign_bound(high)
    )


cdef int exclude_twins(
    Design design, const Target* target, const Penalty* penalty, Py_ssize_t* slots, Arena arena
) except -1:
    """Find twins with a hash table, keyed by the leading digits of each unit-length column's fingerprint and l1."""
    cdef Py_ssize_t j, at, p = design.n_features, size = 16
    cdef const double* prints = address(design.fingerprints)
    cdef float[2] parts
    cdef uint32_t[2] bits
    cdef double scale
    for j in range(p):
        if penalty.l2[j] == 0:
            break
    else:
        return 0
    while size < 3 * p:
        size *= 2
    cdef uint32_t* table = <uint32_t*>arena.take(size // 2 + p // 2 + 1)  # 1 + a feature, or 0
    cdef uint32_t* keys = table + size
    memset(table, 0, size * sizeof(uint32_t))
    for j in range(p):  # without l1, the columns that have one entry in the same row would all collide
        scale = 1 / sqrt(design.lengths[j])
        parts[0], parts[1] = <float>(scale * fabs(prints[j])), <float>(scale * penalty.l1[j])
        memcpy(bits, parts, sizeof(bits))
        keys[j] = bits[0] + 0x9E3779B1U * bits[1]
    for j in range(p):
        if slots[j] == EXCLUDED or penalty.l2[j] != 0:
            continue
        at = (keys[j] * 0x9E3779B97F4A7C15ULL >> 28) & (size - 1)
        while table[at] and not (
            keys[table[at] - 1] == keys[j] and are_twins(table[at] - 1, j, prints, design.lengths, target, penalty)
        ):
            at = (at + 1) & (size - 1)
        if table[at]:
            slots[j] = EXCLUDED
        else:
            table[at] = j + 1
    return arena.release(table)
