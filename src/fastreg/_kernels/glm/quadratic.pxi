# The quadratic model behind a Newton step.
#
# Its gradient is always the true one, but its Hessian is only as good as pays: a diagonal; or a weighted least-squares
# problem, for each output or for all, with the curvatures of some steps ago; or all outputs coupled. A poor one costs
# steps, never accuracy, and is replaced once those steps have taken as long as a better one would.

cimport cython

# How far a row may pull its eta, where its curvature has vanished but its residual has not. One such row would have
# the line search cut the whole step short, so damping shortens that, down to the second length.
cdef double LONGEST_PULL = 1e3, DAMPED_PULL = 4
cdef double LEAST_CURVATURE = 1e-14  # as a share of all rows' together; less would be lost in rounding
cdef double ROUNDED_ONE = 1 + 1e-14  # so that 1 - p is never too small, even where p has been rounded to 1
cdef double UNSWUNG_PATIENCE = 8  # a model is kept this much longer while no curvature has swung
cdef double SECONDS_PER_CALL = 1e-5  # for a step or a refresh, however small

cdef enum:
    LARGEST_COUPLED = 4000  # coefficients
    LARGEST_SHARED = 5000  # columns, whose Gram matrix and its factor may take more memory than X
    LIKELY_REFRESHES = 3  # once a better kind of model has been taken up


