# New designs from some columns of one that has been read.

cdef enum:
    NARROW = 128  # columns: rows no longer than this make poor loops, and a Gram matrix that is quick to sum

cdef struct CopyJob:
    void* design
    Matrix out
    Py_ssize_t n_tasks


cdef Design select_columns(Design design, features, bint may_copy, Team team):
    """The same columns of A, for many products. A dense design is a view of X, unless it `may_copy`."""
    cdef Design chosen
    if design.is_sparse:
        chosen = sparse_columns(design, features, NULL, design.root_weights)
        np.take(design.offset, features, out=chosen.offset)
    else:
        chosen = dense_columns(design, features, design.root_weights)
        chosen = copy_of(chosen, team) if may_copy else chosen
    chosen.adopt_squares(design.squares[features])
    return chosen


cdef Design reweigh_columns(Design design, features, factors, bint as_gram, Team team):
    """Some columns with each row of A times its factor, centred anew: as rows, or as their Gram matrix."""
    roots = factors if design.root_weights is None else factors * design.root_weights
    cdef Design chosen
    if design.is_sparse:
        chosen = sparse_columns(design, features, address(factors), roots)
    else:
        chosen = dense_columns(design, features, roots)
    if design.is_sparse or not as_gram:
        chosen.offset[:] = 0
        chosen.describe(empty((0, design.n_rows)), team)
    return GramDesign(chosen.gram(team), design.n_rows) if as_gram else chosen


cdef DenseDesign dense_columns(DenseDesign design, features, roots):
    columns = features if design.column_array is None else design.column_array[features]
    is_everything = len(columns) == design.view.shape[1]
    cdef DenseDesign chosen = DenseDesign(design.source, roots, False, (0, 0, 0), None if is_everything else columns)
    chosen.centred = design.centred
    np.take(design.shift, features, out=chosen.shift)
    np.take(design.offset, features, out=chosen.offset)
    return chosen


cdef DenseDesign copy_of(DenseDesign design, Team team):
    """A design on a contiguous float64 copy of X - means."""
    cdef Py_ssize_t n = design.n_rows, p = design.n_features
    cdef double seconds = 2 * SECONDS_PER_CELL * n * p
    cdef bint by_rows = design.by_rows and p > NARROW
    cells = empty((n, p) if by_rows else (p, n))
    cdef Matrix out = Matrix(address(cells), n, p, p if by_rows else n, by_rows)
    cdef CopyJob job = CopyJob(<void*>design, out, count_shares(seconds, n if design.by_rows else p))
    with nogil:
        team.run(copy_share, &job, job.n_tasks, seconds)
    cdef DenseDesign copied = DenseDesign(cells if by_rows else cells.T, design.root_weights, False, (0, 0, 0))
    copied.centred = design.centred
    return copied


cdef void copy_share(void* context, Py_ssize_t index, Worker* _worker) noexcept nogil:
    cdef CopyJob* job = <CopyJob*>context
    cdef Py_ssize_t row, n = job.out.rows, p = job.out.columns, lines = n if (<DenseDesign>job.design).by_rows else p
    cdef Py_ssize_t first = lines * index // job.n_tasks, last = lines * (index + 1) // job.n_tasks
    if not (<DenseDesign>job.design).by_rows:
        (<DenseDesign>job.design).load(0, first, submatrix(job.out, 0, n, first, last - first), False)
        return
    for row in range(first, last, 64):  # few enough rows that their cache lines stay
        (<DenseDesign>job.design).load(row, 0, submatrix(job.out, row, min(64, last - row), 0, p), False)


cdef SparseDesign sparse_columns(SparseDesign design, const Py_ssize_t[::1] features, const double* factors, roots):
    cdef Py_ssize_t i, j, count = features.shape[0]
    cdef Py_ssize_t[::1] starts = zeros(count + 1, np.intp)
    cdef Column column
    for j in range(count):
        starts[j + 1] = starts[j] + design.column(features[j]).count
    values, rows = empty(starts[count]), empty(starts[count], np.int32)
    cdef double* values_out = address(values)
    cdef int* rows_out = <int*>address(rows)
    with nogil:
        for j in range(count):
            column = design.column(features[j])
            memcpy(rows_out + starts[j], column.rows, column.count * sizeof(int))
            for i in range(column.count):
                values_out[starts[j] + i] = column.values[i] * (factors[column.rows[i]] if factors else 1)
    return SparseDesign(values, rows, starts, design.n_rows, roots, design.centred)
