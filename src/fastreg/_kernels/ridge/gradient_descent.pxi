# Ridge by gradient descent with Nesterov's momentum, on all rows or on minibatches.
#
# The loss is |y - A @ w|**2 / 2 + ridge @ w**2 / 2, its Hessian is H, and "slope" is minus its gradient. A step is
#
#     direction = preconditioner * slope(w + momentum * velocity)
#     velocity  = momentum * velocity + rate * direction
#     w        += velocity
#
# An automatic rate is 1 / the steepest curvature yet met along a direction, so it never overshoots.

cimport cython

cdef enum:
    FRESH_STEPS = 64  # steps for which the slope is updated rather than recomputed

cdef double DIVERGED = 1e3  # a loss this many times the first will not come back


@cython.final
cdef class GradientDescent:
    """Moves `coef` and `velocity` in place. A `rate` or `momentum` below 0 is automatic.

    `drift` is one more row of A, which accounts for columns that are centred on other rows' means.
    """
    cdef public double steepest
    cdef public Py_ssize_t streak  # steps since the momentum was last reset
    cdef readonly double loss
    cdef readonly bint diverged
    cdef Design design
    cdef Team team
    cdef Arena arena
    cdef RidgeCertificate certificate
    cdef const double[::1] correlations, drift, ridge, preconditioner
    cdef double[::1] coef, velocity
    cdef double target_square, rate, momentum, most_loss
    cdef double* slope
    cdef double* direction
    cdef double* curved  # H @ direction
    cdef double* swerve  # H @ velocity
    cdef double* image  # A @ a vector

    def __cinit__(self, Design design, tuple target, tuple metric, tuple position, tuple step, Team team):
        cdef Py_ssize_t p = design.n_features
        self.design, self.team, self.arena = design, team, Arena()
        self.correlations, self.target_square, self.drift = target
        self.ridge, self.preconditioner = metric
        self.coef, self.velocity = position
        self.rate, self.momentum = step
        self.certificate = RidgeCertificate(design, self.target_square, *metric)
        self.slope = self.arena.take(4 * p + design.n_rows * design.has_rows)
        self.direction, self.curved = self.slope + p, self.slope + 2 * p
        self.swerve, self.image = self.slope + 3 * p, self.slope + 4 * p
        with nogil:
            self.refresh()
        self.most_loss = DIVERGED * max(self.loss, self.target_square)

    cdef int apply_hessian(self, const double* vector, double* out) except -1 nogil:
        cdef Py_ssize_t j, p = self.design.n_features
        cdef double along = dot(p, &self.drift[0], vector)
        if dot(p, vector, vector) == 0:
            clear(p, out)
            return 0
        self.design.apply_gram(vector, out, self.image, self.arena, self.team)
        for j in range(p):
            out[j] += self.ridge[j] * vector[j] + along * self.drift[j]
        return 0

    cdef int refresh(self) except -1 nogil:
        cdef Py_ssize_t j
        self.apply_hessian(&self.coef[0], self.slope)
        for j in range(self.design.n_features):
            self.slope[j] = self.correlations[j] - self.slope[j]
        self.find_loss()
        return 0

    cdef void find_loss(self) noexcept nogil:
        cdef Py_ssize_t p = self.design.n_features
        self.loss = (
            self.target_square - dot(p, &self.coef[0], &self.correlations[0]) - dot(p, &self.coef[0], self.slope)
        ) / 2
        self.loss = 0 if self.loss < 0 else self.loss
        self.diverged |= self.most_loss > 0 and not self.loss <= self.most_loss

    cpdef double gap(self) noexcept:
        return self.find_gap()

    cdef double find_gap(self) noexcept nogil:
        cdef Py_ssize_t j
        cdef double square = 2 * self.loss
        for j in range(self.design.n_features):
            self.curved[j] = self.slope[j] + self.ridge[j] * self.coef[j]
            square -= self.ridge[j] * self.coef[j] * self.coef[j]
        return self.certificate.gap(&self.coef[0], self.curved, max(square, 0.0))

    cdef double relative_slope(self) noexcept nogil:
        """The slope's length as a share of that at zero, with columns scaled to unit length."""
        cdef Py_ssize_t j
        cdef double now = 0, first = 0
        for j in range(self.design.n_features):
            if self.design.lengths[j] > 0:
                now += self.slope[j] * self.slope[j] / self.design.lengths[j]
                first += self.correlations[j] * self.correlations[j] / self.design.lengths[j]
        return sqrt(now / first) if now else 0

    cdef double aim(self, const double* slope) noexcept nogil:
        """Set the direction, and return its product with the slope."""
        cdef Py_ssize_t j
        for j in range(self.design.n_features):
            self.direction[j] = self.preconditioner[j] * slope[j]
        return dot(self.design.n_features, self.direction, slope)

    cdef double move(self, double momentum, double curvature, double damping) noexcept nogil:
        """Take the step, and return its rate."""
        cdef Py_ssize_t j
        self.steepest = curvature if curvature > self.steepest else self.steepest
        cdef double rate = self.rate if self.rate > 0 else damping / self.steepest
        for j in range(self.design.n_features):
            self.velocity[j] = momentum * self.velocity[j] + rate * self.direction[j]
            self.coef[j] += self.velocity[j]
        return rate

    def descend(self, double[::1] losses, double tol, bint by_gap):
        """Step on all rows, noting each loss, until the gap or the relative slope is under `tol`.

        Return the steps taken, and what is left of that measure.
        """
        cdef Py_ssize_t steps = 0
        cdef double left = INFINITY
        with nogil:
            self.apply_hessian(&self.velocity[0], self.swerve)
            while steps < losses.shape[0] and not (left <= tol or self.diverged):
                self.step()
                losses[steps], steps = self.loss, steps + 1
                left = self.distance(by_gap)
                if left <= tol or steps % FRESH_STEPS == 0:
                    self.refresh()
                    left = self.distance(by_gap)
                self.team.report(1)
                self.team.checkpoint()
        return steps, left

    cdef inline double distance(self, bint by_gap) noexcept nogil:
        return 2 * self.find_gap() / (self.target_square or 1) if by_gap else self.relative_slope()

    cdef int step(self) except -1 nogil:
        cdef Py_ssize_t j, p = self.design.n_features
        cdef double momentum = self.momentum if self.momentum >= 0 else self.streak / (self.streak + 3.0)
        axpy(p, -momentum, self.swerve, self.slope)
        cdef double descent = self.aim(self.slope)
        self.apply_hessian(self.direction, self.curved)
        cdef double curvature = dot(p, self.direction, self.curved) / descent, rate = self.move(momentum, curvature, 1)
        self.diverged |= rate * curvature > 2 + 1e-9
        self.streak = self.streak + 1 if dot(p, self.slope, &self.velocity[0]) > 0 else 0  # reset on going uphill
        for j in range(p):
            self.slope[j] -= rate * self.curved[j]
            self.swerve[j] = momentum * self.swerve[j] + rate * self.curved[j]
        self.find_loss()
        return 0

    def run_epoch(self, RowReader rows, const Py_ssize_t[::1] order, Py_ssize_t batch_size, double damping):
        """Step on each minibatch, as if its rows stood for all. An automatic rate is multiplied by `damping`."""
        cdef Py_ssize_t j, start, size, n = order.shape[0], p = self.design.n_features
        cdef double descent, curvature, momentum = max(self.momentum, 0.0)
        cdef double* ahead = self.swerve
        with nogil:
            for start from 0 <= start < n by batch_size:
                size = min(batch_size, n - start)
                for j in range(p):
                    ahead[j] = self.coef[j] + momentum * self.velocity[j]
                    self.slope[j] = -self.ridge[j] * ahead[j]
                rows.add_slope(&order[start], size, ahead, <double>n / size, self.slope)
                descent, curvature = self.aim(self.slope), 0
                if self.rate < 0:
                    curvature = rows.square(&order[start], size, self.direction) * n / size
                    for j in range(p):
                        curvature += self.ridge[j] * self.direction[j] * self.direction[j]
                self.move(momentum, curvature / descent, damping)
                self.team.checkpoint()
            self.refresh()
