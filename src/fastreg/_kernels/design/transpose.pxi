# From a sparse matrix stored by rows to one stored by columns.

cdef enum:
    ENTRIES_AHEAD = 16  # each is written far from the last, so ask for its place early

cdef struct TransposeJob:
    const double* values
    const int* columns
    const Py_ssize_t* starts
    Py_ssize_t n_rows, n_columns, n_lanes
    Py_ssize_t* places  # by lane and column: how many entries it has; then where its next one goes
    double* values_out  # NULL while counting
    int* rows_out


cdef void transpose_lane(void* context, Py_ssize_t lane, Worker* worker) noexcept nogil:
    cdef TransposeJob job = (<TransposeJob*>context)[0]
    cdef Py_ssize_t i, at, row, top = job.n_rows * lane // job.n_lanes, bottom = job.n_rows * (lane + 1) // job.n_lanes
    cdef Py_ssize_t* places = job.places + lane * job.n_columns
    cdef Py_ssize_t last = job.starts[bottom] - 1
    if not job.values_out:
        for i in range(job.starts[top], job.starts[bottom]):
            places[job.columns[i]] += 1
        return
    for row in range(top, bottom):
        for i in range(job.starts[row], job.starts[row + 1]):
            at = places[job.columns[min(i + ENTRIES_AHEAD, last)]]
            prefetch(job.values_out + at)
            prefetch(job.rows_out + at)
            at = places[job.columns[i]]
            job.values_out[at], job.rows_out[at], places[job.columns[i]] = job.values[i], row, at + 1
        if row % 4096 == 0 and is_stopped(worker):
            return


def transpose(values, columns, starts, Py_ssize_t n_columns, Team team):
    """The values, rows and starts by column, from a sound CSR matrix's three arrays."""
    cdef Py_ssize_t j, lane, count, n_entries = len(values), n_lanes = min(team.size, 1 + n_entries // (2 * n_columns))
    values_out, rows_out = empty(n_entries), empty(n_entries, np.int32)
    places, starts_out = zeros(n_lanes * n_columns, np.intp), zeros(n_columns + 1, np.intp)
    cdef TransposeJob job = TransposeJob(
        address(values), <int*>address(columns), <Py_ssize_t*>address(starts), len(starts) - 1, n_columns, n_lanes,
        <Py_ssize_t*>address(places), NULL, <int*>address(rows_out),
    )
    cdef double* out = address(values_out)
    cdef Py_ssize_t* ends = <Py_ssize_t*>address(starts_out) + 1
    with nogil:
        team.run(transpose_lane, &job, n_lanes, SECONDS_PER_ENTRY * n_entries)
        for j in range(n_columns):
            ends[j] = ends[j - 1]
            for lane in range(n_lanes):
                count, job.places[lane * n_columns + j] = job.places[lane * n_columns + j], ends[j]
                ends[j] += count
        job.values_out = out
        team.run(transpose_lane, &job, n_lanes, 4 * SECONDS_PER_ENTRY * n_entries)
    return values_out, rows_out, starts_out
