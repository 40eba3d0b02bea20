# The pass that standardizes X, or undoes it.

from cython cimport floating

cdef struct RescaleJob:
    void* X
    char* out  # contiguous, in the order and precision of X
    const double* means
    const double* scales
    bint undoes
    Py_ssize_t n_lines, length, lines_a_task, piece, pieces_a_line  # a line is a row or a column, as X is stored
    Counter not_finite


cdef inline double rescaled(double value, double mean, double scale, bint undoes) noexcept nogil:
    return value * scale + mean if undoes else (value - mean) / scale


cdef void rescale_lines(const floating* source, floating* out, RescaleJob* job, Py_ssize_t index) noexcept nogil:
    cdef bint by_rows = (<DenseDesign>job.X).by_rows, undoes = job.undoes
    cdef Py_ssize_t row_step = (<DenseDesign>job.X).row_step, column_step = (<DenseDesign>job.X).column_step
    cdef Py_ssize_t i, line, first = index // job.pieces_a_line * job.lines_a_task, length = job.length, bad = 0
    cdef Py_ssize_t start = index % job.pieces_a_line * job.piece, stop = min(start + job.piece, length)
    cdef const double* means = job.means
    cdef const double* scales = job.scales
    cdef double mean, scale
    cdef floating value
    for line in range(first, min(first + job.lines_a_task, job.n_lines)):
        if by_rows:
            for i in range(start, stop):
                value = <floating>rescaled(source[line * row_step + i * column_step], means[i], scales[i], undoes)
                out[line * length + i], bad = value, bad + (value - value != 0)
        else:
            mean, scale = means[line], scales[line]
            for i in range(start, stop):
                value = <floating>rescaled(source[i * row_step + line * column_step], mean, scale, undoes)
                out[line * length + i], bad = value, bad + (value - value != 0)
    if bad:
        job.not_finite = True


cdef void rescale_task(void* context, Py_ssize_t index, Worker* _worker) noexcept nogil:
    cdef RescaleJob* job = <RescaleJob*>context
    if (<DenseDesign>job.X).single:
        rescale_lines(<const float*>(<DenseDesign>job.X).view.buf, <float*>job.out, job, index)
    else:
        rescale_lines(<const double*>(<DenseDesign>job.X).view.buf, <double*>job.out, job, index)


def rescale(DenseDesign X, const double[::1] means, const double[::1] scales, bint undoes, Team team):
    """(X - means) / scales, or X * scales + means if it `undoes` that; and whether the result is all finite."""
    cdef RescaleJob job
    job.X, job.means, job.scales, job.undoes, job.not_finite = <void*>X, &means[0], &scales[0], undoes, False
    job.n_lines, job.length = (X.n_rows, X.n_features) if X.by_rows else (X.n_features, X.n_rows)
    result = empty((job.n_lines, job.length), np.float32 if X.single else np.float64)
    job.out, job.piece, job.lines_a_task = <char*>address(result), TASK_CELLS, blocks_in(TASK_CELLS, job.length)
    job.pieces_a_line = blocks_in(job.length, job.piece)
    with nogil:
        team.run(rescale_task, &job, blocks_in(job.n_lines, job.lines_a_task) * job.pieces_a_line,
                 2 * SECONDS_PER_CELL * X.n_entries)
    return result if X.by_rows else result.T, not atomic_read(&job.not_finite)


cdef struct SparseRescaleJob:
    void* X
    const double* scales
    bint by_rows, undoes
    double* out
    Py_ssize_t n_lanes
    Counter not_finite


cdef void rescale_lane(void* context, Py_ssize_t lane, Worker* _worker) noexcept nogil:
    cdef SparseRescaleJob* job = <SparseRescaleJob*>context
    cdef Py_ssize_t i, line, bad = 0, first = (<SparseDesign>job.X).lane_start(lane, job.n_lanes)
    cdef double* out = job.out + (<SparseDesign>job.X).starts[first]
    cdef Column entries
    for line in range(first, (<SparseDesign>job.X).lane_start(lane + 1, job.n_lanes)):
        entries = (<SparseDesign>job.X).column(line)
        for i in range(entries.count):
            out[i] = job.scales[entries.rows[i] if job.by_rows else line]
        for i in range(entries.count):
            out[i] = rescaled(entries.values[i], 0, out[i], job.undoes)
            bad += out[i] - out[i] != 0
        out += entries.count
    if bad:
        job.not_finite = True


def rescale_sparse(SparseDesign X, bint by_rows, const double[::1] scales, bint undoes, Team team):
    """`rescale` with no means, for the stored values. If the data is stored `by_rows`, X is its transpose."""
    result = empty(X.n_entries)
    cdef double seconds = SECONDS_PER_ENTRY * X.n_entries
    cdef SparseRescaleJob job
    job.X, job.scales, job.by_rows, job.undoes = <void*>X, &scales[0], by_rows, undoes
    job.out, job.n_lanes, job.not_finite = address(result), count_shares(seconds, X.n_features), False
    with nogil:
        team.run(rescale_lane, &job, job.n_lanes, seconds)
    return result, not atomic_read(&job.not_finite)
