# Matrix products, cut into pieces that suit a single-threaded BLAS and a team.

# Rough speeds of one core. They only choose between routes and decide whether to wake threads.
cdef double SECONDS_PER_FLOP = 1.5e-11
cdef double SECONDS_PER_CELL = 3e-10  # to read a value from memory
cdef double SECONDS_PER_ENTRY = 1e-9  # to visit an entry of a sparse matrix

cdef enum:
    # With AVX-512, OpenBLAS multiplies small matrices without packing them first. Up to PANEL_LIMIT columns, `gemm`
    # on panels of the triangle then runs half as fast again as `syrk`.
    PANEL = 16
    PANEL_LIMIT = 512
    FEW_VECTORS = 3  # up to here, one product each is quicker than one for all, for which BLAS packs the matrix
    THIN = 12  # columns, up to which loops should run down them, and dot products are quicker than `syrk`
    SHORT_SUM = 7  # terms, up to which a plain loop is quicker than `gemv`
    MIRROR_BAND = 64  # rows in a task
    STREAMS = 32  # places in memory where the processor reads ahead
    TILE_DEPTH = 2048  # rows between looks for Ctrl-C

cdef double LEAST_SHARE = 1e-5  # seconds; smaller tasks read memory in runs too short for the prefetcher


cdef inline Py_ssize_t count_shares(double seconds, Py_ssize_t most) noexcept nogil:
    """How many tasks to cut a job into: a power of two, whatever the number of threads."""
    cdef Py_ssize_t count = 2 if seconds > WORTH_SHARING else 1
    while count * count * LEAST_SHARE < seconds and 2 * count <= most:
        count *= 2
    return count


cdef inline Py_ssize_t share_start(Py_ssize_t size, Py_ssize_t index, Py_ssize_t count) noexcept nogil:
    """Where one of `count` even shares starts, on a cache line."""
    return size if index == count else size * index // count // LINE * LINE


cdef inline Py_ssize_t lines_at_once(Py_ssize_t most) noexcept nogil:
    """How many long rows or columns one product should add up from memory. Unpacked, it reads them side by side."""
    return min(most, <Py_ssize_t>STREAMS) if HAS_AVX512 else most


cdef struct Matrix:
    double* data
    Py_ssize_t rows, columns, stride
    bint by_rows  # row-major


cdef inline Matrix submatrix(
    Matrix a, Py_ssize_t row, Py_ssize_t rows, Py_ssize_t column, Py_ssize_t columns
) noexcept nogil:
    cdef Py_ssize_t start = row * a.stride + column if a.by_rows else column * a.stride + row
    return Matrix(a.data + start, rows, columns, a.stride, a.by_rows)


cdef inline Matrix transposed(Matrix a) noexcept nogil:
    return Matrix(a.data, a.columns, a.rows, a.stride, not a.by_rows)


cdef void short_dots(Matrix a, const double* vector, double* out) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef double product
    for j in range(a.columns):
        product = 0
        for i in range(SHORT_SUM):
            if i < a.rows:
                product += a.data[j * a.stride + i] * vector[i]
        out[j] = product


cdef inline void multiply(Matrix a, Matrix b, double keep, double* out, Py_ssize_t stride) noexcept nogil:
    """out = a.T @ b + keep * out"""
    cdef Py_ssize_t k
    if a.rows <= SHORT_SUM and not a.by_rows and not b.by_rows and b.columns <= FEW_VECTORS and not keep:
        for k in range(b.columns):
            short_dots(a, b.data + k * b.stride, out + k * stride)
        return
    cdef bint suits_gemm = HAS_AVX512 and min(a.rows, a.columns) > 2 * PANEL  # even for one vector
    if b.columns <= FEW_VECTORS and not b.by_rows and a.rows and not suits_gemm:
        for k in range(b.columns):
            if a.by_rows:
                gemv(b"N", a.columns, a.rows, 1, a.data, a.stride, b.data + k * b.stride, keep, out + k * stride)
            else:
                gemv(b"T", a.rows, a.columns, 1, a.data, a.stride, b.data + k * b.stride, keep, out + k * stride)
        return
    gemm(
        b"N" if a.by_rows else b"T", b"T" if b.by_rows else b"N", a.columns, b.columns, a.rows,
        1, a.data, a.stride, b.data, b.stride, keep, out, stride,
    )


cdef struct Bundle:
    # Scaled columns that wait to be added to a vector. Four in one loop overlap their reads and share its writes.
    double* out
    Py_ssize_t length, count
    const double* columns[4]
    double[4] scales


cdef inline void bundle_up(Bundle* bundle, const double* column, double scale) noexcept nogil:
    bundle.columns[bundle.count], bundle.scales[bundle.count] = column, scale
    bundle.count += 1
    if bundle.count == 4:
        add_bundle(bundle)


cdef void add_bundle(Bundle* waiting) noexcept nogil:
    cdef Py_ssize_t i
    cdef Bundle b = waiting[0]
    for i in range(b.count if b.count < 4 else 0):
        axpy(b.length, b.scales[i], b.columns[i], b.out)
    for i in range(b.length if b.count == 4 else 0):
        b.out[i] += (
            b.scales[0] * b.columns[0][i] + b.scales[1] * b.columns[1][i] + b.scales[2] * b.columns[2][i]
            + b.scales[3] * b.columns[3][i]
        )
    waiting.count = 0


cdef inline bint suits_panels(Py_ssize_t columns) noexcept nogil:
    return HAS_AVX512 and THIN < columns <= PANEL_LIMIT


