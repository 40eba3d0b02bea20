# Tall data as its Gram matrix: the pass that builds it, and the design that needs nothing else.

cimport cython

cdef enum:
    SHALLOW_BLOCK = 64  # rows at a time for `gemm` on panels; twice that where the sums outgrow the cache
    DEEP_BLOCK = 256  # rows at a time for `syrk`
    CACHED_WIDTH = 160  # up to here a deep block stays in cache; loading one reads a column-major X in longer runs
    KERNEL_WIDTH = 4  # BLAS takes longer over a ragged edge than over columns of zeros
    SHARED_BLOCK = 1024  # rows at a time when the threads share one block


cdef struct MomentsJob:
    void* X
    void* y  # may be NULL
    const double* scales  # NULL, unless the sum runs over the columns of X, each times its scale
    Py_ssize_t length  # of the sum
    Py_ssize_t width  # of a lane's block, before zeros pad it
    Py_ssize_t n_lanes
    Py_ssize_t depth, slab  # the rows that are loaded at once, and multiplied at once
    Square sums  # the lanes' matrices, one after another
    Matrix block  # the block that all threads share, and its first row
    Py_ssize_t row


cdef void load_columns(MomentsJob* job, Py_ssize_t column, Matrix block) noexcept nogil:
    """block = (A * scales).T"""
    cdef Py_ssize_t i, j
    cdef double scale
    (<DenseDesign>job.X).load(0, column, transposed(block), True)
    for j in range(block.rows):
        scale = job.scales[column + j]
        for i in range(block.columns if scale != 1 else 0):
            block.data[j * block.stride + i if block.by_rows else i * block.stride + j] *= scale


cdef void load_rows(MomentsJob* job, Py_ssize_t row, Matrix block) noexcept nogil:
    """block = root_weights * [X - shift, y - shift, 1]"""
    if job.scales:
        load_columns(job, row, block)
        return
    cdef Py_ssize_t i, p = (<Design>job.X).n_features, last = block.columns - 1
    cdef const double* roots = (<Design>job.X).roots
    cdef double* ones = submatrix(block, 0, block.rows, last, 1).data
    (<DenseDesign>job.X).load(row, 0, submatrix(block, 0, block.rows, 0, p), True)
    if job.y:
        (<DenseDesign>job.y).load(row, 0, submatrix(block, 0, block.rows, p, last - p), True)
    for i in range(block.rows):
        ones[i * block.stride if block.by_rows else i] = roots[row + i] if roots else 1


cdef void sum_lane(void* context, Py_ssize_t lane, Worker* worker) noexcept nogil:
    cdef MomentsJob* job = <MomentsJob*>context
    cdef Py_ssize_t row, first, n = job.length
    cdef Py_ssize_t top = n * lane // job.n_lanes, bottom = n * (lane + 1) // job.n_lanes
    cdef Matrix slab, block = job.block
    cdef double* sums = job.sums.data + lane * block.columns * job.sums.stride
    block.data = worker.scratch.data
    if job.width < block.columns:
        clear(block.stride * (min(job.depth, bottom - top) if block.by_rows else block.columns), block.data)
    for row from top <= row < bottom by job.depth:
        block.rows = min(job.depth, bottom - row)
        load_rows(job, row, submatrix(block, 0, block.rows, 0, job.width))
        for first from 0 <= first < block.rows by job.slab:
            slab = submatrix(block, first, min(job.slab, block.rows - first), 0, block.columns)
            multiply_self(slab, row + first > top, sums, job.sums.stride)
        if (row - top) % SHARED_BLOCK == 0 and is_stopped(worker):
            return


cdef void load_share(void* context, Py_ssize_t index, Worker* _worker) noexcept nogil:
    cdef MomentsJob* job = <MomentsJob*>context
    cdef Py_ssize_t top = index * DEEP_BLOCK, rows = min(<Py_ssize_t>DEEP_BLOCK, job.block.rows - top)
    load_rows(job, job.row + top, submatrix(job.block, top, rows, 0, job.block.columns))


