# Least squares on the working set: the choice of a solver, by estimated cost. Sweeps on residuals compete with a
# factor, which is of the columns' Gram matrix or of the dual's Hessian.

cimport cython

cdef double TYPICAL_SWEEPS = 15.0  # for one alpha, on a well-conditioned design
# Where terms this many times the size of y cancel, each gradient's rounding error can hide a fall along their
# differences. Sweeps stop short there, and only a factor finds it.
cdef double BLINDING_BULK = 3e4
cdef double DUAL_STEPS = 1.5  # for one alpha of a path
cdef double FIRST_SOLVES = 3  # finding the support with a new factor takes as long as this many alphas of a path

cdef enum:
    LARGEST_GRAM = 10000  # columns in a working set that may be factored
    LARGEST_DUAL = 5000  # rows, likewise


cdef struct Cost:  # in seconds
    double setup, solve  # once; and for each alpha


@cython.final
cdef class LeastSquaresSolver(InnerSolver):
    cdef GramSolver on_gram
    cdef ResidualSolver on_residuals
    cdef DualSolver on_dual
    cdef bint uses_dual
    cdef Py_ssize_t always_factored  # a working set this small goes to the Gram solver, whatever that costs
    cdef Cost factored
    cdef double debt  # seconds that sweeps on residuals have taken beyond that; infinite once it would have paid
    # The last two solutions on this working set, from which to forecast the next.
    cdef double alpha, previous_alpha
    cdef Buffer previous  # by slot: coefficients, then gradient, then room for a step

    def __cinit__(self, Py_ssize_t always_factored=EXACT_SUPPORT):
        self.always_factored, self.stones = always_factored, Stones(ratio=0.5, rounds=1, at_end=1)

    cdef int attach(self, WorkingSet working) except -1:
        self.working, self.on_gram = working, GramSolver(working)
        return 0

    cdef int choose(self, double alpha, double n_alphas, bint exact) except -1 nogil:
        cdef Py_ssize_t size = self.working.chosen.size
        self.uses_gram, self.alpha, self.previous_alpha = True, alpha, alpha
        if not self.working.design.has_rows:
            return 0
        cdef Cost gram = self.gram_cost(), dual = self.dual_cost()
        cdef bint prefers_dual = dual.setup + n_alphas * dual.solve < gram.setup + n_alphas * gram.solve
        self.factored = dual if prefers_dual else gram
        cdef bint factors = (
            exact or self.debt == INFINITY or size <= (self.always_factored if n_alphas >= 1 else FEW_FEATURES)
            or self.factored.setup < n_alphas * (self.sweeps_seconds() - self.factored.solve)
        ) and self.factored.setup < INFINITY
        self.uses_gram, self.uses_dual = factors and not prefers_dual, factors and prefers_dual
        if self.on_dual is not None and not self.uses_dual:
            self.on_dual.alpha = 0
        if not self.uses_gram:
            self.on_gram.factor.forget()
            self.working.gram_size = 0
        if self.uses_dual and self.on_dual is None:
            with gil:
                self.on_dual = DualSolver(self.working)
        if not factors and self.on_residuals is None:
            with gil:
                self.on_residuals = ResidualSolver(self.working)
        return 0

    cdef Cost gram_cost(self) noexcept nogil:
        cdef double size = self.working.chosen.size, known = self.working.gram_size / max(size, 1.0)
        cdef double entries = count_entries(&self.working.chosen), solve = 3 * SECONDS_PER_CELL * size * size
        cdef double per_entry = (
            SECONDS_PER_ENTRY * entries / self.working.design.n_rows if self.working.design.is_sparse
            else SECONDS_PER_FLOP * size
        )
        cdef double setup = (1 - known * known) * SECONDS_PER_FLOP * size * size * size / 3
        setup += (1 - known) * (entries * per_entry + FIRST_SOLVES * solve)
        return Cost(setup if size <= LARGEST_GRAM else INFINITY, solve)

    cdef Cost dual_cost(self) noexcept nogil:
        if not self.suits_dual():
            return Cost(INFINITY, 0)
        cdef double n = self.working.design.n_rows, size = self.working.chosen.size
        cdef double summed = 0 if self.on_dual is None else self.on_dual.factor.n_counted
        cdef double step = n * n * (SECONDS_PER_FLOP * n / 3 + 2 * SECONDS_PER_CELL) + 2 * self.working.pass_seconds()
        cdef double setup = SECONDS_PER_FLOP * n * n * max(size / 2 - summed, 0.0)
        return Cost(setup + (0 if summed else FIRST_SOLVES * DUAL_STEPS * step), DUAL_STEPS * step)

    cdef bint suits_dual(self) noexcept nogil:
        """Kinks cut its steps short until the free columns outnumber the rows. Without L1, that comes quickly."""
        cdef Py_ssize_t j, slot, expected = 0, n = self.working.design.n_rows, size = self.working.chosen.size
        if not (self.working.target.values and n <= LARGEST_DUAL and n < size):
            return False
        for slot in range(size):
            j = self.working.chosen.features[slot]
            if not self.working.unit.l2[j] > 0:
                return False
            expected += self.working.is_free(slot) * (1 if self.working.unit.l1[j] else 2)
        return expected > n and not (self.on_dual is not None and self.on_dual.gave_up)

    cdef Py_ssize_t solve(self, double alpha, double goal, Py_ssize_t most_rounds, bint rough) except -1 nogil:
        cdef bint is_large = self.working.support_size() > EXACT_SUPPORT
        cdef const double* unseen = NULL
        cdef Py_ssize_t rounds
        self.working.set_alpha(alpha, self.working.chosen.size)
        if self.uses_dual:
            self.on_dual.solve(alpha, goal, rough)
            return not self.on_dual.gave_up
        if is_large or not self.uses_gram:
            self.working.arena.reserve(&self.previous, 3 * self.working.chosen.size)
            unseen = self.follow_path(alpha)
        else:
            self.alpha = self.previous_alpha = alpha
        if self.uses_gram:
            rounds = self.on_gram.solve(unseen, goal if is_large or rough else 0, most_rounds)
            if is_large and not rough and self.working.support_size() <= EXACT_SUPPORT:
                rounds += self.on_gram.solve(NULL, 0, most_rounds - rounds)
            return rounds
        self.on_residuals.seconds = self.debt - self.factored.solve
        rounds = self.on_residuals.solve(unseen, goal, most_rounds, self.factored.setup, rough)
        self.debt = max(0.0, self.on_residuals.seconds)
        if self.on_residuals.gave_up or self.debt > PATIENCE * self.factored.setup:
            self.debt = INFINITY
        return rounds

    cdef const double* follow_path(self, double alpha) noexcept nogil:
        """Move to `alpha` along the line through the last two solutions, if there are two.

        The gradient follows, but for the step that keeps the signs and bounds. Return that step, or NULL.
        """
        cdef Py_ssize_t slot, size = self.working.chosen.size
        cdef double* coef = self.working.coef
        cdef double* gradient = self.working.gradient
        cdef double* previous = self.previous.data
        cdef double* step = previous + 2 * size
        cdef double ahead, reach = (self.alpha - alpha) / (self.previous_alpha - self.alpha)
        self.alpha, self.previous_alpha = alpha, self.alpha
        if not 0 < reach <= FURTHEST_REACH:
            copy(size, coef, previous)
            copy(size, gradient, previous + size)
            return NULL
        for slot in range(size):
            ahead, previous[slot] = coef[slot] + reach * (coef[slot] - previous[slot]), coef[slot]
            coef[slot] = confine(&self.working.penalty, slot, coef[slot], ahead)
            step[slot] = coef[slot] - ahead
            ahead = gradient[slot] + reach * (gradient[slot] - previous[size + slot])
            gradient[slot], previous[size + slot] = ahead, gradient[slot]
        return step

    cdef double sweeps_seconds(self) noexcept nogil:
        """For one alpha on residuals. A visit reads a column twice, which for a dense one costs little more."""
        return TYPICAL_SWEEPS * self.working.pass_seconds() * (2 if self.working.design.is_sparse else 1)

    cdef int evaluate(self, Batch* batch) except -1 nogil:
        return self.working.design.evaluate(
            &self.working.chosen, &self.working.target, batch, self.working.arena, self.working.team
        )

    cdef void follow_slots(self) noexcept nogil:
        self.on_gram.factor.follow_slots()

    cdef bint wants_rows(self) noexcept nogil:
        return self.on_gram.wants_rows

    cdef bint wants_change(self) noexcept nogil:
        if self.uses_dual:
            return self.on_dual.gave_up
        return self.on_gram.wants_rows or not self.uses_gram and self.debt == INFINITY > self.factored.setup

    cdef bint owes_exactness(self) noexcept nogil:
        if self.uses_gram or self.uses_dual and not self.on_dual.gave_up:
            return False
        return self.working.chosen.size <= LARGEST_GRAM and (
            self.working.support_size() <= EXACT_SUPPORT
            or self.working.bulk() > BLINDING_BULK * sqrt(self.working.target.square)
        )
