# The inner solver on residuals, for supports too large to factor. A sweep of coordinate descent, in shuffled order,
# sorts out which coefficients are zero. It then revisits those that gained most for their cost, and a `Glide` makes
# most of the distance.
#
# It keeps only how the residual has changed since the gradient was last known, so small steps keep their digits.

cimport cython
from libc.math cimport log

cdef enum:
    SWEEPS_A_ROUND = 4
    LONGEST_GLIDE = 40  # steps

# A coordinate is revisited if it gained HOT times the sweep's average for its cost, and again while it gains
# STILL_HOT times that. Nearly equal columns need hundreds of visits, and in text they are short.
cdef double HOT = 1.5, STILL_HOT = 0.02
cdef double REVISIT_SHARE = 0.3  # of a sweep's time
cdef double NEAR = 0.95  # a zero is swept if its gradient is past this share of its threshold
cdef double OPTIMISM = 2.0  # the gradients that a sweep meets overstate the gap that it leaves
cdef double FIRST_FALL = 0.1  # of the slope: by then the support has settled, and the zeros deserve another look
cdef double UNHINDERED = 0.5  # a glide goes on while zeros and bounds leave it this share of its gain
cdef double PATIENCE = 3  # times the Gram solver's cost that sweeps may take, while their end seems near


