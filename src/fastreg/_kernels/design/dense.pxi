# A dense X in any layout, read in place a tile at a time. NumPy converts the tiles of any type but the two floats.

cimport cython
from cpython.buffer cimport PyBUF_STRIDED_RO, PyBuffer_Release, PyObject_GetBuffer
from libc.limits cimport INT_MAX

cdef enum:
    # A tile, and the vectors that it multiplies, fit the second-level cache.
    STRIP_BY_ROWS = 512
    DEPTH_BY_ROWS = 80
    STRIP_BY_COLUMNS = 48
    DEPTH_BY_COLUMNS = 1024
    TILE_CELLS = (DEPTH_BY_COLUMNS + LINE) * STRIP_BY_COLUMNS  # the larger of the two, with padding
    LONG_LINE = 256  # values; shorter columns share their pages, and so their streams
    PART_LENGTH = 128  # of the few rows or columns that are transposed in the first-level cache
    TASK_CELLS = 1 << 17  # enough work to be worth claiming
    MOST_LANES = 16  # groups of rows that are summed apart, where the columns are too few to share out
    GATHER_GROUP = 32  # columns in a task; or rows, where those are contiguous
    STREAMED_VECTORS = 24  # up to here, with the vectors on the left, BLAS reads X at an even pace: a fifth faster

# BLAS may read a float64 column in place while its squared mean is within this factor of its variance: centring
# implicitly then loses about one digit. Within the second factor, it loses a bit.
cdef double MILD_OFFSET = 256, SLIGHT_OFFSET = 3

cdef tuple FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


cdef struct CorrelationJob:
    void* design
    Matrix vectors
    double* out  # (n_features, vectors.columns), once for each lane
    double* squares  # (n_features,), likewise
    Py_ssize_t n_lanes, task_width


cdef struct ApplicationJob:
    void* design
    Matrix coefs
    double* out
    Py_ssize_t depth  # rows in a task
    bint in_place
    Py_ssize_t* cells  # where the coefficients are so few that they are taken one by one: their places; or NULL
    Py_ssize_t n_cells


cdef struct GatherJob:
    void* design
    Gathered* chosen
    Py_ssize_t first


