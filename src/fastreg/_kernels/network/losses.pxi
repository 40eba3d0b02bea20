# Each loss of one sample, from the last layer's sums z. With its matching output function f, the derivative of every
# one of them is f(z) - target.

from libc.math cimport log, log1p

cdef enum Loss:
    SOFTMAX, BERNOULLI, SQUARED, POISSON

LOSSES = {"softmax": SOFTMAX, "logistic": BERNOULLI, "identity": SQUARED, "exp": POISSON}  # by output function

cdef struct LossJob:
    Loss loss
    Block* block
    Layer* layer
    const real* targets  # a row for each of the source's; for the softmax, the class's number alone
    const double* weights  # or NULL
    double total_weight  # of the batch
    double* losses  # each row's, weighted


cdef inline real softmax(Py_ssize_t count, const real* z, real least, real* out, double* total) noexcept nogil:
    """out = exp(z - top) / total, on whole lines, with no exponent below `least`. Return the top of z."""
    cdef Py_ssize_t j
    cdef real top = z[0], share
    for j in range(count):
        top = max(top, z[j])
    for j in range(whole_lines(count)):  # a whole vector costs less than part of one
        out[j] = fast_exp(max(z[j] - top, least))
    total[0] = 0
    for j in range(count):
        total[0] += out[j]
    share = <real>(1 / total[0])
    for j in range(whole_lines(count)):
        out[j] *= share
    return top


cdef inline double softmax_loss(Py_ssize_t count, const real* z, Py_ssize_t label, real* deltas) noexcept nogil:
    cdef double total
    cdef real top = softmax(count, z, -80 if SINGLE else -700, deltas, &total)  # never denormal
    deltas[label] -= <real>1
    return log(total) + (top - z[label])


cdef inline double bernoulli_loss(Py_ssize_t count, const real* z, const real* targets, real* deltas) noexcept nogil:
    cdef Py_ssize_t j
    cdef double loss = 0
    for j in range(count):
        deltas[j] = fast_exp(-magnitude(z[j]))
    for j in range(count):
        loss += log1p(deltas[j]) + (max(z[j], <real>0) - targets[j] * z[j])
        deltas[j] = (<real>1 if z[j] > <real>0 else deltas[j]) / (<real>1 + deltas[j]) - targets[j]
    return loss


cdef inline double squared_loss(Py_ssize_t count, const real* z, const real* targets, real* deltas) noexcept nogil:
    cdef Py_ssize_t j
    cdef double loss = 0
    for j in range(count):
        deltas[j] = z[j] - targets[j]
        loss += <double>deltas[j] * deltas[j]
    return loss / 2


cdef inline double poisson_loss(Py_ssize_t count, const real* z, const real* targets, real* deltas) noexcept nogil:
    """Half the deviance."""
    cdef Py_ssize_t j
    cdef double loss = 0
    for j in range(count):
        deltas[j] = fast_exp(z[j]) - targets[j]
        loss += deltas[j] + (targets[j] * (log(targets[j]) - z[j]) if targets[j] > <real>0 else 0.0)
    return loss


cdef void score_rows(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    """The rows' losses, and the last layer's deltas for the batch's weighted mean loss."""
    cdef LossJob* job = <LossJob*>context
    cdef Patch patch = patch_at(job.layer, job.block.n_rows, index)
    cdef Py_ssize_t i, j, row, count = job.layer.units
    cdef real* z
    cdef real* deltas
    cdef real share
    cdef double loss, weight
    for i in range(patch.first, patch.first + patch.rows):
        prefetch(job.targets + job.block.rows[i] * (1 if job.loss == SOFTMAX else count))
    for i in range(patch.first, patch.first + patch.rows):
        row, z, deltas = job.block.rows[i], corner(job.layer.outputs, i, 0).data, corner(job.layer.deltas, i, 0).data
        if job.loss == SOFTMAX:
            loss = softmax_loss(count, z, <Py_ssize_t>job.targets[row], deltas)
        elif job.loss == BERNOULLI:
            loss = bernoulli_loss(count, z, job.targets + row * count, deltas)
        elif job.loss == SQUARED:
            loss = squared_loss(count, z, job.targets + row * count, deltas)
        else:
            loss = poisson_loss(count, z, job.targets + row * count, deltas)
        weight = 1 if job.weights == NULL else job.weights[row]
        job.losses[i], share = weight * loss, <real>(weight / job.total_weight)
        for j in range(whole_lines(count)):
            deltas[j] = flushed(deltas[j] * share) if j < count else <real>0
