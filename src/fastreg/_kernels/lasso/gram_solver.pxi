# The inner solver on a Gram matrix: coordinate descent finds the support, and Newton's method finishes it.

cimport cython

cdef double SMALL_PIVOT = 1e-7  # below this a Gram matrix keeps under nine digits of the coefficients
cdef double TIED_PIVOT = 1e-11  # below this, columns whose coefficients stay modest are dependent, not merely close
cdef double GREAT_BULK = 1e3  # terms this many times the size of y cancel too much to trust a Gram matrix
cdef double NULL_DIRECTION = 1e-13  # columns that cancel to this share of their lengths are dependent
cdef double BEYOND_NOISE = 1e3  # a violation this many times the rounding error is clear
cdef double TIGHTENING = 0.03  # of the slack in each gradient, when the gap is still too wide
cdef double FLOPS_RATIO = 30  # a factorization of k columns takes as long as k / FLOPS_RATIO solves

cdef enum:
    # After some rounds in a row that find no clear violator, rounding error may be all that keeps a fit going.
    # Chasing it along a null direction would inflate the coefficients, so first allow more, then turn to the rows.
    PATIENT_ROUNDS = 2
    MOST_CRAWLING = 5
    SETTLING_SWEEPS = 8
    STALE_SOLVES = 12  # solves that one alpha typically costs with an outdated factor


