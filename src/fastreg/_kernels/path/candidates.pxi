# Which columns belong in the working set for the next few alphas. Only speed depends on this: the certificate
# looks at every column.

cimport cython

# Admit a column whose gradient is expected within this share of its threshold. The faster the support grows, the
# more the residual turns and the worse the forecast, so the margin grows with the share of it that is new.
cdef double MARGIN = 0.04
cdef double MARGIN_FOR_GROWTH = 0.2
cdef double DROP_MARGIN = 0.08  # drop a column expected to stay this much further off
cdef double WORTH_DROPPING = 0.25  # the share of the working set that pays for closing it up
cdef double QUOTA = 2.0  # columns admitted at once, for each that is non-zero
cdef double LEAST_SUPPORT = 24  # that the quota goes by
cdef double LAG = 0.75  # how far through a batch the older of the two gradients behind a forecast lies


@cython.final
cdef class Candidates:
    cdef WorkingSet working
    # The gradients of all features at two alphas, from which to forecast.
    cdef const double* newer
    cdef const double* older
    cdef double newer_alpha, older_alpha
    cdef double* spare  # holds `older` when its batch is gone
    cdef double* forecast
    cdef Py_ssize_t* found  # features
    cdef Py_ssize_t seated  # slots in use, counting those not yet joined
    cdef double last_support
    cdef double quota  # as QUOTA, for the driver to raise

    def __cinit__(self, WorkingSet working):
        cdef Py_ssize_t stride = padded(working.design.n_features)
        self.working, self.quota, self.spare = working, QUOTA, working.arena.take(3 * stride)
        self.forecast, self.found = self.spare + stride, <Py_ssize_t*>self.spare + 2 * stride

    cdef void start_from(self, const double* gradient, double alpha) noexcept nogil:
        self.newer = self.older = gradient
        self.newer_alpha = self.older_alpha = alpha

    cdef void before_batch(self, Py_ssize_t count) noexcept nogil:
        if count == 1:
            copy(self.working.design.n_features, self.newer, self.spare)
            self.older, self.older_alpha = self.spare, self.newer_alpha

    cdef void after_batch(self, const Batch* batch, const double* alphas) noexcept nogil:
        cdef Py_ssize_t p = self.working.design.n_features, last = batch.count - 1, middle = <Py_ssize_t>(last * LAG)
        if last:
            self.older, self.older_alpha = batch.gradients + middle * p, alphas[middle]
        self.newer, self.newer_alpha = batch.gradients + last * p, alphas[last]

    cdef int propose(self, double alpha, const double* violated, double violated_alpha) except -1 nogil:
        """Seat the columns expected to enter by `alpha`, and the worst in a `violated` gradient unless that is NULL.

        Without violators, first drop the columns that will stay at zero, if they are many.
        """
        cdef Py_ssize_t j, p = self.working.design.n_features
        cdef double span = self.older_alpha - self.newer_alpha, support = self.working.support_size()
        cdef double reach = clip((self.newer_alpha - alpha) / span, -1, 20) if span > 0 else 0
        cdef double margin = MARGIN + MARGIN_FOR_GROWTH * clip(1 - self.last_support / (support + 1), 0, 1)
        cdef Py_ssize_t quota = <Py_ssize_t>(self.quota * max(support, clip(p / 32.0, 8, LEAST_SUPPORT)))
        cdef const double* newer = self.newer
        cdef const double* older = self.older
        cdef double* forecast = self.forecast
        self.seated, self.last_support = self.working.chosen.size, support
        if violated:
            self.seat_best(violated, violated_alpha, quota)
        for j in range(p):
            forecast[j] = newer[j] + reach * (newer[j] - older[j])
        if not violated:
            self.drop_below((1 - margin - DROP_MARGIN) * alpha)
        return self.seat_best(forecast, (1 - margin) * alpha, quota)

    cdef void drop_below(self, double alpha) noexcept nogil:
        cdef Py_ssize_t j, slot, kept = 0, size = self.working.chosen.size
        cdef const Penalty* unit = &self.working.unit
        for slot in range(size):
            j = self.working.chosen.features[slot]
            self.found[kept] = slot
            kept += (
                self.working.is_held(slot) or pull(unit, j, self.forecast[j]) >= alpha * unit.l1[j]
                or pull(unit, j, self.newer[j]) >= (1 - MARGIN) * self.newer_alpha * unit.l1[j]
            )
        if size - kept >= max(WORTH_DROPPING * size, LEAST_SUPPORT):
            self.working.shrink(self.found, kept)
            self.seated = kept

    cdef int seat_best(self, const double* gradient, double alpha, Py_ssize_t quota) except -1 nogil:
        cdef Py_ssize_t i, j, count = self.find_outsiders(gradient, alpha)
        cdef const double* l1 = self.working.unit.l1
        if count > quota:
            for i in range(count):  # found[i] >= i, so this overwrites only what it has read
                j = self.found[i]
                self.forecast[i] = (alpha * l1[j] - fabs(gradient[j])) / sqrt(self.working.design.lengths[j])
            keep_least(self.forecast, self.found, count, quota)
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
        for start in range(0, p, 256):
            stop, hits = min(start + 256, p), 0
            for j in range(start, stop):  # this loop vectorizes, and seldom finds anything
                hits += (fabs(gradient[j]) > alpha * l1[j]) & (slots[j] == OUTSIDE)
            for j in range(start, stop if hits else start):
                count = self.list_if_moved(j, gradient[j], alpha, count)
        return count

    cdef Py_ssize_t find_suspects(self, const double* gradient, double alpha, Screen screen) noexcept nogil:
        """Likewise, for a gradient in which a screen has cleared most."""
        cdef Py_ssize_t j, count = 0
        for j in screen.suspects[:screen.n_suspects]:
            count = self.list_if_moved(j, gradient[j], alpha, count)
        return count

    cdef inline Py_ssize_t list_if_moved(
        self, Py_ssize_t j, double gradient, double alpha, Py_ssize_t count
    ) noexcept nogil:
        if fabs(gradient) > alpha * self.working.unit.l1[j] and self.working.slots[j] == OUTSIDE:
            self.found[count] = j
            count += pull(&self.working.unit, j, gradient) > 0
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
