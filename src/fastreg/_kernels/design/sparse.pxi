# A sparse X in canonical CSC form, centred lazily.

cimport cython
from libc.stdint cimport int32_t, int64_t

cdef enum:
    COLUMN_COST = 20  # what visiting a column costs beyond its entries, in entries
    LONG_COLUMN = 10000  # entries; before each such column, a task looks for Ctrl-C
    COLUMN_GROUP = 256  # columns in a task

ctypedef fused index_t:
    int32_t
    int64_t


def inspect_indices(const index_t[::1] indices, const Py_ssize_t[::1] starts):
    """The least and greatest index, and whether they rise within each line. `starts` must already be sound."""
    cdef Py_ssize_t i, falls = 0, count = starts[starts.shape[0] - 1]
    if count == 0:
        return 0, -1, True
    cdef const index_t* values = &indices[0]
    cdef index_t least = values[0], greatest = values[0]
    with nogil:
        for i in range(1, count):
            least, greatest = min(least, values[i]), max(greatest, values[i])
            falls += values[i] <= values[i - 1]
        for i in range(1, starts.shape[0] - 1):  # a fall from one line to the next is no fault
            if starts[i - 1] < starts[i] < count:
                falls -= values[starts[i]] <= values[starts[i] - 1]
    return least, greatest, falls == 0


cdef Py_ssize_t lane_start(
    const Py_ssize_t* starts, Py_ssize_t n_lines, Py_ssize_t lane, Py_ssize_t n_lanes
) noexcept nogil:
    """The first line of one of some lanes of about equal work."""
    cdef Py_ssize_t middle, low = 0, high = n_lines
    cdef Py_ssize_t work = (starts[n_lines] + COLUMN_COST * n_lines) * lane // n_lanes
    while low < high:
        middle = (low + high) // 2
        if starts[middle] + COLUMN_COST * middle < work:
            low = middle + 1
        else:
            high = middle
    return low


cdef struct SparseJob:
    void* design
    const double* block  # row-major (n_rows, LINE), or (n_rows,) for one vector
    Py_ssize_t count
    double* out
    double* squares


cdef struct ResidualJob:
    void* design
    const Gathered* chosen
    const Target* target
    Batch* batch


cdef struct ScatterJob:
    void* design
    Matrix coefs
    double* lanes
    Py_ssize_t n_lanes
    double* out


