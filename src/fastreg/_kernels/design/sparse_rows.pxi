# A narrow sparse X in canonical CSR form, summed into its moments a row at a time, with no transposing.
#
# The `head` is the frequent columns, the targets and a column of ones. It is made dense for a block of rows, and BLAS
# multiplies it by itself. Each other entry meets the head in one short vector loop, and the rest of its row in pairs.

cimport cython

cdef double FREQUENT = 0.15  # the share of rows from which a column is cheaper in the head

cdef enum:
    SAMPLED_ROWS = 512  # to find the frequent columns
    HEAD_BLOCK = 64  # rows

cdef struct SparseSumJob:
    void* X
    void* y  # may be NULL
    const Py_ssize_t* places  # by column, then by target, then for the ones: its place in the sums
    const double* head_shifts
    Py_ssize_t n_lanes, n_frequent, n_targets, head, size  # the head is padded to whole cache lines
    Square sums  # the lanes' matrices, one after another


cdef struct Tally:  # of a column's entries, less its shift; together, so that an entry meets one cache line
    double shift, total, square
    Py_ssize_t last_row

cdef struct TallyJob:
    void* X
    Py_ssize_t n_lanes
    Tally* tallies  # by lane, then by column
    Py_ssize_t* shifted  # the columns whose zeros count too
    Py_ssize_t n_shifted


