# A dense design's Gram matrix to seven digits or so. It is summed in float32, which takes half the time.

from libc.math cimport fabs
from scipy.linalg.cython_blas cimport sgemm, ssyrk

cdef double NEGLIGIBLE = 1e-15  # the products of smaller values could be denormal, and slow
cdef double IN_RANGE = 1e-4  # a rough square that is off by more than this share has overflowed, or lost such values

cdef struct Slab:
    # Some of the lines that are summed, rows or columns of A, rounded and in X's own order.
    float* data
    int stride, count
    float* sums  # of their products
    bint adds  # to what is there


cdef struct RoughJob:
    void* X
    const double* scales
    bint of_rows
    Py_ssize_t length  # of the sum
    int size
    Py_ssize_t n_lanes
    Square sums  # the lanes' matrices, one after another
    Matrix probes  # none, unless this pass also describes the columns
    double* found  # for each lane: the columns' squares, then their products with each probe
    Slab slab  # that all threads share, and its first line
    Py_ssize_t first


cdef inline bint is_across(const RoughJob* job) noexcept nogil:
    """Whether the sum runs from one of a slab's stored lines to the next, rather than along each."""
    return (<DenseDesign>job.X).by_rows != job.of_rows


cdef inline Py_ssize_t shape_slab(RoughJob* job, Py_ssize_t depth) noexcept nogil:
    """Set a slab's stride, and return its size in doubles."""
    job.slab.stride = 2 * padded(blocks_in(job.size if is_across(job) else depth, 2))
    return job.slab.stride // 2 * (depth if is_across(job) else job.size)


cdef void round_lines(
    DenseDesign X, RoughJob* job, Py_ssize_t first, Slab slab, Py_ssize_t lane, Worker* worker
) noexcept nogil:
    """slab = A * scales, from a first line on."""
    cdef Py_ssize_t row, column, width, depth, p = X.n_features
    cdef Py_ssize_t top = 0 if job.of_rows else first, rows = X.n_rows if job.of_rows else slab.count
    cdef Py_ssize_t left = first if job.of_rows else 0, columns = slab.count if job.of_rows else p
    cdef Py_ssize_t down = slab.stride if X.by_rows else 1, across = 1 if X.by_rows else slab.stride
    cdef double* found
    cdef Matrix tile
    for column from 0 <= column < columns by X.strip():
        width = min(X.strip(), columns - column)
        depth = X.tile_depth(width)
        for row from 0 <= row < rows by depth:
            tile = X.empty_tile(worker, min(depth, rows - row), width)
            X.load(top + row, left + column, tile, True)
            round_tile(tile, job.scales + left + column, slab.data + row * down + column * across, down, across)
            if job.probes.columns:
                found = job.found + lane * (1 + job.probes.columns) * p
                add_squares(tile, found + column)
                correlate_tile(tile, submatrix(job.probes, top + row, tile.rows, 0, job.probes.columns), True,
                               found + p + column, p)


cdef void round_tile(Matrix tile, const double* scales, float* out, Py_ssize_t down, Py_ssize_t across) noexcept nogil:
    cdef Py_ssize_t i, j
    if tile.by_rows:
        for i in range(tile.rows):
            for j in range(tile.columns):
                out[i * down + j] = rounded(tile.data[i * tile.stride + j] * scales[j])
    else:
        for j in range(tile.columns):
            for i in range(tile.rows):
                out[i * down + j * across] = rounded(tile.data[j * tile.stride + i] * scales[j])


cdef inline float rounded(double value) noexcept nogil:
    return 0 if fabs(value) < NEGLIGIBLE else <float>value


cdef void multiply_slab(RoughJob* job, Slab slab, Py_ssize_t top, Py_ssize_t left, Py_ssize_t edge) noexcept nogil:
    """A slab's products, for one tile of the upper triangle."""
    cdef int height = min(edge, job.size - top), width = min(edge, job.size - left)
    cdef char form = b"N" if is_across(job) else b"T", other = b"T" if is_across(job) else b"N"
    cdef Py_ssize_t step = 1 if is_across(job) else slab.stride
    cdef float one = 1, keep = slab.adds
    cdef float* out = slab.sums + left * job.size + top
    if top == left:
        ssyrk("U", &form, &width, &slab.count, &one, slab.data + left * step, &slab.stride, &keep, out, &job.size)
    elif top < left:
        sgemm(&form, &other, &height, &width, &slab.count, &one, slab.data + top * step, &slab.stride,
              slab.data + left * step, &slab.stride, &keep, out, &job.size)


cdef void widen(const float* sums, Py_ssize_t size, bint adds, double* out) noexcept nogil:
    """From one upper triangle to another."""
    cdef Py_ssize_t i, j
    for j in range(size):
        for i in range(j + 1):
            out[j * size + i] = sums[j * size + i] + (out[j * size + i] if adds else 0)


