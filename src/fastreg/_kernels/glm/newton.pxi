# Proximal Newton on a working set, for any loss: solve a weighted least-squares model, then search along its step.

cimport cython

# Steps that gain less than this share of the loss at zero and still swing a row's curvature are running off to
# infinity. They are followed until they gain less than the second share.
cdef double RUNNING_OFF = 1e-10, RUN_OFF = 1e-14

# Rows whose curvature has all but vanished let a long step overshoot. So the model is damped on stepping stones and
# after a step that was cut short, and each whole step eases that.
cdef double DAMPING = 0.1, TIGHTENED = 3, EASED = 0.25
cdef double EXACT_EFFORT = 4  # solving to rounding takes the steps of this many alphas
cdef double FAR = 3e3  # a gap this many times its goal is worth a deflation
cdef double THRIFT = 2  # on a path, steps beyond the free ones must cost this many refreshes: a fresh model saves few

cdef enum:
    FREE_STEPS = 2  # that an alpha of a path needs even with a fresh model
    LONG_PATH = 5  # alphas
    NEWTON_STEPS = 6  # that any alpha may need even with the whole Hessian
    PLAIN_STEPS = 10  # on a diagonal model, before it is deflated
    PACED_STEPS = 3
    STEPS_A_ROUND = 20  # on one model
    LONGEST_CHASE = 20  # of such steps
    MOST_IDLE_STEPS = 50  # that gain nothing to speak of, and bring the gradient no nearer its goal


