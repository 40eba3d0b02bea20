# Ridge in closed form: (gram + alpha * diag(weights)) @ w = A.T @ y, or the same system over rows for the dual.

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport ceil, log

# By how much a factor may amplify rounding errors:
HARMLESS = 30  # and still be within a digit of QR
CAN_BE_REFINED = 1e10

cdef enum:
    INVERSE_ITERATIONS = 3  # enough to find the least eigenvalue's order of magnitude


cdef row_dots(first, second, double scale=1):
    """The size of each row's product with its fellow, for two contiguous matrices."""
    cdef Py_ssize_t k, size = first.shape[1]
    cdef const double* a = address(first)
    cdef const double* b = address(second)
    result = empty(len(first))
    cdef double* out = address(result)
    for k in range(len(first)):
        out[k] = scale * fabs(dot(size, a + k * size, b + k * size))
    return result


@cython.final
cdef class RidgeSystem:
    """The Cholesky factor of that matrix, scaled to a unit diagonal. Unknowns not `used` stay at zero."""
    # Of rounding errors: about 1 / the least eigenvalue, and inf if singular. Until it `is_estimated`, an upper bound.
    cdef double amplification
    cdef bint is_estimated
    cdef const char* is_used
    cdef Py_ssize_t size
    cdef const double[:, :] gram  # symmetric, with contiguous rows
    cdef double* ridge
    cdef double* scales
    cdef Square lower
    cdef Arena arena
    cdef Team team

    def __init__(self, const double[:, :] gram, double alpha, weights, used, Team team):
        self.factor(gram, alpha, address(weights), <char*>address(used), team)

    cdef int factor(
        self, const double[:, :] gram, double alpha, const double* weights, const char* is_used, Team team
    ) except -1:
        """NULL stands for weights of 1, and for every unknown being used."""
        cdef Py_ssize_t j, size = gram.shape[0], stride = padded(size)
        cdef double least = 1, seconds = SECONDS_PER_CELL * size * size
        self.size, self.team, self.arena, self.is_used = size, team, Arena(), is_used
        self.gram, self.scales = gram, self.arena.take(stride * (3 + size))
        self.ridge, self.lower = self.scales + stride, Square(self.scales + 3 * stride, stride)
        with nogil:
            for j in range(size):
                self.ridge[j] = alpha * weights[j] if weights else alpha
                self.scales[j] = gram[j, j] + self.ridge[j]
                self.scales[j] = 1 / sqrt(self.scales[j]) if (not is_used or is_used[j]) and self.scales[j] > 0 else 0
                least = min(least, self.ridge[j] * self.scales[j] ** 2) if self.scales[j] else least
            team.run(scale_columns, <void*>self, blocks_in(size, SOLVE_BLOCK), seconds)
            self.is_estimated = not factor_in_place(team, self.lower, size)
            self.amplification = INFINITY if self.is_estimated else 1 / least
        return 0

    cdef void scale_column(self, Py_ssize_t j) noexcept nogil:
        cdef Py_ssize_t i
        cdef const double* column = &self.gram[j, 0]
        cdef const double* scales = self.scales
        cdef double* out = self.lower.data + j * self.lower.stride
        for i in range(j + 1, self.size):
            out[i] = column[i] * scales[i] * scales[j]
        out[j] = scales[j] > 0 or (self.is_used != NULL and not self.is_used[j])

    cpdef bint amplifies_within(self, double most) except -1:
        """Whether it amplifies rounding errors by no more than this."""
        if not (self.is_estimated or self.amplification <= most):
            with nogil:
                self.estimate_amplification()
        return self.amplification <= most

    cdef int estimate_amplification(self) except -1 nogil:
        cdef Py_ssize_t i
        cdef double* probe = self.scales + 2 * self.lower.stride
        cdef double length
        for i in range(self.size):
            probe[i] = arbitrary(i)
        for _ in range(INVERSE_ITERATIONS):
            length = sqrt(dot(self.size, probe, probe))
            for i in range(self.size):
                probe[i] /= length
            solve_factored(self.team, self.lower, Matrix(probe, self.size, 1, self.size, False))
        self.amplification, self.is_estimated = sqrt(dot(self.size, probe, probe)), True
        return 0

    @property
    def refining_steps(self):
        """Each solve leaves about this share of the error before it: amplification * epsilon, with a margin."""
        if self.amplifies_within(HARMLESS):
            return 0
        return <int>ceil(log(DBL_EPSILON) / log(10 * self.amplification * DBL_EPSILON)) - 1

    cpdef solve(self, const double[:, :] sides):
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

    cpdef refine(self, Design rows, targets, solutions):
        """Take a Newton step from each of some contiguous solutions, by the rows' own gradient. Return its gain."""
        cdef Py_ssize_t j, size = self.size
        slopes = rows.gradients(solutions, targets, self.team)
        cdef double* slope = address(slopes)
        cdef double* w = address(solutions)
        for j in range(size * len(solutions)):
            slope[j] -= self.ridge[j % size] * w[j]
        steps = self.solve(slopes)
        axpy(size * len(solutions), 1, address(steps), w)
        return row_dots(slopes, steps, 0.5)

    cpdef gains(self, const double[:, :] sides, solutions):
        """What a Newton step from each of some contiguous solutions would still take off the objective."""
        cdef Py_ssize_t j, k, size = self.size, count = sides.shape[0]
        cdef Py_ssize_t stride = max(size, self.gram.strides[0] // <Py_ssize_t>sizeof(double))
        result, slopes = empty(count), empty(count * size)
        cdef double* out = address(result)
        cdef double* slope = address(slopes)
        cdef Matrix w = Matrix(address(solutions), size, count, size, False)
        with nogil:
            multiply(Matrix(<double*>&self.gram[0, 0], size, size, stride, False), w, 0, slope, size)
            for k in range(count):
                for j in range(size):
                    slope[k * size + j] += self.ridge[j] * w.data[k * size + j] - sides[k, j]
                    slope[k * size + j] *= self.scales[j]
            substitute(self.team, b"N", self.lower, Matrix(slope, size, count, size, False))
            for k in range(count):
                out[k] = dot(size, slope + k * size, slope + k * size) / 2
        return result


cdef void scale_columns(void* system, Py_ssize_t block, Worker* _worker) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(block * SOLVE_BLOCK, min((block + 1) * SOLVE_BLOCK, (<RidgeSystem>system).size)):
        (<RidgeSystem>system).scale_column(j)
