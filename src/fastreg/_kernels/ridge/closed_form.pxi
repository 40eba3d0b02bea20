# Ridge in closed form: (gram + diag(ridge)) @ w = A.T @ y, or the same system over rows for the dual.

cimport cython

cdef enum:
    INVERSE_ITERATIONS = 3  # enough to find the least eigenvalue's order of magnitude


@cython.final
cdef class RidgeSystem:
    """The Cholesky factor of gram + diag(ridge), scaled to a unit diagonal. Unknowns not `used` stay at zero."""
    cdef readonly double amplification  # of rounding errors: about 1 / the least eigenvalue; inf if singular
    cdef Py_ssize_t size
    cdef double* scales
    cdef Square lower
    cdef Arena arena
    cdef Team team

    def __cinit__(self, const double[:, :] gram, const double[::1] ridge, const unsigned char[::1] used, Team team):
        cdef Py_ssize_t j, size = gram.shape[0], stride = padded(size)
        self.size, self.team, self.arena, self.amplification = size, team, Arena(), INFINITY
        self.scales = self.arena.take(stride * (2 + size))
        self.lower = Square(self.scales + 2 * stride, stride)
        with nogil:
            for j in range(size):
                self.scales[j] = 1 / sqrt(gram[j, j] + ridge[j]) if used[j] and gram[j, j] + ridge[j] > 0 else 0
            for j in range(size):
                self.scale_column(&gram[j, 0], j, not used[j])
            if factor_in_place(team, self.lower, size):
                self.estimate_amplification(self.scales + stride)

    cdef void scale_column(self, const double* column, Py_ssize_t j, bint unused) noexcept nogil:
        cdef Py_ssize_t i
        cdef const double* scales = self.scales
        cdef double* out = self.lower.data + j * self.lower.stride
        for i in range(j + 1, self.size):
            out[i] = column[i] * scales[i] * scales[j]
        out[j] = unused or scales[j] > 0

    cdef int estimate_amplification(self, double* probe) except -1 nogil:
        cdef Py_ssize_t i
        cdef double length
        for i in range(self.size):
            probe[i] = arbitrary(i)
        for _ in range(INVERSE_ITERATIONS):
            length = sqrt(dot(self.size, probe, probe))
            for i in range(self.size):
                probe[i] /= length
            solve_factored(self.team, self.lower, Matrix(probe, self.size, 1, self.size, False))
        self.amplification = sqrt(dot(self.size, probe, probe))
        return 0

    def solve(self, const double[:, :] sides):
        """The solution for each row of `sides`."""
        cdef Py_ssize_t j, k, size = self.size, count = sides.shape[0]
        result = empty((count, size))
        cdef double* x = address(result)
        with nogil:
            for k in range(count):
                for j in range(size):
                    x[k * size + j] = sides[k, j] * self.scales[j]
            solve_factored(self.team, self.lower, Matrix(x, size, count, size, False))
            for k in range(count):
                for j in range(size):
                    x[k * size + j] *= self.scales[j]
        return result
