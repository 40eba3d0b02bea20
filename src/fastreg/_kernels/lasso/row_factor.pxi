# The dual's Hessian, I + A @ inv(l2) @ A.T over the free columns, and its Cholesky factor.

cimport cython

cdef double MOST_CANCELLED = 1e3  # the columns that have left may weigh this many times those that stay

cdef enum:
    SUMMED_COLUMNS = 128  # in one product


@cython.final
cdef class RowFactor:
    """The sums are at alpha = 1, so that they last along a path."""
    cdef WorkingSet working
    cdef Square joined, left  # over the columns that have become free, and over those that have ceased to be
    cdef Square lower
    cdef double* tile
    cdef char* is_counted  # by feature
    cdef Py_ssize_t n_counted
    cdef double heft_left  # the trace of `left`
    cdef double alpha  # of the factor

    def __cinit__(self, WorkingSet working):
        cdef Py_ssize_t n = working.design.n_rows, stride = padded(n + 1)
        cdef double* block = working.arena.take(stride * (3 * n + SUMMED_COLUMNS))
        self.working, self.joined, self.left = working, Square(block, stride), Square(block + n * stride, stride)
        self.lower, self.tile = Square(block + 2 * n * stride, stride), block + 3 * n * stride
        self.is_counted = <char*>working.arena.take(blocks_in(working.design.n_features, sizeof(double)))
        self.forget()

    cdef void forget(self) noexcept nogil:
        clear(2 * self.working.design.n_rows * self.joined.stride, self.joined.data)
        memset(self.is_counted, 0, self.working.design.n_features)
        self.n_counted, self.heft_left, self.alpha = 0, 0, 0

    cdef int update(self, double alpha) except -1 nogil:
        """Catch up with the coefficients. Return whether there is a factor."""
        cdef Py_ssize_t j, slot, n_staying = 0, n_leaving = 0, n = self.working.design.n_rows
        cdef double heft = 0
        for slot in range(self.working.chosen.size):
            j = self.working.chosen.features[slot]
            if self.is_counted[j] and self.working.is_free(slot):
                n_staying, heft = n_staying + 1, heft + self.working.square[slot] / self.working.unit.l2[j]
            elif self.is_counted[j]:
                n_leaving += 1
                self.heft_left += self.working.square[slot] / self.working.unit.l2[j]
        cdef bint has_lost_some = n_staying + n_leaving < self.n_counted  # to a working set that has shrunk
        if has_lost_some or n_leaving > n_staying or self.heft_left > MOST_CANCELLED * heft:
            self.forget()
        if self.recount(False, self.left) + self.recount(True, self.joined) == 0 and alpha == self.alpha:
            return True
        self.alpha = alpha
        self.working.team.run(fill_hessian, <void*>self, blocks_in(n, SOLVE_BLOCK), SECONDS_PER_CELL * n * n)
        return factor_in_place(self.working.team, self.lower, n)

    cdef Py_ssize_t recount(self, bint is_free, Square out) except -1 nogil:
        """Add up the columns that have become free, or those that have ceased to be. Return how many."""
        cdef Py_ssize_t j, slot, count = 0, n = self.working.design.n_rows
        cdef Matrix tile = Matrix(self.tile, 0, n, out.stride, True)
        cdef double* line
        for slot in range(self.working.chosen.size):
            j = self.working.chosen.features[slot]
            if self.working.is_free(slot) != is_free or self.is_counted[j] == is_free:
                continue
            if tile.rows == SUMMED_COLUMNS:
                extend_gram(self.working.team, tile, 0, out, 1, False)
                tile.rows = 0
            line = tile.data + tile.rows * tile.stride
            clear(n + 1, line)
            column_add(&self.working.chosen.columns[slot], 1 / sqrt(self.working.unit.l2[j]), line, self.working.design)
            if line[n]:
                settle(line, self.working.design)
            self.is_counted[j], count = is_free, count + 1
            tile.rows += 1
        if count:
            extend_gram(self.working.team, tile, 0, out, 1, True)
        self.n_counted += count if is_free else -count
        return count

    cdef void fill_column(self, Py_ssize_t j) noexcept nogil:
        cdef Py_ssize_t i, start = j * self.lower.stride
        cdef const double* joined = self.joined.data + start
        cdef const double* left = self.left.data + start
        cdef double* out = self.lower.data + start
        cdef double inverse = 1 / self.alpha
        for i in range(j, self.working.design.n_rows):
            out[i] = (joined[i] - left[i]) * inverse
        out[j] += 1 + JITTER * joined[j] * inverse

    cdef int solve(self, double* vector) except -1 nogil:
        cdef Py_ssize_t n = self.working.design.n_rows
        return solve_factored(self.working.team, self.lower, Matrix(vector, n, 1, n, False))


cdef void fill_hessian(void* factor, Py_ssize_t block, Worker* _worker) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(block * SOLVE_BLOCK, min((block + 1) * SOLVE_BLOCK, (<RowFactor>factor).working.design.n_rows)):
        (<RowFactor>factor).fill_column(j)
