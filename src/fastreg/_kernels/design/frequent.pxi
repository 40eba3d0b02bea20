# The part of a sparse Gram matrix that belongs to frequent columns. A group of them is made dense for a band of rows,
# and each entry of any other column then meets the whole group in one short vector loop.

cdef double FREQUENT_IN_GROUP = 0.08  # the share of rows from which a column is cheaper in a group
cdef double GROUP_COST = 2  # of an entry's meeting with a group, in meetings with one other entry

cdef enum:
    GROUP = 2 * LINE  # columns
    GROUP_BAND = 2048  # rows

cdef struct GroupJob:
    const Column* columns
    Py_ssize_t n_rows, first, size  # the Gram matrix is known up to `first`
    Py_ssize_t* order  # of the columns: the frequent ones, then the rest
    Py_ssize_t n_frequent, n_lanes
    double fresh  # entries in the new columns
    double* sums  # by lane, then by group, then in that order of the columns: their products with the group


cdef inline Py_ssize_t entries_above(const Column* column, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t middle, low = 0, high = column.count
    while low < high:
        middle = (low + high) // 2
        low, high = middle + 1 if column.rows[middle] < row else low, high if column.rows[middle] < row else middle
    return low


cdef GroupJob group_frequent(
    const Gathered* chosen, Py_ssize_t first, Py_ssize_t n_rows, Py_ssize_t* order
) noexcept nogil:
    """Find the frequent columns; none if they are too few, or the new entries too few, to pay for their groups."""
    cdef Py_ssize_t j, count = 0, rest = chosen.size
    cdef double fresh = 0, grouped = 0
    for j in range(chosen.size):
        fresh += chosen.columns[j].count * (j >= first)
        if chosen.columns[j].count >= FREQUENT_IN_GROUP * n_rows:
            order[count], count, grouped = j, count + 1, grouped + chosen.columns[j].count
        else:
            order[rest - 1], rest = j, rest - 1
    cdef double cost = GROUP_COST * (fresh + n_rows + <double>chosen.size * n_rows / GROUP_BAND)
    count *= grouped * fresh / n_rows > cost * blocks_in(count, GROUP)
    return GroupJob(chosen.columns, n_rows, first, chosen.size, order, count, 1, fresh, NULL)


cdef void cross_group(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    """For one lane of rows: a group's products with its own columns and the later ones."""
    cdef GroupJob* job = <GroupJob*>context
    cdef Py_ssize_t i, k, at, top, bottom, n_groups = blocks_in(job.n_frequent, GROUP), lane = index // n_groups
    cdef Py_ssize_t start = index % n_groups * GROUP, stop = min(start + GROUP, job.n_frequent)
    cdef Py_ssize_t end = job.n_rows * (lane + 1) // job.n_lanes
    cdef Py_ssize_t oldest = job.first if job.order[stop - 1] < job.first else 0  # that the group has yet to meet
    cdef double* band = worker.scratch.data
    cdef Py_ssize_t* cursors = <Py_ssize_t*>band + GROUP_BAND * GROUP
    cdef double* out = job.sums + index * job.size * GROUP
    cdef double[GROUP] sums
    cdef Column column
    top = job.n_rows * lane // job.n_lanes
    clear(job.size * GROUP, out)
    for k in range(start, job.size):
        cursors[k] = entries_above(job.columns + job.order[k], top) if top else 0
    while top < end and not is_stopped(worker):
        bottom = min(top + GROUP_BAND, end)
        clear((bottom - top) * GROUP, band)
        for k in range(start, job.size):
            column, at = job.columns[job.order[k]], cursors[k]
            if k < stop:
                while at < column.count and column.rows[at] < bottom:
                    band[(column.rows[at] - top) * GROUP + k - start], at = column.values[at], at + 1
            if job.order[k] >= oldest:
                copy(GROUP, out + k * GROUP, sums)
                at = cursors[k]
                while at < column.count and column.rows[at] < bottom:
                    for i in range(GROUP):
                        sums[i] += column.values[at] * band[(column.rows[at] - top) * GROUP + i]
                    at += 1
                copy(GROUP, sums, out + k * GROUP)
            cursors[k] = at
        top = bottom


cdef int cross_frequent(GroupJob* job, double weight, Square gram, Arena arena, Team team) except -1 nogil:
    """Fill in the frequent columns' rows and columns, where they are not yet known."""
    cdef Py_ssize_t i, k, a, b, n_groups = blocks_in(job.n_frequent, GROUP)
    cdef Py_ssize_t lane_size = n_groups * job.size * GROUP
    cdef double seconds = SECONDS_PER_ENTRY * GROUP_COST * (job.fresh + job.n_rows)
    job.n_lanes = count_shares(seconds, 4) if job.fresh > 4 * GROUP * job.size else 1  # each lane's sums take memory
    job.sums = arena.take(job.n_lanes * lane_size)
    team.run(cross_group, job, job.n_lanes * n_groups, seconds * n_groups, GROUP_BAND * GROUP + job.size)
    sum_lanes(job.sums, job.n_lanes, lane_size, job.sums)
    for k in range(job.size):
        for i in range(min(k + 1, job.n_frequent)):
            a, b = job.order[i], job.order[k]
            if max(a, b) >= job.first:
                gram.data[a * gram.stride + b] = gram.data[b * gram.stride + a] = (
                    job.sums[(i // GROUP * job.size + k) * GROUP + i % GROUP]
                    - weight * job.columns[a].offset * job.columns[b].offset
                )
    return arena.release(job.sums)
