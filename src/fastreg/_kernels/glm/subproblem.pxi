# One weighted least-squares problem of a Newton step, handed to the lasso's solver.

cimport cython

cdef double FORCING = 0.03  # a large subproblem is solved to this share of its gap
cdef double ADMITTED = 0.95  # a zero joins once its gradient is past this share of its threshold
cdef double ADMITTED_TOO = 0.8  # on a path, those that will soon follow join with it, for each entry reads all columns

cdef enum:
    SUBPROBLEM_ROUNDS = 50

cdef struct Outlook:
    double n_solves  # that are likely to share one model, in units of one alpha's
    bint is_long_path


@cython.final
cdef class Subproblem:
    cdef WorkingSet working
    cdef LeastSquaresSolver solver
    cdef const Py_ssize_t[:, ::1] uses  # for each output that it serves, its slots in the whole problem's working set
    cdef const Py_ssize_t* slots  # those in hand
    cdef double[:, ::1] table

    def __cinit__(self, WorkingSet whole, uses, Design design):
        cdef Py_ssize_t i, j, size = design.n_features
        self.uses, self.table, self.working = uses, empty((4, size)), WorkingSet.__new__(WorkingSet)
        self.slots = &self.uses[0, 0]
        for i in range(size):
            j = whole.chosen.features[self.slots[i]]
            self.table[0, i], self.table[1, i] = whole.unit.l1[j], whole.unit.l2[j]
            self.table[2, i], self.table[3, i] = whole.unit.low[j], whole.unit.high[j]
            design.lengths[i] = max(design.lengths[i], FLAT * FLAT * whole.square[self.slots[i]])
        cdef Penalty unit = Penalty(&self.table[0, 0], &self.table[1, 0], &self.table[2, 0], &self.table[3, 0])
        self.working.prepare(design, Target(NULL, NULL, whole.target.square), unit, whole.team)
        self.solver = LeastSquaresSolver(FEW_FEATURES)
        self.solver.attach(self.working)

    cdef inline Py_ssize_t outer(self, Py_ssize_t slot) noexcept nogil:
        return self.slots[self.working.chosen.features[slot]]

    cdef bint is_due(self, WorkingSet whole, Py_ssize_t j, double share) noexcept nogil:
        """Whether a column is still outside though it is not zero, or its gradient is past this share."""
        cdef Py_ssize_t slot = self.slots[j]
        return self.working.slots[j] == OUTSIDE and (
            self.working.holds_all or whole.coef[slot] != 0
            or pull(&whole.penalty, slot, whole.gradient[slot]) > share * whole.penalty.l1[slot]
        )

    cdef int admit(self, WorkingSet whole, bint is_long_path) except -1 nogil:
        cdef Py_ssize_t j, size = self.working.chosen.size
        cdef double share = ADMITTED
        for j in range(self.working.design.n_features if is_long_path else 0):
            if self.is_due(whole, j, ADMITTED):
                share = ADMITTED_TOO
                break
        for j in range(self.working.design.n_features):
            if self.is_due(whole, j, share):
                self.working.seat(size, j)
                size += 1
        return self.working.grow(size)

    cdef double propose(
        self, WorkingSet whole, Py_ssize_t use, double alpha, Outlook outlook, double goal, double* out
    ) except -1 nogil:
        """Minimize from the whole problem's coefficients and gradient. Return a guess at the seconds taken."""
        self.slots = &self.uses[use, 0]
        self.admit(whole, outlook.is_long_path)
        cdef Py_ssize_t i, size = self.working.chosen.size
        for i in range(size):
            self.working.coef[i], self.working.gradient[i] = whole.coef[self.outer(i)], whole.gradient[self.outer(i)]
        self.solver.choose(alpha, outlook.n_solves, False)
        if not self.solver.uses_gram or size > EXACT_SUPPORT:
            self.working.set_alpha(alpha, size)
            goal = max(goal, FORCING * self.working.rough_gap(self.working.coef))
        self.solver.solve(alpha, goal, SUBPROBLEM_ROUNDS if self.solver.uses_gram else 1, not self.solver.uses_gram)
        for i in range(size):
            out[self.outer(i)] = self.working.coef[i]
        if self.solver.uses_gram:
            return 2 * SECONDS_PER_CELL * size * size
        return TYPICAL_SWEEPS / 2 * self.working.design.seconds_per_entry * count_entries(&self.working.chosen)
