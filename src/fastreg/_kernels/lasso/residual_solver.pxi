# The inner solver on residuals, for supports too large to factor: coordinate descent with Anderson extrapolation.

cimport cython
from libc.math cimport NAN

cdef enum:
    MEMORY = 6  # sweeps that an extrapolation combines
    SWEEPS_A_ROUND = 40

cdef double NEAR = tune("NEAR", 0.9)  # a zero is swept if its gradient is past this share of its threshold
cdef double OPTIMISM = tune("OPT", 2.0)  # the gradients that a sweep meets overstate the gap that it leaves by at least this factor
cdef double ANDERSON_RIDGE = 1e-10  # the recent steps are often nearly parallel


@cython.final
cdef class ResidualSolver:
    cdef WorkingSet working
    cdef Py_ssize_t length  # of a lazy vector
    cdef Buffer vectors  # MEMORY past residuals, the current one, a trial, and the previous alpha's
    cdef double* residual
    cdef double* trial
    cdef Buffer history  # MEMORY past coefficient vectors, then their steps, then a trial, over the members
    cdef double[MEMORY][MEMORY] products  # of the steps
    cdef double* before  # by slot: the coefficients before the last sweep
    cdef Py_ssize_t* members  # the slots being swept
    cdef Py_ssize_t n_members
    cdef double seconds  # a guess at the time spent, for the caller to reset
    cdef bint knows_residual
    cdef double alpha  # for which `residual` is a solution's, or NaN
    cdef double previous_alpha  # likewise, for `previous_residual` and the working set's `previous`
    cdef double* previous_residual
    cdef Py_ssize_t sweeps

    def __cinit__(self, WorkingSet working):
        cdef Py_ssize_t stride = padded(working.design.n_features)
        self.working, self.length = working, working.design.n_rows + 1
        self.residual = working.arena.reserve(&self.vectors, (MEMORY + 3) * self.length) + MEMORY * self.length
        self.trial, self.previous_residual = self.residual + self.length, self.residual + 2 * self.length
        self.before = working.arena.take(2 * stride)
        self.members = <Py_ssize_t*>self.before + stride
        self.alpha = self.previous_alpha = NAN

    cdef void restart(self, bint forgets) noexcept nogil:
        """Others may have changed the working set's coefficients and, if it `forgets`, its previous ones."""
        self.knows_residual = False
        if forgets:
            self.alpha = self.previous_alpha = NAN

    cdef Py_ssize_t solve(self, double alpha, double goal, Py_ssize_t most_rounds, double most_seconds) except -1 nogil:
        """Bring the working set's duality gap down to `goal`, from a current gradient. Return the rounds."""
        cdef Py_ssize_t rounds = 0, size = self.working.chosen.size
        if not self.knows_residual:
            self.working.find_residual(self.residual)
            self.knows_residual = True
        self.choose_members(False)
        if alpha < self.alpha:
            self.follow_path(alpha)
        self.alpha = alpha
        while True:
            rounds += 1
            self.relax(OPTIMISM * goal, False)
            self.choose_members(True)  # the gap closes only once these are optimal to rounding
            self.relax(goal, True)
            self.working.find_gradient(self.residual)
            if (
                self.working.gap(self.working.coef, size, lazy_square(self.residual, self.working.design)) <= 0.99 * goal
                or rounds >= most_rounds or self.seconds > most_seconds
            ):
                return rounds
            self.choose_members(False)

    cdef void choose_members(self, bint only_unpenalized) noexcept nogil:
        cdef Py_ssize_t slot
        cdef const Penalty* penalty = &self.working.penalty
        self.n_members = 0
        for slot in range(self.working.chosen.size):
            if is_unpenalized(penalty, slot) or not only_unpenalized and (
                self.working.is_held(slot) or pull(penalty, slot, self.working.gradient[slot]) > NEAR * penalty.l1[slot]
            ):
                self.members[self.n_members] = slot
                self.n_members += 1

    cdef int follow_path(self, double alpha) except -1 nogil:
        """Try the point at `alpha` on the line through the last two solutions."""
        cdef Py_ssize_t i, slot
        cdef double* blend = self.working.arena.reserve(&self.history, self.n_members)
        cdef double reach = (self.alpha - alpha) / (self.previous_alpha - self.alpha)
        cdef bint is_known = reach > 0
        if is_known:
            for i in range(self.n_members):
                slot = self.members[i]
                blend[i] = self.working.coef[slot] + reach * (self.working.coef[slot] - self.working.previous[slot])
            for i in range(self.length):
                self.trial[i] = self.residual[i] + reach * (self.residual[i] - self.previous_residual[i])
        copy(self.working.chosen.size, self.working.coef, self.working.previous)
        copy(self.length, self.residual, self.previous_residual)
        self.previous_alpha = self.alpha
        if is_known:
            self.try_point(blend, lazy_square(self.residual, self.working.design))
        return 0

    cdef int relax(self, double goal, bint to_rounding) except -1 nogil:
        """Sweep the members until the gradients met on the way suggest that the gap has closed."""
        cdef Py_ssize_t i, sweeps, size = self.working.chosen.size
        cdef double square
        self.working.arena.reserve(&self.history, (2 * MEMORY + 1) * self.n_members)
        for sweeps in range(SWEEPS_A_ROUND):
            self.working.team.checkpoint()
            copy(size, self.working.coef, self.before)
            if not self.sweep():
                break
            self.sweeps += 1
            square = lazy_square(self.residual, self.working.design)
            self.extrapolate(sweeps, square)
            if not to_rounding:
                for i in range(self.n_members):
                    if is_unpenalized(&self.working.penalty, self.members[i]):
                        self.working.gradient[self.members[i]] = 0
                if self.working.gap(self.before, size, square) <= goal:
                    break
        return 0

    cdef bint sweep(self) noexcept nogil:
        """Minimize over each member once, keeping residual = y - A @ coef current. Return whether any moved."""
        cdef Py_ssize_t i, slot
        cdef double* coef = self.working.coef
        cdef double* gradient = self.working.gradient
        cdef const double* square = self.working.square
        cdef const Column* column
        cdef double updated, rounding = self.working.rounding()
        cdef bint moved = False
        for i in range(self.n_members):
            slot = self.members[i]
            column = &self.working.chosen.columns[slot]
            gradient[slot] = column_dot(column, self.residual, self.working.design)
            self.seconds += self.working.design.seconds_per_entry * column.count
            if self.working.violates(slot, rounding):
                updated = minimize_coordinate(
                    &self.working.penalty, slot, gradient[slot] + square[slot] * coef[slot], square[slot]
                )
                column_add(column, coef[slot] - updated, self.residual, self.working.design)
                coef[slot], moved = updated, True
        return moved

    cdef void extrapolate(self, Py_ssize_t sweeps, double square) noexcept nogil:
        """Try the affine combination of the last sweeps' results whose steps cancel best."""
        cdef Py_ssize_t i, k, slot, n = self.n_members, newest = sweeps % MEMORY, count = min(sweeps + 1, MEMORY)
        cdef double* coefs = self.history.data
        cdef double* steps = coefs + MEMORY * n
        cdef double* blend = steps + MEMORY * n
        cdef double[MEMORY] weights
        for i in range(n):
            slot = self.members[i]
            coefs[newest * n + i] = self.working.coef[slot]
            steps[newest * n + i] = (self.working.coef[slot] - self.before[slot]) * self.working.norm[slot]
        copy(self.length, self.residual, self.vectors.data + newest * self.length)
        for k in range(count):
            self.products[k][newest] = self.products[newest][k] = dot(n, steps + k * n, steps + newest * n)
        if count > 1 and self.find_weights(count, weights):
            gemm(b"N", b"N", n, 1, count, 1, coefs, n, weights, count, 0, blend, n)
            clear(self.length, self.trial)
            for k in range(count):
                axpy(self.length, weights[k], self.vectors.data + k * self.length, self.trial)
            self.try_point(blend, square)

    cdef bint find_weights(self, Py_ssize_t count, double* weights) noexcept nogil:
        """Minimize weights @ products @ weights, with a sum of 1."""
        cdef double[MEMORY * MEMORY] lower
        cdef double total = 0
        cdef Py_ssize_t k
        copy(MEMORY * MEMORY, &self.products[0][0], lower)
        for k in range(count):
            weights[k] = 1
            lower[k * MEMORY + k] *= 1 + ANDERSON_RIDGE
        if not cholesky(count, lower, MEMORY):
            return False
        solve_lower(b"N", count, lower, MEMORY, weights)
        solve_lower(b"T", count, lower, MEMORY, weights)
        for k in range(count):
            total += weights[k]
        for k in range(count):
            weights[k] /= total
        return True

    cdef void try_point(self, double* blend, double square) noexcept nogil:
        """Move the members to `blend`, whose residual is in `trial`, if that keeps their signs and is no worse."""
        cdef Py_ssize_t i, slot
        cdef const Penalty* penalty = &self.working.penalty
        cdef double* coef = self.working.coef
        cdef double allowed, rise = 0
        for i in range(self.n_members):
            slot = self.members[i]
            allowed = clip(blend[i], penalty.low[slot], penalty.high[slot])
            if penalty.l1[slot] > 0 and (coef[slot] == 0 or (allowed > 0) != (coef[slot] > 0)):
                allowed = 0
            if allowed != blend[i]:
                column_add(&self.working.chosen.columns[slot], blend[i] - allowed, self.trial, self.working.design)
                blend[i] = allowed
            rise += penalty_of(penalty, slot, allowed) - penalty_of(penalty, slot, coef[slot])
        if rise + (lazy_square(self.trial, self.working.design) - square) / 2 <= 16 * DBL_EPSILON * square:
            self.residual, self.trial = self.trial, self.residual
            for i in range(self.n_members):
                coef[self.members[i]] = blend[i]