@cython.final
cdef class SparseRows(Design):
    """For `comoments` and `measure`. As in a dense design, the median of the `typical_rows` is subtracted first."""
    cdef const double[::1] values
    cdef const int[::1] columns
    cdef const Py_ssize_t[::1] starts

    def __cinit__(self, values, columns, starts, Py_ssize_t p, root_weights, bint centred, tuple typical_rows):
        cdef Py_ssize_t i, j, k, row, n = len(starts) - 1
        self.values, self.columns, self.starts = values, columns, starts
        self.prepare(n, p, root_weights, centred)
        self.is_sparse, self.n_entries = True, self.starts[n]
        cdef double* typical = self.shifts  # with the two rows after it
        for k, row in enumerate(typical_rows if centred else ()):
            for i in range(self.starts[row], self.starts[row + 1]):
                typical[k * p + self.columns[i]] = self.values[i]
        for j in range(p):
            self.shifts[j] = median(typical[j], typical[p + j], typical[2 * p + j])
        clear(2 * p, typical + p)

    def measure(self, Team team):
        """Find the columns' offsets and lengths alone, for a centred X of any width."""
        cdef Py_ssize_t j, lane, p = self.n_features
        cdef double seconds = 2 * SECONDS_PER_ENTRY * self.n_entries
        cdef Py_ssize_t n_lanes = count_shares(seconds, min(self.n_entries // (8 * p), <Py_ssize_t>MOST_LANES))
        n_lanes = n_lanes if self.n_entries > 4 * p else 1
        cdef Arena arena = Arena()
        cdef Tally* tallies = <Tally*>arena.take(n_lanes * p * sizeof(Tally) // sizeof(double))
        cdef TallyJob job = TallyJob(<void*>self, n_lanes, tallies, arena.take_indices(p), 0)
        self.adopt_squares(zeros(p))
        with nogil:
            for j in range(p):
                job.shifted[job.n_shifted] = j
                job.n_shifted += self.shifts[j] != 0
            team.run(tally_lane, &job, n_lanes, seconds)
            for lane in range(n_lanes):
                for j in range(p):
                    self.totals[j] += tallies[lane * p + j].total
                    self.lengths[j] += tallies[lane * p + j].square
            self.centre_lengths()

    cdef void tally(self, TallyJob* job, Py_ssize_t lane) noexcept nogil:
        cdef Py_ssize_t i, row
        cdef const int* columns = &self.columns[0]
        cdef const double* values = &self.values[0]
        cdef Tally* tallies = job.tallies + lane * self.n_features
        cdef Tally* column
        cdef double root
        for i in range(self.n_features):
            tallies[i] = Tally(self.shifts[i], 0, 0, -1)
        for row in range(self.n_rows * lane // job.n_lanes, self.n_rows * (lane + 1) // job.n_lanes):
            root = self.roots[row] if self.roots else 1
            for i in range(self.starts[row], self.starts[row + 1]):
                count_cell(tallies + columns[i], values[i], root)
                tallies[columns[i]].last_row = row
            for i in range(job.n_shifted):
                column = tallies + job.shifted[i]
                count_cell(column, 0, root * (column.last_row != row))

    cdef Py_ssize_t choose_head(self, Py_ssize_t* places, double* head_shifts) noexcept nogil:
        """Give each column its place in the head, or -1. Return how many have one."""
        cdef Py_ssize_t i, j, k, row, count = 0, n_sampled = min(self.n_rows, <Py_ssize_t>SAMPLED_ROWS)
        memset(places, 0, self.n_features * sizeof(Py_ssize_t))
        for k in range(n_sampled):
            row = self.n_rows * k // n_sampled
            for i in range(self.starts[row], self.starts[row + 1]):
                places[self.columns[i]] += 1
        for j in range(self.n_features):
            if self.shifts[j] != 0 or places[j] >= FREQUENT * n_sampled:
                places[j], head_shifts[count] = count, self.shifts[j]
                count += 1
            else:
                places[j] = -1
        return count

    cdef int sum_products(self, DenseDesign y, Square out, Arena arena, Team team) except -1 nogil:
        """The upper triangle of block.T @ block, where block = root_weights * [X - shift, y - shift, 1]."""
        cdef Py_ssize_t i, j, a, b, p = self.n_features, n_targets = 0 if y is None else y.n_features
        cdef Py_ssize_t* places = arena.take_indices(p + n_targets + 1)
        cdef double* shifts = arena.take(p)
        cdef Py_ssize_t n_frequent = self.choose_head(places, shifts)
        cdef Py_ssize_t head = blocks_in(n_frequent + n_targets + 1, LINE) * LINE, size = head
        for j in range(p):
            if places[j] < 0:
                places[j], size = size, size + 1
        for j in range(n_targets + 1):
            places[p + j] = n_frequent + j
        cdef double seconds = SECONDS_PER_ENTRY * self.n_entries * (2 + self.n_entries / (8.0 * self.n_rows))
        cdef Py_ssize_t most_lanes = min(self.n_entries // (4 * size * size), <Py_ssize_t>MOST_LANES)
        cdef Py_ssize_t n_lanes = count_shares(seconds, most_lanes)
        cdef Square sums = Square(arena.take(n_lanes * size * padded(size)), padded(size))
        cdef SparseSumJob job = SparseSumJob(
            <void*>self, NULL, places, shifts, n_lanes, n_frequent, n_targets, head, size, sums
        )
        if y is not None:
            job.y = <void*>y
        team.run(sum_sparse_lane, &job, n_lanes, seconds, HEAD_BLOCK * (head + LINE) + 2 * (p + 1))
        add_triangles(sums, n_lanes, size, sums)
        for j in range(p + n_targets + 1):
            for i in range(j + 1):
                a, b = min(places[i], places[j]), max(places[i], places[j])
                out.data[j * out.stride + i] = sums.data[b * sums.stride + a]
        return 0

    cdef void add_row(self, SparseSumJob* job, Py_ssize_t row, double* head, double* tail, double* sums) noexcept nogil:
        """Complete a row of the head, which has room for one more value, and add the products of its other entries."""
        cdef Py_ssize_t i, k, place, count = 0, width = job.head
        cdef Py_ssize_t* places = <Py_ssize_t*>tail + self.n_features + 1
        cdef double value, root = self.roots[row] if self.roots else 1
        cdef double* out
        for i in range(self.starts[row], self.starts[row + 1]):  # without a branch, which would be mispredicted
            place, value = job.places[self.columns[i]], self.values[i]
            head[min(place, width)], tail[count], places[count] = value, value * root, place
            count += place >= width
        for i in range(job.n_frequent):
            head[i] = (head[i] - job.head_shifts[i]) * root
        for k in range(count):
            value, out = tail[k], sums + places[k] * job.sums.stride
            axpy(width // LINE * LINE, value, head, out)  # so written, the compiler leaves out the remainder loop
            for i in range(k + 1):
                out[places[i]] += value * tail[i]


cdef inline void count_cell(Tally* column, double value, double root) noexcept nogil:
    value = (value - column.shift) * root
    column.total += value * root
    column.square += value * value


cdef void tally_lane(void* context, Py_ssize_t lane, Worker* _worker) noexcept nogil:
    cdef TallyJob* job = <TallyJob*>context
    (<SparseRows>job.X).tally(job, lane)


cdef void sum_sparse_lane(void* context, Py_ssize_t lane, Worker* worker) noexcept nogil:
    cdef SparseSumJob* job = <SparseSumJob*>context
    cdef Py_ssize_t i, row, n = (<Design>job.X).n_rows, bottom = n * (lane + 1) // job.n_lanes
    cdef Py_ssize_t first = job.n_frequent
    cdef const double* roots = (<Design>job.X).roots
    cdef double* sums = job.sums.data + lane * job.size * job.sums.stride
    cdef Matrix block = Matrix(worker.scratch.data, 0, job.head, job.head + LINE, True)
    for i in range(job.size):
        clear(i + 1, sums + i * job.sums.stride)
    for row from n * lane // job.n_lanes <= row < bottom by HEAD_BLOCK:
        block.rows = min(<Py_ssize_t>HEAD_BLOCK, bottom - row)
        clear(block.rows * block.stride, block.data)
        if job.y:
            (<DenseDesign>job.y).load(row, 0, submatrix(block, 0, block.rows, first, job.n_targets), True)
        for i in range(block.rows):
            block.data[i * block.stride + first + job.n_targets] = roots[row + i] if roots else 1
            (<SparseRows>job.X).add_row(
                job, row + i, block.data + i * block.stride, block.data + HEAD_BLOCK * block.stride, sums
            )
        multiply_self(block, 1, sums, job.sums.stride)
        if is_stopped(worker):
            return
