# New designs from some columns of one that has been read.

cdef enum:
    NARROW = 128  # columns: rows no longer than this make poor loops, and a Gram matrix that is quick to sum

cdef struct CopyJob:
    void* design
    Matrix out
    Py_ssize_t n_tasks

cdef struct SparseCopyJob:
    void* source
    void* out
    const Py_ssize_t* features
    const double* factors  # by row; or NULL
    Py_ssize_t n_lanes


cdef Design select_columns(Design design, features, bint may_copy, Team team):
    """The same columns of A, for many products. A dense design is a view of X, unless it `may_copy`."""
    if design.is_sparse:
        return sparse_columns(design, features, NULL, design.root_weights, team)
    cdef Design chosen = dense_columns(design, features, design.root_weights)
    chosen = copy_of(chosen, team) if may_copy else chosen
    chosen.adopt_squares(design.squares[features])
    return chosen


cdef Design reweigh_columns(Design design, features, factors, bint as_gram, Team team):
    """Some columns with each row of A times its factor, centred anew: as rows, or as their Gram matrix."""
    roots = factors if design.root_weights is None else factors * design.root_weights
    cdef Design chosen
    if design.is_sparse:
        chosen = sparse_columns(design, features, address(factors), roots, team)
    else:
        chosen = dense_columns(design, features, roots)
        if not as_gram:
            chosen.describe(empty((0, design.n_rows)), team)
    return GramDesign(chosen.gram(team), design.n_rows) if as_gram else chosen


cdef DenseDesign dense_columns(DenseDesign design, features, roots):
    columns = features if design.column_array is None else design.column_array[features]
    is_everything = len(columns) == design.view.shape[1]
    cdef DenseDesign chosen = DenseDesign(design.source, roots, columns=None if is_everything else columns)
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
    cdef DenseDesign copied = DenseDesign(cells if by_rows else cells.T, design.root_weights)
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


cdef SparseDesign sparse_columns(
    SparseDesign design, const Py_ssize_t[::1] features, const double* factors, roots, Team team
):
    """A design on a copy of some columns, whose offsets and lengths are found on the way."""
    cdef Py_ssize_t j, count = features.shape[0]
    cdef Py_ssize_t[::1] starts = zeros(count + 1, np.intp)
    for j in range(count):
        starts[j + 1] = starts[j] + design.column(features[j]).count
    cdef SparseDesign out = SparseDesign(
        empty(starts[count]), empty(starts[count], np.int32), starts, design.n_rows, roots, design.centred
    )
    out.adopt_squares(empty(count))
    cdef double seconds = SECONDS_PER_ENTRY * out.n_entries
    cdef SparseCopyJob job = SparseCopyJob(<void*>design, <void*>out, &features[0], factors, count_shares(seconds, 16))
    with nogil:
        team.run(copy_lane, &job, job.n_lanes, seconds)
    return out


cdef void copy_lane(void* context, Py_ssize_t lane, Worker* _worker) noexcept nogil:
    cdef SparseCopyJob* job = <SparseCopyJob*>context
    cdef Py_ssize_t i, j, first = (<SparseDesign>job.out).lane_start(lane, job.n_lanes)
    cdef const double* roots = (<Design>job.out).roots
    cdef const double* factors = job.factors
    cdef double* values
    cdef double summed, square
    cdef Column source, out
    for j in range(first, (<SparseDesign>job.out).lane_start(lane + 1, job.n_lanes)):
        source, out = (<SparseDesign>job.source).column(job.features[j]), (<SparseDesign>job.out).column(j)
        values, summed, square = <double*>out.values, 0, 0
        memcpy(<int*>out.rows, source.rows, source.count * sizeof(int))
        for i in range(source.count):
            values[i] = source.values[i] * (factors[source.rows[i]] if factors else 1)
            summed += values[i] * (roots[source.rows[i]] if roots else 1)
            square += values[i] * values[i]
        (<Design>job.out).totals[j] = summed
        (<Design>job.out).offsets[j] = summed / (<Design>job.out).weight if (<Design>job.out).centred else 0
        (<Design>job.out).lengths[j] = square - (<Design>job.out).offsets[j] * summed
