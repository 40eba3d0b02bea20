# The Gram matrix of sparse columns. Each entry of a new column meets the entries before it in its row, so the work
# is the number of such pairs, in loops as long as a row. Tall data goes a slab of rows at a time, to stay in cache.

cdef enum:
    ROWS_AHEAD = 4  # rows fetched before their turn
    SLAB_ENTRIES = 1 << 17

cdef packed struct RowEntry:
    double value
    int position  # among the gathered columns

cdef struct CrossJob:
    Py_ssize_t size
    Square gram
    Py_ssize_t first, n_bands
    Py_ssize_t top, bottom  # the slab
    Column* columns  # the gathered ones, within the slab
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
    cdef Py_ssize_t i, j, row, top = job.top + (job.bottom - job.top) * band // job.n_bands
    cdef Py_ssize_t bottom = job.top + (job.bottom - job.top) * (band + 1) // job.n_bands
    cdef Py_ssize_t* filled = job.filled
    cdef Column column
    memset(filled + top, 0, (bottom - top) * sizeof(Py_ssize_t))
    for j in range(job.size):
        column = job.columns[j]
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
    cdef Column column = job.columns[j]
    cdef double* out = job.gram.data + j * job.gram.stride
    cdef const int* lengths = job.lengths + job.length_starts[j]
    cdef const RowEntry* row
    cdef double value
    for i in range(0 if job.top else j + 1):
        out[i] = -job.weight * column.offset * job.columns[i].offset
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
    cdef Py_ssize_t j, slab, skipped, n = design.n_rows, size = chosen.size
    cdef Py_ssize_t n_slabs = max(1, min(count_entries(chosen) // max(<Py_ssize_t>SLAB_ENTRIES, size * size // 4), n))
    cdef Py_ssize_t* starts = arena.take_indices(2 * n + size)
    cdef Column* columns = take_columns(arena, size)
    cdef Buffer entries = Buffer(NULL, 0)
    cdef CrossJob job = CrossJob(
        size, gram, first, 1, 0, 0, columns, design.weight, starts, starts + n, NULL, starts + 2 * n, NULL
    )
    for slab in range(n_slabs):
        job.top, job.bottom = n * slab // n_slabs, n * (slab + 1) // n_slabs
        for j in range(size):
            columns[j] = chosen.columns[j]
            skipped = entries_above(columns + j, job.top)
            columns[j].count = entries_above(columns + j, job.bottom) - skipped
            columns[j].values += skipped
            columns[j].rows += skipped
        cross_slab(&job, &entries, arena, team)
    mirror_columns(team, gram, first, size)
    arena.release(entries.data)
    arena.release(columns)
    return arena.release(starts)


cdef int cross_slab(CrossJob* job, Buffer* entries, Arena arena, Team team) except -1 nogil:
    cdef Py_ssize_t i, stored = 0, fresh = 0
    for i in range(job.size):
        job.length_starts[i] = fresh
        stored += job.columns[i].count
        fresh += job.columns[i].count * (i >= job.first)
    cdef double seconds = SECONDS_PER_ENTRY * stored
    job.n_bands, job.entries = count_shares(seconds, stored // (64 * job.size)), NULL
    team.run(sort_band, job, job.n_bands, seconds)
    job.starts[job.top] = 0
    for i in range(job.top + 1, job.bottom):
        job.starts[i] = job.starts[i - 1] + job.filled[i - 1]
    job.entries = <RowEntry*>arena.reserve(entries, blocks_in(stored * sizeof(RowEntry) + fresh * sizeof(int), 8))
    job.lengths = <int*>(job.entries + stored)
    team.run(sort_band, job, job.n_bands, seconds)
    seconds = SECONDS_PER_ENTRY * fresh * (1 + stored // (job.bottom - job.top))
    return team.run(cross_column, job, job.size - job.first, seconds)