cdef void sum_rough_lane(void* context, Py_ssize_t lane, Worker* worker) noexcept nogil:
    """Its sums move to float64 every SHARED_BLOCK lines, so that their errors average out."""
    cdef RoughJob* job = <RoughJob*>context
    cdef Py_ssize_t start, first, top = job.length * lane // job.n_lanes
    cdef Py_ssize_t bottom = job.length * (lane + 1) // job.n_lanes
    cdef Slab slab = job.slab
    slab.sums = <float*>(worker.scratch.data + TILE_CELLS)
    slab.data = slab.sums + 2 * padded(job.size * job.size // 2 + 1)
    for start from top <= start < bottom by SHARED_BLOCK:
        for first from start <= first < min(start + SHARED_BLOCK, bottom) by DEEP_BLOCK:
            slab.count, slab.adds = min(<Py_ssize_t>DEEP_BLOCK, bottom - first), first > start
            round_lines(<DenseDesign>job.X, job, first, slab, lane, worker)
            multiply_slab(job, slab, 0, 0, job.size)
        widen(slab.sums, job.size, start > top, job.sums.data + lane * job.size * job.size)
        if is_stopped(worker):
            return


cdef void round_share(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef RoughJob* job = <RoughJob*>context
    cdef Py_ssize_t first = index * DEEP_BLOCK
    cdef Slab share = job.slab
    share.data += first * (share.stride if is_across(job) else 1)
    share.count = min(<Py_ssize_t>DEEP_BLOCK, share.count - first)
    round_lines(<DenseDesign>job.X, job, job.first + first, share, index, worker)


cdef inline Py_ssize_t rough_edge(Py_ssize_t size) noexcept nogil:
    """Of a tile. In float32, packing takes BLAS a larger share of the time."""
    return gram_edge(3 * size // 2)


cdef void multiply_share(void* context, Py_ssize_t index, Worker* _worker) noexcept nogil:
    cdef RoughJob* job = <RoughJob*>context
    cdef Py_ssize_t edge = rough_edge(job.size), across = blocks_in(job.size, edge)
    multiply_slab(job, job.slab, index // across * edge, index % across * edge, edge)


cdef int sum_roughly(RoughJob* job, Square out, Arena arena, Team team) except -1 nogil:
    """The upper triangle of the products."""
    cdef Py_ssize_t start, size = job.size, tiles = blocks_in(size, rough_edge(size))
    cdef Py_ssize_t room = padded(size * size // 2 + 1)
    cdef double reading = SECONDS_PER_CELL * size, multiplying = SECONDS_PER_FLOP / 2 * size * size  # one line
    job.n_lanes = count_gram_lanes(job.length, size)
    if job.n_lanes:
        job.sums = Square(arena.take(job.n_lanes * size * size), size)
        team.run(sum_rough_lane, job, job.n_lanes, (reading + multiplying) * job.length,
                 TILE_CELLS + room + shape_slab(job, DEEP_BLOCK))
        add_triangles(job.sums, job.n_lanes, size, out)
        return 0
    job.slab.data, job.slab.sums = <float*>arena.take(shape_slab(job, SHARED_BLOCK)), <float*>arena.take(room)
    for start from 0 <= start < job.length by SHARED_BLOCK:
        job.first, job.slab.adds, job.slab.count = start, start > 0, min(<Py_ssize_t>SHARED_BLOCK, job.length - start)
        team.run(round_share, job, blocks_in(job.slab.count, DEEP_BLOCK), reading * job.slab.count, TILE_CELLS)
        team.run(multiply_share, job, tiles * tiles, multiplying * job.slab.count)
    widen(job.slab.sums, size, False, out.data)
    return 0


def rough_gram(DenseDesign X, targets, Team team):
    """A.T @ A with an exact diagonal, or None if a column is out of float32's range; and A.T @ y for any targets.

    With `targets`, the same pass does the work of `X.describe`. With None, that must have been done.
    """
    cdef Py_ssize_t j, faults = 0, p = X.n_features
    cdef Arena arena = Arena()
    cdef RoughJob job
    cdef bint describes = targets is not None
    job.probes = X.probes(targets, arena) if describes else Matrix(NULL, 0, 0, 0, False)
    result, scales, found = empty((p, p)), np.ones(p), zeros((MOST_LANES, 1 + job.probes.columns, p))
    job.X, job.scales, job.found = <void*>X, address(scales), address(found)
    job.of_rows, job.size, job.length = False, p, X.n_rows
    cdef Square gram = Square(address(result), p)
    with nogil:
        sum_roughly(&job, gram, arena, team)
    correlations = X.adopt_description(found.sum(axis=0)) if describes else None
    with nogil:
        for j in range(p):
            axpy(j + 1 if describes else 0, -X.weight * X.offsets[j], X.offsets, gram.data + j * p)
            faults += not fabs(gram.data[j * p + j] - X.lengths[j]) <= IN_RANGE * X.lengths[j]
            gram.data[j * p + j] = X.lengths[j]
        mirror_columns(team, gram, 0, p)
    return None if faults else result, correlations


def rough_row_gram(DenseDesign X, const double[::1] scales, Team team):
    """`row_gram`, where A * scales has no value much above 1."""
    cdef Arena arena = Arena()
    cdef RoughJob job
    job.X, job.scales, job.probes, job.found = <void*>X, &scales[0], Matrix(NULL, 0, 0, 0, False), NULL
    job.of_rows, job.size, job.length = True, X.n_rows, X.n_features
    result = empty((job.size, job.size))
    cdef Square gram = Square(address(result), job.size)
    with nogil:
        sum_roughly(&job, gram, arena, team)
        mirror_columns(team, gram, 0, job.size)
    return result
