# Several outputs as one problem: to the path driver, coefficient j of output k is feature k * p + j.

cimport cython

# The working columns of a dense X are copied while they take no more than this share of it, or these cells.
cdef double COPIED_SHARE = 1 / 8.0
cdef double SPARE_CELLS = 1e6


@cython.final
cdef class StackedDesign(Design):
    """A design repeated for each output. It only describes the columns; `WorkingColumns` reads them."""
    cdef Design base
    cdef Py_ssize_t n_outputs

    def __cinit__(self, Design base, Py_ssize_t n_outputs, bint is_taken_whole):
        self.base, self.n_outputs, self.is_taken_whole, self.has_rows = base, n_outputs, is_taken_whole, True
        self.n_rows, self.n_features = n_outputs * base.n_rows, n_outputs * base.n_features
        self.n_entries = base.n_entries
        self.adopt_squares(np.tile(base.squares, n_outputs))
        # Each output scales them differently, so that no column is its own twin.
        self.fingerprints = np.outer(np.sqrt(np.arange(n_outputs) + np.pi), base.fingerprints)


cdef inline double spare_cells(Design design) noexcept nogil:
    return max(COPIED_SHARE * design.n_entries, SPARE_CELLS)


@cython.final
cdef class WorkingColumns:
    """The columns that any output has in a working set, as a design of their own, with products by slot."""
    cdef WorkingSet working
    cdef Design base, design
    cdef Py_ssize_t n_outputs, size
    cdef object features, cell_array  # by slot
    cdef const Py_ssize_t* cells  # each slot's place in a (columns, outputs) matrix
    cdef bint is_in_order  # slot i is cell i
    cdef Buffer matrix

    def __cinit__(self, WorkingSet working):
        self.working, self.base = working, (<StackedDesign>working.design).base
        self.n_outputs, self.size = (<StackedDesign>working.design).n_outputs, -1

    cdef int update(self) except -1 with gil:
        """Follow the working set, and return whether it has changed."""
        cdef Py_ssize_t p = self.base.n_features, size = self.working.chosen.size
        cdef size_t n_bytes = size * sizeof(Py_ssize_t)
        if size == self.size and not memcmp(address(self.features), self.working.chosen.features, n_bytes):
            return False
        self.size, self.features, self.design = size, empty(size, np.intp), self.base
        memcpy(address(self.features), self.working.chosen.features, n_bytes)
        self.cell_array, self.is_in_order = self.features, self.working.holds_all
        if self.is_in_order and not self.base.is_sparse and self.base.n_entries <= SPARE_CELLS:
            self.design = select_columns(self.base, self.features[:p], True, self.working.team)
        elif not self.is_in_order and size:
            self.select()
        self.cells = <Py_ssize_t*>address(self.cell_array)
        return True

    cdef int select(self) except -1:
        """Make a design of the columns in use, unless they are too many for that to pay."""
        cdef Py_ssize_t j, k, slot, count = 0, p = self.base.n_features
        cdef const Py_ssize_t* slots = self.working.slots
        cdef Py_ssize_t[::1] used = empty(self.size + 1, np.intp), cells = empty(self.size, np.intp)
        cdef bint is_used
        for j in range(p):
            used[count], is_used = j, False
            for k in range(self.n_outputs):
                is_used |= slots[k * p + j] >= 0
            count += is_used
        may_copy = self.base.n_rows * count <= spare_cells(self.base)
        if count < (0.9 if may_copy or self.base.is_sparse else 0.3) * p:
            for k in range(self.n_outputs):
                for j in range(count):
                    slot = slots[k * p + used[j]]
                    if slot >= 0:
                        cells[slot] = k * count + j
            self.design = select_columns(self.base, used.base[:count], may_copy, self.working.team)
            self.cell_array = cells.base
        return 0

    cdef object movable_slots(self):
        """Those that are not held at zero, in the order of their cells."""
        cdef Py_ssize_t j, count = 0
        cdef Py_ssize_t[::1] movable = empty(self.size + 1, np.intp)
        for j in range(self.working.design.n_features):
            movable[count] = self.working.slots[j]
            count += self.working.slots[j] >= 0
        return movable.base[:count]

    cdef int apply(self, const double* steps, Py_ssize_t count, double* images) except -1 nogil:
        """The image of each of some steps."""
        cdef Py_ssize_t k, slot, p = self.design.n_features, cells = p * self.n_outputs
        cdef double* matrix = <double*>steps
        if not self.is_in_order:
            matrix = self.working.arena.reserve(&self.matrix, cells * count)
            clear(cells * count, matrix)
            for k in range(count):
                for slot in range(self.size):
                    matrix[k * cells + self.cells[slot]] = steps[k * self.size + slot]
        return self.design.apply(
            Matrix(matrix, p, count * self.n_outputs, p, False), images, False, self.working.arena, self.working.team
        )

    cdef int find_gradient(self, double* residual) except -1 nogil:
        """Set the working set's gradient. The residual may be overwritten."""
        cdef Py_ssize_t slot, n = self.design.n_rows
        cdef double* matrix = self.working.gradient
        if not self.is_in_order:
            matrix = self.working.arena.reserve(&self.matrix, self.design.n_features * self.n_outputs)
        self.design.correlate(
            Matrix(residual, n, self.n_outputs, n, False), matrix, NULL, self.working.arena, self.working.team
        )
        for slot in range(0 if self.is_in_order else self.size):
            self.working.gradient[slot] = matrix[self.cells[slot]]
        return 0

    cdef double seconds(self) noexcept nogil:
        """For one product."""
        if self.design.is_sparse:
            return SECONDS_PER_ENTRY * self.design.n_entries * blocks_in(self.n_outputs, LINE // 2)
        return (SECONDS_PER_CELL + 2 * self.n_outputs * SECONDS_PER_FLOP) * self.design.n_entries
