# Wide ridge as a problem over the rows: K = A @ inv(D) @ A.T, with the unpenalized directions projected out.

cimport cython

cdef enum:
    DEFLATED_COLUMNS = 32  # of K in a task, which stay in cache between its two products

cdef struct DeflationJob:
    double* kernel
    Matrix directions
    double* half  # in the shape of the directions


cdef void find_half(void* context, Py_ssize_t index, Worker* _worker) noexcept nogil:
    """half = K @ directions"""
    cdef DeflationJob* job = <DeflationJob*>context
    cdef Py_ssize_t n = job.directions.rows, first = index * DEFLATED_COLUMNS
    cdef Matrix columns = Matrix(job.kernel + first * n, n, min(<Py_ssize_t>DEFLATED_COLUMNS, n - first), n, False)
    multiply(columns, job.directions, 0, job.half + first, n)


cdef void subtract_halves(void* context, Py_ssize_t index, Worker* _worker) noexcept nogil:
    """K -= directions @ half.T + half @ directions.T"""
    cdef DeflationJob* job = <DeflationJob*>context
    cdef Py_ssize_t n = job.directions.rows, count = job.directions.columns, first = index * DEFLATED_COLUMNS
    cdef Py_ssize_t width = min(<Py_ssize_t>DEFLATED_COLUMNS, n - first)
    cdef double* out = job.kernel + first * n
    gemm(b"N", b"T", n, width, count, -1, job.directions.data, n, job.half + first, n, 1, out, n)
    gemm(b"N", b"T", n, width, count, -1, job.half, n, job.directions.data + first, n, 1, out, n)


@cython.final
cdef class RowMap:
    """Between vectors over the rows and coefficients. The rows of `basis` are those directions, and orthonormal."""
    cdef Design design
    cdef readonly object inverse_weights  # inv(D); zero for the columns that are unpenalized or unused
    cdef readonly object basis
    cdef Matrix directions
    cdef Team team

    def __cinit__(self, Design design, inverse_weights, basis, Team team):
        self.design, self.inverse_weights, self.basis, self.team = design, inverse_weights, basis, team
        self.directions = Matrix(address(basis), design.n_rows, len(basis), design.n_rows, False)

    cdef int remove(self, Matrix vectors, double share, double shift) except -1:
        """vectors -= share * basis.T @ (basis @ vectors + shift * I)"""
        cdef Py_ssize_t j, n = vectors.rows, count = self.directions.columns
        cdef Arena arena = Arena()
        cdef double* parts = arena.take(count * vectors.columns)
        multiply(self.directions, vectors, 0, parts, count)
        for j in range(count if shift else 0):
            parts[j * count + j] += shift
        gemm(b"N", b"N", n, vectors.columns, count, -share, self.directions.data, n, parts, count, 1, vectors.data, n)
        return 0

    cpdef project(self, vectors):
        """A copy of some rows, with those directions taken out."""
        result = vectors.copy()
        if self.directions.columns:
            self.remove(Matrix(address(result), self.design.n_rows, len(result), self.design.n_rows, False), 1, 0)
        return result

    cpdef deflate(self, kernel, double sign):
        """Project a contiguous K in place. Those directions get its mean eigenvalue times `sign`, rather than zero."""
        cdef Py_ssize_t i, n = self.design.n_rows, count = self.directions.columns
        cdef Arena arena = Arena()
        cdef DeflationJob job = DeflationJob(address(kernel), self.directions, arena.take(n * count))
        cdef double trace = 0, seconds = (SECONDS_PER_CELL + 2 * count * SECONDS_PER_FLOP) * n * n
        if count:
            for i in range(n):
                trace += job.kernel[i * n + i]
            self.team.run(find_half, &job, blocks_in(n, DEFLATED_COLUMNS), seconds)
            self.remove(Matrix(job.half, n, count, n, False), 0.5, sign * trace / n)
            self.team.run(subtract_halves, &job, blocks_in(n, DEFLATED_COLUMNS), 2 * seconds)

    cpdef lift(self, duals):
        """The penalized coefficients, inv(D) @ A.T @ a, for each row a."""
        cdef Py_ssize_t j, k, p = self.design.n_features
        result = self.design.correlations(self.project(duals), self.team)
        cdef double* coefs = address(result)
        cdef const double* inverse_weights = address(self.inverse_weights)
        for k in range(len(result)):
            for j in range(p):
                coefs[k * p + j] *= inverse_weights[j]
        return result


@cython.final
cdef class DualRidge:
    """w = inv(D) @ A.T @ a with (K + alpha) @ a = y, for each row y of `targets` and a K that is deflated."""
    cdef readonly RidgeSystem system
    cdef readonly object coefs  # None if that is too ill-conditioned to refine
    cdef readonly object sizes  # a @ (K + alpha) @ a, for the first solution
    cdef RowMap rows
    cdef object kernel, targets, duals, misfits
    cdef double alpha

    def __cinit__(self, RowMap rows, kernel, double alpha, targets):
        self.rows, self.kernel, self.alpha, self.targets = rows, kernel, alpha, rows.project(targets)
        self.system = RidgeSystem.__new__(RidgeSystem)
        self.system.factor(kernel, alpha, NULL, NULL, rows.team)
        if not self.system.amplifies_within(CAN_BE_REFINED):
            return
        self.duals = self.system.solve(self.targets)
        self.coefs, self.sizes = rows.lift(self.duals), row_dots(self.targets, self.duals)

    cdef leftovers(self, fits):
        """y - fits - alpha * a, in place."""
        cdef Py_ssize_t i
        cdef double* out = address(fits)
        cdef const double* y = address(self.targets)
        cdef const double* duals = address(self.duals)
        for i in range(len(fits) * self.system.size):
            out[i] = y[i] - out[i] - self.alpha * duals[i]
        return fits

    cpdef refine(self):
        """Take a step by the rows' own misfit, and return its sizes."""
        self.misfits = self.rows.project(self.leftovers(self.rows.design.products(self.coefs, self.rows.team)))
        steps = self.system.solve(self.misfits)
        self.duals += steps
        self.coefs += self.rows.lift(steps)
        return row_dots(self.misfits, steps)

    cpdef gaps(self):
        """|y - A @ w - alpha * a|**2 / 2, before the last step if there was one."""
        cdef Py_ssize_t n = self.system.size, count = len(self.targets)
        if self.misfits is None:
            fits = empty((count, n))
            multiply(Matrix(address(self.kernel), n, n, n, False), Matrix(address(self.duals), n, count, n, False), 0,
                     address(fits), n)
            self.misfits = self.leftovers(fits)
        return row_dots(self.misfits, self.misfits, 0.5)
