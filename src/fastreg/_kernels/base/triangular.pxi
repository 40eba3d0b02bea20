# Cholesky factors and their solves, in blocks that a team shares.

cdef enum:
    SOLVE_BLOCK = 64  # columns of the factor between two meetings of the team
    FACTOR_BLOCK = 128  # rows that join the factor at once
    STRIP = 8  # columns of a triangle that are solved for without BLAS
    SMALL_FACTOR = 384  # up to here a factor stays in one core's cache, and one BLAS call is quicker

cdef struct SubstitutionJob:
    Matrix below  # what lies under one diagonal block of the factor
    double* block  # the unknowns that go with that block; those of the rows below follow them
    Py_ssize_t n_vectors, stride, n_tasks


cdef void push_down(void* context, Py_ssize_t index, Worker* _worker) noexcept nogil:
    """rest -= below @ block, for a share of the rows"""
    cdef SubstitutionJob* job = <SubstitutionJob*>context
    cdef Py_ssize_t top = share_start(job.below.rows, index, job.n_tasks), width = job.below.columns
    cdef Py_ssize_t rows = share_start(job.below.rows, index + 1, job.n_tasks) - top
    subtract_product(b"N", submatrix(job.below, top, rows, 0, width), job.block, job.block + width + top, job)


cdef void pull_up(void* context, Py_ssize_t index, Worker* _worker) noexcept nogil:
    """block -= below.T @ rest, for a share of the columns"""
    cdef SubstitutionJob* job = <SubstitutionJob*>context
    cdef Py_ssize_t width = job.below.columns, left = share_start(width, index, job.n_tasks)
    cdef Matrix part = submatrix(job.below, 0, job.below.rows, left, share_start(width, index + 1, job.n_tasks) - left)
    subtract_product(b"T", part, job.block + width, job.block + left, job)


cdef void subtract_product(char form, Matrix a, const double* x, double* out, SubstitutionJob* job) noexcept nogil:
    cdef Py_ssize_t k, step = lines_at_once(a.columns)
    if job.n_vectors <= FEW_VECTORS:
        for k in range(job.n_vectors):
            gemv(form, a.rows, a.columns, -1, a.data, a.stride, x + k * job.stride, 1, out + k * job.stride)
    elif form == b"T":
        gemm(form, b"N", a.columns, job.n_vectors, a.rows, -1, a.data, a.stride, x, job.stride, 1, out, job.stride)
    else:
        for k from 0 <= k < a.columns by step:
            gemm(form, b"N", a.rows, job.n_vectors, min(step, a.columns - k), -1, a.data + k * a.stride, a.stride,
                 x + k, job.stride, 1, out, job.stride)


cdef void solve_right(Matrix x, const double* lower, Py_ssize_t stride) noexcept nogil:
    """x = x @ inv(lower.T), nearly all by `gemm`: with AVX-512, OpenBLAS's `trsm` runs at a tenth of its speed."""
    cdef Py_ssize_t i, j, k, start, stop
    cdef double* column
    cdef double inverse
    for start from 0 <= start < x.columns by STRIP:
        stop = min(start + STRIP, x.columns)
        if start:
            gemm(b"N", b"T", x.rows, stop - start, start, -1, x.data, x.stride, lower + start, stride,
                 1, x.data + start * x.stride, x.stride)
        for j in range(start, stop):
            column, inverse = x.data + j * x.stride, 1 / lower[j * stride + j]
            for k in range(start, j):
                axpy(x.rows, -lower[k * stride + j], x.data + k * x.stride, column)
            for i in range(x.rows):
                column[i] *= inverse


cdef void solve_block(char form, const double* lower, Py_ssize_t stride, Matrix x) noexcept nogil:
    """`substitute` on one thread. For many vectors, the triangle has at most SOLVE_BLOCK columns."""
    cdef Py_ssize_t k, first, count, width
    cdef double[SOLVE_BLOCK * SOLVE_BLOCK + LINE] room
    cdef double* turned = on_line(room)
    if x.columns <= FEW_VECTORS:
        for k in range(x.columns):
            solve_lower(form, x.rows, lower, stride, x.data + k * x.stride)
    elif form == b"T":
        solve_lower_many(form, x.rows, x.columns, lower, stride, x.data, x.stride)
    else:
        for first from 0 <= first < x.columns by SOLVE_BLOCK:
            count = min(<Py_ssize_t>SOLVE_BLOCK, x.columns - first)
            width = blocks_in(count, LINE) * LINE
            clear(width * x.rows, turned)
            turn(count, x.rows, x.data + first * x.stride, x.stride, turned, width)
            solve_right(Matrix(turned, width, x.rows, width, False), lower, stride)
            turn(x.rows, count, turned, width, x.data + first * x.stride, x.stride)