@cython.final
cdef class GramSolver:
    cdef WorkingSet working
    cdef Factor factor
    cdef bint wants_rows  # the columns are too nearly dependent for a design without rows
    cdef double wasted_solves  # since the last factorization, because l2 has changed
    cdef double* step  # by slot: how far a Newton call has moved each coefficient
    cdef Py_ssize_t* waiting  # slots
    # By position in the factor, for conjugate gradients:
    cdef double* slope
    cdef double* solved
    cdef double* direction
    cdef double* factored  # the factored matrix times the direction
    cdef double* curved  # the Hessian times the direction
    cdef Buffer residual

    def __cinit__(self, WorkingSet working):
        cdef Py_ssize_t stride = padded(working.design.n_features)
        cdef double* block = working.arena.take(7 * stride)
        self.working, self.factor = working, Factor(working)
        self.step, self.slope, self.solved = block, block + stride, block + 2 * stride
        self.direction, self.factored, self.curved = block + 3 * stride, block + 4 * stride, block + 5 * stride
        self.waiting = <Py_ssize_t*>block + 6 * stride

    cdef Py_ssize_t solve(self, const double* unseen, double goal, Py_ssize_t most_rounds) except -1 nogil:
        """Bring the working set's gap down to `goal`, or solve to rounding if that is 0. Return the rounds.

        The gradient is kept current. It starts so but for the step `unseen`, which is NULL unless it ends a forecast.
        """
        cdef Py_ssize_t slot, rounds = 0, size = self.working.chosen.size
        cdef Py_ssize_t crawling = 0
        cdef double rounding, slack = goal / (self.working.bulk() + sqrt(self.working.target.square)) if goal else 0
        cdef double violated
        cdef bint settled = False
        self.working.complete_gram()
        if unseen:
            for slot in range(size):
                if unseen[slot] != 0:
                    axpy(size, -unseen[slot], self.working.gram_column(slot), self.working.gradient)
            self.sweep(max(slack, self.working.rounding()))
        if self.working.support_size() > 2 * self.factor.size + FEW_FEATURES:  # the factor is yet to be made
            self.settle_support(max(slack, self.working.rounding()))
        while not settled and rounds < most_rounds:
            rounds += 1
            rounding = self.working.rounding() * (LENIENCE / 2 if crawling >= PATIENT_ROUNDS else 1)
            settled = self.newton(max(slack, rounding), False)
            violated = self.sweep(max(slack, rounding))
            settled &= violated == 0
            crawling = 0 if violated > BEYOND_NOISE * rounding else crawling + 1
            if settled and slack > rounding and not self.working.is_within(goal):
                settled, slack, crawling = False, slack * TIGHTENING, 0
            if self.is_doubtful() if settled else crawling == MOST_CRAWLING:
                return rounds + self.solve_on_rows(most_rounds - rounds)
        return rounds

    cdef int settle_support(self, double rounding) except -1 nogil:
        """Sweep every coordinate until the support holds still. Each change would cost a factor as much as a sweep."""
        cdef Py_ssize_t slot, changes
        cdef bint was_free
        for _ in range(SETTLING_SWEEPS):
            self.working.team.checkpoint()
            changes = 0
            for slot in range(self.working.chosen.size):
                if self.working.violates(slot, rounding):
                    was_free = self.working.is_free(slot)
                    self.update(slot)
                    changes += self.working.is_free(slot) != was_free
            if changes <= 1:
                break
        return 0

    cdef inline void update(self, Py_ssize_t slot) noexcept nogil:
        """Minimize over one coordinate, keeping the gradient current."""
        cdef double* gradient = self.working.gradient
        cdef double coef = self.working.coef[slot], square = self.working.square[slot]
        cdef double updated = minimize_coordinate(&self.working.penalty, slot, gradient[slot] + square * coef, square)
        axpy(self.working.chosen.size, coef - updated, self.working.gram_column(slot), gradient)
        self.working.coef[slot] = updated

    cdef bint is_doubtful(self) noexcept nogil:
        cdef double pivot = self.factor.least_pivot()
        return TIED_PIVOT < pivot < SMALL_PIVOT or self.working.bulk() > GREAT_BULK * sqrt(self.working.target.square)

    cdef Py_ssize_t solve_on_rows(self, Py_ssize_t most_rounds) except -1 nogil:
        """Go on with products taken from the rows, and the factor only as a preconditioner."""
        cdef Py_ssize_t rounds = 0, quiet = 0
        if not self.working.target.values:
            self.wants_rows = True
            return 0
        self.working.arena.reserve(&self.residual, self.working.design.n_rows + 1)
        self.refresh_gradient()
        while quiet < 2 and rounds < most_rounds:
            rounds += 1
            self.newton(0, True)
            self.refresh_gradient()
            quiet = 0 if self.sweep(self.working.rounding()) else quiet + 1
        return rounds

    cdef int refresh_gradient(self) except -1 nogil:
        self.working.find_residual(self.residual.data)
        return self.working.find_gradient(self.residual.data)

    cdef double sweep(self, double rounding) noexcept nogil:
        """Update once each coordinate held at zero or a bound against its gradient, the worst first.

        Return the worst violation met, for a column of unit length, or 0 if none was beyond `rounding`.
        """
        cdef Py_ssize_t i, slot, best, count = 0, size = self.working.chosen.size
        cdef const Penalty* penalty = &self.working.penalty
        cdef double* coef = self.working.coef
        cdef double* gradient = self.working.gradient
        cdef double excess, worst, worst_of_all = 0
        for slot in range(size):
            if (self.working.rank[slot] < 0) & ((fabs(gradient[slot]) > penalty.l1[slot]) | (coef[slot] != 0)):
                self.waiting[count] = slot
                count += 1
        while True:
            best, worst = -1, rounding
            for i in range(count):
                slot = self.waiting[i]
                excess = fabs(violation(penalty, slot, coef[slot], gradient[slot])) / self.working.norm[slot]
                if excess > worst:
                    best, worst = i, excess
            if best < 0:
                return worst_of_all
            slot, worst_of_all, count = self.waiting[best], max(worst, worst_of_all), count - 1
            self.waiting[best] = self.waiting[count]
            self.update(slot)

    cdef Py_ssize_t drop_held(self) except -1 nogil:
        """Take the coefficients at zero or a bound out of the factor and the slope. Return how many."""
        cdef Py_ssize_t i, size = self.factor.size
        for i in range(size - 1, -1, -1):
            if not self.working.is_free(self.factor.slots[i]):
                close_gap(self.slope, i, self.factor.size)
                self.factor.remove(i)
                self.working.team.checkpoint()
        return size - self.factor.size

    cdef int update_factor(self) except -1 nogil:
        """Make the factor hold the free columns. Start it anew when that costs less than living with an old l2."""
        cdef Py_ssize_t i, slot, size
        cdef bint outdated = False
        for i in range(self.factor.size):
            outdated |= self.factor.ridge[i] != self.working.penalty.l2[self.factor.slots[i]]
        if outdated and self.wasted_solves + STALE_SOLVES > self.factor.size / FLOPS_RATIO:
            self.factor.forget()
            self.wasted_solves = 0
        self.drop_held()
        size = self.factor.size
        for slot in range(self.working.chosen.size):
            if (self.working.rank[slot] < 0) & (self.working.coef[slot] != 0) and self.working.is_free(slot):
                self.factor.slots[size] = slot
                size += 1
        return self.factor.extend(size) if size > self.factor.size else 0

    cdef int newton(self, double rounding, bint on_rows) except -1 nogil:
        """Minimize over the free columns with their signs fixed, dropping each that reaches zero or a bound.

        This is conjugate gradients preconditioned by the factor. With an exact factor, that is one Newton step.
        Return whether the columns left are optimal.
        """
        cdef Py_ssize_t i, slot, size, solves = 0
        cdef double decrement = 0, previous, momentum
        self.update_factor()
        clear(self.working.chosen.size, self.step)
        for i in range(self.factor.size):
            slot = self.factor.slots[i]
            self.slope[i] = self.working.gradient[slot] - self.working.penalty_slope(slot)
        while solves <= 2 * self.factor.size + 10 and not self.is_flat(rounding):
            self.working.team.checkpoint()
            size = self.factor.size
            copy(size, self.slope, self.solved)
            self.factor.solve(self.solved)
            previous, decrement = decrement, dot(size, self.slope, self.solved)
            if not decrement > 0:
                break
            if solves == 0:
                copy(size, self.solved, self.direction)
                copy(size, self.slope, self.factored)
            else:
                momentum, self.wasted_solves = decrement / previous, self.wasted_solves + 1
                for i in range(size):
                    self.direction[i] = self.solved[i] + momentum * self.direction[i]
                    self.factored[i] = self.slope[i] + momentum * self.factored[i]
            if not (self.advance_on_rows() if on_rows else self.advance(decrement / self.curvature(), False)):
                break
            solves = 0 if self.drop_held() else solves + 1
        return on_rows or self.update_gradient(rounding)

    cdef bint is_flat(self, double rounding) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.factor.size):
            if fabs(self.slope[i]) > rounding * self.working.norm[self.factor.slots[i]]:
                return False
        return True

    cdef bint advance_on_rows(self) noexcept nogil:
        """`advance` with the true curvature, taking care not to chase rounding noise along a null direction."""
        cdef Py_ssize_t i
        cdef double bulk = 0, relief = 0  # the summed lengths of the direction's terms; the penalty's fall along it
        cdef double descent = dot(self.factor.size, self.slope, self.direction), curvature = self.curvature_on_rows()
        for i in range(self.factor.size):
            bulk += fabs(self.direction[i]) * self.working.norm[self.factor.slots[i]]
            relief -= self.direction[i] * self.working.penalty_slope(self.factor.slots[i])
        cdef double noise = gradient_rounding(0, self.working.design.n_rows, self.working.target.square) * bulk
        if curvature > (NULL_DIRECTION * bulk) * (NULL_DIRECTION * bulk):
            return descent > noise and self.advance(descent / curvature, False)
        return relief > noise and self.advance(2 * self.working.bulk() / bulk, True)

    cdef double curvature(self) noexcept nogil:
        """Fill `curved`, for the Hessian with its jitter, and return its product with the direction."""
        cdef Py_ssize_t i
        cdef const double* l2 = self.working.penalty.l2
        for i in range(self.factor.size):
            self.curved[i] = self.factored[i] + (l2[self.factor.slots[i]] - self.factor.ridge[i]) * self.direction[i]
        return dot(self.factor.size, self.direction, self.curved)

    cdef double curvature_on_rows(self) noexcept nogil:
        cdef Py_ssize_t i, slot
        cdef double* change = self.residual.data
        cdef double ridge = 0, shrinkage
        clear(self.working.design.n_rows + 1, change)
        for i in range(self.factor.size):
            slot = self.factor.slots[i]
            column_add(&self.working.chosen.columns[slot], self.direction[i], change, self.working.design)
        for i in range(self.factor.size):
            slot = self.factor.slots[i]
            shrinkage = self.working.penalty.l2[slot] * self.direction[i]
            self.curved[i] = column_dot(&self.working.chosen.columns[slot], change, self.working.design) + shrinkage
            ridge += shrinkage * self.direction[i]
        return max(0.0, lazy_dot(change, change, self.working.design)) + ridge

    cdef bint advance(self, double length, bint only_to_edge) noexcept nogil:
        """Move along the direction by `length`, or to the first zero or bound. Return whether it could."""
        cdef Py_ssize_t i, slot, blocker = -1
        cdef const Penalty* penalty = &self.working.penalty
        cdef double* coef = self.working.coef
        cdef double way, edge, landing = 0
        for i in range(self.factor.size):
            slot, way = self.factor.slots[i], self.direction[i]
            edge = penalty.high[slot] if way > 0 else penalty.low[slot]
            edge = 0 if (penalty.l1[slot] > 0) & ((coef[slot] > 0) != (way > 0)) else edge
            if length * fabs(way) > fabs(edge - coef[slot]):
                blocker, landing, length = i, edge, fabs((edge - coef[slot]) / way)
        if not 0 <= length < INFINITY or only_to_edge and blocker < 0:
            return False
        for i in range(self.factor.size):
            slot, way = self.factor.slots[i], length * self.direction[i]
            self.step[slot] += way
            coef[slot] = confine(penalty, slot, coef[slot], coef[slot] + way)
        axpy(self.factor.size, -length, self.curved, self.slope)
        if blocker >= 0:
            coef[self.factor.slots[blocker]] = landing
        return True

    cdef int update_gradient(self, double rounding) except -1 nogil:
        """Bring the gradient up to date after a Newton step, which has already found it for its own columns."""
        cdef Py_ssize_t i, slot
        cdef double* gradient = self.working.gradient
        self.working.follow_step(self.step, self.waiting)
        for i in range(self.factor.size):
            slot = self.factor.slots[i]
            self.slope[i] += self.factor.jitter * self.working.square[slot] * self.step[slot]
            gradient[slot] = self.slope[i] + self.working.penalty_slope(slot)
        return self.is_flat(rounding)
