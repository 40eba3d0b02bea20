# A sparse X in canonical CSC form, centred lazily.

cimport cython
from libc.stdint cimport int32_t, int64_t

cdef enum:
    COLUMN_COST = 20  # what visiting a column costs beyond its entries, in entries
    LONG_COLUMN = 10000  # entries; before each such column, a task looks for Ctrl-C
    COLUMN_GROUP = 256  # columns in a task
    # Products with a tall X take a band of rows at a time, so that its share of a vector stays in cache. Bands grow
    # from the least size until a column's part has PART_ENTRIES on average, and must number FEWEST_BANDS.
    LEAST_BAND = 4096
    PART_ENTRIES = 128
    FEWEST_BANDS = 8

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
    Py_ssize_t band_size  # from one band's results to the next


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
    cdef Py_ssize_t band_rows, n_bands  # 0 until they are needed
    cdef const Py_ssize_t[:, ::1] cuts  # where each column's entries start, for each band and one more

    def __cinit__(self, values, rows, starts, Py_ssize_t n_rows, root_weights, bint centred):
        self.values, self.rows, self.starts = values, rows, starts
        self.prepare(n_rows, self.starts.shape[0] - 1, root_weights, centred)
        self.has_rows = self.is_sparse = True
        self.n_entries, self.seconds_per_entry = self.starts[self.n_features], SECONDS_PER_ENTRY

    cdef inline Column column(self, Py_ssize_t j) noexcept nogil:
        cdef Py_ssize_t start = self.starts[j]
        with cython.boundscheck(False):  # an empty last column starts past the end
            return Column(&self.values[start], &self.rows[start], self.starts[j + 1] - start, self.offsets[j])

    cdef inline double pass_seconds(self) noexcept nogil:
        return SECONDS_PER_ENTRY * (self.n_entries + COLUMN_COST * self.n_features)

    cdef int cut_bands(self) except -1 with gil:
        if self.n_bands:  # another thread got here first
            return 0
        cdef Py_ssize_t count = min(self.n_rows // LEAST_BAND, self.n_entries // (PART_ENTRIES * self.n_features + 1))
        self.band_rows = blocks_in(self.n_rows, count if count >= FEWEST_BANDS else 1)
        count = blocks_in(self.n_rows, self.band_rows)
        self.cuts = cut_columns(self, count) if count > 1 else None
        self.n_bands = count
        return 0

    cdef inline Column part(self, Py_ssize_t j, Py_ssize_t band) noexcept nogil:
        """A column's entries in one band."""
        cdef Column column = self.column(j)
        if self.n_bands > 1:
            column.values += self.cuts[band, j]
            column.rows += self.cuts[band, j]
            column.count = self.cuts[band + 1, j] - self.cuts[band, j]
        return column

    cdef void clear_band(self, Py_ssize_t band, Py_ssize_t width, double* lazy) noexcept nogil:
        """In lazy vectors that are stored by rows. The last band also has their last values."""
        cdef Py_ssize_t top = band * self.band_rows
        clear(width * (self.band_rows if band < self.n_bands - 1 else self.n_rows + 1 - top), lazy + top * width)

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
        cdef Py_ssize_t i, k, first, n = self.n_rows, p = self.n_features
        if not self.n_bands:
            self.cut_bands()
        cdef double* block = arena.take(n * LINE) if vectors.columns > 1 else NULL
        cdef double* bands = arena.take(self.n_bands * (LINE + 1) * p) if self.n_bands > 1 else NULL
        cdef SparseJob job = SparseJob(<void*>self, NULL, 0, NULL, NULL, 0)
        for first from 0 <= first < vectors.columns by LINE:
            job.count = min(<Py_ssize_t>LINE, vectors.columns - first)
            job.block = block if job.count > 1 else vectors.data + first * vectors.stride
            job.out, job.band_size = bands if bands else out + first * p, (job.count + (squares != NULL)) * p
            job.squares = bands + job.count * p if bands and squares else squares
            for i in range(n if job.count > 1 else 0):
                clear(LINE, block + i * LINE)
                for k in range(job.count):
                    block[i * LINE + k] = vectors.data[(first + k) * vectors.stride + i]
            team.run(correlate_columns, &job, self.n_bands * blocks_in(p, COLUMN_GROUP),
                     self.pass_seconds())
            if bands:
                sum_lanes(bands, self.n_bands, job.band_size, bands)
                copy(job.count * p, bands, out + first * p)
                if squares:
                    copy(p, bands + job.count * p, squares)
            squares = NULL
        arena.release(bands)
        return arena.release(block)

    cdef int apply(self, Matrix coefs, double* out, bint _is_careful, Arena arena, Team team) except -1 nogil:
        cdef Py_ssize_t k, n = self.n_rows, p = self.n_features, n_blocks = blocks_in(coefs.columns, LINE)
        if not self.n_bands:
            self.cut_bands()
        cdef ScatterJob job = ScatterJob(<void*>self, coefs, NULL, self.count_lanes() if self.n_bands == 1 else 1, out)
        cdef double seconds = self.pass_seconds()
        if coefs.columns > 2 and count_nonzero(coefs) > p * n_blocks:
            job.n_lanes = 1 if n_blocks % 2 == 0 else min(job.n_lanes, 2)
            job.lanes = arena.take(n_blocks * job.n_lanes * (n + 1) * LINE)
            team.run(scatter_block, &job, n_blocks * job.n_lanes * self.n_bands, seconds * n_blocks)
            team.run(join_block, &job, n_blocks, SECONDS_PER_CELL * n * coefs.columns)
            return arena.release(job.lanes)
        job.lanes = arena.take(job.n_lanes * (n + 1))
        for k in range(coefs.columns):
            job.coefs = submatrix(coefs, 0, p, k, 1)
            team.run(scatter_lane, &job, job.n_lanes * self.n_bands, seconds)
            copy(n, self.join_lanes(job.lanes, job.n_lanes), out + k * n)
        return arena.release(job.lanes)

    # To sum many columns, lanes of about equal work each add theirs to a lazy vector of their own.

    cdef Py_ssize_t count_lanes(self) noexcept nogil:
        cdef Py_ssize_t most = min(self.n_entries // (16 * self.n_rows), <Py_ssize_t>MOST_LANES)
        return count_shares(self.pass_seconds() / 32, most)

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


cdef cut_columns(SparseDesign X, Py_ssize_t n_bands):
    cdef Py_ssize_t j, band
    cdef Py_ssize_t[:, ::1] cuts = zeros((n_bands + 1, X.n_features), np.intp)
    cdef Column rest
    for j in range(X.n_features):
        for band in range(1, n_bands + 1):
            rest = X.column(j)
            rest.rows, rest.count = rest.rows + cuts[band - 1, j], min(rest.count - cuts[band - 1, j], X.band_rows)
            cuts[band, j] = cuts[band - 1, j] + entries_above(&rest, band * X.band_rows)
    return cuts


cdef void sparse_residual(void* context, Py_ssize_t k, Worker* _worker) noexcept nogil:
    cdef ResidualJob* job = <ResidualJob*>context
    cdef Py_ssize_t n = (<Design>job.design).n_rows
    cdef double* residual = job.batch.scratch.data + k * (n + 1)
    find_residual(<Design>job.design, job.chosen, job.target.values, job.batch.coefs + k * job.chosen.size, residual)
    settle(residual, <Design>job.design)
    job.batch.residual_squares[k] = dot(n, residual, residual)


cdef void scatter_lane(void* context, Py_ssize_t index, Worker* _worker) noexcept nogil:
    """For one lane and band."""
    cdef ScatterJob* job = <ScatterJob*>context
    cdef Py_ssize_t j, n = (<Design>job.design).n_rows, n_bands = (<SparseDesign>job.design).n_bands
    cdef Py_ssize_t lane = index // n_bands, band = index % n_bands
    cdef Py_ssize_t first = (<SparseDesign>job.design).lane_start(lane, job.n_lanes)
    cdef double* sums = job.lanes + lane * (n + 1)
    cdef double drift = 0
    cdef Column column
    (<SparseDesign>job.design).clear_band(band, 1, sums)
    for j in range(first, (<SparseDesign>job.design).lane_start(lane + 1, job.n_lanes)):
        if job.coefs.data[j] != 0:
            column = (<SparseDesign>job.design).part(j, band)
            add_stored(&column, job.coefs.data[j], sums, True)
            drift += job.coefs.data[j] * column.offset
    if band == n_bands - 1:
        sums[n] = drift


cdef void scatter_block(void* context, Py_ssize_t task, Worker* worker) noexcept nogil:
    """`scatter_lane` for LINE vectors at once, which are stored by rows."""
    cdef ScatterJob* job = <ScatterJob*>context
    cdef Py_ssize_t i, j, k, n = (<Design>job.design).n_rows, n_bands = (<SparseDesign>job.design).n_bands
    cdef Py_ssize_t index = task // n_bands, band = task % n_bands, lane = index % job.n_lanes
    cdef Py_ssize_t first = index // job.n_lanes * LINE, count = min(<Py_ssize_t>LINE, job.coefs.columns - first)
    cdef Py_ssize_t start = (<SparseDesign>job.design).lane_start(lane, job.n_lanes)
    cdef double* sums = job.lanes + index * (n + 1) * LINE
    cdef double[LINE] coefs
    cdef Column column
    (<SparseDesign>job.design).clear_band(band, LINE, sums)
    clear(LINE, coefs)
    for j in range(start, (<SparseDesign>job.design).lane_start(lane + 1, job.n_lanes)):
        column = (<SparseDesign>job.design).part(j, band)
        for k in range(count):
            coefs[k] = job.coefs.data[(first + k) * job.coefs.stride + j]
        for i in range(column.count):
            axpy(LINE, column.values[i], coefs, sums + <Py_ssize_t>column.rows[i] * LINE)
        if band == n_bands - 1:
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
    cdef Py_ssize_t n_groups = blocks_in(p, COLUMN_GROUP), band = index // n_groups, group = index % n_groups
    cdef double* out = job.out + band * job.band_size
    cdef double[LINE] sums
    cdef const double* row
    cdef double value, square
    cdef Column column
    for j in range(group * COLUMN_GROUP, min((group + 1) * COLUMN_GROUP, p)):
        column = (<SparseDesign>job.design).part(j, band)
        if column.count > LONG_COLUMN and is_stopped(worker):
            return
        if job.count == 1:
            out[j] = sparse_dot(&column, job.block)
            continue
        square = 0
        clear(LINE, sums)
        for i in range(column.count):
            value, row = column.values[i], job.block + <Py_ssize_t>column.rows[i] * LINE
            square += value * value
            for k in range(LINE):
                sums[k] += value * row[k]
        for k in range(job.count):
            out[k * p + j] = sums[k]
        if job.squares:
            job.squares[band * job.band_size + j] = square