@cython.final
cdef class NewtonSolver(InnerSolver):
    """For a `PathSolver` on a `StackedDesign`. `intercepts` are those to start from, on centred columns.

    A solution is exact to rounding if it `is_exact` and has few non-zeros.
    """
    cdef Loss loss
    cdef const double[::1] first_intercepts
    cdef bint is_smooth, is_exact
    cdef readonly bint runs_off  # there seems to be no finite optimum
    cdef public double spare_steps  # beyond NEWTON_STEPS for each alpha; when they run out, it `wants_rows`
    cdef WorkingColumns columns
    cdef Predictor predictor
    cdef QuadraticModel model
    cdef SpanSearch search
    cdef Py_ssize_t n_solved
    cdef Py_ssize_t chased, idle  # steps at this alpha
    cdef double least_violation
    cdef double[PACED_STEPS] violations  # the worst, after each of the last steps
    cdef bint is_current  # the predictor matches the working set's coefficients
    cdef double* intercepts  # those that go with the working set's coefficients, then those of a batch
    cdef Misfit[LONGEST_BATCH] misfits
    cdef Buffer recorded

    def __cinit__(self, Loss loss, intercepts, bint is_smooth, bint is_exact):
        self.loss, self.first_intercepts, self.is_smooth, self.is_exact = loss, intercepts, is_smooth, is_exact
        self.spare_steps = INFINITY

    def accepted_intercepts(self, Py_ssize_t n_alphas):
        """Of shape (alphas, outputs)."""
        result = empty((n_alphas, self.loss.n_outputs))
        if n_alphas:
            copy(result.size, self.recorded.data, address(result))
        return result

    cdef int attach(self, WorkingSet working) except -1:
        self.working, self.columns, self.predictor = working, WorkingColumns(working), Predictor()
        self.predictor.prepare(self.columns.base, self.loss, working.arena, working.team)
        self.stones = Stones(ratio=0.3, rounds=1, at_end=6)
        self.model = QuadraticModel(self.columns, self.predictor, self.is_smooth)
        self.search = SpanSearch(self.columns, self.predictor)
        self.intercepts = working.arena.take((1 + LONGEST_BATCH) * self.loss.n_outputs)
        copy(self.loss.n_outputs, &self.first_intercepts[0], self.intercepts)
        return 0

    cdef int choose(self, double _alpha, double n_alphas, bint _exact) except -1 nogil:
        cdef double effort = EXACT_EFFORT if self.goes_to_rounding(n_alphas < 1) else 1
        self.model.outlook = Outlook(n_solves=effort * n_alphas, is_long_path=n_alphas >= LONG_PATH)
        self.follow_columns()
        if not self.is_current:
            self.columns.apply(self.working.coef, 1, self.search.images[SPARE])
            self.predictor.restart(self.search.images[SPARE], self.intercepts)
            self.is_current = True
            self.search.forget()
        if not self.n_solved and not self.predictor.misfit.loss <= self.working.target.square:  # a start that misleads
            clear(self.working.chosen.size, self.working.coef)
            clear(self.working.design.n_rows, self.search.images[SPARE])
            clear(self.loss.n_outputs, self.intercepts)
            self.predictor.restart(self.search.images[SPARE], self.intercepts)
            self.find_gradient()
        return 0

    cdef int find_gradient(self) except -1 nogil:
        self.predictor.find_residual(self.predictor.trial_eta)
        return self.columns.find_gradient(self.predictor.trial_eta)

    cdef int follow_columns(self) except -1 nogil:
        if self.columns.update():
            self.model.forget()
            self.search.forget()
        return 0

    cdef Py_ssize_t solve(self, double alpha, double goal, Py_ssize_t most_rounds, bint rough) except -1 nogil:
        cdef Py_ssize_t k, steps = 0, rounds = 0, on_model = 0
        cdef double aim
        cdef bint is_on_path = self.n_solved and not self.is_exact
        self.working.set_alpha(alpha, self.working.chosen.size)
        self.search.next_alpha()
        self.model.damping = max(self.model.damping, DAMPING * rough)
        self.chased, self.idle, self.least_violation = 0, 0, INFINITY
        while not self.is_solved(goal, rough):
            if self.model.wants_refresh() or on_model % STEPS_A_ROUND == 0:
                if rounds >= most_rounds:
                    break
                rounds, on_model = rounds + 1, 0
                if self.model.wants_refresh():
                    self.model.refresh()
            if steps == PLAIN_STEPS and self.model.suits_deflation(alpha) and not self.is_solved(FAR * goal, True):
                self.model.deflate()
            self.spare_steps -= steps >= NEWTON_STEPS
            aim = 0 if self.goes_to_rounding(rough) else goal
            if self.wants_rows() or not self.step(alpha, aim) or self.is_in_vain():
                break
            steps, on_model = steps + 1, on_model + 1
            self.model.crawled += self.model.step_seconds * (steps > NEWTON_STEPS)
            self.model.ahead = self.model.step_seconds * self.steps_to_rounding(steps) if aim == 0 else INFINITY
            self.model.wasted += self.model.step_seconds * ((steps > FREE_STEPS) / THRIFT if is_on_path else 1)
            self.model.has_swung |= self.predictor.has_swung
        self.n_solved += 1
        for k in range(self.loss.n_outputs):
            self.intercepts[k] = self.predictor.intercepts[k]
            self.intercepts[k] += self.predictor.lag[k] if self.predictor.misfit.floor < INFINITY else 0
        return rounds

    cdef int step(self, double alpha, double goal) except -1 nogil:
        self.working.team.checkpoint()
        self.model.propose(alpha, goal / 4, self.search.proposal)
        if self.loss.n_outputs > 1:
            balance_outputs(self.working, self.loss.n_outputs, self.search.proposal)
        cdef bint has_moved = self.search.move()
        self.model.damping = (
            EASED * self.model.damping if self.search.length == 1 else clip(TIGHTENED * self.model.damping, DAMPING, 1)
        )
        self.find_gradient()
        return has_moved

    cdef double steps_to_rounding(self, Py_ssize_t steps) noexcept nogil:
        """At the pace of the last few steps, once the curvatures have settled. Call it after each."""
        if self.loss.n_outputs == 1:
            return INFINITY
        cdef double worst = self.worst_violation(), earlier = self.violations[steps % PACED_STEPS]
        self.violations[steps % PACED_STEPS] = worst
        if self.predictor.has_swung or not (steps > PACED_STEPS and 0 < worst < earlier):
            return INFINITY
        return PACED_STEPS * log(worst / self.working.rounding()) / log(earlier / worst)

    cdef bint goes_to_rounding(self, bint rough) noexcept nogil:
        return self.is_exact and not rough and self.working.support_size() <= EXACT_SUPPORT

    cdef bint is_solved(self, double goal, bint rough) noexcept nogil:
        cdef Py_ssize_t slot, size = self.working.chosen.size
        cdef double rounding = LENIENCE / 4 * self.working.rounding()
        if self.predictor.misfit.floor <= DBL_EPSILON / 16 * self.working.target.square:
            for slot in range(size):
                if self.working.violates(slot, rounding):
                    break
            else:
                return True
        if self.goes_to_rounding(rough):
            return False
        return self.working.gap(self.working.coef, size, self.predictor.misfit) <= 0.98 * goal

    cdef bint is_in_vain(self) noexcept nogil:
        """Whether more steps like the last would only run off to infinity, or chase rounding errors."""
        cdef bint gains_nothing = self.search.gain < RUN_OFF * self.working.target.square / 2
        if self.is_running_off():
            self.runs_off, self.chased = True, self.chased + 1
        if self.runs_off or not gains_nothing:
            return gains_nothing or self.chased > LONGEST_CHASE
        cdef double worst = self.worst_violation()
        self.idle += 1
        if worst < self.least_violation / 2:
            self.least_violation, self.idle = worst, 0
        if self.model.is_diagonal and 2 * self.idle > MOST_IDLE_STEPS:  # unpenalized columns need more than a diagonal
            self.model.leave_diagonal()
            self.idle = 0
        return self.idle > MOST_IDLE_STEPS

    cdef double worst_violation(self) noexcept nogil:
        cdef Py_ssize_t slot
        cdef double excess, worst = 0
        for slot in range(self.working.chosen.size):
            excess = violation(&self.working.penalty, slot, self.working.coef[slot], self.working.gradient[slot])
            worst = max(worst, fabs(excess) / self.working.norm[slot]) if excess else worst
        return worst

    cdef bint is_running_off(self) noexcept nogil:
        cdef Py_ssize_t slot
        cdef double little = RUNNING_OFF * self.working.target.square / 2
        if not (self.predictor.misfit.loss < little or self.predictor.has_swung and self.search.gain < little):
            return False
        for slot in range(self.working.chosen.size):
            if is_unpenalized(&self.working.penalty, slot) and self.working.coef[slot] != 0:
                return True
        return False

    cdef bint wants_rows(self) noexcept nogil:
        return self.spare_steps < 0

    cdef bint wants_change(self) noexcept nogil:
        return self.wants_rows()

    cdef inline double* kept_intercepts(self, Py_ssize_t k) noexcept nogil:
        return self.intercepts + (1 + k) * self.loss.n_outputs

    cdef void keep(self, Py_ssize_t k) noexcept nogil:
        copy(self.loss.n_outputs, self.intercepts, self.kept_intercepts(k))

    cdef int evaluate(self, Batch* batch) except -1 nogil:
        """From the coefficients alone, so that no certificate rests on an eta that has drifted."""
        cdef Py_ssize_t k, n = self.predictor.n_rows, size = self.working.design.n_rows
        cdef double* vectors = self.working.arena.reserve(&batch.scratch, size * batch.count)
        self.follow_columns()
        self.columns.apply(batch.coefs, batch.count, vectors)
        for k in range(batch.count):
            self.predictor.restart(vectors + k * size, self.kept_intercepts(k))
            self.predictor.find_residual(vectors + k * size)
            self.misfits[k] = self.predictor.misfit
        self.is_current = True
        batch.residuals = Matrix(vectors, n, batch.count * self.loss.n_outputs, n, False)
        return 0

    cdef Misfit recall(self, const Batch* batch, Py_ssize_t k) noexcept nogil:
        copy(self.loss.n_outputs, self.kept_intercepts(k), self.intercepts)
        self.is_current = k == batch.count - 1
        return self.misfits[k]

    cdef int record(self, Py_ssize_t index) except -1 nogil:
        cdef Py_ssize_t count = self.loss.n_outputs
        self.working.arena.reserve(&self.recorded, (index + 1) * count, index * count)
        copy(count, self.intercepts, self.recorded.data + index * count)
        return 0
