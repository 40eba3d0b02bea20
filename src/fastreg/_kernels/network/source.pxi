# The caller's data, read where it lies: any numeric type, any strides, or CSR.

from cpython.buffer cimport PyBUF_STRIDED_RO
from libc.stdint cimport int8_t, int16_t, uint8_t, uint16_t

ctypedef fused stored:
    float
    double
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t

cdef struct Order:  # the rows of a pass, which the caller keeps alive
    const Py_ssize_t* rows
    Py_ssize_t count

cdef struct Selection:
    const Py_ssize_t* rows
    Py_ssize_t n_rows, first_column, n_columns

cdef struct Strided:
    void* data
    Py_ssize_t row_step, column_step  # in values
    char kind  # as in NumPy
    int size


cdef Strided strided(array, bint turned=False) except *:
    """An aligned, native array that the caller keeps alive, or its transpose. A vector counts as one row."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_STRIDED_RO)
    cdef int size = view.itemsize
    cdef Py_ssize_t down = view.strides[0] // size, across = view.strides[view.ndim - 1] // size
    cdef Strided matrix = Strided(view.buf, across if turned else down, down if turned else across, 0, size)
    PyBuffer_Release(&view)
    matrix.kind = ord(array.dtype.kind)
    return matrix


cdef inline bint is_real(Strided matrix) noexcept nogil:
    return matrix.kind == b"f" and matrix.size == sizeof(real)


cdef inline Order order_of(const Py_ssize_t[::1] rows) noexcept:
    return Order(&rows[0], rows.shape[0])


cdef Order in_order(Arena arena, Py_ssize_t count) except *:
    """0, 1, ..., count - 1"""
    cdef Py_ssize_t* rows = arena.take_indices(count)
    cdef Py_ssize_t i
    for i in range(count):
        rows[i] = i
    return Order(rows, count)


cdef inline bint by_columns(Strided matrix) noexcept nogil:
    return llabs(matrix.column_step) > llabs(matrix.row_step)


cdef void convert(const stored* data, Strided matrix, Selection part, Grid out) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef const stored* line
    cdef real* target
    data += part.first_column * matrix.column_step
    if by_columns(matrix):  # follow the order in memory
        for j in range(part.n_columns):
            line = data + j * matrix.column_step
            for i in range(part.n_rows):
                prefetch(line + part.rows[i] * matrix.row_step + 4 * matrix.column_step)
                out.data[i * out.stride + j] = <real>line[part.rows[i] * matrix.row_step]
        return
    for i in range(part.n_rows):
        line, target = data + part.rows[i] * matrix.row_step, out.data + i * out.stride
        for j in range(part.n_columns):
            target[j] = <real>line[j * matrix.column_step]


cdef void convert_turned(const real* data, Py_ssize_t step, Selection part, Grid out) noexcept nogil:
    """`convert` for rows that follow each other down contiguous columns."""
    cdef Py_ssize_t top, left, rows
    cdef const real* first
    for top from 0 <= top < part.n_rows by TILE_ROWS:
        rows = min(<Py_ssize_t>TILE_ROWS, part.n_rows - top)
        for left from 0 <= left < part.n_columns by LINE:
            left = min(left, part.n_columns - LINE)  # the last strip may overlap the one before
            first = data + (part.first_column + left) * step + part.rows[top]
            fetch(first + LINE * step, LINE, rows, step)
            turn(LINE, rows, first, step, corner(out, top, left).data, out.stride)


cdef inline bint are_consecutive(const Py_ssize_t* rows, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i, jumps = 0
    for i in range(count):
        jumps += rows[i] != rows[0] + i
    return jumps == 0


cdef void read(Strided matrix, Selection part, Grid out) noexcept nogil:
    """out = matrix[part], in the working precision."""
    cdef bint is_signed = matrix.kind == b"i"
    cdef bint is_turned = is_real(matrix) and matrix.row_step == 1 and min(part.n_rows, part.n_columns) >= LINE
    if is_turned and are_consecutive(part.rows, part.n_rows):
        convert_turned(<const real*>matrix.data, matrix.column_step, part, out)
    elif matrix.kind == b"f" and matrix.size == 4:
        convert(<const float*>matrix.data, matrix, part, out)
    elif matrix.kind == b"f":
        convert(<const double*>matrix.data, matrix, part, out)
    elif is_signed and matrix.size == 1:
        convert(<const int8_t*>matrix.data, matrix, part, out)
    elif is_signed and matrix.size == 2:
        convert(<const int16_t*>matrix.data, matrix, part, out)
    elif is_signed and matrix.size == 4:
        convert(<const int32_t*>matrix.data, matrix, part, out)
    elif is_signed:
        convert(<const int64_t*>matrix.data, matrix, part, out)
    elif matrix.size == 1:
        convert(<const uint8_t*>matrix.data, matrix, part, out)
    elif matrix.size == 2:
        convert(<const uint16_t*>matrix.data, matrix, part, out)
    elif matrix.size == 4:
        convert(<const uint32_t*>matrix.data, matrix, part, out)
    else:
        convert(<const uint64_t*>matrix.data, matrix, part, out)


cdef inline bint all_usable(Py_ssize_t count, const real* values) noexcept nogil:
    """Whether no value is NaN, infinite or too large to square."""
    cdef Py_ssize_t i
    cdef real_bits faults = 0
    for i in range(count):
        faults |= not magnitude(values[i]) < LARGEST
    return faults == 0


class UnusableRow(Exception):
    """The row that is this error's argument has a value that is not `all_usable`."""


