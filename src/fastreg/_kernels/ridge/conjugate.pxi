# Ridge by preconditioned conjugate gradients, for sparse data whose Gram matrix would cost too much.

cimport cython


@cython.final
cdef class ConjugateGradients:
    """Minimize |y - A @ w|**2 / 2 + ridge @ w**2 / 2. An unknown whose `preconditioner` is 0 stays at zero."""
    cdef Design design
    cdef Team team
    cdef Arena arena
    cdef object inputs  # keeps the arrays alive
    cdef const double* y
    cdef const double* preconditioner
    cdef Penalty penalty
    cdef double* norms
    cdef double* gradient  # A.T @ residual
    cdef double* direction
    cdef double* scratch
    cdef double* residual
    cdef double* image  # A @ direction

    def __cinit__(self, Design design, y, ridge, preconditioner, Team team):
        cdef Py_ssize_t j, p = design.n_features
        self.design, self.team, self.arena, self.inputs = design, team, Arena(), (y, ridge, preconditioner)
        self.y, self.preconditioner = address(y), address(preconditioner)
        cdef double* block = self.arena.take(7 * p + 2 * design.n_rows)
        self.penalty = Penalty(block, address(ridge), block + p, block + 2 * p)
        self.norms, self.gradient, self.direction = block + 3 * p, block + 4 * p, block + 5 * p
        self.scratch, self.residual, self.image = block + 6 * p, block + 7 * p, block + 7 * p + design.n_rows
        for j in range(p):
            self.penalty.high[j] = INFINITY if self.preconditioner[j] else 0
            self.penalty.l1[j], self.penalty.low[j], self.norms[j] = 0, -self.penalty.high[j], norm(design.lengths[j])

    def solve(self, double[::1] coef, double goal, Py_ssize_t most_steps):
        """Improve `coef` in place until its duality gap is at most `goal`. Return the gap and the steps taken."""
        cdef Py_ssize_t steps = 0
        cdef double gap
        with nogil:
            gap = self.restart(&coef[0])
            while not gap <= goal and steps < most_steps:
                steps += self.descend(&coef[0], goal, most_steps - steps)
                gap = self.restart(&coef[0])  # the certificate must not rest on a residual that may have drifted
        return gap, steps

    cdef double restart(self, double* coef) except? -1 nogil:
        cdef Py_ssize_t n = self.design.n_rows, p = self.design.n_features
        copy(n, self.y, self.residual)
        if dot(p, coef, coef) != 0:
            self.design.apply(Matrix(coef, p, 1, p, False), self.image, self.arena, self.team)
            axpy(n, -1, self.image, self.residual)
        self.find_gradient()
        return self.gap(coef)

    cdef int find_gradient(self) except -1 nogil:
        cdef Py_ssize_t n = self.design.n_rows
        copy(n, self.residual, self.image)
        self.design.centre(self.image)
        return self.design.correlate(Matrix(self.image, n, 1, n, False), self.gradient, NULL, self.arena, self.team)

    cdef double gap(self, const double* coef) noexcept nogil:
        cdef Py_ssize_t j, n = self.design.n_rows, p = self.design.n_features
        for j in range(p):
            self.scratch[j] = fabs(coef[j])
        cdef double rounding = LENIENCE * gradient_rounding(dot(p, self.scratch, self.norms), n, dot(n, self.y, self.y))
        cdef Point point = Point(p, coef, self.gradient, self.norms, rounding, dot(n, self.residual, self.residual))
        return duality_gap(&self.penalty, point, self.scratch)

    cdef Py_ssize_t descend(self, double* coef, double goal, Py_ssize_t most_steps) except -1 nogil:
        cdef Py_ssize_t j, steps = 0, n = self.design.n_rows, p = self.design.n_features
        cdef const double* ridge = self.penalty.l2
        cdef const double* preconditioner = self.preconditioner
        cdef double* slope = self.gradient
        cdef double* scaled = self.scratch
        cdef double* direction = self.direction
        cdef double gap, momentum, length, previous, decrement = INFINITY, next_look = INFINITY
        clear(p, direction)
        while True:
            for j in range(p):
                slope[j] -= ridge[j] * coef[j]
                scaled[j] = preconditioner[j] * slope[j]
            previous, decrement = decrement, dot(p, slope, scaled)
            momentum, steps = decrement / previous, steps + 1
            for j in range(p):
                direction[j] = scaled[j] + momentum * direction[j]
                scaled[j] = ridge[j] * direction[j]
            self.design.apply(Matrix(direction, p, 1, p, False), self.image, self.arena, self.team)
            length = dot(p, slope, direction) / (dot(n, self.image, self.image) + dot(p, scaled, direction))
            if not 0 < length < INFINITY:
                return steps
            axpy(p, length, direction, coef)
            axpy(n, -length, self.image, self.residual)
            if steps == most_steps:
                return steps
            self.find_gradient()
            if decrement < next_look or steps % 8 == 0:  # the gap falls about as the decrement does, and costs more
                gap = self.gap(coef)
                if gap <= 0.9 * goal:
                    return steps
                next_look = decrement * max(2 * goal / gap, 1e-2)