cdef int substitute(Team team, char form, Square lower, Matrix x) except -1 nogil:
    """x = inv(lower) @ x; inv(lower.T) @ x for the form "T"."""
    cdef Py_ssize_t step, start, width, size = x.rows, n_blocks = blocks_in(size, SOLVE_BLOCK)
    cdef SubstitutionJob job
    cdef double* corner
    cdef double seconds
    if size <= (SMALL_FACTOR if x.columns == 1 else SOLVE_BLOCK):
        solve_block(form, lower.data, lower.stride, x)
        return 0
    for step in range(n_blocks):
        start = SOLVE_BLOCK * (step if form == b"N" else n_blocks - 1 - step)
        width, corner = min(<Py_ssize_t>SOLVE_BLOCK, size - start), lower.data + start * lower.stride + start
        seconds = (SECONDS_PER_CELL / 2 + 2 * x.columns * SECONDS_PER_FLOP) * width * (size - start - width)
        job = SubstitutionJob(
            Matrix(corner + width, size - start - width, width, lower.stride, False), x.data + start, x.columns,
            x.stride, count_shares(seconds, (size - start if form == b"N" else width) // LINE) if seconds else 0,
        )
        if form == b"T":
            team.run(pull_up, &job, job.n_tasks, seconds)
        solve_block(form, corner, lower.stride, submatrix(x, start, width, 0, x.columns))
        if form == b"N":
            team.run(push_down, &job, job.n_tasks, seconds)
    return 0


cdef inline int solve_factored(Team team, Square lower, Matrix x) except -1 nogil:
    """x = inv(lower @ lower.T) @ x"""
    substitute(team, b"N", lower, x)
    return substitute(team, b"T", lower, x)


cdef bint factor_small(Py_ssize_t size, double* lower, Py_ssize_t stride) noexcept nogil:
    """`cholesky`, a strip at a time where `trsm` is slow. That also writes just above the diagonal."""
    cdef Py_ssize_t start, width
    cdef double* corner
    if not HAS_AVX512:
        return cholesky(size, lower, stride)
    for start from 0 <= start < size by STRIP:
        width, corner = min(<Py_ssize_t>STRIP, size - start), lower + start * (stride + 1)
        if start:
            gemm(b"N", b"T", size - start, width, start, -1, lower + start, stride, lower + start, stride,
                 1, corner, stride)
        if not cholesky(width, corner, stride):
            return False
        solve_right(Matrix(corner + width, size - start - width, width, stride, False), corner, stride)
    return True


cdef int append_rows(Team team, Square lower, Py_ssize_t first, Matrix border) except -1 nogil:
    """Extend a factor of size `first` by a few rows. Return whether the larger matrix is positive definite.

    `border` holds the larger matrix's new columns, down to their diagonal at least, and is overwritten.
    """
    cdef Py_ssize_t i, j, count = border.columns
    cdef double* corner = lower.data + first * lower.stride + first
    for j in range(count):
        for i in range(j, count):
            corner[j * lower.stride + i] = border.data[i * border.stride + first + j]
    if first:
        substitute(team, b"N", lower, submatrix(border, 0, first, 0, count))
        turn(count, first, border.data, border.stride, lower.data + first, lower.stride)
        syrk(b"L", b"T", count, first, -1, border.data, border.stride, 1, corner, lower.stride)
    return factor_small(count, corner, lower.stride)


cdef void finish_panel(void* context, Py_ssize_t index, Worker* _worker) noexcept nogil:
    """below = below @ inv(corner.T), for a block of rows"""
    cdef Matrix* below = <Matrix*>context
    cdef Py_ssize_t top = index * FACTOR_BLOCK, rows = min(<Py_ssize_t>FACTOR_BLOCK, below.rows - top)
    solve_right(submatrix(below[0], top, rows, 0, below.columns), below.data - below.columns, below.stride)


cdef void subtract_panel(void* context, Py_ssize_t index, Worker* _worker) noexcept nogil:
    """rest -= below @ below.T, for a block of columns from the diagonal down"""
    cdef Matrix* below = <Matrix*>context
    cdef Py_ssize_t left = index * FACTOR_BLOCK, width = min(<Py_ssize_t>FACTOR_BLOCK, below.rows - left)
    cdef Py_ssize_t stride = below.stride
    cdef double* rows = below.data + left
    cdef double* out = rows + (below.columns + left) * stride
    syrk(b"L", b"N", width, below.columns, -1, rows, stride, 1, out, stride)
    gemm(b"N", b"T", below.rows - left - width, width, below.columns, -1, rows + width, stride, rows, stride,
         1, out + width, stride)


cdef int factor_in_place(Team team, Square lower, Py_ssize_t size) except -1 nogil:
    """Factor a lower triangle, a panel of columns at a time. Return whether it is positive definite."""
    cdef Py_ssize_t start, width, n_blocks
    cdef double* corner
    cdef Matrix below
    cdef double seconds
    if size <= 2 * FACTOR_BLOCK:
        return factor_small(size, lower.data, lower.stride)
    for start from 0 <= start < size by FACTOR_BLOCK:
        width, corner = min(<Py_ssize_t>FACTOR_BLOCK, size - start), lower.data + start * (lower.stride + 1)
        if not factor_small(width, corner, lower.stride):
            return False
        below = Matrix(corner + width, size - start - width, width, lower.stride, False)
        n_blocks, seconds = blocks_in(below.rows, FACTOR_BLOCK), SECONDS_PER_FLOP * width * below.rows
        team.run(finish_panel, &below, n_blocks, seconds * width)
        team.run(subtract_panel, &below, n_blocks, seconds * below.rows)
    return True
