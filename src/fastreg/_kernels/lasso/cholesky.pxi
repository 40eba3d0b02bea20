# A Cholesky factor of the active block of the working set's Gram matrix, kept current as columns come and go.

cimport cython

# Each diagonal entry is raised by this share of itself, just above the Gram matrix's rounding error. Dependent
# columns then need no case of their own: a Newton step runs far along their null direction, and is cut short
# where the first of them reaches zero.
cdef double JITTER = 1e-13

cdef enum:
    FEW_COLUMNS = 3  # up to here, one triangular solve each is quicker than one for the block


@cython.final
cdef class Factor:
    """lower @ lower.T = gram[slots][:, slots] + diag(ridge + jitter * square)"""
    cdef WorkingSet working
    cdef Py_ssize_t size
    cdef Py_ssize_t* slots
    cdef double* ridge  # each column's l2 when it joined
    cdef double* spill
    cdef double jitter
    cdef Square lower
    cdef Buffer border

    def __cinit__(self, WorkingSet working):
        cdef Py_ssize_t stride = padded(working.design.n_features)
        self.working, self.jitter = working, JITTER
        self.ridge = working.arena.take(3 * stride)
        self.spill, self.slots = self.ridge + stride, <Py_ssize_t*>self.ridge + 2 * stride

    cdef inline void solve(self, double* vector) noexcept nogil:
        solve_lower(b"N", self.size, self.lower.data, self.lower.stride, vector)
        solve_lower(b"T", self.size, self.lower.data, self.lower.stride, vector)

    cdef int extend(self, Py_ssize_t first, Py_ssize_t size) except -1 nogil:
        """Keep `first` columns as they are, and factor those in slots[first:size] behind them."""
        cdef Py_ssize_t i
        reserve_square(self.working.arena, &self.lower, size, first, self.working.design.n_features)
        while not self.try_to_extend(first, size):
            if self.jitter > 1:
                with gil:
                    raise FloatingPointError("The Gram matrix is not finite.")
            first, self.jitter = 0, 10 * self.jitter
        for i in range(first, size):
            self.working.rank[self.slots[i]] = i
        self.size = size
        return 0

    cdef int try_to_extend(self, Py_ssize_t first, Py_ssize_t size) except -1 nogil:
        cdef Py_ssize_t i, j, count = size - first, stride = self.lower.stride
        cdef double* lower = self.lower.data
        cdef double* border = self.working.arena.reserve(&self.border, first * count)
        cdef const double* column
        cdef const Py_ssize_t* slots = self.slots
        for j in range(first, size):
            column = self.working.gram_column(slots[j])
            for i in range(first):
                border[(j - first) * first + i] = column[slots[i]]
            for i in range(j, size):
                lower[j * stride + i] = column[slots[i]]
            self.ridge[j] = self.working.penalty.l2[slots[j]]
            lower[j * stride + j] += self.ridge[j] + self.jitter * self.working.square[slots[j]]
        if first:
            if count > FEW_COLUMNS:
                solve_lower_many(first, count, lower, stride, border)
            else:
                for j in range(count):
                    solve_lower(b"N", first, lower, stride, border + j * first)
            for i in range(first):
                for j in range(count):
                    lower[i * stride + first + j] = border[j * first + i]
            syrk(b"L", b"T", count, first, -1, border, first, 1, lower + first * stride + first, stride)
        return cholesky(count, lower + first * stride + first, stride)

    cdef void remove(self, Py_ssize_t position) noexcept nogil:
        """Delete a column; Givens rotations fold what it held into the columns after it."""
        cdef Py_ssize_t i, j, size = self.size, stride = self.lower.stride
        cdef double* lower = self.lower.data
        cdef double* spill = self.spill
        cdef double* source
        cdef double* out
        cdef double length, cosine, sine, value
        self.working.rank[self.slots[position]] = -1
        copy(size - position, lower + position * stride + position, spill + position)
        for j in range(position):
            close_gap(lower + j * stride, position, size)
        for j in range(position + 1, size):
            source, out = lower + j * stride, lower + (j - 1) * stride - 1
            length = sqrt(source[j] * source[j] + spill[j] * spill[j])
            cosine, sine = source[j] / length, spill[j] / length
            for i in range(j, size):
                value = source[i]
                out[i] = cosine * value + sine * spill[i]
                spill[i] = cosine * spill[i] - sine * value
            self.slots[j - 1], self.ridge[j - 1] = self.slots[j], self.ridge[j]
            self.working.rank[self.slots[j]] = j - 1
        self.size -= 1

    cdef void follow_slots(self) noexcept nogil:
        """Catch up with a working set that has shrunk."""
        cdef Py_ssize_t slot
        for slot in range(self.working.chosen.size):
            if self.working.rank[slot] >= 0:
                self.slots[self.working.rank[slot]] = slot

    cdef void forget(self) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.size):
            self.working.rank[self.slots[i]] = -1
        self.size = 0

    cdef double least_pivot(self) noexcept nogil:
        """The least share of a column's squared length that the columns before it do not explain."""
        cdef Py_ssize_t i
        cdef double pivot, least = 1
        for i in range(self.size):
            pivot = self.lower.data[i * self.lower.stride + i]
            least = min(least, pivot * pivot / self.working.square[self.slots[i]])
        return least


cdef inline void close_gap(double* values, Py_ssize_t position, Py_ssize_t size) noexcept nogil:
    memmove(values + position, values + position + 1, (size - position - 1) * sizeof(double))