@cython.final
cdef class ResidualSolver:
    cdef WorkingSet working
    cdef Glide glide
    cdef double* change  # of the residual, since the gradient was `known`; a lazy vector
    # By slot:
    cdef double* known
    cdef double* before  # the coefficients before the last sweep
    cdef double* gains  # about twice the fall in the objective, at the last visit
    cdef Py_ssize_t* members  # the slots being swept
    cdef Py_ssize_t* order  # those of the next sweep
    cdef Py_ssize_t n_members
    cdef uint64_t draws
    cdef double seconds  # a guess at the time spent, for the caller to reset
    cdef bint gave_up  # because the Gram solver would be done sooner

    def __cinit__(self, WorkingSet working):
        cdef Py_ssize_t stride = padded(working.design.n_features)
        self.working, self.glide = working, Glide()
        self.known = working.arena.take(5 * stride + working.design.n_rows + 1)
        self.before, self.gains, self.change = self.known + stride, self.known + 2 * stride, self.known + 5 * stride
        self.members, self.order = <Py_ssize_t*>self.known + 3 * stride, <Py_ssize_t*>self.known + 4 * stride
        self.glide.prepare(working, self.known, self.change)

    cdef Py_ssize_t solve(
        self, const double* unseen, double goal, Py_ssize_t most_rounds, double most_seconds, bint rough
    ) except -1 nogil:
        """Bring the working set's gap down to `goal`, and return the rounds.

        The gradient is current but for the step `unseen`, which may be NULL. A `rough` solve may leave it outdated.
        """
        cdef Py_ssize_t rounds = 0, size = self.working.chosen.size
        cdef double previous, start, pace, gap = INFINITY
        self.gave_up = False
        self.glide.forget()
        while True:
            rounds, start = rounds + 1, self.seconds
            clear(self.working.design.n_rows + 1, self.change)
            if unseen and rounds == 1:
                find_residual(self.working.design, &self.working.chosen, NULL, unseen, self.change)
            copy(size, self.working.gradient, self.known)
            self.choose_members(False)
            self.relax(0.98 * goal, FIRST_FALL if rounds == 1 else 0)
            self.choose_members(True)  # the gap closes only once these are optimal to rounding
            if self.n_members:
                self.glide.forget()
                self.relax(-1, 0)
            if rough and rounds >= most_rounds:
                return rounds
            self.working.find_gradient(self.change)
            axpy(size, 1, self.known, self.working.gradient)
            previous, gap = gap, self.working.rough_gap(self.working.coef)
            if gap <= 0.99 * goal or rounds >= most_rounds:
                return rounds
            # The time still needed, at this round's pace.
            pace = max(log(previous / gap), 0.1) / (self.seconds - start)
            self.gave_up = self.seconds > most_seconds / 2 and log(gap / goal) > pace * most_seconds
            self.gave_up |= self.seconds > PATIENCE * most_seconds
            if self.gave_up:
                return rounds

    cdef void choose_members(self, bint only_unpenalized) noexcept nogil:
        cdef Py_ssize_t slot
        cdef const Penalty* penalty = &self.working.penalty
        self.n_members = 0
        for slot in range(self.working.chosen.size):
            if is_unpenalized(penalty, slot) or not only_unpenalized and (
                self.working.coef[slot] != 0 or pull(penalty, slot, self.known[slot]) > NEAR * penalty.l1[slot]
            ):
                self.members[self.n_members] = slot
                self.n_members += 1

    cdef int relax(self, double goal, double fall) except -1 nogil:
        """Move the members until their gradients suggest a gap of `goal`, or their slope is down to `fall` of it."""
        cdef Py_ssize_t sweeps
        cdef double gap, gain, rounding, least_slope = 0
        self.glide.enlist(self.members, self.n_members)
        for sweeps in range(SWEEPS_A_ROUND):
            self.working.team.checkpoint()
            copy(self.working.chosen.size, self.working.coef, self.before)
            self.shuffle()
            rounding = self.working.rounding()
            gain = self.sweep(self.n_members, rounding)
            if gain == 0:
                break
            gap, least_slope = self.hopeful_gap(self.before), least_slope or fall * sqrt(gain)
            self.revisit(gain, rounding)
            if gap <= OPTIMISM * goal or self.glides_to(goal, least_slope, rounding):
                break
        return 0

    cdef bint glides_to(self, double goal, double least_slope, double rounding) except -1 nogil:
        """Glide until a sweep is due. The gap is costly, and between looks at it is taken to fall as the slope does."""
        cdef double slope, gap_by_slope = 0
        for _ in range(LONGEST_GLIDE):
            self.glide.look(rounding)
            self.seconds, slope = self.seconds + self.glide.seconds, sqrt(self.glide.decrement)
            if slope <= least_slope:
                return True
            if gap_by_slope * slope <= OPTIMISM * goal:
                gap_by_slope = self.hopeful_gap(self.working.coef) / slope
                if gap_by_slope * slope <= goal:
                    return True
            if not self.glide.advance() > UNHINDERED:
                break
        return False

    cdef double hopeful_gap(self, const double* coef) noexcept nogil:
        """The gap, once the unpenalized columns have been made optimal."""
        cdef Py_ssize_t slot
        cdef double* gradient = self.working.gradient
        for slot in range(self.working.chosen.size):
            gradient[slot] = 0 if is_unpenalized(&self.working.penalty, slot) else gradient[slot]
        return self.working.rough_gap(coef)

    cdef void shuffle(self) noexcept nogil:
        cdef Py_ssize_t i, j
        for i in range(self.n_members):
            self.draws += 1
            j = <Py_ssize_t>((arbitrary(self.draws) + 1) / 2 * (i + 1))
            self.order[i] = self.order[j]
            self.order[j] = self.members[i]

    cdef double sweep(self, Py_ssize_t count, double rounding) noexcept nogil:
        """Minimize over each coordinate once, keeping the residual's change current. Return their summed gains."""
        cdef Py_ssize_t i, slot
        cdef double* coef = self.working.coef
        cdef double* gradient = self.working.gradient
        cdef const double* square = self.working.square
        cdef const Py_ssize_t* slots = self.order
        cdef const Column* column
        cdef double updated, gain = 0
        for i in range(count):
            slot, column = slots[i], &self.working.chosen.columns[slots[i]]
            prefetch(&self.working.chosen.columns[slots[min(i + 6, count - 1)]])
            prefetch_column(&self.working.chosen.columns[slots[min(i + 2, count - 1)]])
            gradient[slot] = self.known[slot] + column_dot(column, self.change, self.working.design)
            self.seconds, self.gains[slot] = self.seconds + self.working.visit_seconds(slot), 0
            if self.working.violates(slot, rounding):
                updated = minimize_coordinate(
                    &self.working.penalty, slot, gradient[slot] + square[slot] * coef[slot], square[slot]
                )
                column_add(column, coef[slot] - updated, self.change, self.working.design)
                self.gains[slot] = square[slot] * (updated - coef[slot]) * (updated - coef[slot])
                coef[slot], gain = updated, gain + self.gains[slot]
        return gain

    cdef void revisit(self, double gain, double rounding) noexcept nogil:
        """Sweep the coordinates that gained most for their cost, for as long as that pays better than sweeping all."""
        cdef double cost = self.glide.visit_seconds, start = self.seconds
        cdef Py_ssize_t count = self.keep_hot(self.n_members, HOT * gain / cost)
        while count > 1 and self.seconds - start < REVISIT_SHARE * cost:
            self.sweep(count, rounding)
            count = self.keep_hot(count, STILL_HOT * gain / cost)

    cdef Py_ssize_t keep_hot(self, Py_ssize_t count, double rate) noexcept nogil:
        cdef Py_ssize_t i, slot, kept = 0
        for i in range(count):
            slot = self.order[i]
            self.order[kept] = slot
            kept += self.gains[slot] > rate * self.working.visit_seconds(slot)
        return kept
