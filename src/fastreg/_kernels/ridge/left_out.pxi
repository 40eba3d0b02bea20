# Ridge's leave-one-out residuals for many alphas, from rows of the left singular vectors U.
#
# With shrink = alpha / (values + alpha), row i's residual is its least-squares residual plus U[i] @ (shrink * U.T @ y).
# Leaving the row out divides that by one minus its leverage, which is likewise a remainder plus U[i]**2 @ shrink.
# Written so, nothing cancels even where the fit all but interpolates.

cimport cython

cdef double NO_REMAINDER = 1e-11  # a smaller one is rounding error: least squares fits that row exactly

cdef enum:
    # Rows at a time: as many as U has columns, between these. Few stay in the nearest cache, and many suit BLAS.
    FEWEST_LEFT_OUT = 12
    MOST_LEFT_OUT = 128

cdef struct LeftOutRows:
    Matrix left  # U.T: a column for each row
    const double* y  # (rows, targets), by rows
    const double* free  # one minus each row's leverage from the intercept
    double* residuals  # (rows, targets, alphas), by rows; or NULL
    double* sums  # (targets + 1, alphas), by rows


@cython.final
cdef class LeftOut:
    """`rotated` is U.T @ y, of shape (targets, values), and `shrink` has (values, alphas). Threads may share it."""
    cdef object arrays  # keeps them alive
    cdef Py_ssize_t n_targets, n_alphas, size
    cdef const double* rotated
    cdef const double* shrink
    cdef const double* shrunk  # their product, for each target
    cdef const double* is_penalized  # by value, as 0 or 1
    cdef double scale  # about a squared residual, which keeps fourth powers in range
    cdef readonly bint is_undefined  # unpenalized directions alone decide some row

    def __cinit__(self, rotated, shrink, is_penalized, double scale):
        given = rotated, shrink, rotated[:, :, None] * shrink, is_penalized
        self.arrays = [np.ascontiguousarray(array, np.float64) for array in given]
        self.rotated, self.shrink = address(self.arrays[0]), address(self.arrays[1])
        self.shrunk, self.is_penalized = address(self.arrays[2]), address(self.arrays[3])
        (self.size, self.n_alphas), self.n_targets, self.scale = shrink.shape, len(rotated), scale

    def add_up(self, left, y, free, residuals):
        """For some rows of U, contiguous like the rest: by alpha, the summed squares of each target's residuals, then
        the summed squares of (their mean square / scale). Unless it is None, `residuals` gets them all."""
        cdef Py_ssize_t first, n = len(left), size = self.size, n_alphas = self.n_alphas, n_targets = self.n_targets
        cdef Py_ssize_t step = min(max(size, <Py_ssize_t>FEWEST_LEFT_OUT), <Py_ssize_t>MOST_LEFT_OUT)
        cdef Arena arena = Arena()
        cdef double* room = arena.take(step * (size + 3 * n_alphas + n_targets))
        sums = zeros((n_targets + 1, n_alphas))
        cdef LeftOutRows rows = LeftOutRows(
            Matrix(address(left), size, 0, max(size, 1), False), address(y), address(free), address(residuals),
            address(sums),
        )
        with nogil:
            for first from 0 <= first < n by step:
                rows.left.columns = min(step, n - first)
                self.add_block(&rows, room)
                rows.left.data += step * size
                rows.y += step * n_targets
                rows.free += step
                if rows.residuals:
                    rows.residuals += step * n_targets * n_alphas
        return sums

    cdef void add_block(self, const LeftOutRows* rows, double* room) noexcept nogil:
        cdef Py_ssize_t i, k, a, count = rows.left.columns
        cdef Py_ssize_t n_targets = self.n_targets, n_alphas = self.n_alphas, cells = count * n_alphas
        cdef double* gains = room  # 1 / (1 - leverage)
        cdef double* residuals = gains + cells
        cdef double* by_row = residuals + cells
        cdef double* leftovers = by_row + cells
        cdef double* sums
        cdef double value, share = 1 / (self.scale * n_targets)
        self.find_gains(rows, gains, leftovers, leftovers + count * n_targets)
        clear(cells, by_row)
        for k in range(n_targets):
            sums = rows.sums + k * n_alphas
            self.by_alpha(self.shrunk + k * self.size * n_alphas, rows.left, residuals)
            for i in range(count):
                for a in range(n_alphas):
                    value = (residuals[i * n_alphas + a] + leftovers[i * n_targets + k]) * gains[i * n_alphas + a]
                    residuals[i * n_alphas + a] = value
                    by_row[i * n_alphas + a] += value * value
                    sums[a] += value * value
                if rows.residuals:
                    copy(n_alphas, residuals + i * n_alphas, rows.residuals + (i * n_targets + k) * n_alphas)
        sums = rows.sums + n_targets * n_alphas
        for i in range(count):
            for a in range(n_alphas):
                sums[a] += (share * by_row[i * n_alphas + a]) * (share * by_row[i * n_alphas + a])

    cdef void find_gains(self, const LeftOutRows* rows, double* gains, double* leftovers, double* room) noexcept nogil:
        """And `leftovers`, the residuals of least squares."""
        cdef Py_ssize_t i, a, count = rows.left.columns, stride = rows.left.stride
        cdef Py_ssize_t n_targets = self.n_targets, n_alphas = self.n_alphas, size = self.size
        cdef Matrix squares = Matrix(room, size, count, stride, False)
        cdef double remainder
        for i in range(size * count):
            room[i] = rows.left.data[i] * rows.left.data[i]
        self.by_alpha(self.shrink, squares, gains)
        copy(count * n_targets, rows.y, leftovers)
        gemm(b"T", b"N", n_targets, count, size, -1, self.rotated, stride, rows.left.data, stride, 1, leftovers,
             n_targets)
        for i in range(count):
            remainder = rows.free[i] - total(size, room + i * size)
            if fabs(remainder) < NO_REMAINDER:
                remainder = 0
                clear(n_targets, leftovers + i * n_targets)
                if dot(size, room + i * size, self.is_penalized) < NO_REMAINDER * NO_REMAINDER:
                    self.is_undefined = True
            for a in range(n_alphas):
                gains[i * n_alphas + a] += remainder
        for i in range(count * n_alphas):
            gains[i] = 1 / gains[i]

    cdef inline void by_alpha(self, const double* weights, Matrix left, double* out) noexcept nogil:
        """out = left.T @ weights, where those two are row-major."""
        cdef Py_ssize_t n_alphas = self.n_alphas
        gemm(b"N", b"N", n_alphas, left.columns, left.rows, 1, weights, n_alphas, left.data, left.stride, 0, out,
             n_alphas)
