# The Gram matrix of sparse columns. Each entry of a new column meets the entries before it in its row, so the work
# is the number of such pairs, in loops as long as a row.

cdef enum:
    ROWS_AHEAD = 4  # rows fetched before their turn

cdef packed struct RowEntry:
    double value
    int position  # among the gathered columns

cdef struct CrossJob:
    const Gathered* chosen
    Square gram
    Py_ssize_t first, n_rows, n_bands
    double weight
    Py_ssize_t* starts  # by row: where its entries start
    Py_ssize_t* filled  # by row: how many it has so far
    RowEntry* entries  # by row, then by position
    Py_ssize_t* length_starts  # by position: where a new column's `lengths` start
    int* lengths  # for each entry of a new column: how many in its row come up to and with it


cdef inline Py_ssize_t entries_above(const Column* column, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t middle, low = 0, high = column.count
    while low < high:
        middle = (low + high) // 2
        low, high = middle + 1 if column.rows[middle] < row else low, high if column.rows[middle] < row else middle
    return low


cdef void sort_band(void* context, Py_ssize_t band, Worker* _worker) noexcept nogil:
    """Count the entries in a band of rows or, once there is room for them, put them in order."""
    cdef CrossJob* job = <CrossJob*>context
    cdef Py_ssize_t i, j, row, top = job.n_rows * band // job.n_bands, bottom = job.n_rows * (band + 1) // job.n_bands
    cdef Py_ssize_t* filled = job.filled
    cdef Column column
    memset(filled + top, 0, (bottom - top) * sizeof(Py_ssize_t))
    for j in range(job.chosen.size):
        column = job.chosen.columns[j]
        for i in range(entries_above(&column, top), entries_above(&column, bottom)):
            row = column.rows[i]
            if job.entries:
                job.entries[job.starts[row] + filled[row]] = RowEntry(column.values[i], j)
                if j >= job.first:
                    job.lengths[job.length_starts[j] + i] = filled[row] + 1
            filled[row] += 1


cdef void cross_column(void* context, Py_ssize_t index, Worker* _worker) noexcept nogil:
    """Fill a new column of the Gram matrix, down to the diagonal."""
    cdef CrossJob* job = <CrossJob*>context
    cdef Py_ssize_t i, k, j = job.first + index
    cdef Column column = job.chosen.columns[j]
    cdef double* out = job.gram.data + j * job.gram.stride
    cdef const int* lengths = job.lengths + job.length_starts[j]
    cdef const RowEntry* row
    cdef double value
    for i in range(j + 1):
        out[i] = -job.weight * column.offset * job.chosen.columns[i].offset
    for i in range(column.count):
        if i + ROWS_AHEAD < column.count:
            row = job.entries + job.starts[column.rows[i + ROWS_AHEAD]]
            for k in range(6):
                prefetch(<const char*>row + 64 * k)
        value, row = column.values[i], job.entries + job.starts[column.rows[i]]
        for k in range(lengths[i]):
            out[row[k].position] += value * row[k].value


cdef int cross_sparse(
    Design design, const Gathered* chosen, Py_ssize_t first, Square gram, Arena arena, Team team
) except -1 nogil:
    cdef Py_ssize_t i, n = design.n_rows, size = chosen.size, stored = count_entries(chosen), fresh = 0
    cdef double seconds = SECONDS_PER_ENTRY * stored
    cdef Py_ssize_t* starts = arena.take_indices(2 * n + size)
    cdef CrossJob job = CrossJob(
        chosen, gram, first, n, count_shares(seconds, stored // (64 * size)), design.weight,
        starts, starts + n, NULL, starts + 2 * n, NULL,
    )
    for i in range(first, size):
        job.length_starts[i] = fresh
        fresh += chosen.columns[i].count
    team.run(sort_band, &job, job.n_bands, seconds)
    starts[0] = 0
    for i in range(1, n):
        starts[i] = starts[i - 1] + job.filled[i - 1]
    job.entries = <RowEntry*>arena.take(blocks_in(stored * sizeof(RowEntry) + fresh * sizeof(int), sizeof(double)))
    job.lengths = <int*>(job.entries + stored)
    team.run(sort_band, &job, job.n_bands, seconds)
    team.run(cross_column, &job, size - first, SECONDS_PER_ENTRY * fresh * (1 + stored // n))
    mirror_columns(team, gram, first, size)
    arena.release(job.entries)
    return arena.release(starts)
