# Least squares on the working set: the choice between the Gram and the residual solver, by estimated cost.

cimport cython

cdef double TYPICAL_SWEEPS = 15.0  # for one alpha, on a well-conditioned design
cdef double FIRST_SOLVES = 3  # finding the support with a new factor takes as long as this many alphas of a path
cdef double FURTHEST_REACH = 2  # of a forecast along the path, in units of the last step

cdef enum:
    LARGEST_GRAM = 10000  # columns in a working set that may be factored


@cython.final
cdef class LeastSquaresSolver(InnerSolver):
    cdef GramSolver on_gram
    cdef ResidualSolver on_residuals
    cdef Py_ssize_t always_factored  # a working set this small goes to the Gram solver, whatever that costs
    cdef double gram_setup, gram_solve  # seconds for the Gram solver: once, and for each alpha
    cdef double debt  # seconds that sweeps on residuals have taken beyond that
    # The last two solutions on this working set, from which to forecast the next.
    cdef double alpha, previous_alpha
    cdef Buffer previous  # by slot: coefficients, then gradient, then room for a step

    def __cinit__(self, Py_ssize_t always_factored=EXACT_SUPPORT):
        self.always_factored, self.stones = always_factored, Stones(ratio=0.5, rounds=1, at_end=1)

    cdef int attach(self, WorkingSet working) except -1:
        self.working, self.on_gram = working, GramSolver(working)
        return 0

    cdef int choose(self, double alpha, double n_alphas, bint exact) except -1 nogil:
        cdef Py_ssize_t n = self.working.design.n_rows
        cdef double saving, entries, size = self.working.chosen.size, known = self.working.gram_size / max(size, 1.0)
        self.uses_gram, self.alpha, self.previous_alpha = True, alpha, alpha
        if not self.working.design.has_rows:
            return 0
        entries = count_entries(&self.working.chosen)
        self.gram_solve = 3 * SECONDS_PER_CELL * size * size
        self.gram_setup = (1 - known * known) * SECONDS_PER_FLOP * size * size * size / 3 + (1 - known) * entries * (
            SECONDS_PER_ENTRY * entries / n if self.working.design.is_sparse else SECONDS_PER_FLOP * size
        )
        self.gram_setup += (1 - known) * FIRST_SOLVES * self.gram_solve
        if size > LARGEST_GRAM:
            self.gram_setup, self.uses_gram = INFINITY, False
        elif not (exact or self.is_in_debt() or size <= (self.always_factored if n_alphas >= 1 else FEW_FEATURES)):
            saving = self.sweeps_seconds() - self.gram_solve
            self.uses_gram = self.gram_setup < n_alphas * saving
        if not self.uses_gram:
            self.on_gram.factor.forget()
            self.working.gram_size = 0
            if self.on_residuals is None:
                with gil:
                    self.on_residuals = ResidualSolver(self.working)
        return 0

    cdef Py_ssize_t solve(self, double alpha, double goal, Py_ssize_t most_rounds, bint rough) except -1 nogil:
        cdef bint is_large = self.working.support_size() > EXACT_SUPPORT
        cdef const double* unseen = NULL
        cdef Py_ssize_t rounds
        self.working.set_alpha(alpha, self.working.chosen.size)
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
        self.on_residuals.seconds = self.debt - self.gram_solve
        rounds = self.on_residuals.solve(unseen, goal, most_rounds, self.gram_setup, rough)
        self.debt = max(0.0, self.on_residuals.seconds)
        if self.on_residuals.gave_up or self.debt > PATIENCE * self.gram_setup:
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
        cdef double seconds = self.working.design.seconds_per_entry * count_entries(&self.working.chosen)
        return TYPICAL_SWEEPS * seconds * (2 if self.working.design.is_sparse else 1)

    cdef inline bint is_in_debt(self) noexcept nogil:
        """Whether sweeps on residuals have wasted as much time as it takes to set up the Gram solver."""
        return self.debt == INFINITY and self.working.chosen.size <= LARGEST_GRAM

    cdef int evaluate(self, Batch* batch) except -1 nogil:
        return self.working.design.evaluate(
            &self.working.chosen, &self.working.target, batch, self.working.arena, self.working.team
        )

    cdef void follow_slots(self) noexcept nogil:
        self.on_gram.factor.follow_slots()

    cdef bint wants_rows(self) noexcept nogil:
        return self.on_gram.wants_rows

    cdef bint wants_change(self) noexcept nogil:
        return self.on_gram.wants_rows or not self.uses_gram and self.is_in_debt()

    cdef bint owes_exactness(self) noexcept nogil:
        return (
            not self.uses_gram and self.working.chosen.size <= LARGEST_GRAM
            and self.working.support_size() <= EXACT_SUPPORT
        )
