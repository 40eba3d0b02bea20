# The lasso's certificate, for the iterative ridge solvers.

cimport cython


@cython.final
cdef class RidgeCertificate:
    """The duality gap of |y - A @ w|**2 / 2 + ridge @ w**2 / 2, over the unknowns whose `preconditioner` is not 0."""
    cdef Design design
    cdef Penalty penalty
    cdef double* norms
    cdef double* scratch
    cdef double target_square
    cdef object arrays  # keeps them alive

    def __cinit__(self, Design design, double target_square, ridge, const double[::1] preconditioner):
        cdef Py_ssize_t j, p = design.n_features
        self.design, self.target_square, self.arrays = design, target_square, (ridge, empty(5 * p))
        cdef double* block = address(self.arrays[1])
        self.penalty = Penalty(block, address(ridge), block + p, block + 2 * p)
        self.norms, self.scratch = block + 3 * p, block + 4 * p
        for j in range(p):
            self.penalty.high[j] = INFINITY if preconditioner[j] else 0
            self.penalty.l1[j], self.penalty.low[j], self.norms[j] = 0, -self.penalty.high[j], norm(design.lengths[j])

    cdef double gap(self, const double* coef, const double* gradient, double residual_square) noexcept nogil:
        cdef Py_ssize_t j, p = self.design.n_features
        for j in range(p):
            self.scratch[j] = fabs(coef[j])
        cdef double bulk = dot(p, self.scratch, self.norms)
        cdef double rounding = gradient_rounding(bulk, self.design.n_rows, self.target_square)
        cdef Point point = Point(p, coef, gradient, self.norms, LENIENCE * rounding, squared_misfit(residual_square))
        return duality_gap(&self.penalty, point, self.scratch)
