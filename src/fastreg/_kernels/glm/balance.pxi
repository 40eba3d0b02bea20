# With several outputs, the loss is blind to a constant added to all of a column's coefficients. The penalty is not.

cdef void balance_outputs(WorkingSet working, Py_ssize_t n_outputs, double* coef) noexcept nogil:
    """Add to all of a column's coefficients the constant that the penalty likes best; the loss cannot tell."""
    cdef Py_ssize_t j, k, slot, p = working.design.n_features // n_outputs
    cdef double* values = working.scratch
    cdef double shift, low, high
    for slot in range(working.chosen.size):
        j = working.chosen.features[slot]
        if j >= p:
            continue
        for k in range(n_outputs):
            if working.slots[k * p + j] < 0:
                break
            values[k] = coef[working.slots[k * p + j]]
        else:
            shift = best_shift(&working.penalty, slot, values, n_outputs)
            low, high = working.penalty.low[slot], working.penalty.high[slot]
            for k in range(n_outputs if shift else 0):
                coef[working.slots[k * p + j]] = clip(values[k] + shift, low, high)


cdef double best_shift(const Penalty* penalty, Py_ssize_t slot, const double* values, Py_ssize_t count) noexcept nogil:
    """The c that minimizes sum(h(values + c)); where several do, the one that leaves the least norm."""
    cdef Py_ssize_t k, above, below
    cdef double least = INFINITY, most = -INFINITY, mean = total(count, values) / count, shift
    cdef double l1 = penalty.l1[slot], l2 = max(penalty.l2[slot], 1e-100 * l1), floor, ceiling, rising, falling
    for k in range(count):
        least, most = min(least, values[k]), max(most, values[k])
    shift = 0 if l1 else -mean
    while l1:  # walk from kink to kink
        above, below, floor, ceiling = 0, 0, -INFINITY, INFINITY
        for k in range(count):
            above, below = above + (values[k] + shift > 0), below + (values[k] + shift < 0)
            floor = max(floor, -values[k]) if values[k] + shift > 0 else floor
            ceiling = min(ceiling, -values[k]) if values[k] + shift < 0 else ceiling
        rising = -mean - l1 * (count - 2 * below) / (l2 * count)  # the minimum of the piece above
        falling = -mean - l1 * (2 * above - count) / (l2 * count)
        if rising > shift:
            shift = min(rising, ceiling)
        elif falling < shift:
            shift = max(falling, floor)
        else:
            break
    return clip(shift, penalty.low[slot] - least, penalty.high[slot] - most)
