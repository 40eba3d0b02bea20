# The inner solver on residuals, for supports too large to factor: coordinate descent in shuffled order. After each
# sweep it revisits the coordinates that gained most for their cost, then minimizes over the span of its last steps.
#
# It keeps only how the residual has changed since the gradient was last known, so small steps keep their digits.

cimport cython
from libc.math cimport hypot, log

cdef enum:
    MEMORY = 4  # steps whose span is searched
    SWEEPS_A_ROUND = 40

# A coordinate is revisited if it gained HOT times the sweep's average for its cost, and again while it gains
# STILL_HOT times that. Nearly equal columns need hundreds of visits, and in text they are short.
cdef double HOT = 1.5, STILL_HOT = 0.02
cdef double REVISIT_SHARE = 0.4  # of a sweep's time
cdef double NEAR = 0.95  # a zero is swept if its gradient is past this share of its threshold
cdef double OPTIMISM = 2.0  # the gradients that a sweep meets overstate the gap that it leaves
cdef double FIRST_ROUND_GAIN = 30.0  # by then the support has settled, and the zeros deserve another look
cdef double PATIENCE = 3  # times the Gram solver's cost that sweeps may take, while their end seems near
cdef double SPAN_JITTER = 1e-8  # the last steps are often nearly parallel
cdef double IMAGE_TOLERANCE = 1e-13  # as a share of |y|