cdef inline Py_ssize_t shape_block(MomentsJob* job, Py_ssize_t depth) noexcept nogil:
    """Set a block's depth and return its size."""
    job.depth = depth
    job.block.stride = padded(job.block.columns if job.block.by_rows else depth)
    return job.block.stride * (depth if job.block.by_rows else job.block.columns)


cdef Py_ssize_t count_gram_lanes(Py_ssize_t length, Py_ssize_t width) noexcept nogil:
    """Each has a matrix of its own, which must stay small beside its rows. With none, the threads share one."""
    cdef Py_ssize_t count = 1
    while count < MOST_LANES and length >= 2 * count * max(8 * width, <Py_ssize_t>DEEP_BLOCK):
        count *= 2
    return 0 if count < 4 and width > DEEP_BLOCK else count


cdef int sum_products(MomentsJob* job, Square out, Arena arena, Team team) except -1 nogil:
    """The upper triangle of block.T @ block over all rows."""
    cdef Py_ssize_t j, n = job.length, width = job.block.columns
    cdef double seconds = (SECONDS_PER_FLOP * width + SECONDS_PER_CELL) * width * n
    job.n_lanes = count_gram_lanes(n, width)
    if not job.n_lanes:
        job.block.data = arena.take(shape_block(job, min(n, <Py_ssize_t>SHARED_BLOCK)))
        for j from 0 <= j < n by job.depth:
            job.row, job.block.rows = j, min(job.depth, n - j)
            team.run(load_share, job, blocks_in(job.block.rows, DEEP_BLOCK), SECONDS_PER_CELL * width * job.depth)
            extend_gram(team, job.block, 0, out, j > 0, False)
        return 0
    job.width, job.block.columns = width, blocks_in(width, KERNEL_WIDTH) * KERNEL_WIDTH if width > THIN else width
    job.sums = Square(arena.take(job.n_lanes * job.block.columns * padded(width)), padded(width))
    job.block.by_rows = job.block.by_rows and width > THIN or suits_panels(width)
    job.slab = SHALLOW_BLOCK * (1 + (width > 320)) if suits_panels(width) else DEEP_BLOCK
    cdef Py_ssize_t depth = DEEP_BLOCK if width <= CACHED_WIDTH else job.slab
    team.run(sum_lane, job, job.n_lanes, seconds, shape_block(job, depth))
    add_triangles(job.sums, job.n_lanes, job.block.columns, job.sums)
    add_triangles(job.sums, 1, width, out)
    return 0


cpdef comoments(Design X, DenseDesign y, Team team):
    """Read the rows once for the centred Gram matrix of [X, y], and set their offsets.

    X is a `DenseDesign` or `SparseRows`, and y may be None.
    """
    cdef Py_ssize_t j, p = X.n_features, size = p + (0 if y is None else y.n_features), stride = padded(size + 1)
    cdef MomentsJob job
    job.X, job.y, job.block = <void*>X, NULL, Matrix(NULL, 0, size + 1, 0, False)
    job.scales, job.length = NULL, X.n_rows
    if y is not None:
        job.y = <void*>y
    cdef Arena arena = Arena()
    result = empty((size + 1, stride))
    cdef double* gram = address(result)
    cdef double* totals = gram + size * stride
    cdef double* offset
    with nogil:
        if X.is_sparse:
            (<SparseRows>X).sum_products(y, Square(gram, stride), arena, team)
        else:
            job.block.by_rows = (<DenseDesign>X).by_rows
            sum_products(&job, Square(gram, stride), arena, team)
        for j in range(size if X.centred else 0):
            axpy(j + 1, -totals[j] / X.weight, totals, gram + j * stride)
            offset = X.offsets + j if j < p else y.offsets + j - p
            offset[0] += totals[j] / X.weight
        mirror_columns(team, Square(gram, stride), 0, size)
    copy(p, totals, X.totals)
    if y is not None:
        copy(size - p, totals + p, y.totals)
    return result[:size, :size]


