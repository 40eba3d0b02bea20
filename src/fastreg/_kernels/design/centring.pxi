# From X as it is stored to a float64 tile of root_weights * (X - means).

from cython cimport floating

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


cdef inline void centre_line(
    const floating* line, Py_ssize_t count, Py_ssize_t step, Py_ssize_t next_line, Centring by, Output out
) noexcept nogil:
    cdef Py_ssize_t i, first, whole = count - count % RUN if step == 1 else 0
    for first from 0 <= first < whole by RUN:
        prefetch(line + LINES_AHEAD * next_line + first)
        prefetch(line + LINES_AHEAD * next_line + first + RUN // 2)
        for i in range(RUN):
            out[first + i] = centred(line[first + i], by, first + i)
    for i in range(whole, count):
        prefetch(line + (i + 2 * RUN) * step)
        out[i] = centred(line[i * step], by, i)


cdef void centre_tile(
    const floating* source, Strides strides, Design design, Py_ssize_t column, const double* roots, Matrix tile
) noexcept nogil:
    """The tile's means are the design's from `column` on. `roots` may be NULL."""
    cdef Py_ssize_t i, j
    cdef const double* shifts = design.shifts + column
    cdef const double* offsets = design.offsets + column
    cdef const floating* line
    cdef double* out
    cdef double root = 1
    cdef Centring by
    cdef bint is_along_rows = tile.by_rows and tile.columns > THIN
    for i in range(tile.rows if is_along_rows else 0):
        line, out = source + i * strides.row, tile.data + i * tile.stride
        root = roots[i] if roots else 1
        by = Centring(shifts, offsets, 1, &root, 0)
        if not strides.columns:
            centre_line(line, tile.columns, strides.column, strides.row, by, out)
            continue
        for j in range(tile.columns):
            prefetch(line + strides.row + strides.columns[j] * strides.column)
            out[j] = centred(line[strides.columns[j] * strides.column], by, j)
    for j in range(0 if is_along_rows else tile.columns):
        line = source + (strides.columns[j] if strides.columns else j) * strides.column
        out = submatrix(tile, 0, tile.rows, j, 1).data
        by = Centring(shifts + j, offsets + j, 0, &root, 0)
        if tile.by_rows:
            for i in range(tile.rows):
                out[i * tile.stride] = centred(line[i * strides.row], by, i) * (roots[i] if roots else 1)
        elif roots:  # two calls, so that each compiles to a vector loop of its own
            by.roots, by.root_step = roots, 1
            centre_line(line, tile.rows, strides.row, strides.column, by, out)
        else:
            centre_line(line, tile.rows, strides.row, strides.column, by, out)