@cython.final
cdef class DenseDesign(Design):
    """`typical_rows` are three rows of positive weight, whose median is subtracted before anything is summed.

    Given `columns`, an array of indices, the design is only those columns of X.
    """
    cdef Py_buffer view
    cdef object source, column_array
    cdef const Py_ssize_t* columns
    cdef Py_ssize_t row_step, column_step  # in elements
    cdef bint single, is_foreign, by_rows

    def __cinit__(self, X, root_weights=None, bint centred=False, tuple typical_rows=(0, 0, 0), columns=None):
        PyObject_GetBuffer(X, &self.view, PyBUF_STRIDED_RO)
        self.source, self.column_array, self.columns = X, columns, <Py_ssize_t*>address(columns)
        self.prepare(self.view.shape[0], self.view.shape[1] if columns is None else len(columns), root_weights, centred)
        self.has_rows, self.single = True, self.view.itemsize == 4
        cdef size_t steps = <size_t>self.view.buf | <size_t>self.view.strides[0] | <size_t>self.view.strides[1]
        self.is_foreign = X.dtype not in FLOATS or steps % self.view.itemsize != 0
        self.row_step = self.view.strides[0] // self.view.itemsize
        self.column_step = self.view.strides[1] // self.view.itemsize
        self.by_rows = self.view.shape[1] > 1 and abs(self.column_step) < abs(self.row_step)
        if centred:
            self.find_shifts(typical_rows)

    cdef int find_shifts(self, tuple rows) except -1:
        cdef Py_ssize_t j, first, width
        cdef double[3 * STRIP_BY_ROWS] values
        for first from 0 <= first < self.n_features by STRIP_BY_ROWS:
            width = min(<Py_ssize_t>STRIP_BY_ROWS, self.n_features - first)
            for j in range(3):
                self.load(rows[j], first, Matrix(&values[j * width], 1, width, width, True), False)
            for j in range(width):
                self.shifts[first + j] = median(values[j], values[width + j], values[2 * width + j])
        return 0

    def __dealloc__(self):
        PyBuffer_Release(&self.view)

    def rows(self, Py_ssize_t start, Py_ssize_t stop):
        """A[start:stop], in X's own order."""
        cdef Py_ssize_t rows = stop - start, p = self.n_features
        result = empty((rows, p) if self.by_rows else (p, rows))
        cdef Matrix tile = Matrix(address(result), rows, p, p if self.by_rows else rows, self.by_rows)
        with nogil:
            self.load(start, 0, tile, True)
        return result if self.by_rows else result.T

    def gram(self, Team team):
        """A.T @ A"""
        return comoments(self, None, team)

    cdef void load(self, Py_ssize_t row, Py_ssize_t column, Matrix tile, bint weighted) noexcept nogil:
        """Fill a tile with X - means from (row, column) on, times the root weights if `weighted`."""
        cdef Py_ssize_t at = row * self.row_step + (0 if self.columns else column * self.column_step)
        cdef const double* roots = self.roots + row if weighted and self.roots else NULL
        cdef const Py_ssize_t* columns = self.columns + column if self.columns else NULL
        cdef Strides strides = Strides(self.row_step, self.column_step, columns)
        if self.is_foreign:
            self.convert(row, column, roots, tile)
        elif tile.by_rows != self.by_rows and min(tile.rows, tile.columns) > THIN:
            self.load_turned(row, column, tile, weighted)
        elif self.single:
            centre_tile(<const float*>self.view.buf + at, strides, self, column, roots, tile)
        else:
            centre_tile(<const double*>self.view.buf + at, strides, self, column, roots, tile)

    cdef void load_turned(self, Py_ssize_t row, Py_ssize_t column, Matrix tile, bint weighted) noexcept nogil:
        """`load` a tile whose order is not X's, by way of a few of X's own lines at a time."""
        cdef double[LINE * (PART_LENGTH + 1)] room
        cdef Matrix part, out = transposed(tile) if self.by_rows else tile  # a column for each of X's lines
        cdef Py_ssize_t line, start
        for line from 0 <= line < out.columns by LINE:
            for start from 0 <= start < out.rows by PART_LENGTH:
                part = Matrix(
                    on_line(room), min(<Py_ssize_t>PART_LENGTH, out.rows - start),
                    min(<Py_ssize_t>LINE, out.columns - line), PART_LENGTH, False,
                )
                if self.by_rows:
                    self.load(row + line, column + start, transposed(part), weighted)
                else:
                    self.load(row + start, column + line, part, weighted)
                turn(part.columns, part.rows, part.data, part.stride, out.data + start * out.stride + line, out.stride)

    cdef void convert(self, Py_ssize_t row, Py_ssize_t column, const double* roots, Matrix tile) noexcept with gil:
        cdef const double[:, :] cells
        columns = slice(column, column + tile.columns)
        columns = self.column_array[columns] if self.columns else columns
        try:
            cells = self.source[row:row + tile.rows, columns].astype(np.float64)
        except MemoryError:  # this cannot raise, but no result will now pass as finite
            cells = np.broadcast_to(np.nan, (tile.rows, tile.columns))
        cdef Strides strides = Strides(cells.strides[0] // 8, cells.strides[1] // 8, NULL)
        centre_tile(&cells[0, 0], strides, self, column, roots, tile)

    cdef inline Py_ssize_t strip(self) noexcept nogil:
        return STRIP_BY_ROWS if self.by_rows else STRIP_BY_COLUMNS

    cdef inline Py_ssize_t tile_depth(self, Py_ssize_t width) noexcept nogil:
        return DEPTH_BY_ROWS * (STRIP_BY_ROWS // padded(width) or 1) if self.by_rows else DEPTH_BY_COLUMNS

    cdef inline Matrix empty_tile(self, Worker* worker, Py_ssize_t rows, Py_ssize_t width) noexcept nogil:
        cdef bint by_rows = self.by_rows and width > THIN
        return Matrix(worker.scratch.data, rows, width, padded(width if by_rows else rows), by_rows)

    cdef inline Matrix whole(self) noexcept nogil:
        """X itself, for the columns that it `reads_in_place`."""
        cdef Py_ssize_t stride = self.row_step if self.by_rows else self.column_step
        return Matrix(<double*>self.view.buf, self.n_rows, self.n_features, stride, self.by_rows)

    cdef bint reads_in_place(self, Py_ssize_t column, Py_ssize_t width, double most_offset) noexcept nogil:
        cdef Py_ssize_t j, wild = 0
        cdef Py_ssize_t along = self.column_step if self.by_rows else self.row_step
        cdef Py_ssize_t stride = self.row_step if self.by_rows else self.column_step
        cdef double mean
        if self.single or self.is_foreign or self.columns or along != 1:
            return False
        if not (self.n_features if self.by_rows else self.n_rows) <= stride <= INT_MAX:
            return False
        for j in range(column, column + width if self.centred else column):
            mean = self.shifts[j] + self.offsets[j]
            wild += (mean * mean * self.weight > most_offset * self.lengths[j]) & (self.lengths[j] > 0)
        return wild == 0

    cdef int gather(self, Gathered* chosen, Py_ssize_t first, Arena arena, Team team) except -1 nogil:
        cdef Py_ssize_t j, stride = padded(self.n_rows), count = chosen.size - first
        cdef GatherJob job = GatherJob(<void*>self, chosen, first)
        arena.reserve(&chosen.storage, stride * chosen.size, stride * first)
        for j in range(chosen.size):
            chosen.columns[j] = Column(chosen.storage.data + j * stride, NULL, self.n_rows, 0)
        cdef double seconds = (LINE if self.by_rows else 1) * SECONDS_PER_CELL * count * self.n_rows
        return team.run(gather_group, &job, blocks_in(self.n_rows if self.by_rows else count, GATHER_GROUP), seconds)

    cdef void move(self, Gathered* chosen, Py_ssize_t source, Py_ssize_t position) noexcept nogil:
        copy(self.n_rows, chosen.columns[source].values, <double*>chosen.columns[position].values)

    cdef int cross(self, Gathered* chosen, Py_ssize_t first, Square gram, Arena arena, Team team) except -1 nogil:
        cdef Matrix columns = Matrix(chosen.storage.data, self.n_rows, chosen.size, padded(self.n_rows), False)
        return extend_gram(team, columns, first, gram, 0, True)

    cdef int evaluate(self, Gathered* chosen, Target* target, Batch* batch, Arena arena, Team _team) except -1 nogil:
        cdef Py_ssize_t k, n = self.n_rows, stride = padded(n)
        cdef double* residuals = arena.reserve(&batch.scratch, stride * batch.count)
        for k in range(batch.count):
            copy(n, target.values, residuals + k * stride)
        if chosen.size:  # residuals -= A[:, chosen] @ coefs
            gemm(b"N", b"N", n, batch.count, chosen.size, -1, chosen.storage.data, stride, batch.coefs, chosen.size,
                 1, residuals, stride)
        for k in range(batch.count):
            batch.residual_squares[k] = dot(n, residuals + k * stride, residuals + k * stride)
        batch.residuals = Matrix(residuals, n, batch.count, stride, False)
        return 0

    cdef int correlate(self, Matrix vectors, double* out, double* squares, Arena arena, Team team) except -1 nogil:
        cdef Py_ssize_t i, k, n = self.n_rows, p = self.n_features, size = p * vectors.columns
        cdef Py_ssize_t strip = self.strip()
        cdef CorrelationJob job = CorrelationJob(<void*>self, vectors, out, squares, 1, 0)
        job.task_width = strip * blocks_in(TASK_CELLS, strip * n)
        cdef Py_ssize_t n_strips = blocks_in(p, job.task_width)
        while job.n_lanes * n_strips < MOST_LANES and n >= 2 * job.n_lanes * DEPTH_BY_COLUMNS:
            job.n_lanes *= 2
        if job.n_lanes > 1:
            job.out = arena.take((size + p) * job.n_lanes)
            job.squares = job.out + size * job.n_lanes if squares else NULL
        if self.roots and not squares:  # weigh the few vectors, not all of X
            for k in range(vectors.columns):
                for i in range(n):
                    vectors.data[k * vectors.stride + i] *= self.roots[i]
        cdef double seconds = (SECONDS_PER_CELL + 2 * vectors.columns * SECONDS_PER_FLOP) * n * p
        team.run(correlate_strips, &job, job.n_lanes * n_strips, seconds, TILE_CELLS)
        if job.n_lanes > 1:
            sum_lanes(job.out, job.n_lanes, size, out)
            if squares:
                sum_lanes(job.squares, job.n_lanes, p, squares)
            arena.release(job.out)
        return 0

    cdef int apply(self, Matrix coefs, double* out, bint is_careful, Arena arena, Team team) except -1 nogil:
        cdef Py_ssize_t j, n = self.n_rows, p = self.n_features, depth = self.tile_depth(min(p, self.strip()))
        cdef bint in_place = self.reads_in_place(0, p, SLIGHT_OFFSET if is_careful else MILD_OFFSET)
        cdef ApplicationJob job = ApplicationJob(
            <void*>self, coefs, out, min(depth, blocks_in(n, 2 * LINE) * LINE), in_place, NULL, 0
        )
        cdef double seconds = (SECONDS_PER_CELL + 2 * coefs.columns * SECONDS_PER_FLOP) * n * p
        cdef double one_by_one = (LINE if self.by_rows else 2) * SECONDS_PER_CELL * n * count_nonzero(coefs)
        if one_by_one > seconds / 2:
            return team.run(apply_rows, &job, blocks_in(n, job.depth), seconds, TILE_CELLS)
        job.cells = arena.take_indices(count_nonzero(coefs) + 1)
        for j in range(p * coefs.columns):
            job.cells[job.n_cells] = j
            job.n_cells += coefs.data[j] != 0
        team.run(apply_cells, &job, blocks_in(n, job.depth), one_by_one, TILE_CELLS)
        return arena.release(job.cells)


cdef void apply_rows(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef ApplicationJob* job = <ApplicationJob*>context
    apply_strips(<DenseDesign>job.design, job, index * job.depth, worker)


cdef void apply_strips(DenseDesign design, ApplicationJob* job, Py_ssize_t row, Worker* worker) noexcept nogil:
    cdef Py_ssize_t i, k, column, width, n = design.n_rows, p = design.n_features, rows = min(job.depth, n - row)
    cdef Matrix tile
    cdef double level
    cdef double* out
    cdef Py_ssize_t strip = design.strip()
    if job.in_place and not design.by_rows and n > LONG_LINE:
        strip = lines_at_once(strip)
    for column from 0 <= column < p by strip:
        width = min(strip, p - column)
        if job.in_place:
            tile = submatrix(design.whole(), row, rows, column, width)
        else:
            tile = design.empty_tile(worker, rows, width)
            design.load(row, column, tile, True)
        multiply(transposed(tile), submatrix(job.coefs, column, width, 0, job.coefs.columns), column > 0,
                 job.out + row, n)
    for k in range(job.coefs.columns if job.in_place and (design.centred or design.roots) else 0):
        out = job.out + k * n + row
        level = design.level(job.coefs.data + k * p)
        for i in range(rows):
            out[i] = (out[i] - level) * (design.roots[row + i] if design.roots else 1)


cdef void apply_cells(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef ApplicationJob* job = <ApplicationJob*>context
    cdef Py_ssize_t i, cell, n = (<Design>job.design).n_rows, p = job.coefs.rows, row = index * job.depth
    cdef Matrix values = Matrix(worker.scratch.data, min(job.depth, n - row), 1, job.depth, False)
    for i in range(job.coefs.columns):
        clear(values.rows, job.out + i * n + row)
    for i in range(job.n_cells):
        cell = job.cells[i]
        (<DenseDesign>job.design).load(row, cell % p, values, True)
        axpy(values.rows, job.coefs.data[cell], values.data, job.out + cell // p * n + row)


cdef void sum_lanes(const double* lanes, Py_ssize_t n_lanes, Py_ssize_t size, double* out) noexcept nogil:
    cdef Py_ssize_t lane
    memmove(out, lanes, size * sizeof(double))
    for lane in range(1, n_lanes):
        axpy(size, 1, lanes + lane * size, out)


cdef void add_squares(Matrix tile, double* squares) noexcept nogil:
    cdef Py_ssize_t i, j
    if tile.by_rows:
        for i in range(tile.rows):
            for j in range(tile.columns):
                squares[j] += tile.data[i * tile.stride + j] * tile.data[i * tile.stride + j]
    else:
        for j in range(tile.columns):
            squares[j] += dot(tile.rows, tile.data + j * tile.stride, tile.data + j * tile.stride)


cdef void gather_group(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef GatherJob* job = <GatherJob*>context
    cdef Py_ssize_t j, row = 0, rows = (<DenseDesign>job.design).n_rows, first = job.first, last = job.chosen.size
    cdef double* out
    if (<DenseDesign>job.design).by_rows:
        row, rows = index * GATHER_GROUP, min(<Py_ssize_t>GATHER_GROUP, rows - index * GATHER_GROUP)
    else:
        first, last = first + index * GATHER_GROUP, min(first + (index + 1) * GATHER_GROUP, last)
    for j in range(first, last):
        out = <double*>job.chosen.columns[j].values + row
        (<DenseDesign>job.design).load(row, job.chosen.features[j], Matrix(out, rows, 1, rows, False), True)
        if rows > GATHER_GROUP and is_stopped(worker):
            return


cdef inline void correlate_tile(Matrix tile, Matrix vectors, bint adds, double* out, Py_ssize_t stride) noexcept nogil:
    """out = tile.T @ vectors, added to what is there if `adds`."""
    cdef Py_ssize_t j, k
    cdef double[STRIP_BY_COLUMNS * STREAMED_VECTORS] product
    if tile.by_rows or not 4 < vectors.columns <= STREAMED_VECTORS:
        multiply(tile, vectors, adds, out, stride)
        return
    multiply(vectors, tile, 0, product, vectors.columns)
    for k in range(vectors.columns):
        for j in range(tile.columns):
            out[k * stride + j] = product[j * vectors.columns + k] + (out[k * stride + j] if adds else 0)


cdef void correlate_strips(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef CorrelationJob* job = <CorrelationJob*>context
    cdef Py_ssize_t column, p = (<DenseDesign>job.design).n_features, first = index // job.n_lanes * job.task_width
    cdef Py_ssize_t strip = (<DenseDesign>job.design).strip()
    for column from first <= column < min(first + job.task_width, p) by strip:
        correlate_strip(<DenseDesign>job.design, job, index % job.n_lanes, column, min(strip, p - column), worker)


cdef void correlate_strip(
    DenseDesign design, CorrelationJob* job, Py_ssize_t lane, Py_ssize_t column, Py_ssize_t width, Worker* worker
) noexcept nogil:
    cdef Py_ssize_t row, rows, p = design.n_features, count = job.vectors.columns
    cdef Py_ssize_t top = design.n_rows * lane // job.n_lanes, bottom = design.n_rows * (lane + 1) // job.n_lanes
    cdef Py_ssize_t depth = design.tile_depth(width)
    cdef double* out = job.out + lane * p * count + column
    cdef bint in_place = not job.squares and design.reads_in_place(column, width, MILD_OFFSET)
    cdef Matrix tile
    if in_place and design.by_rows:
        depth = depth // DEPTH_BY_ROWS * lines_at_once(DEPTH_BY_ROWS)
    if job.squares:
        clear(width, job.squares + lane * p + column)
    for row from top <= row < bottom by depth:
        rows = min(depth, bottom - row)
        if in_place:
            tile = submatrix(design.whole(), row, rows, column, width)
        else:
            tile = design.empty_tile(worker, rows, width)
            design.load(row, column, tile, job.squares != NULL)
        correlate_tile(tile, submatrix(job.vectors, row, rows, 0, count), row > top, out, p)
        if job.squares:
            add_squares(tile, job.squares + lane * p + column)
        if row > top and is_stopped(worker):
            return
