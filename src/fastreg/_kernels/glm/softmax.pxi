# From logits to probabilities, a block of rows at a time.

from cython cimport floating

cdef enum:
    SOFTMAX_CELLS = 4096  # in a block

cdef struct SoftmaxJob:
    void* logits
    char* out  # (classes, rows), in the precision of the logits
    Py_ssize_t n_classes, depth


cdef void softmax_block(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef SoftmaxJob* job = <SoftmaxJob*>context
    cdef Py_ssize_t i, k, n = (<Design>job.logits).n_rows, given = (<Design>job.logits).n_features
    cdef Py_ssize_t row = index * job.depth, rows = min(job.depth, n - row), count = job.n_classes
    cdef double* odds = worker.scratch.data
    cdef double* top = odds + count * rows
    cdef double* whole = top + rows
    clear(rows, odds)
    (<DenseDesign>job.logits).load(row, 0, Matrix(odds + (count - given) * rows, rows, given, rows, False), False)
    copy(rows, odds, top)
    clear(rows, whole)
    for k in range(1, count):
        for i in range(rows):
            top[i] = max(top[i], odds[k * rows + i])
    for k in range(count):
        for i in range(rows):
            odds[k * rows + i] = fast_exp(0 if odds[k * rows + i] == top[i] else odds[k * rows + i] - top[i])
            whole[i] += odds[k * rows + i]
    for k in range(count):
        if (<DenseDesign>job.logits).single:
            divide(rows, odds + k * rows, whole, <float*>job.out + k * n + row)
        else:
            divide(rows, odds + k * rows, whole, <double*>job.out + k * n + row)


cdef inline void divide(Py_ssize_t count, const double* above, const double* below, floating* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = <floating>(above[i] / below[i])


def softmax(DenseDesign logits, Team team):
    """Of shape (rows, classes). A single logit is that of the second of two classes."""
    cdef Py_ssize_t n = logits.n_rows, count = max(logits.n_features, 2)
    result = empty((count, n), np.float32 if logits.single else np.float64)
    cdef Py_ssize_t depth = min(n, max(SOFTMAX_CELLS // count, <Py_ssize_t>LINE))
    cdef SoftmaxJob job = SoftmaxJob(<void*>logits, <char*>address(result), count, depth)
    with nogil:
        team.run(softmax_block, &job, blocks_in(n, depth), SECONDS_PER_LOSS * n * count, (count + 2) * depth)
    return result.T
