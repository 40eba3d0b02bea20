# Products with a CSR or CSC matrix as the caller stores it, before anything has been checked.
#
# Each index is checked as it is used, and need not be in order. A value that is not finite shows in the products.

from cpython.buffer cimport PyBUF_FORMAT, PyBUF_STRIDES
from cython cimport floating
from libc.math cimport INFINITY, fabs
from libc.string cimport strchr

cdef enum:
    ENTRIES_A_LOOK = 1 << 20  # for Ctrl-C

cdef object INTP = np.dtype(np.intp)

cdef struct Vector:
    const void* data  # NULL, unless it is aligned, contiguous and of a kind that is read here
    bint is_long  # of 8 bytes a value, rather than 4

cdef struct Run:  # of lines
    const Py_ssize_t* starts
    Py_ssize_t first, last
    Py_ssize_t length  # of each

cdef struct StoredJob:
    Vector values, places
    const Py_ssize_t* starts
    Py_ssize_t n_lines, line_length, n_lanes
    bint by_rows
    Matrix coefs
    Matrix out  # by columns, each lane has one of its own
    Counter is_unsound


cdef Vector plain_vector(array, const char* codes, Py_ssize_t least_length) noexcept:
    cdef Py_buffer view
    try:
        PyObject_GetBuffer(array, &view, PyBUF_STRIDES | PyBUF_FORMAT)
    except Exception:
        return Vector(NULL, False)
    cdef bint is_plain = (
        view.ndim == 1 and view.shape[0] >= least_length and strchr(codes, view.format[0]) != NULL
        and view.strides[0] == view.itemsize and <size_t>view.buf % view.itemsize == 0
    )
    cdef Vector vector = Vector(view.buf, view.itemsize == 8)
    PyBuffer_Release(&view)
    return vector if is_plain else Vector(NULL, False)


cdef inline bint gather_line(
    const floating* values, const index_t* places, Py_ssize_t count, const double* coef, size_t length, double* out
) noexcept nogil:
    """out[0] = values @ coef[places]; False if a place is out of range."""
    cdef Py_ssize_t i
    cdef double even = 0, odd = 0
    for i from 0 <= i < count - 1 by 2:
        if <size_t>places[i] >= length or <size_t>places[i + 1] >= length:
            return False
        even, odd = even + values[i] * coef[places[i]], odd + values[i + 1] * coef[places[i + 1]]
    for i in range(count - count % 2, count):
        if <size_t>places[i] >= length:
            return False
        even += values[i] * coef[places[i]]
    out[0] = even + odd
    return True


cdef inline bint scatter_line(
    const floating* values, const index_t* places, Py_ssize_t count, double coef, size_t length, double* out
) noexcept nogil:
    """out[places] += coef * values; likewise."""
    cdef Py_ssize_t i
    for i in range(count):
        if <size_t>places[i] >= length:
            return False
        out[places[i]] += coef * values[i]
    return True


cdef inline bint are_sound(
    const floating* values, const index_t* places, Py_ssize_t count, Py_ssize_t length
) noexcept nogil:
    """Whether entries that are left out of a product are finite and in range."""
    cdef Py_ssize_t i
    cdef int faults = 0
    for i in range(count):
        faults |= (places[i] < 0) | (places[i] >= <index_t>length) | (not values[i] - values[i] == 0)
    return not faults


cdef bint gather_lines(
    const floating* values, const index_t* places, Run run, const double* coef, double* out
) noexcept nogil:
    cdef Py_ssize_t line, start
    for line in range(run.first, run.last):
        start = run.starts[line]
        if not gather_line(values + start, places + start, run.starts[line + 1] - start, coef, run.length, out + line):
            return False
    return True


cdef bint scatter_lines(
    const floating* values, const index_t* places, Run run, const double* coef, double* out
) noexcept nogil:
    cdef Py_ssize_t start, count, stop, line = run.first
    while line < run.last:
        stop = line + 1
        while coef[line] == 0 and stop < run.last and coef[stop] == 0:
            stop += 1
        start, count = run.starts[line], run.starts[stop] - run.starts[line]
        if not (
            are_sound(values + start, places + start, count, run.length) if coef[line] == 0
            else scatter_line(values + start, places + start, count, coef[line], run.length, out)
        ):
            return False
        line = stop
    return True


