# Products with a CSR or CSC matrix as the caller stores it, before anything has been checked.
#
# Each task first checks a few lines, then multiplies them while they are in cache. Their indices need not be in order.

from cpython.buffer cimport PyBUF_FORMAT, PyBUF_STRIDES
from libc.math cimport INFINITY, fabs
from libc.string cimport strchr

cdef enum:
    CHECKED_ENTRIES = 4096  # at a time

cdef struct Vector:
    const void* data  # NULL, unless it is aligned, contiguous and of a kind that is read here
    bint is_long  # of 8 bytes a value, rather than 4

cdef struct StoredJob:
    Vector values, places
    const Py_ssize_t* starts
    Py_ssize_t n_lines, line_length, n_lanes
    Py_ssize_t room  # for the entries of some lines, where they must be converted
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


cdef bint read_entries(
    const StoredJob* job, Py_ssize_t first, Py_ssize_t count, double* room, Column* entries
) noexcept nogil:
    """Give some entries in the kernels' types, and say whether they lie inside the matrix.

    By columns, where zeros skip them, they must also be finite.
    """
    cdef Py_ssize_t i
    cdef const int64_t* long_places = <const int64_t*>job.places.data + first
    cdef const float* short_values = <const float*>job.values.data + first
    cdef int* places = <int*>(room + job.room)
    cdef unsigned int greatest = 0
    cdef int64_t faults = 0
    for i in range(count if job.places.is_long else 0):
        places[i] = <int>long_places[i]
        faults |= <uint64_t>long_places[i] >> 32
    for i in range(0 if job.values.is_long else count):
        room[i] = short_values[i]
    entries.rows, entries.values = places, room
    if not job.places.is_long:
        entries.rows = <const int*>job.places.data + first
    if job.values.is_long:
        entries.values = <const double*>job.values.data + first
    for i in range(count):
        greatest = max(greatest, <unsigned int>entries.rows[i])
    for i in range(0 if job.by_rows else count):
        faults |= not fabs(entries.values[i]) < INFINITY
    return greatest < job.line_length and not faults


cdef void multiply_lane(void* context, Py_ssize_t lane, Worker* worker) noexcept nogil:
    cdef StoredJob* job = <StoredJob*>context
    cdef Py_ssize_t k, line, start, stop, n = job.out.rows, n_entries = job.starts[job.n_lines], first = 0, last = -1
    cdef double* out = job.out.data + (0 if job.by_rows else lane * n * job.out.columns)
    cdef const double* coef
    cdef Column entries, checked = Column(NULL, NULL, 0, 0)
    cdef bint is_sound
    clear(0 if job.by_rows else n * job.out.columns, out)
    cdef Py_ssize_t first_line = lane_start(job.starts, job.n_lines, lane, job.n_lanes)
    for line in range(first_line, lane_start(job.starts, job.n_lines, lane + 1, job.n_lanes)):
        start, stop = job.starts[line], job.starts[line + 1]
        if stop > last:
            first, last = start, min(stop + CHECKED_ENTRIES, n_entries)
            is_sound = read_entries(job, first, last - first, worker.scratch.data, &checked)
            if not is_sound or first and is_stopped(worker):
                job.is_unsound = True
                return
        entries = Column(checked.values + (start - first), checked.rows + (start - first), stop - start, 0)
        for k in range(job.out.columns):
            coef = job.coefs.data + k * job.coefs.stride
            if job.by_rows:
                out[k * n + line] = sparse_dot(&entries, coef)
            elif coef[line] != 0:
                add_stored(&entries, coef[line], out + k * n, True)


def multiply_stored(values, places, starts, Py_ssize_t n_rows, bint by_rows, coefs, Team team):
    """X @ w for each row w of the C-contiguous `coefs`, which are as wide as X.

    None unless X has the usual floats and integers, its structure is sound, and it and the products are finite.
    """
    cdef Py_ssize_t i, faults = 0, count = len(coefs), p = coefs.shape[1], n_lines = n_rows if by_rows else p
    cdef Py_ssize_t longest = 0
    cdef StoredJob job
    if not plain_vector(starts, b"ilq", 0).data or len(starts) != n_lines + 1:
        return None
    starts = starts.astype(np.intp)
    job.starts = <Py_ssize_t*>address(starts)
    for i in range(n_lines):
        faults += job.starts[i + 1] < job.starts[i]
    cdef Py_ssize_t n_entries = job.starts[n_lines]
    job.values, job.places = plain_vector(values, b"fd", n_entries), plain_vector(places, b"ilq", n_entries)
    if faults or job.starts[0] != 0 or not job.values.data or not job.places.data:
        return None
    cdef bint converts = job.places.is_long or not job.values.is_long
    for i in range(n_lines if converts else 0):
        longest = max(longest, job.starts[i + 1] - job.starts[i])
    job.room = min(longest + CHECKED_ENTRIES, n_entries) if converts else 0
    cdef double seconds = SECONDS_PER_ENTRY * n_entries * count
    job.n_lines, job.line_length, job.by_rows, job.is_unsound = n_lines, p if by_rows else n_rows, by_rows, False
    job.n_lanes = count_shares(seconds / 32, <Py_ssize_t>MOST_LANES if by_rows else n_entries // (16 * n_rows))
    result = empty((count if by_rows else count * job.n_lanes, n_rows))
    job.coefs = Matrix(address(coefs), p, count, p, False)
    job.out = Matrix(address(result), n_rows, count, n_rows, False)
    with nogil:
        team.run(multiply_lane, &job, job.n_lanes, seconds, 2 * job.room)
        sum_lanes(job.out.data, 1 if by_rows else job.n_lanes, n_rows * count, job.out.data)
        for i in range(n_rows * count):
            faults += not fabs(job.out.data[i]) < INFINITY
    if faults or atomic_read(&job.is_unsound):
        return None
    return result if by_rows or job.n_lanes == 1 else result[:count].copy()
