# From X as it is stored to a float64 tile of root_weights * (X - means).

from cython cimport floating
from libc.math cimport fabs

cdef extern from *:
    ctypedef double* Output "double* restrict"  # which nothing else in a call points into

cdef enum:
    RUN = 16  # values between requests to memory
    LINES_AHEAD = 3  # the processor does not see a tile's next rows, or columns, coming


cdef struct Strides:
    Py_ssize_t row, column  # in elements
    const Py_ssize_t* columns  # which to take; NULL for one after another


cdef struct Centring:
    # For a line of values. A step of 0 repeats one mean, or one root weight.
    const double* shifts
    const double* offsets
    Py_ssize_t mean_step
    const double* roots
    Py_ssize_t root_step


cdef inline double centred(double value, Centring by, Py_ssize_t i) noexcept nogil:
    return (value - by.shifts[i * by.mean_step] - by.offsets[i * by.mean_step]) * by.roots[i * by.root_step]


cdef struct Line:
    # A row or a column of a tile. Steps are in elements.
    Py_ssize_t count, step
    Py_ssize_t next_line  # in X
    Py_ssize_t out_step


cdef inline void centre_runs(const floating* source, Line line, Centring by, Output out) noexcept nogil:
    cdef Py_ssize_t i, first, whole = line.count - line.count % RUN if line.step == 1 else 0
    for first from 0 <= first < whole by RUN:
        prefetch(source + LINES_AHEAD * line.next_line + first)
        prefetch(source + LINES_AHEAD * line.next_line + first + RUN // 2)
        for i in range(RUN):
            out[(first + i) * line.out_step] = centred(source[first + i], by, first + i)
    for i in range(whole, line.count):
        if line.step != 1:
            prefetch(source + (i + 2 * RUN) * line.step)
        out[i * line.out_step] = centred(source[i * line.step], by, i)


cdef inline void centre_line(const floating* source, Line line, Centring by, Output out) noexcept nogil:
    """Calls that differ in a constant compile to vector loops of their own, here and below."""
    if line.out_step == 1:
        centre_runs(source, Line(line.count, line.step, line.next_line, 1), by, out)
    else:
        centre_runs(source, line, by, out)


cdef void centre_tile(
    const floating* source, Strides strides, Design design, Py_ssize_t column, const double* roots, Matrix tile
) noexcept nogil:
    """Read X in its own order, whatever the tile's. The means start at `column`, and `roots` may be NULL."""
    cdef Py_ssize_t i, j, down = tile.stride if tile.by_rows else 1, across = 1 if tile.by_rows else tile.stride
    cdef const double* shifts = design.shifts + column
    cdef const double* offsets = design.offsets + column
    cdef const floating* first
    cdef double root = 1
    cdef Centring by
    cdef bint is_along_rows = tile.columns > THIN and (fabs(strides.column) < fabs(strides.row) or tile.rows == 1)
    cdef Line line = Line(tile.columns, strides.column, strides.row, across)
    for i in range(tile.rows if is_along_rows else 0):
        first, root = source + i * strides.row, roots[i] if roots else 1
        by = Centring(shifts, offsets, 1, &root, 0)
        if not strides.columns:
            centre_line(first, line, by, tile.data + i * down)
            continue
        for j in range(tile.columns):
            prefetch(first + strides.row + strides.columns[j] * strides.column)
            tile.data[i * down + j * across] = centred(first[strides.columns[j] * strides.column], by, j)
    line = Line(tile.rows, strides.row, strides.column, down)
    for j in range(0 if is_along_rows else tile.columns):
        first = source + (strides.columns[j] if strides.columns else j) * strides.column
        if roots:
            centre_line(first, line, Centring(shifts + j, offsets + j, 0, roots, 1), tile.data + j * across)
        else:
            centre_line(first, line, Centring(shifts + j, offsets + j, 0, &root, 0), tile.data + j * across)