cdef bint multiply_lines(
    const floating* values, const index_t* places, const StoredJob* job, Py_ssize_t lane, Worker* worker
) noexcept nogil:
    cdef Py_ssize_t k, n = job.out.rows, first = lane_start(job.starts, job.n_lines, lane, job.n_lanes)
    cdef Py_ssize_t last = lane_start(job.starts, job.n_lines, lane + 1, job.n_lanes)
    cdef Run run = Run(job.starts, 0, 0, job.line_length)
    cdef const double* coef
    cdef double* out
    for k in range(job.out.columns):
        coef, out, run.last = job.coefs.data + k * job.coefs.stride, job.out.data + k * n, first
        if not job.by_rows:
            out += lane * n * job.out.columns
            clear(n, out)
        while run.last < last:
            run.first, run.last = run.last, last
            while run.last > run.first + 1 and job.starts[run.last] - job.starts[run.first] > ENTRIES_A_LOOK:
                run.last = (run.first + run.last) // 2
            if not (
                gather_lines(values, places, run, coef, out) if job.by_rows
                else scatter_lines(values, places, run, coef, out)
            ) or is_stopped(worker):
                return False
    return True


cdef inline bint multiply_values(
    const floating* values, const StoredJob* job, Py_ssize_t lane, Worker* worker
) noexcept nogil:
    if job.places.is_long:
        return multiply_lines(values, <const int64_t*>job.places.data, job, lane, worker)
    return multiply_lines(values, <const int32_t*>job.places.data, job, lane, worker)


cdef void multiply_lane(void* context, Py_ssize_t lane, Worker* worker) noexcept nogil:
    cdef StoredJob* job = <StoredJob*>context
    if not (
        multiply_values(<const double*>job.values.data, job, lane, worker) if job.values.is_long
        else multiply_values(<const float*>job.values.data, job, lane, worker)
    ):
        job.is_unsound = True


def multiply_stored(values, places, starts, Py_ssize_t n_rows, bint by_rows, coefs, Team team):
    """X @ w for each row w of the C-contiguous `coefs`, which are as wide as X.

    None unless X has the usual floats and integers, its structure is sound, and it and the products are finite.
    """
    cdef Py_ssize_t i, faults = 0, count = len(coefs), p = coefs.shape[1], n_lines = n_rows if by_rows else p
    cdef StoredJob job
    if not plain_vector(starts, b"ilq", 0).data or len(starts) != n_lines + 1:
        return None
    starts = starts if starts.dtype is INTP else starts.astype(INTP)
    job.starts = <Py_ssize_t*>address(starts)
    for i in range(n_lines):
        faults += job.starts[i + 1] < job.starts[i]
    cdef Py_ssize_t n_entries = job.starts[n_lines]
    job.values, job.places = plain_vector(values, b"fd", n_entries), plain_vector(places, b"ilq", n_entries)
    if faults or job.starts[0] != 0 or not job.values.data or not job.places.data:
        return None
    cdef double seconds = SECONDS_PER_ENTRY * n_entries * count
    job.n_lines, job.line_length, job.by_rows, job.is_unsound = n_lines, p if by_rows else n_rows, by_rows, False
    job.n_lanes = count_shares(seconds / 32, <Py_ssize_t>MOST_LANES if by_rows else n_entries // (8 * n_rows))
    result = empty((count if by_rows else count * job.n_lanes, n_rows))
    job.coefs = Matrix(address(coefs), p, count, p, False)
    job.out = Matrix(address(result), n_rows, count, n_rows, False)
    with nogil:
        team.run(multiply_lane, &job, job.n_lanes, seconds)
        sum_lanes(job.out.data, 1 if by_rows else job.n_lanes, n_rows * count, job.out.data)
        for i in range(n_rows * count):
            faults += not fabs(job.out.data[i]) < INFINITY
    if faults or atomic_read(&job.is_unsound):
        return None
    return result if by_rows or job.n_lanes == 1 else result[:count].copy()