@cython.final
cdef class SparseDesign(Design):
    """The values come already weighted, and with `shift` subtracted."""
    cdef readonly const double[::1] values
    cdef readonly const int[::1] rows
    cdef readonly const Py_ssize_t[::1] starts

    def __cinit__(self, values, rows, starts, Py_ssize_t n_rows, root_weights, bint centred):
        self.values, self.rows, self.starts = values, rows, starts
        self.prepare(n_rows, self.starts.shape[0] - 1, root_weights, centred)
        self.has_rows = self.is_sparse = True
        self.n_entries, self.seconds_per_entry = self.starts[self.n_features], SECONDS_PER_ENTRY

    cdef inline Column column(self, Py_ssize_t j) noexcept nogil:
        cdef Py_ssize_t start = self.starts[j]
        with cython.boundscheck(False):  # an empty last column starts past the end
            return Column(&self.values[start], &self.rows[start], self.starts[j + 1] - start, self.offsets[j])

    cdef int gather(self, Gathered* chosen, Py_ssize_t first, Arena arena, Team team) except -1 nogil:
        cdef Py_ssize_t j
        for j in range(first, chosen.size):
            chosen.columns[j] = self.column(chosen.features[j])
        return 0

    cdef int cross(self, Gathered* chosen, Py_ssize_t first, Square gram, Arena arena, Team team) except -1 nogil:
        return cross_sparse(self, chosen, first, gram, arena, team)

    cdef int evaluate(self, Gathered* chosen, Target* target, Batch* batch, Arena arena, Team team) except -1 nogil:
        cdef Py_ssize_t stride = self.n_rows + 1
        cdef ResidualJob job = ResidualJob(<void*>self, chosen, target, batch)
        cdef double* residuals = arena.reserve(&batch.scratch, stride * batch.count)
        batch.residuals = Matrix(residuals, self.n_rows, batch.count, stride, False)
        return team.run(sparse_residual, &job, batch.count, SECONDS_PER_ENTRY * count_entries(chosen) * batch.count)

    cdef int correlate(self, Matrix vectors, double* out, double* squares, Arena arena, Team team) except -1 nogil:
        """The vectors are centred, or the offsets still zero, so the stored entries say it all."""
        cdef Py_ssize_t i, k, first, n = self.n_rows
        cdef double* block = arena.take(n * LINE) if vectors.columns > 1 else NULL
        cdef SparseJob job = SparseJob(<void*>self, NULL, 0, NULL, NULL)
        for first from 0 <= first < vectors.columns by LINE:
            job.count = min(<Py_ssize_t>LINE, vectors.columns - first)
            job.block = block if job.count > 1 else vectors.data + first * vectors.stride
            job.out, job.squares = out + first * self.n_features, NULL if first else squares
            for i in range(n if job.count > 1 else 0):
                clear(LINE, block + i * LINE)
                for k in range(job.count):
                    block[i * LINE + k] = vectors.data[(first + k) * vectors.stride + i]
            team.run(correlate_columns, &job, blocks_in(self.n_features, COLUMN_GROUP),
                     SECONDS_PER_ENTRY * self.n_entries)
        return arena.release(block)

    cdef int apply(self, Matrix coefs, double* out, bint _is_careful, Arena arena, Team team) except -1 nogil:
        cdef Py_ssize_t k, n = self.n_rows, p = self.n_features, n_blocks = blocks_in(coefs.columns, LINE)
        cdef ScatterJob job = ScatterJob(<void*>self, coefs, NULL, self.count_lanes(), out)
        cdef double seconds = SECONDS_PER_ENTRY * self.n_entries
        if coefs.columns > 2 and count_nonzero(coefs) > p * n_blocks:
            job.n_lanes = 1 if n_blocks % 2 == 0 else min(job.n_lanes, 2)
            job.lanes = arena.take(n_blocks * job.n_lanes * (n + 1) * LINE)
            team.run(scatter_block, &job, n_blocks * job.n_lanes, seconds * n_blocks)
            team.run(join_block, &job, n_blocks, SECONDS_PER_CELL * n * coefs.columns)
            return arena.release(job.lanes)
        job.lanes = arena.take(job.n_lanes * (n + 1))
        for k in range(coefs.columns):
            job.coefs = submatrix(coefs, 0, p, k, 1)
            team.run(scatter_lane, &job, job.n_lanes, seconds)
            copy(n, self.join_lanes(job.lanes, job.n_lanes), out + k * n)
        return arena.release(job.lanes)

    # To sum many columns, lanes of about equal work each add theirs to a lazy vector of their own.

    cdef Py_ssize_t count_lanes(self) noexcept nogil:
        cdef Py_ssize_t most = min(self.n_entries // (16 * self.n_rows), <Py_ssize_t>MOST_LANES)
        return count_shares(SECONDS_PER_ENTRY * self.n_entries / 32, most)

    cdef double* join_lanes(self, double* lanes, Py_ssize_t n_lanes) noexcept nogil:
        sum_lanes(lanes, n_lanes, self.n_rows + 1, lanes)
        return settle(lanes, self)

    cdef inline Py_ssize_t lane_start(self, Py_ssize_t lane, Py_ssize_t n_lanes) noexcept nogil:
        return lane_start(&self.starts[0], self.n_features, lane, n_lanes)

    def gram(self, Team team):
        """A.T @ A"""
        cdef Py_ssize_t p = self.n_features
        cdef Arena arena = Arena()
        features, gram = np.arange(p, dtype=np.intp), empty((p, p))
        cdef Gathered everything = Gathered(p, <Py_ssize_t*>address(features), take_columns(arena, p), Buffer(NULL, 0))
        cdef Square out = Square(address(gram), p)
        with nogil:
            self.gather(&everything, 0, arena, team)
            self.cross(&everything, 0, out, arena, team)
        return gram


cdef void sparse_residual(void* context, Py_ssize_t k, Worker* _worker) noexcept nogil:
    cdef ResidualJob* job = <ResidualJob*>context
    cdef Py_ssize_t n = (<Design>job.design).n_rows
    cdef double* residual = job.batch.scratch.data + k * (n + 1)
    find_residual(<Design>job.design, job.chosen, job.target.values, job.batch.coefs + k * job.chosen.size, residual)
    settle(residual, <Design>job.design)
    job.batch.residual_squares[k] = dot(n, residual, residual)


cdef void scatter_lane(void* context, Py_ssize_t lane, Worker* _worker) noexcept nogil:
    cdef ScatterJob* job = <ScatterJob*>context
    cdef Py_ssize_t j, length = (<Design>job.design).n_rows + 1
    cdef Py_ssize_t first = (<SparseDesign>job.design).lane_start(lane, job.n_lanes)
    cdef Column column
    clear(length, job.lanes + lane * length)
    for j in range(first, (<SparseDesign>job.design).lane_start(lane + 1, job.n_lanes)):
        if job.coefs.data[j] != 0:
            column = (<SparseDesign>job.design).column(j)
            column_add(&column, job.coefs.data[j], job.lanes + lane * length, <Design>job.design)


cdef void scatter_block(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    """`scatter_lane` for LINE vectors at once, which are stored by rows."""
    cdef ScatterJob* job = <ScatterJob*>context
    cdef Py_ssize_t i, j, k, n = (<Design>job.design).n_rows, lane = index % job.n_lanes
    cdef Py_ssize_t first = index // job.n_lanes * LINE, count = min(<Py_ssize_t>LINE, job.coefs.columns - first)
    cdef Py_ssize_t start = (<SparseDesign>job.design).lane_start(lane, job.n_lanes)
    cdef double* sums = job.lanes + index * (n + 1) * LINE
    cdef double[LINE] coefs
    cdef Column column
    clear((n + 1) * LINE, sums)
    clear(LINE, coefs)
    for j in range(start, (<SparseDesign>job.design).lane_start(lane + 1, job.n_lanes)):
        column = (<SparseDesign>job.design).column(j)
        for k in range(count):
            coefs[k] = job.coefs.data[(first + k) * job.coefs.stride + j]
        for i in range(column.count):
            axpy(LINE, column.values[i], coefs, sums + <Py_ssize_t>column.rows[i] * LINE)
        axpy(LINE, column.offset, coefs, sums + n * LINE)
        if (column.count > LONG_COLUMN or j % COLUMN_GROUP == 0) and is_stopped(worker):
            return


cdef void join_block(void* context, Py_ssize_t block, Worker* _worker) noexcept nogil:
    cdef ScatterJob* job = <ScatterJob*>context
    cdef Py_ssize_t i, k, n = (<Design>job.design).n_rows
    cdef const double* roots = (<Design>job.design).roots
    cdef double* sums = job.lanes + block * job.n_lanes * (n + 1) * LINE
    sum_lanes(sums, job.n_lanes, (n + 1) * LINE, sums)
    for i in range(n):
        for k in range(min(<Py_ssize_t>LINE, job.coefs.columns - block * LINE)):
            job.out[(block * LINE + k) * n + i] = sums[i * LINE + k] - sums[n * LINE + k] * (roots[i] if roots else 1)


cdef void correlate_columns(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef SparseJob* job = <SparseJob*>context
    cdef Py_ssize_t i, j, k, p = (<Design>job.design).n_features
    cdef double[LINE] sums
    cdef const double* row
    cdef double value, square
    cdef Column column
    for j in range(index * COLUMN_GROUP, min((index + 1) * COLUMN_GROUP, p)):
        column = (<SparseDesign>job.design).column(j)
        if column.count > LONG_COLUMN and is_stopped(worker):
            return
        if job.count == 1:
            job.out[j] = sparse_dot(&column, job.block)
            continue
        square = 0
        clear(LINE, sums)
        for i in range(column.count):
            value, row = column.values[i], job.block + <Py_ssize_t>column.rows[i] * LINE
            square += value * value
            for k in range(LINE):
                sums[k] += value * row[k]
        for k in range(job.count):
            job.out[k * p + j] = sums[k]
        if job.squares:
            job.squares[j] = square