cdef void multiply_self(Matrix a, double keep, double* out, Py_ssize_t stride) noexcept nogil:
    """The upper triangle of out = a.T @ a + keep * out"""
    cdef Py_ssize_t i, j, start, width
    cdef double product
    if a.columns <= THIN and not a.by_rows:
        for j in range(a.columns):
            for i in range(j + 1):
                product = dot(a.rows, a.data + i * a.stride, a.data + j * a.stride)
                out[j * stride + i] = product + keep * out[j * stride + i] if keep else product
        return
    if not (a.by_rows and suits_panels(a.columns) and a.rows <= 128):
        syrk(b"U", b"N" if a.by_rows else b"T", a.columns, a.rows, 1, a.data, a.stride, keep, out, stride)
        return
    for start from 0 <= start < a.columns by PANEL:
        width = min(<Py_ssize_t>PANEL, a.columns - start)
        multiply(
            submatrix(a, 0, a.rows, 0, start + width), submatrix(a, 0, a.rows, start, width),
            keep, out + start * stride, stride,
        )


cdef void add_triangles(Square lanes, Py_ssize_t n_lanes, Py_ssize_t size, Square out) noexcept nogil:
    """Sum the upper triangles of matrices that lie one after another. `out` may be the first."""
    cdef Py_ssize_t j, lane
    for j in range(size):
        memmove(out.data + j * out.stride, lanes.data + j * lanes.stride, (j + 1) * sizeof(double))
        for lane in range(1, n_lanes):
            axpy(j + 1, 1, lanes.data + (lane * size + j) * lanes.stride, out.data + j * out.stride)


cdef void mirror(
    double* matrix, Py_ssize_t stride, Py_ssize_t top, Py_ssize_t bottom, Py_ssize_t left, Py_ssize_t right
) noexcept nogil:
    """Copy what lies above the diagonal in a block to its place below."""
    cdef Py_ssize_t i, j, start, stop, above
    for start from left <= start < right by LINE:
        stop, above = min(start + LINE, right), min(max(start, top), bottom)
        turn(stop - start, above - top, matrix + start * stride + top, stride, matrix + top * stride + start, stride)
        for j in range(start, stop):
            for i in range(above, min(j, bottom)):
                matrix[i * stride + j] = matrix[j * stride + i]


cdef struct MirrorJob:
    Square matrix
    Py_ssize_t first, size


cdef void mirror_band(void* context, Py_ssize_t index, Worker* _worker) noexcept nogil:
    cdef MirrorJob* job = <MirrorJob*>context
    cdef Py_ssize_t top = index * MIRROR_BAND
    mirror(job.matrix.data, job.matrix.stride, top, min(top + MIRROR_BAND, job.size), max(top, job.first), job.size)


cdef int mirror_columns(Team team, Square matrix, Py_ssize_t first, Py_ssize_t size) except -1 nogil:
    """Make a matrix symmetric, from the upper part of its columns from `first` on."""
    cdef MirrorJob job = MirrorJob(matrix, first, size)
    return team.run(mirror_band, &job, blocks_in(size, MIRROR_BAND), SECONDS_PER_CELL * size * (size - first))


cdef struct GramJob:
    Matrix a
    Square gram
    Py_ssize_t first, edge, tiles_above, tiles_across
    double keep
    bint mirrors


cdef void gram_tile(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef GramJob* job = <GramJob*>context
    cdef Py_ssize_t down = index // job.tiles_across - job.tiles_above, across = index % job.tiles_across
    if down > across:
        return
    cdef Py_ssize_t left = job.first + across * job.edge, right = min(left + job.edge, job.a.columns)
    cdef Py_ssize_t top = max(0, job.first + down * job.edge)
    cdef Py_ssize_t bottom = min(job.first + (down + 1) * job.edge, job.a.columns)
    cdef double* out = job.gram.data + left * job.gram.stride + top
    cdef Py_ssize_t row, rows
    cdef Matrix columns
    for row from 0 <= row < job.a.rows by TILE_DEPTH:
        rows = min(<Py_ssize_t>TILE_DEPTH, job.a.rows - row)
        columns = submatrix(job.a, row, rows, left, right - left)
        if down == across:
            multiply_self(columns, 1 if row else job.keep, out, job.gram.stride)
        else:
            multiply(submatrix(job.a, row, rows, top, bottom - top), columns, 1 if row else job.keep, out,
                     job.gram.stride)
        if is_stopped(worker):
            return
    if job.mirrors:
        mirror(job.gram.data, job.gram.stride, top, bottom, left, right)


cdef inline Py_ssize_t gram_edge(Py_ssize_t size) noexcept nogil:
    """Of a tile: long enough to pay for BLAS's packing, and short enough to leave tiles to share."""
    return 128 if size <= 768 else 256 if size <= 1536 else 512


cdef int extend_gram(Team team, Matrix a, Py_ssize_t first, Square gram, double keep, bint mirrors) except -1 nogil:
    """gram[:, first:] = a.T @ a[:, first:] + keep * gram[:, first:]; the upper triangle alone unless it `mirrors`."""
    cdef Py_ssize_t edge = gram_edge(a.columns)
    cdef GramJob job = GramJob(
        a, gram, first, edge, blocks_in(first, edge), blocks_in(a.columns - first, edge), keep, mirrors
    )
    cdef double flops = <double>a.rows * (a.columns + first) * (a.columns - first)
    return team.run(gram_tile, &job, (job.tiles_above + job.tiles_across) * job.tiles_across, flops * SECONDS_PER_FLOP)