@cython.final
cdef class Source:
    """Rows of a dense matrix; or of a sound, canonical CSR matrix, given as its three arrays and its width."""
    cdef readonly Py_ssize_t n_rows, n_columns
    cdef readonly Py_ssize_t longest  # the most non-zeros that a row can have
    cdef object owners
    cdef Strided values  # for CSR, a single row
    cdef void* indices
    cdef bint has_long_indices
    cdef Py_ssize_t* starts  # NULL for a dense matrix

    def __cinit__(self, values, indices=None, starts=None, Py_ssize_t n_columns=0):
        self.owners = values, indices, starts
        if starts is None:
            self.values = strided(values)
            self.n_rows, self.n_columns = values.shape
            self.longest = self.n_columns
        else:
            self.values = strided(values)
            self.n_rows, self.n_columns, self.longest = len(starts) - 1, n_columns, np.diff(starts).max()
            self.indices, self.has_long_indices = address(indices), indices.itemsize == 8
            self.starts = <Py_ssize_t*>address(starts)

    cdef inline Py_ssize_t n_values(self) noexcept nogil:
        return self.n_rows * self.n_columns if self.starts == NULL else self.starts[self.n_rows]

    cdef inline Py_ssize_t length(self, Py_ssize_t row) noexcept nogil:
        return self.starts[row + 1] - self.starts[row]

    cdef inline Py_ssize_t place(self, Py_ssize_t entry) noexcept nogil:
        return (<int64_t*>self.indices)[entry] if self.has_long_indices else (<int32_t*>self.indices)[entry]

    cdef inline bint is_by_columns(self) noexcept nogil:
        return self.starts == NULL and by_columns(self.values)

    cdef void read_entries(self, Py_ssize_t row, real* out) noexcept nogil:
        """The stored values of a sparse row."""
        cdef Py_ssize_t only_row = 0
        read(self.values, Selection(&only_row, 1, self.starts[row], self.length(row)), Grid(out, 0, False))

    cdef void read_rows(self, const Py_ssize_t* rows, Py_ssize_t count, Grid out) noexcept nogil:
        """out = self[rows], dense."""
        cdef Py_ssize_t i, entry
        cdef real value
        cdef real* line
        if self.starts == NULL:
            read(self.values, Selection(rows, count, 0, self.n_columns), out)
            return
        for i in range(count):
            line = out.data + i * out.stride
            clear_reals(self.n_columns, line)
            self.read_entries(rows[i], line)
            for entry in reversed(range(self.length(rows[i]))):  # indices rise, so each value moves to the right
                value, line[entry] = line[entry], 0
                line[self.place(self.starts[rows[i]] + entry)] = value

    def take(self, const Py_ssize_t[::1] rows):
        """self[rows], as a new dense array."""
        cdef real[:, ::1] out = empty((rows.shape[0], self.n_columns), DTYPE)
        self.read_rows(&rows[0], rows.shape[0], Grid(&out[0, 0], self.n_columns, False))
        for i in range(rows.shape[0]):
            if not all_usable(self.n_columns, &out[i, 0]):
                raise UnusableRow(rows[i])
        return out.base
