# Products with a CSR or CSC matrix as the caller stores it, before anything has been checked.
#
# Each task first checks a few lines, then multiplies them while they are in cache. Their indices need not be in order.

from cpython.buffer cimport PyBUF_FORMAT, PyBUF_STRIDES
from libc.math cimport INFINITY, fabs

cdef enum:
    CHECKED_ENTRIES = 4096  # at a time

cdef struct StoredJob:
    const double* values
    const int* places
    const int* starts
    Py_ssize_t n_lines, line_length, n_lanes
    bint by_rows
    Matrix coefs
    Matrix out  # by columns, each lane has one of its own
    Counter is_unsound


cdef const void* plain_vector(array, const char* code, Py_ssize_t size, Py_ssize_t least_length) noexcept:
    """The data of an aligned, contiguous vector of this type and at least this length; otherwise NULL."""
    cdef Py_buffer view
    try:
        PyObject_GetBuffer(array, &view, PyBUF_STRIDES | PyBUF_FORMAT)
    except Exception:
        return NULL
    cdef bint is_plain = (
        view.ndim == 1 and view.shape[0] >= least_length and view.strides[0] == size and view.itemsize == size
        and view.format[0] == code[0] and <size_t>view.buf % size == 0
    )
    PyBuffer_Release(&view)
    return view.buf if is_plain else NULL


cdef bint are_sound(const StoredJob* job, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
    """Whether some entries lie inside the matrix. By columns, where zeros skip them, they must also be finite."""
    cdef Py_ssize_t i
    cdef unsigned int greatest = 0
    cdef int64_t faults = 0
    for i in range(first, last):
        greatest = max(greatest, <unsigned int>job.places[i])
    for i in range(first, first if job.by_rows else last):
        faults |= not fabs(job.values[i]) < INFINITY
    return greatest < job.line_length and not faults


cdef void multiply_lane(void* context, Py_ssize_t lane, Worker* worker) noexcept nogil:
    cdef StoredJob* job = <StoredJob*>context
    cdef Py_ssize_t k, line, start, stop, n = job.out.rows, n_entries = job.starts[job.n_lines], checked = 0
    cdef double* out = job.out.data + (0 if job.by_rows else lane * n * job.out.columns)
    cdef const double* coef
    cdef Column entries
    clear(0 if job.by_rows else n * job.out.columns, out)
    cdef Py_ssize_t first = lane_start(job.starts, job.n_lines, lane, job.n_lanes)
    for line in range(first, lane_start(job.starts, job.n_lines, lane + 1, job.n_lanes)):
        start, stop = job.starts[line], job.starts[line + 1]
        if stop > checked:
            start, checked = max(start, checked), min(stop + CHECKED_ENTRIES, n_entries)
            if not are_sound(job, start, checked) or start and is_stopped(worker):
                job.is_unsound = True
                return
        entries = Column(job.values + job.starts[line], job.places + job.starts[line], stop - job.starts[line], 0)
        for k in range(job.out.columns):
            coef = job.coefs.data + k * job.coefs.stride
            if job.by_rows:
                out[k * n + line] = sparse_dot(&entries, coef)
            elif coef[line] != 0:
                add_stored(&entries, coef[line], out + k * n, True)


def multiply_stored(values, places, starts, Py_ssize_t n_rows, bint by_rows, coefs, Team team):
    """X @ w for each row w of the C-contiguous `coefs`, which are as wide as X.

    None unless X has float64 values and int32 indices, its structure is sound, and it and the products are finite.
    """
    cdef Py_ssize_t i, faults = 0, count = len(coefs), p = coefs.shape[1], n_lines = n_rows if by_rows else p
    cdef StoredJob job
    job.starts = <const int*>plain_vector(starts, b"i", sizeof(int), n_lines + 1)
    if not job.starts or len(starts) != n_lines + 1 or job.starts[0] != 0:
        return None
    for i in range(n_lines):
        faults += job.starts[i + 1] < job.starts[i]
    cdef Py_ssize_t n_entries = job.starts[n_lines]
    job.values = <const double*>plain_vector(values, b"d", sizeof(double), n_entries)
    job.places = <const int*>plain_vector(places, b"i", sizeof(int), n_entries)
    if faults or not job.values or not job.places:
        return None
    cdef double seconds = SECONDS_PER_ENTRY * n_entries * count
    job.n_lines, job.line_length, job.by_rows, job.is_unsound = n_lines, p if by_rows else n_rows, by_rows, False
    job.n_lanes = count_shares(seconds / 32, <Py_ssize_t>MOST_LANES if by_rows else n_entries // (16 * n_rows))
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