def row_gram(DenseDesign X, const double[::1] scales, Team team):
    """(A * scales) @ (A * scales).T"""
    cdef Py_ssize_t n = X.n_rows
    cdef MomentsJob job
    job.X, job.scales, job.length = <void*>X, &scales[0], X.n_features
    job.block = Matrix(NULL, 0, n, 0, not X.by_rows)
    cdef Arena arena = Arena()
    result = empty((n, n))
    cdef Square gram = Square(address(result), n)
    with nogil:
        sum_products(&job, gram, arena, team)
        mirror_columns(team, gram, 0, n)
    return result


cdef struct ProductJob:
    Matrix gram
    Matrix coefs
    double* out


@cython.final
cdef class GramDesign(Design):
    """What is left of a design once its rows are summed. `gram` is symmetric, with contiguous rows.

    Solvers use that matrix in place, so they gather every column, in order. A rough one needs the rows' `fingerprints`.
    """
    cdef readonly object array
    cdef Square matrix

    def __cinit__(self, const double[:, :] gram, Py_ssize_t n_rows, fingerprints=None):
        cdef Py_ssize_t j, p = gram.shape[0]
        self.n_rows, self.n_features, self.n_entries, self.array = n_rows, p, p * p, gram.base
        self.is_taken_whole = True
        self.matrix = Square(<double*>&gram[0, 0], max(p, gram.strides[0] // <Py_ssize_t>sizeof(double)))
        self.adopt_squares(empty(p))
        for j in range(p):
            self.lengths[j] = gram[j, j]
        self.fingerprints = self.find_fingerprints() if fingerprints is None else fingerprints

    cdef find_fingerprints(self):
        cdef Py_ssize_t j, p = self.n_features
        result, probe = empty(p), empty(p)
        cdef double* weights = address(probe)
        for j in range(p):
            weights[j] = arbitrary(j) / sqrt(self.lengths[j]) if self.lengths[j] > 0 else 0
        multiply(self.whole(), Matrix(weights, p, 1, p, False), 0, address(result), p)
        return result

    cdef inline Matrix whole(self) noexcept nogil:
        return Matrix(self.matrix.data, self.n_features, self.n_features, self.matrix.stride, False)

    cdef int apply_gram(
        self, const double* coef, double* out, double* _image, Arena _arena, Team _team
    ) except -1 nogil:
        gemv(b"T", self.n_features, self.n_features, 1, self.matrix.data, self.matrix.stride, coef, 0, out)
        return 0

    cdef int evaluate(self, Gathered* _every, Target* target, Batch* batch, Arena arena, Team team) except -1 nogil:
        cdef Py_ssize_t j, k, p = self.n_features
        cdef double* negated = arena.reserve(&batch.scratch, p * batch.count)
        cdef ProductJob job = ProductJob(self.whole(), Matrix(negated, p, batch.count, p, False), batch.gradients)
        for j in range(p * batch.count):
            negated[j] = -batch.coefs[j]
        for k in range(batch.count):
            copy(p, target.correlations, batch.gradients + k * p)
        team.run(subtract_strip, &job, blocks_in(p, GATHER_GROUP),
                 (SECONDS_PER_CELL + 2 * batch.count * SECONDS_PER_FLOP) * p * p)
        for k in range(batch.count):  # r @ r = y @ y - coef @ (A.T @ y + A.T @ r)
            batch.residual_squares[k] = max(0.0, target.square + dot(p, negated + k * p, target.correlations)
                                            + dot(p, negated + k * p, batch.gradients + k * p))
        return 0


cdef void subtract_strip(void* context, Py_ssize_t index, Worker* _worker) noexcept nogil:
    cdef ProductJob* job = <ProductJob*>context
    cdef Py_ssize_t p = job.gram.rows, left = index * GATHER_GROUP, width = min(<Py_ssize_t>GATHER_GROUP, p - left)
    multiply(submatrix(job.gram, 0, p, left, width), job.coefs, 1, job.out + left, p)
