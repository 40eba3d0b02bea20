# A Cholesky factor of the active block of the working set's Gram matrix, kept current as columns come and go.

cimport cython

# Each diagonal entry is raised by this share of itself, just above the Gram matrix's rounding error. Dependent
# columns then need no case of their own: a Newton step runs far along their null direction, and is cut short
# where the first of them reaches zero.
cdef double JITTER = 1e-13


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

    cdef int solve(self, double* vector) except -1 nogil:
        return solve_factored(self.working.team, self.lower, Matrix(vector, self.size, 1, self.size, False))

    cdef int extend(self, Py_ssize_t size) except -1 nogil:
        """Factor the columns in slots[self.size:size] behind the others."""
        cdef Py_ssize_t i, stop
        reserve_square(self.working.arena, &self.lower, size, self.size, self.working.design.n_features)
        while self.size < size:
            stop = min(size, self.size + FACTOR_BLOCK)
            self.working.arena.reserve(&self.border, padded(stop) * (stop - self.size))
            if append_rows(self.working.team, self.lower, self.size, self.gather_border(stop)):
                for i in range(self.size, stop):
                    self.working.rank[self.slots[i]] = i
                self.size = stop
            elif self.jitter < 1:
                self.size, self.jitter = 0, 10 * self.jitter
            else:
                with gil:
                    raise FloatingPointError("The Gram matrix is not finite.")
        return 0

    cdef Matrix gather_border(self, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t i, j, stride = padded(stop), count = stop - self.size
        cdef double* border = self.border.data
        cdef const Py_ssize_t* slots = self.slots
        cdef const double* column
        cdef double* out
        for j in range(self.size, stop):
            column, out = self.working.gram_column(slots[j]), border + (j - self.size) * stride
            for i in range(j + 1):
                out[i] = column[slots[i]]
            self.ridge[j] = self.working.penalty.l2[slots[j]]
            out[j] += self.ridge[j] + self.jitter * self.working.square[slots[j]]
        return Matrix(border, stop, count, stride, False)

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
