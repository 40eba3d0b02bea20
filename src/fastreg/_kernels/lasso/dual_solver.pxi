# The inner solver for more columns than rows, all with an L2 penalty: Newton's method on the dual of penalty.pxi.
#
# A dual point u sets each coefficient: w_j maximizes (A_j @ u) * w - h_j(w). The dual's gradient is then the `misfit`
# y - A @ w - u. That is piecewise linear in u, so a step that keeps to one piece ends at the solution.

cimport cython

cdef double FLAT_ENOUGH = 0.05  # a line search ends once the slope is down to this share

cdef enum:
    MOST_DUAL_STEPS = 150
    MOST_TRIALS = 60  # in a line search


@cython.final
cdef class DualSolver:
    cdef WorkingSet working
    cdef RowFactor factor
    # Lazy vectors:
    cdef double* point
    cdef double* previous_point
    cdef double* misfit
    cdef double* direction  # the working set's gradient stands for A.T @ direction
    # By slot:
    cdef double* correlations  # A.T @ point
    cdef double* landing  # the coefficients, at the length last tried
    cdef double* start
    cdef double alpha, previous_alpha  # that those two points are for, or 0
    cdef bint gave_up

    def __cinit__(self, WorkingSet working):
        cdef Py_ssize_t stride = padded(working.design.n_features), length = padded(working.design.n_rows + 1)
        self.working, self.factor = working, RowFactor(working)
        self.point = working.arena.take(4 * length + 3 * stride)
        self.previous_point, self.misfit = self.point + length, self.point + 2 * length
        self.direction, self.correlations = self.point + 3 * length, self.point + 4 * length
        self.landing, self.start = self.correlations + stride, self.correlations + 2 * stride

    cdef int solve(self, double alpha, double goal, bint rough) except -1 nogil:
        """Solve to rounding, or to a gap of `goal` if the solution is large or may be `rough`.

        If it gives up far from the solution, the coefficients stay as they were.
        """
        cdef Py_ssize_t slot, n = self.working.design.n_rows, size = self.working.chosen.size
        cdef double previous, square = INFINITY, heft = 0
        cdef bint kept_to_piece = False
        for slot in range(size):  # the gap is at most heft * |misfit|**2 / 2
            heft += self.working.square[slot] / self.working.penalty.l2[slot]
        self.gave_up = not heft < INFINITY
        if self.gave_up:
            return 0
        copy(size, self.working.coef, self.start)
        self.begin(alpha)
        for _ in range(MOST_DUAL_STEPS):
            self.find_misfit()
            previous, square = square, dot(n, self.misfit, self.misfit)
            if sqrt(square) <= self.working.rounding():
                return 0
            if heft * square <= 2 * goal and (rough or self.working.support_size() > EXACT_SUPPORT):
                return 0
            if kept_to_piece and not square < previous / 4:
                self.gave_up = True
                return 0
            if not self.factor.update(alpha):
                break
            copy(n + 1, self.misfit, self.direction)
            self.factor.solve(self.direction)
            self.working.design.centre(self.direction)
            self.working.find_gradient(self.direction)
            kept_to_piece = self.advance()
        self.gave_up = True
        copy(size, self.start, self.working.coef)
        return 0

    cdef int begin(self, double alpha) except -1 nogil:
        """Go to the best multiple of a forecast."""
        cdef Py_ssize_t n = self.working.design.n_rows, size = self.working.chosen.size
        self.forecast(alpha)
        self.working.design.centre(self.direction)
        self.working.find_gradient(self.direction)
        clear(n + 1, self.point)
        clear(size, self.correlations)
        clear(size, self.working.coef)
        copy(n, self.working.target.values, self.misfit)
        self.advance()
        return 0

    cdef void forecast(self, double alpha) noexcept nogil:
        """Set the direction: from the last points, since point / alpha moves smoothly, or else to the residual."""
        cdef Py_ssize_t n = self.working.design.n_rows
        cdef double reach = log(self.alpha / alpha) / log(self.previous_alpha / self.alpha)
        reach = reach if 0 < reach <= FURTHEST_REACH else 0
        if self.alpha:
            clear(n + 1, self.direction)
            axpy(n, (1 + reach) * alpha / self.alpha, self.point, self.direction)
            axpy(n if reach else 0, -reach * alpha / self.previous_alpha, self.previous_point, self.direction)
            copy(n, self.point, self.previous_point)
        else:
            self.working.find_residual(self.direction)
            settle(self.direction, self.working.design)
        self.alpha, self.previous_alpha = alpha, self.alpha

    cdef void find_misfit(self) noexcept nogil:
        self.working.find_residual(self.misfit)
        axpy(self.working.design.n_rows, -1, self.point, settle(self.misfit, self.working.design))
        self.working.design.centre(self.misfit)

    cdef bint advance(self) noexcept nogil:
        """Move to the dual's top along the direction. Return whether it kept to a piece."""
        cdef Py_ssize_t slot, crossings = 0, n = self.working.design.n_rows, size = self.working.chosen.size
        cdef const double* rates = self.working.gradient
        cdef const double* coef = self.working.coef
        cdef const double* landing = self.landing
        cdef Penalty penalty = self.working.penalty
        cdef double rise = dot(n, self.direction, self.misfit), bend = dot(n, self.direction, self.direction)
        cdef double slope, length = 1, shortest = 0, longest = 2 * rise / bend
        if not rise > 0:
            return False
        for _ in range(MOST_TRIALS):
            slope = rise - length * bend - self.try_length(length)
            if fabs(slope) <= FLAT_ENOUGH * rise:
                break
            shortest, longest = length if slope > 0 else shortest, longest if slope > 0 else length
            length += slope / (bend + self.penalty_bend())
            length = length if shortest < length < longest else (shortest + longest) / 2
        else:
            self.try_length(length)
        axpy(n, length, self.direction, self.point)
        axpy(size, length, rates, self.correlations)
        for slot in range(size):
            crossings += (landing[slot] != coef[slot]) & (not stays_free(&penalty, slot, coef[slot], landing[slot]))
        copy(size, landing, self.working.coef)
        return crossings == 0

    cdef double try_length(self, double length) noexcept nogil:
        """Fill `landing`. Return by how much the coefficients' move lowers the dual's slope."""
        cdef Py_ssize_t slot, size = self.working.chosen.size
        cdef const double* rates = self.working.gradient
        cdef const double* coef = self.working.coef
        cdef const double* correlations = self.correlations
        cdef double* landing = self.landing
        cdef double* step = self.working.scratch
        cdef Penalty penalty = self.working.penalty
        cdef double end, moved
        for slot in range(size):
            landing[slot] = minimize_coordinate(&penalty, slot, correlations[slot] + length * rates[slot], 0)
        for slot in range(size):  # l1 has cancelled some digits of those, which a move from the coefficient keeps
            end = landing[slot]
            moved = confine(&penalty, slot, end, coef[slot] + length * rates[slot] / penalty.l2[slot])
            landing[slot] = moved if stays_free(&penalty, slot, coef[slot], end) else end
        for slot in range(size):
            step[slot] = landing[slot] - coef[slot]
        return dot(size, rates, step)

    cdef double penalty_bend(self) noexcept nogil:
        """The free columns' share of the dual's curvature along the direction, at the `landing`."""
        cdef Py_ssize_t slot, size = self.working.chosen.size
        cdef const double* rates = self.working.gradient
        cdef const double* landing = self.landing
        cdef double* speeds = self.working.scratch
        cdef Penalty penalty = self.working.penalty
        for slot in range(size):
            speeds[slot] = rates[slot] / penalty.l2[slot] * is_free(&penalty, slot, landing[slot])
        return dot(size, rates, speeds)


cdef inline bint stays_free(const Penalty* penalty, Py_ssize_t j, double start, double end) noexcept nogil:
    return is_free(penalty, j, start) & is_free(penalty, j, end) & ((penalty.l1[j] == 0) | ((start > 0) == (end > 0)))
