# A dense design's Gram matrix to six digits or so. It is summed in float32, which takes half the time.

from libc.math cimport fabs
from scipy.linalg.cython_blas cimport sgemm, ssyrk

cdef double NEGLIGIBLE = 1e-15  # the products of smaller values could be denormal, and slow

cdef struct RoughJob:
    void* X
    const double* scales
    bint of_rows
    Py_ssize_t row, column, rows, columns  # the slab of A in hand
    float* slab  # in X's own order
    float* gram
    int stride, size, edge
    bint adds


cdef void round_tile(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    """slab = A * scales, for one tile."""
    cdef RoughJob* job = <RoughJob*>context
    cdef Py_ssize_t i, j, strip = (<DenseDesign>job.X).strip(), across = blocks_in(job.columns, strip)
    cdef Py_ssize_t depth = (<DenseDesign>job.X).tile_depth(strip)
    cdef Py_ssize_t top = index // across * depth, left = index % across * strip
    cdef Py_ssize_t rows = min(depth, job.rows - top), columns = min(strip, job.columns - left)
    cdef Matrix tile = (<DenseDesign>job.X).empty_tile(worker, rows, columns)
    cdef const double* scales = job.scales + job.column + left
    cdef float* out = job.slab + (top * job.stride + left if tile.by_rows else left * job.stride + top)
    (<DenseDesign>job.X).load(job.row + top, job.column + left, tile, True)
    if tile.by_rows:
        for i in range(tile.rows):
            for j in range(tile.columns):
                out[i * job.stride + j] = rounded(tile.data[i * tile.stride + j] * scales[j])
    else:
        for j in range(tile.columns):
            for i in range(tile.rows):
                out[j * job.stride + i] = rounded(tile.data[j * tile.stride + i] * scales[j])


cdef inline float rounded(double value) noexcept nogil:
    return 0 if fabs(value) < NEGLIGIBLE else <float>value


cdef void rough_tile(void* context, Py_ssize_t index, Worker* _worker) noexcept nogil:
    """Add the slab's products to one tile of the upper triangle."""
    cdef RoughJob* job = <RoughJob*>context
    cdef Py_ssize_t across = blocks_in(job.size, job.edge)
    cdef Py_ssize_t top = index // across * job.edge, left = index % across * job.edge
    cdef int height = min(job.edge, job.size - top), width = min(job.edge, job.size - left)
    cdef int depth = job.columns if job.of_rows else job.rows
    cdef bint sums_lines = (<DenseDesign>job.X).by_rows != job.of_rows  # of the slab, rather than along each
    cdef char form = b"N" if sums_lines else b"T", other = b"T" if sums_lines else b"N"
    cdef Py_ssize_t step = 1 if sums_lines else job.stride
    cdef float one = 1, keep = job.adds
    cdef float* out = job.gram + left * job.size + top
    if top == left:
        ssyrk("U", &form, &width, &depth, &one, job.slab + left * step, &job.stride, &keep, out, &job.size)
    elif top < left:
        sgemm(&form, &other, &height, &width, &depth, &one, job.slab + top * step, &job.stride,
              job.slab + left * step, &job.stride, &keep, out, &job.size)


def rough_gram(DenseDesign X, const double[::1] scales, bint of_rows, Team team):
    """B.T @ B, or B @ B.T if it is `of_rows`, where B = A * scales has no value much above 1."""
    cdef Py_ssize_t i, j, start, tiles, n = X.n_rows, p = X.n_features, length = p if of_rows else n
    cdef RoughJob job
    job.X, job.scales, job.of_rows, job.size = <void*>X, &scales[0], of_rows, n if of_rows else p
    job.rows, job.columns = n if of_rows else SHARED_BLOCK, SHARED_BLOCK if of_rows else p
    job.edge, job.stride = gram_edge(job.size), 2 * padded(blocks_in(job.columns if X.by_rows else job.rows, 2))
    slab = empty((job.rows if X.by_rows else job.columns, job.stride), np.float32)
    sums, result = empty((job.size, job.size), np.float32), empty((job.size, job.size))
    job.slab, job.gram = <float*>address(slab), <float*>address(sums)
    cdef Square gram = Square(address(result), job.size)
    cdef double cells = <double>SHARED_BLOCK * job.size
    with nogil:
        for start from 0 <= start < length by SHARED_BLOCK:
            job.adds = start > 0
            if of_rows:
                job.row, job.column, job.columns = 0, start, min(<Py_ssize_t>SHARED_BLOCK, p - start)
            else:
                job.row, job.column, job.rows = start, 0, min(<Py_ssize_t>SHARED_BLOCK, n - start)
            tiles = blocks_in(job.columns, X.strip()) * blocks_in(job.rows, X.tile_depth(X.strip()))
            team.run(round_tile, &job, tiles, SECONDS_PER_CELL * cells, TILE_CELLS)
            tiles = blocks_in(job.size, job.edge)
            team.run(rough_tile, &job, tiles * tiles, SECONDS_PER_FLOP / 2 * cells * job.size)
        for j in range(job.size):
            for i in range(j + 1):
                gram.data[j * job.size + i] = job.gram[j * job.size + i]
        mirror_columns(team, gram, 0, job.size)
    return result
