# The Gram matrix of sparse columns. The new ones are sorted by row, and each entry of any column meets those in its
# row, so the work is the number of such pairs. Tall data goes a slab of rows at a time, to stay in cache.
# Frequent columns would make most of the pairs, and are left to frequent.pxi.

cdef enum:
    ROWS_AHEAD = 4  # rows fetched before their turn
    SLAB_ENTRIES = 1 << 17
    SIFTED = 256  # entries at a time

cdef packed struct RowEntry:
    double value
    int position  # among the gathered columns

cdef struct CrossJob:
    Py_ssize_t size
    Square gram
    Py_ssize_t first, n_bands
    Py_ssize_t row_lines  # of cache, to fetch for each row
    Py_ssize_t top, bottom  # the slab
    Column* columns  # the gathered ones, within the slab
    double weight
    Py_ssize_t* starts  # by row, and one more: where its entries start
    Py_ssize_t* ends  # by row: where those so far end; while counting, their number
    RowEntry* entries  # of the new columns: by row, then by position
    Py_ssize_t* length_starts  # by position: where a new column's `lengths` start
    int* lengths  # for each entry of a new column: how many in its row come up to and with it


cdef void sort_band(void* context, Py_ssize_t band, Worker* _worker) noexcept nogil:
    """Count the entries in a band of rows or, once there is room for them, put them in order."""
    cdef CrossJob* job = <CrossJob*>context
    cdef Py_ssize_t i, j, row, first, last, top = job.top + (job.bottom - job.top) * band // job.n_bands
    cdef Py_ssize_t bottom = job.top + (job.bottom - job.top) * (band + 1) // job.n_bands
    cdef Py_ssize_t* ends = job.ends
    cdef const Py_ssize_t* starts = job.starts
    cdef RowEntry* entries = job.entries
    cdef Column column
    for row in range(top, bottom):
        ends[row] = starts[row] if entries else 0
    for j in range(job.first, job.size):
        prefetch_column(job.columns + min(j + 2, job.size - 1))
        column = job.columns[j]
        first = entries_above(&column, top) if band else 0
        last = entries_above(&column, bottom) if band < job.n_bands - 1 else column.count
        for i in range(first, first if entries else last):
            ends[column.rows[i]] += 1
        for i in range(first, last if entries else first):
            prefetch(entries + ends[column.rows[min(i + 2 * ROWS_AHEAD, last - 1)]])
            row = column.rows[i]
            entries[ends[row]] = RowEntry(column.values[i], j)
            ends[row] += 1
            job.lengths[job.length_starts[j] + i] = ends[row] - starts[row]


cdef void cross_column(void* context, Py_ssize_t j, Worker* _worker) noexcept nogil:
    """Sum a column's products with the new ones, into its own column of the Gram matrix; if new, to the diagonal."""
    cdef CrossJob* job = <CrossJob*>context
    cdef Py_ssize_t i, k, start, count
    cdef Column column = job.columns[j]
    cdef double* out = job.gram.data + j * job.gram.stride
    cdef const int* lengths = job.lengths + job.length_starts[j] if j >= job.first else NULL
    cdef const Py_ssize_t* starts = job.starts
    cdef const RowEntry* row
    cdef Py_ssize_t[SIFTED] met
    cdef double value
    for i in range(job.first, 0 if job.top else j + 1 if lengths else job.size):
        out[i] = -job.weight * column.offset * job.columns[i].offset
    for start from 0 <= start < column.count by SIFTED:
        count = 0
        for i in range(start, min(start + SIFTED, column.count)):  # few new columns leave most rows empty
            met[count] = i
            count += starts[column.rows[i]] < starts[column.rows[i] + 1]
        for i in range(count):
            row = job.entries + starts[column.rows[met[min(i + ROWS_AHEAD, count - 1)]]]
            for k in range(job.row_lines):
                prefetch(<const char*>row + 64 * k)
            value, row = column.values[met[i]], job.entries + starts[column.rows[met[i]]]
            for k in range(lengths[met[i]] if lengths else job.entries + starts[column.rows[met[i]] + 1] - row):
                out[row[k].position] += value * row[k].value


cdef int cross_sparse(
    Design design, const Gathered* chosen, Py_ssize_t first, Square gram, Arena arena, Team team
) except -1 nogil:
    cdef Py_ssize_t i, j, slab, skipped, fresh = 0, n = design.n_rows, size = chosen.size
    cdef GroupJob frequent = group_frequent(chosen, first, n, arena.take_indices(size))
    for i in range(frequent.n_frequent, size):
        fresh += chosen.columns[frequent.order[i]].count * (frequent.order[i] >= first)
    cdef Py_ssize_t n_slabs = max(1, min(fresh // max(<Py_ssize_t>SLAB_ENTRIES, size * (size - first) // 4), n))
    cdef Py_ssize_t* starts = arena.take_indices(2 * n + 1 + size)
    cdef Column* columns = take_columns(arena, size)
    cdef Buffer entries = Buffer(NULL, 0)
    cdef CrossJob job = CrossJob(
        size, gram, first, 1, 0, 0, 0, columns, design.weight, starts, starts + n + 1, NULL, starts + 2 * n + 1, NULL
    )
    for slab in range(n_slabs):
        job.top, job.bottom = n * slab // n_slabs, n * (slab + 1) // n_slabs
        for j in range(size):
            columns[j] = chosen.columns[j]
            if n_slabs > 1:
                skipped = entries_above(columns + j, job.top)
                columns[j].count = entries_above(columns + j, job.bottom) - skipped
                columns[j].values += skipped
                columns[j].rows += skipped
        for j in frequent.order[:frequent.n_frequent]:
            columns[j].count = 0
        cross_slab(&job, &entries, arena, team)
    turn(first, size - first, gram.data + first, gram.stride, gram.data + first * gram.stride, gram.stride)
    mirror_columns(team, gram, first, size)
    if frequent.n_frequent:
        cross_frequent(&frequent, design.weight, gram, arena, team)
    arena.release(frequent.order)
    arena.release(entries.data)
    arena.release(columns)
    return arena.release(starts)


cdef int cross_slab(CrossJob* job, Buffer* entries, Arena arena, Team team) except -1 nogil:
    cdef Py_ssize_t i, stored = 0, fresh = 0
    for i in range(job.size):
        job.length_starts[i] = fresh
        stored += job.columns[i].count
        fresh += job.columns[i].count * (i >= job.first)
    cdef double seconds = SECONDS_PER_ENTRY * fresh
    job.n_bands = max(1, min(team.size, fresh // (64 * (job.size - job.first))))  # which changes no sum
    job.entries = NULL
    team.run(sort_band, job, job.n_bands, seconds)
    job.starts[job.top] = 0
    for i in range(job.top, job.bottom):
        job.starts[i + 1] = job.starts[i] + job.ends[i]
    job.entries = <RowEntry*>arena.reserve(entries, blocks_in(fresh * (sizeof(RowEntry) + sizeof(int)), 8))
    job.lengths = <int*>(job.entries + fresh)
    team.run(sort_band, job, job.n_bands, seconds)
    cdef Py_ssize_t length = 1 + fresh // (job.bottom - job.top)
    job.row_lines = min(blocks_in(length * sizeof(RowEntry), 64), 6)
    return team.run(cross_column, job, job.size, SECONDS_PER_ENTRY * stored * length)