@cython.final
cdef class ResidualSolver:
    cdef WorkingSet working
    cdef Py_ssize_t length  # of a lazy vector
    cdef double* change  # of the residual, since the gradient was `known`
    cdef double* images  # A @ step for each of the last steps, then for the move that combines them
    cdef double[MEMORY] errors  # about how far rounding has taken each image from A @ step
    # By slot:
    cdef double* known
    cdef double* before  # the coefficients before the last sweep
    cdef double* slope  # known - h'(coef), where the coefficient is free
    cdef double* gains  # about twice the fall in the objective, at the last visit
    cdef Buffer steps  # the last steps, then the move
    cdef Py_ssize_t* members  # the slots being swept
    cdef Py_ssize_t* hot
    cdef Py_ssize_t n_members, n_steps
    cdef uint64_t draws
    cdef double seconds  # a guess at the time spent, for the caller to reset
    cdef bint gave_up  # because the Gram solver would be done sooner

    def __cinit__(self, WorkingSet working):
        cdef Py_ssize_t stride = padded(working.design.n_features)
        self.working, self.length = working, working.design.n_rows + 1
        self.change = working.arena.take((MEMORY + 2) * self.length)
        self.images, self.known = self.change + self.length, working.arena.take(6 * stride)
        self.before, self.slope, self.gains = self.known + stride, self.known + 2 * stride, self.known + 5 * stride
        self.members, self.hot = <Py_ssize_t*>self.known + 3 * stride, <Py_ssize_t*>self.known + 4 * stride

    cdef Py_ssize_t solve(
        self, const double* unseen, double goal, Py_ssize_t most_rounds, double most_seconds
    ) except -1 nogil:
        """Bring the working set's gap down to `goal`, and return the rounds.

        The gradient is current but for the step `unseen`, which may be NULL.
        """
        cdef Py_ssize_t rounds = 0, size = self.working.chosen.size
        self.working.arena.reserve(&self.steps, (MEMORY + 1) * size)
        cdef double previous, start, pace, gap = INFINITY
        self.n_steps, self.gave_up = 0, False
        while True:
            rounds, start = rounds + 1, self.seconds
            clear(self.length, self.change)
            if unseen and rounds == 1:
                find_residual(self.working.design, &self.working.chosen, NULL, unseen, self.change)
            copy(size, self.working.gradient, self.known)
            self.choose_members(False)
            self.relax(OPTIMISM * goal, FIRST_ROUND_GAIN if rounds == 1 else INFINITY)
            self.choose_members(True)  # the gap closes only once these are optimal to rounding
            if self.n_members:
                self.n_steps = 0
                self.relax(-1, INFINITY)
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

    cdef int relax(self, double goal, double gain) except -1 nogil:
        """Sweep the members until the gradients met on the way suggest a gap of `goal`, or a fall by `gain`."""
        cdef Py_ssize_t i, sweeps, size = self.working.chosen.size
        cdef double gap
        for sweeps in range(SWEEPS_A_ROUND):
            self.working.team.checkpoint()
            copy(size, self.working.coef, self.before)
            copy(self.length, self.change, self.images + MEMORY * self.length)
            self.shuffle()
            if not self.sweep(self.members, self.n_members):
                break
            for i in range(self.n_members):
                if is_unpenalized(&self.working.penalty, self.members[i]):
                    self.working.gradient[self.members[i]] = 0
            gap = self.working.rough_gap(self.before)
            if sweeps == 0 and gap > gain * gain * goal:
                goal = gap / gain
            self.revisit()
            self.search_span()
            if gap <= goal:
                break
        return 0

    cdef void shuffle(self) noexcept nogil:
        cdef Py_ssize_t i, j
        for i in range(1, self.n_members):
            self.draws += 1
            j = <Py_ssize_t>((arbitrary(self.draws) + 1) / 2 * (i + 1))
            self.members[i], self.members[j] = self.members[j], self.members[i]

    cdef bint sweep(self, const Py_ssize_t* slots, Py_ssize_t count) noexcept nogil:
        """Minimize over each coordinate once, keeping the residual's change current. Return whether any moved."""
        cdef Py_ssize_t i, slot
        cdef double* coef = self.working.coef
        cdef double* gradient = self.working.gradient
        cdef const double* square = self.working.square
        cdef const Column* column
        cdef double updated, rounding = self.working.rounding()
        cdef bint moved = False
        for i in range(count):
            slot, column = slots[i], &self.working.chosen.columns[slots[i]]
            prefetch_column(&self.working.chosen.columns[slots[min(i + 1, count - 1)]])
            gradient[slot] = self.known[slot] + column_dot(column, self.change, self.working.design)
            self.seconds, self.gains[slot] = self.seconds + self.cost(slot), 0
            if self.working.violates(slot, rounding):
                updated = minimize_coordinate(
                    &self.working.penalty, slot, gradient[slot] + square[slot] * coef[slot], square[slot]
                )
                column_add(column, coef[slot] - updated, self.change, self.working.design)
                self.gains[slot] = square[slot] * (updated - coef[slot]) * (updated - coef[slot])
                coef[slot], moved = updated, True
        return moved

    cdef void revisit(self) noexcept nogil:
        """Sweep the coordinates that gained most for their cost, for as long as that pays better than sweeping all."""
        cdef Py_ssize_t i, count = self.n_members
        cdef double gain = 0, cost = 0, start = self.seconds
        for i in range(count):
            gain, cost = gain + self.gains[self.members[i]], cost + self.cost(self.members[i])
        count = self.keep_hot(self.members, count, HOT * gain / cost)
        while count > 1 and self.seconds - start < REVISIT_SHARE * cost:
            self.sweep(self.hot, count)
            count = self.keep_hot(self.hot, count, STILL_HOT * gain / cost)

    cdef Py_ssize_t keep_hot(self, const Py_ssize_t* slots, Py_ssize_t count, double rate) noexcept nogil:
        cdef Py_ssize_t i, slot, kept = 0
        for i in range(count):
            slot = slots[i]
            self.hot[kept] = slot
            kept += self.gains[slot] > rate * self.cost(slot)
        return kept

    cdef inline double cost(self, Py_ssize_t slot) noexcept nogil:
        return self.working.design.seconds_per_entry * (self.working.chosen.columns[slot].count + COLUMN_COST)

    cdef void search_span(self) noexcept nogil:
        """Record the last step, then move to the best point in the span of the last few, with the signs held."""
        cdef Py_ssize_t i, size = self.working.chosen.size, length = self.length
        cdef Py_ssize_t newest = self.n_steps % MEMORY, count = min(self.n_steps + 1, <Py_ssize_t>MEMORY)
        cdef double* step = self.steps.data + newest * size
        cdef double* image = self.images + newest * length
        cdef double* move = self.steps.data + MEMORY * size
        cdef double* moved = self.images + MEMORY * length  # comes holding the change before the sweep
        cdef double[MEMORY] weights
        cdef double error = 0
        self.errors[newest] = DBL_EPSILON * sqrt(dot(length, moved, moved) + dot(length, self.change, self.change))
        self.n_steps += 1
        for i in range(size):
            step[i] = self.working.coef[i] - self.before[i]
        for i in range(length):
            image[i] = moved[i] - self.change[i]
        self.confine_steps(count)
        if not self.find_weights(count, weights):
            return
        gemv(b"N", size, count, 1, self.steps.data, size, weights, 0, move)
        gemv(b"N", length, count, 1, self.images, length, weights, 0, moved)
        for i in range(count):
            error = hypot(error, weights[i] * self.errors[i])
        if error > IMAGE_TOLERANCE * sqrt(self.working.target.square):  # the weights have magnified rounding errors
            find_residual(self.working.design, &self.working.chosen, NULL, move, moved)
            for i in range(length):
                moved[i] = -moved[i]
            error = DBL_EPSILON * sqrt(self.working.target.square)
        if self.try_move(move, moved):
            self.errors[newest] += error
            axpy(size, 1, move, step)
            axpy(length, 1, moved, image)

    cdef void confine_steps(self, Py_ssize_t count) noexcept nogil:
        """Take the coefficients at zero or a bound out of the steps, and find the slope of the others."""
        cdef Py_ssize_t k, slot, size = self.working.chosen.size
        cdef double* step
        for slot in range(size):
            if self.working.is_free(slot):
                self.slope[slot] = self.known[slot] - self.working.penalty_slope(slot)
                continue
            self.slope[slot] = 0
            for k in range(count):
                step = self.steps.data + k * size + slot
                if step[0] != 0:
                    column_add(
                        &self.working.chosen.columns[slot], -step[0], self.images + k * self.length, self.working.design
                    )
                    step[0] = 0

    cdef double descent(self, const double* step, const double* image) noexcept nogil:
        """How fast the objective falls along a step."""
        return dot(self.working.chosen.size, step, self.slope) + lazy_dot(image, self.change, self.working.design)

    cdef double curvature(self, Py_ssize_t first, Py_ssize_t second) noexcept nogil:
        """One step times the Hessian times another."""
        cdef Py_ssize_t slot, size = self.working.chosen.size
        for slot in range(size):
            self.working.scratch[slot] = self.working.penalty.l2[slot] * self.steps.data[first * size + slot]
        return dot(size, self.working.scratch, self.steps.data + second * size) + lazy_dot(
            self.images + first * self.length, self.images + second * self.length, self.working.design
        )

    cdef bint find_weights(self, Py_ssize_t count, double* weights) noexcept nogil:
        cdef double[MEMORY * MEMORY] lower
        cdef Py_ssize_t i, k
        for k in range(count):
            weights[k] = self.descent(self.steps.data + k * self.working.chosen.size, self.images + k * self.length)
            for i in range(k, count):
                lower[k * MEMORY + i] = self.curvature(i, k) * (1 + SPAN_JITTER * (i == k))
        if not cholesky(count, lower, MEMORY):
            return False
        solve_lower(b"N", count, lower, MEMORY, weights)
        solve_lower(b"T", count, lower, MEMORY, weights)
        return True

    cdef bint try_move(self, double* move, double* moved) noexcept nogil:
        """Make a move, each coefficient stopping at zero or its bound, if that lowers the objective."""
        cdef Py_ssize_t slot, size = self.working.chosen.size
        cdef double* coef = self.working.coef
        cdef double* landing = self.before
        cdef double excess
        for slot in range(size):
            landing[slot] = confine(&self.working.penalty, slot, coef[slot], coef[slot] + move[slot])
            excess = coef[slot] + move[slot] - landing[slot]
            if excess != 0:
                column_add(&self.working.chosen.columns[slot], -excess, moved, self.working.design)
                move[slot] -= excess
        if not self.descent(move, moved) > self.curvature(MEMORY, MEMORY) / 2:
            return False
        copy(size, landing, coef)
        axpy(self.length, -1, moved, self.change)
        return True
