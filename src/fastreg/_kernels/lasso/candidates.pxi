# Which columns belong in the working set for the next few alphas. Only speed depends on this: the certificate
# looks at every column.

cimport cython

cdef double MARGIN = tune("MARGIN", 0.1)  # admit a column whose gradient is expected within this share of its threshold
cdef double DROP_MARGIN = tune("DROP", 0.2)  # drop one expected to stay further off than this
cdef double QUOTA = tune("QUOTA", 1.0)
cdef double WORTH_DROPPING = tune("WD", 0.25)  # the share of the working set that pays for closing it up

cdef Py_ssize_t LEAST_QUOTA = tune("LQ", 48)  # columns admitted at once; more when more than that are non-zero


@cython.final
cdef class Candidates:
    cdef WorkingSet working
    # The gradients of all features at two alphas, from which to extrapolate.
    cdef const double* newer
    cdef const double* older
    cdef double newer_alpha, older_alpha
    cdef double* scores  # by feature
    cdef Py_ssize_t* found  # features
    cdef Py_ssize_t seated  # slots in use, counting those not yet joined

    def __cinit__(self, WorkingSet working):
        cdef Py_ssize_t stride = padded(working.design.n_features)
        self.working, self.scores = working, working.arena.take(2 * stride)
        self.found = <Py_ssize_t*>self.scores + stride

    cdef inline double expected(self, Py_ssize_t j, double reach) noexcept nogil:
        return self.newer[j] + reach * (self.newer[j] - self.older[j])

    cdef inline double reach_to(self, double alpha) noexcept nogil:
        cdef double span = self.older_alpha - self.newer_alpha
        return clip((self.newer_alpha - alpha) / span, -1, 20) if span > 0 else 0

    cdef bint drop_unlikely(self, double alpha) noexcept nogil:
        """Shrink the working set if much of it will stay at zero down to `alpha`."""
        cdef Py_ssize_t j, slot, kept = 0, size = self.working.chosen.size
        cdef double reach = self.reach_to(alpha), threshold = (1 - DROP_MARGIN) * alpha
        for slot in range(size):
            j = self.working.chosen.features[slot]
            self.found[kept] = slot
            kept += (
                self.working.coef[slot] != 0 or self.working.rank[slot] >= 0
                or max(pull(&self.working.unit, j, self.expected(j, reach)), pull(&self.working.unit, j, self.newer[j]) * alpha / self.newer_alpha) >= threshold * self.working.unit.l1[j]
            )
        if size - kept < max(WORTH_DROPPING * size, <double>LEAST_QUOTA / 2):
            return False
        self.working.shrink(self.found, kept)
        return True

    cdef int seat_likely(self, const double* current, double current_alpha, double alpha) except -1 nogil:
        """Seat the worst violators of the `current` gradient, and the columns expected to enter by `alpha`."""
        cdef Py_ssize_t j, p = self.working.design.n_features
        cdef double reach = self.reach_to(alpha), threshold = (1 - MARGIN) * alpha
        cdef const double* newer = self.newer
        cdef const double* older = self.older
        cdef double* scores = self.scores
        self.seated = self.working.chosen.size
        if current:
            self.seat_best(current, current_alpha)
        for j in range(p):
            scores[j] = newer[j] + reach * (newer[j] - older[j])
        return self.seat_best(scores, threshold)

    cdef int seat_best(self, const double* gradient, double alpha) except -1 nogil:
        cdef Py_ssize_t i, j, count = self.find_outsiders(gradient, alpha)
        cdef Py_ssize_t quota = max(LEAST_QUOTA, <Py_ssize_t>(QUOTA * self.working.support_size()))
        if count > quota:
            for i in range(count):  # found[i] >= i, so this overwrites only what it has read
                j = self.found[i]
                self.scores[i] = (alpha * self.working.unit.l1[j] - fabs(gradient[j])) / sqrt(self.working.design.lengths[j])
            keep_least(self.scores, self.found, count, quota)
        for i in range(min(count, quota)):
            self.working.seat(self.seated, self.found[i])
            self.working.slots[self.found[i]] = self.seated
            self.seated += 1
        return 0

    cdef Py_ssize_t find_outsiders(self, const double* gradient, double alpha) noexcept nogil:
        """List the features outside the working set that `gradient` would move at `alpha`."""
        cdef Py_ssize_t j, start, stop, hits, count = 0, p = self.working.design.n_features
        cdef const double* l1 = self.working.unit.l1
        cdef const Py_ssize_t* slots = self.working.slots
        for start in range(0, p, 32):
            stop, hits = min(start + 32, p), 0
            for j in range(start, stop):  # this loop vectorizes, and seldom finds anything
                hits += (fabs(gradient[j]) > alpha * l1[j]) & (slots[j] == OUTSIDE)
            for j in range(start, stop if hits else start):
                self.found[count] = j
                count += (slots[j] == OUTSIDE) & (pull(&self.working.unit, j, gradient[j]) > alpha * l1[j])
        return count


cdef int keep_least(double* scores, Py_ssize_t* items, Py_ssize_t count, Py_ssize_t kept) except -1 with gil:
    """Move the items with the `kept` least scores to the front, in their order."""
    cdef Py_ssize_t i
    values = empty(count)
    copy(count, scores, address(values))
    least = values.argpartition(kept)[:kept]
    least.sort()
    cdef const Py_ssize_t* positions = <Py_ssize_t*>address(least)
    for i in range(kept):
        items[i] = items[positions[i]]
    return 0
