# The choice between the two inner solvers, by estimated cost.

cimport cython

cdef double DENSE_GRAM = tune("DG", 4)  # a dense working set is factored while it has at most this many columns a row
cdef double TYPICAL_SWEEPS = tune("TS", 10.0)  # for one alpha, on a well-conditioned sparse design

cdef enum:
    EXACT_SUPPORT = 500  # up to this many non-zeros, a solution is exact to rounding
    LARGEST_GRAM = 10000  # columns in a working set that may be factored


@cython.final
cdef class InnerSolver:
    cdef WorkingSet working
    cdef GramSolver on_gram
    cdef ResidualSolver on_residuals
    cdef bint uses_gram
    cdef double gram_setup, gram_solve  # seconds for the Gram solver: once, and for each alpha
    cdef double debt  # seconds that sweeps on residuals have taken beyond that

    def __cinit__(self, WorkingSet working):
        self.working, self.on_gram = working, GramSolver(working)

    cdef int choose(self, double n_alphas, bint exact) except -1 nogil:
        """Get ready to solve for some alphas on the working set as it now is."""
        cdef Py_ssize_t n = self.working.design.n_rows
        cdef double size = self.working.chosen.size, entries, known = self.working.gram_size / max(size, 1.0)
        self.uses_gram = True
        if not self.working.design.has_rows:
            return 0
        entries = count_entries(&self.working.chosen)
        self.gram_solve = 3 * SECONDS_PER_CELL * size * size
        self.gram_setup = (1 - known * known) * SECONDS_PER_FLOP * size * size * size / 3 + (1 - known) * entries * (
            SECONDS_PER_ENTRY * entries / n if self.working.design.is_sparse else SECONDS_PER_FLOP * size
        )
        if size > LARGEST_GRAM:
            self.gram_setup, self.uses_gram = INFINITY, False
        elif exact or self.is_in_debt():
            pass
        elif self.working.design.is_sparse:
            self.uses_gram = self.gram_setup < n_alphas * (TYPICAL_SWEEPS * SECONDS_PER_ENTRY * entries - self.gram_solve)
        else:
            self.uses_gram = size <= DENSE_GRAM * n
        if self.uses_gram:
            clear(self.working.chosen.size, self.working.previous)
        else:
            self.on_gram.factor.forget()
            self.working.gram_size = 0
            if self.on_residuals is None:
                with gil:
                    self.on_residuals = ResidualSolver(self.working)
        if self.on_residuals is not None:
            self.on_residuals.restart(self.uses_gram)
        return 0

    cdef Py_ssize_t solve(self, double alpha, double goal, Py_ssize_t most_rounds) except -1 nogil:
        """Solve on the working set, to a duality gap of `goal` at least. Return the rounds."""
        self.working.set_alpha(alpha, self.working.chosen.size)
        if self.uses_gram:
            return self.on_gram.solve(most_rounds)
        self.on_residuals.seconds = self.debt - self.gram_solve
        cdef Py_ssize_t rounds = self.on_residuals.solve(alpha, goal, most_rounds, self.gram_setup)
        self.debt = max(0.0, self.on_residuals.seconds)
        if self.debt > self.gram_setup:
            self.debt = INFINITY
        return rounds

    cdef inline bint is_in_debt(self) noexcept nogil:
        """Whether sweeps on residuals have wasted as much time as it takes to set up the Gram solver."""
        return self.debt == INFINITY and self.working.chosen.size <= LARGEST_GRAM

    cdef bint wants_change(self) noexcept nogil:
        return self.on_gram.wants_rows or not self.uses_gram and self.is_in_debt()

    cdef bint owes_exactness(self) noexcept nogil:
        """Whether the working set's coefficients are few enough to deserve a Newton finish, and have not had one."""
        return (
            not self.uses_gram and self.working.chosen.size <= LARGEST_GRAM
            and self.working.support_size() <= EXACT_SUPPORT
        )
