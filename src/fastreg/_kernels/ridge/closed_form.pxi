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
        cdef Py_ssize_t j, first, size = gram.shape[0], stride = padded(size)
        cdef Matrix border = Matrix(NULL, 0, 0, stride, False)
        self.size, self.team, self.arena, self.amplification = size, team, Arena(), INFINITY
        self.scales = self.arena.take(stride * (1 + size + min(size, <Py_ssize_t>FACTOR_BLOCK)))
        self.lower, border.data = Square(self.scales + stride, stride), self.scales + stride * (1 + size)
        with nogil:
            for j in range(size):
                self.scales[j] = 1 / sqrt(gram[j, j] + ridge[j]) if used[j] and gram[j, j] + ridge[j] > 0 else 0
            for first from 0 <= first < size by FACTOR_BLOCK:
                border.rows = min(first + FACTOR_BLOCK, size)
                border.columns = border.rows - first
                for j in range(first, border.rows):
                    self.scale_column(&gram[j, 0], j, not used[j], border.data + (j - first) * stride)
                if not append_rows(team, self.lower, first, border):
                    break
            else:
                self.estimate_amplification(border.data)

    cdef void scale_column(self, const double* column, Py_ssize_t j, bint unused, double* out) noexcept nogil:
        cdef Py_ssize_t i
        cdef const double* scales = self.scales
        for i in range(j):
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
