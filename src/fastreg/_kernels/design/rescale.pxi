# The pass that standardizes X, or undoes it.

from cython cimport floating

cdef enum:
    JOINED_ROWS = 16  # short rows that follow each other count as one line, which is a whole number of vectors
    SHORT_LINE = 64

cdef struct RescaleJob:
    void* X
    char* out  # contiguous, in the order and precision of X
    const double* means
    const double* scales
    bint undoes
    Py_ssize_t n_lines, length, lines_a_task, piece, pieces_a_line  # a line is a row or a column, as X is stored
    Py_ssize_t line_step, step  # in X
    Counter not_finite


cdef inline double rescaled(double value, double mean, double scale, bint undoes) noexcept nogil:
    return value * scale + mean if undoes else (value - mean) / scale


cdef void rescale_lines(const floating* source, floating* out, RescaleJob* job, Py_ssize_t index) noexcept nogil:
    cdef bint undoes = job.undoes
    cdef Py_ssize_t i, line, first = index // job.pieces_a_line * job.lines_a_task, length = job.length, bad = 0
    cdef Py_ssize_t start = index % job.pieces_a_line * job.piece, stop, step = job.step
    cdef const double* means = job.means
    cdef const double* scales = job.scales
    cdef double mean, scale
    cdef floating value
    for line in range(first, min(first + job.lines_a_task, job.n_lines)):
        stop = min(start + job.piece, length, (<Design>job.X).n_entries - line * length)
        if (<DenseDesign>job.X).by_rows:
            for i in range(start, stop):
                value = <floating>rescaled(source[line * job.line_step + i * step], means[i], scales[i], undoes)
                out[line * length + i], bad = value, bad + (value - value != 0)
        else:
            mean, scale = means[line], scales[line]
            for i in range(start, stop):
                value = <floating>rescaled(source[line * job.line_step + i * step], mean, scale, undoes)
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
    cdef double[2 * JOINED_ROWS * SHORT_LINE] repeated
    cdef Py_ssize_t i
    job.X, job.means, job.scales, job.undoes, job.not_finite = <void*>X, &means[0], &scales[0], undoes, False
    job.n_lines, job.length = (X.n_rows, X.n_features) if X.by_rows else (X.n_features, X.n_rows)
    result = empty((job.n_lines, job.length), np.float32 if X.single else np.float64)
    job.line_step, job.step = (X.row_step, X.column_step) if X.by_rows else (X.column_step, X.row_step)
    if X.by_rows and job.length < SHORT_LINE and job.line_step == job.length * job.step and job.n_lines > JOINED_ROWS:
        for i in range(JOINED_ROWS * job.length):
            repeated[i], repeated[JOINED_ROWS * SHORT_LINE + i] = means[i % job.length], scales[i % job.length]
        job.means, job.scales = &repeated[0], &repeated[JOINED_ROWS * SHORT_LINE]
        job.n_lines, job.length = blocks_in(job.n_lines, JOINED_ROWS), JOINED_ROWS * job.length
        job.line_step *= JOINED_ROWS
    job.out, job.piece = <char*>address(result), TASK_CELLS
    job.lines_a_task, job.pieces_a_line = blocks_in(job.piece, job.length), blocks_in(job.length, job.piece)
    with nogil:
        team.run(rescale_task, &job, blocks_in(job.n_lines, job.lines_a_task) * job.pieces_a_line,
                 4 * SECONDS_PER_CELL * X.n_entries)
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