@cython.final
cdef class QuadraticModel:
    cdef WorkingSet working
    cdef WorkingColumns columns
    cdef Predictor predictor
    cdef Deflation deflation  # of the diagonal, or None
    cdef list subproblems  # none while it is diagonal
    cdef bint is_smooth  # the penalty has no kinks or bounds, so a diagonal model may do
    cdef bint is_diagonal, is_coupled
    cdef bint is_shared  # one Gram matrix serves all outputs, since one each would take too much memory
    cdef double least_square  # for the diagonal
    cdef double damping  # the least curvature of a row, as a share of the mean
    cdef Outlook outlook
    cdef bint has_swung  # since the last refresh, some row's curvature
    # In seconds, as guessed from sizes alone so that a fit is repeatable:
    cdef double refresh_seconds, step_seconds
    cdef double wasted  # on steps since the last refresh
    cdef double crawled  # on steps that a coupled model would have saved
    cdef double ahead  # at most, on those that it could still save

    def __cinit__(self, WorkingColumns columns, Predictor predictor, bint is_smooth):
        self.working, self.columns, self.predictor, self.is_smooth = columns.working, columns, predictor, is_smooth

    cdef void forget(self) noexcept with gil:
        """Start over, on a new working set."""
        cdef double n_outputs = self.predictor.n_outputs, size = self.working.chosen.size / n_outputs
        self.subproblems, self.is_diagonal, self.is_coupled, self.wasted, self.crawled = [], True, False, 0, 0
        self.step_seconds, self.refresh_seconds = self.pass_seconds(), 0
        if self.is_smooth:
            self.least_square = find_least_square(
                self.working.chosen.size, self.working.square, self.working.unit.l2, self.working.design.n_rows
            )
            self.is_shared = size > EXACT_SUPPORT and n_outputs * size * size > 4 * spare_cells(self.columns.base)
            self.refresh_seconds = self.gram_seconds(size) if self.suits_gram(size) else INFINITY
            self.refresh_seconds *= 1 if self.is_shared else n_outputs

    cdef void leave_diagonal(self) noexcept nogil:
        """Go on as for a penalty with kinks, whose model needs no Gram matrix."""
        self.is_smooth, self.is_shared, self.refresh_seconds = False, False, 0

    cdef bint wants_refresh(self) noexcept nogil:
        if self.is_diagonal:
            return self.wasted + LIKELY_REFRESHES * self.step_seconds >= self.refresh_seconds
        cdef double patience = 1 if self.has_swung else UNSWUNG_PATIENCE
        return self.wants_coupling() or self.wasted >= patience * self.refresh_seconds

    cdef bint wants_coupling(self) noexcept nogil:
        return (
            self.predictor.n_outputs > 1 and not self.is_coupled and self.working.chosen.size <= LARGEST_COUPLED
            and min(self.crawled, self.ahead) > LIKELY_REFRESHES * self.coupled_seconds()
        )

    cdef bint suits_deflation(self, double alpha) noexcept nogil:
        """Its products cost a sparse design more steps than they save, and its directions must be few beside X.

        It knows nothing of the kinks that hold the penalized columns at zero under the STRONGEST alpha.
        """
        cdef bint suits_design = not self.columns.design.is_sparse and self.predictor.n_rows >= 16 * SKETCHED
        return self.is_diagonal and suits_design and alpha < STRONGEST

    cdef bint suits_gram(self, double size) noexcept nogil:
        """Whether an output of this many columns is better off with their Gram matrix than with their rows."""
        cdef double n = self.predictor.n_rows, spare = spare_cells(self.columns.base)
        if self.is_smooth:
            return size <= EXACT_SUPPORT or size <= n and (size <= LARGEST_SHARED or size * size <= 4 * spare)
        if self.columns.design.is_sparse or size > n:
            return False
        return size <= NARROW or n * self.working.chosen.size > spare

    cdef double pass_seconds(self) noexcept nogil:
        return SECONDS_PER_CALL + 2 * self.columns.seconds() + 2 * SECONDS_PER_LOSS * self.working.design.n_rows

    cdef double gram_seconds(self, double size) noexcept nogil:
        cdef double entries = size * self.columns.design.n_entries / self.columns.design.n_features
        cdef double per_pair = SECONDS_PER_ENTRY if self.columns.design.is_sparse else SECONDS_PER_FLOP
        cdef double for_each = 3 * self.columns.design.seconds_per_entry + per_pair * entries / self.predictor.n_rows
        return 3 * SECONDS_PER_CALL + entries * for_each + SECONDS_PER_FLOP * size**3 / 2

    cdef double coupled_seconds(self) noexcept nogil:
        cdef double size = self.working.chosen.size + self.predictor.n_outputs
        return 10 * SECONDS_PER_CALL + size * size * (SECONDS_PER_FLOP * (self.predictor.n_rows + size) + 1e-8)

    cdef double setup_seconds(self, Subproblem subproblem) noexcept nogil:
        if self.is_coupled:
            return self.coupled_seconds()
        cdef double seconds = 4 * subproblem.working.design.seconds_per_entry * subproblem.working.design.n_entries
        return seconds + (self.gram_seconds(subproblem.working.chosen.size) if subproblem.solver.uses_gram else 0)

    cdef int refresh(self) except -1 with gil:
        """Take the curvatures where the predictor now is."""
        cdef Py_ssize_t k, n_outputs = self.predictor.n_outputs, p = self.columns.design.n_features
        self.is_coupled |= self.wants_coupling()
        self.subproblems, self.is_diagonal, self.wasted, self.has_swung = [], False, 0, False
        slots = self.columns.movable_slots()
        cells = self.columns.cell_array[slots]
        if self.is_coupled:
            roots = np.array([self.root_curvatures(k) for k in range(n_outputs)])
            design = GramDesign(coupled_hessian(self.columns.design, self.predictor, cells, roots), p)
            self.subproblems.append(Subproblem(self.working, slots[None], design))
            return 0
        if self.is_shared and np.isin(np.bincount(cells % p), (0, n_outputs)).all():
            design = reweigh_columns(self.columns.design, cells[cells < p], self.mean_roots(), True, self.working.team)
            self.subproblems.append(Subproblem(self.working, slots.reshape(n_outputs, -1), design))
            return 0
        starts = cells.searchsorted(np.arange(n_outputs + 1) * p).tolist()
        for k in range(n_outputs):
            own = slice(starts[k], starts[k + 1])
            if own.start < own.stop:
                design = reweigh_columns(
                    self.columns.design, cells[own] - k * p, self.root_curvatures(k),
                    self.suits_gram(own.stop - own.start), self.working.team,
                )
                self.subproblems.append(Subproblem(self.working, slots[None, own], design))
        return 0

    cdef int deflate(self) except -1 with gil:
        """Correct the diagonal, at the curvatures where the predictor now is and alike for all outputs."""
        cdef Py_ssize_t j, p = self.columns.design.n_features
        cdef double root, curvature = self.predictor.typical_curvature()
        cdef double[::1] scales = empty(p)
        for j in range(p):
            root = sqrt(self.stiffness(j, curvature) + self.working.penalty.l2[j])
            scales[j] = 1 / root if root > 0 and self.working.penalty.low[j] < self.working.penalty.high[j] else 0
        design = reweigh_columns(self.columns.design, np.arange(p), self.mean_roots(), False, self.working.team)
        self.deflation = Deflation(design, scales.base, self.working.team)
        if not len(self.deflation.excess):
            self.deflation = None
        return 0

    cdef object mean_roots(self):
        cdef Py_ssize_t k, n_outputs = self.predictor.n_outputs
        return np.sqrt(sum([self.root_curvatures(k) ** 2 for k in range(n_outputs)]) / n_outputs)

    cdef object root_curvatures(self, Py_ssize_t k):
        cdef Py_ssize_t i, n = self.predictor.n_rows
        cdef const double* curvature = self.predictor.curvature + k * n
        cdef const double* residual = self.predictor.residual + k * n
        cdef double coupling = self.predictor.n_outputs > 1, least
        cdef double stiffness = clip(self.damping, 1 / LONGEST_PULL, 1 / DAMPED_PULL)
        result = empty(n)
        cdef double* out = address(result)
        with nogil:
            for i in range(n):
                out[i] = max(curvature[i] * (ROUNDED_ONE - coupling * curvature[i]), fabs(residual[i]) * stiffness)
            least = (LEAST_CURVATURE + self.damping / n) * total(n, out) + FLAT
            for i in range(n):
                out[i] = sqrt(max(out[i], least))
        return result

    cdef int propose(self, double alpha, double goal, double* out) except -1 with gil:
        """The coefficients that minimize the model, by slot."""
        cdef Py_ssize_t use
        cdef Subproblem subproblem
        if self.is_diagonal and self.deflation is not None:
            return self.propose_deflated(out)
        if self.is_diagonal:
            with nogil:
                self.propose_diagonally(out)
            return 0
        copy(self.working.chosen.size, self.working.coef, out)
        self.step_seconds, self.refresh_seconds = self.pass_seconds(), 0
        goal /= 1 if self.is_coupled else self.predictor.n_outputs
        for subproblem in self.subproblems:
            with nogil:
                for use in range(subproblem.uses.shape[0]):
                    self.step_seconds += subproblem.propose(self.working, use, alpha, self.outlook, goal, out)
                self.refresh_seconds += self.setup_seconds(subproblem)
        return 0

    cdef inline double stiffness(self, Py_ssize_t slot, double curvature) noexcept nogil:
        """The loss's share of the diagonal. The working set holds every column."""
        cdef double square = self.working.square[slot]
        return curvature * max(square, self.least_square * self.working.unit.l2[slot]) + FLAT * (square == 0)

    cdef void propose_diagonally(self, double* out) noexcept nogil:
        cdef Py_ssize_t slot
        cdef Penalty penalty = self.working.penalty
        cdef const double* coef = self.working.coef
        cdef const double* gradient = self.working.gradient
        cdef double stiffness, curvature = self.predictor.typical_curvature()
        for slot in range(self.working.chosen.size):
            stiffness = self.stiffness(slot, curvature)
            out[slot] = minimize_coordinate(&penalty, slot, gradient[slot] + stiffness * coef[slot], stiffness)

    cdef int propose_deflated(self, double* out) except -1:
        cdef Py_ssize_t slot, size = self.working.chosen.size
        cdef const Penalty* penalty = &self.working.penalty
        cdef const double* coef = self.working.coef
        steps = empty((self.predictor.n_outputs, self.columns.design.n_features))
        cdef double* cells = address(steps)
        for slot in range(size):
            cells[slot] = violation(penalty, slot, coef[slot], self.working.gradient[slot])
        steps = self.deflation.steps(steps)
        cells = address(steps)
        for slot in range(size):
            out[slot] = clip(coef[slot] + cells[slot], penalty.low[slot], penalty.high[slot])
        return 0
