# The log loss, for two classes and for many.

cimport cython
from libc.math cimport log1p

cdef double DEEPEST = 300  # a logit beyond which probabilities stay as they are, so that their squares are not denormal


@cython.final
cdef class LogLoss(Loss):
    """`labels` count from 0. Two classes have one output, the logit of class 1."""
    cdef const int[::1] labels

    def __cinit__(self, labels, Py_ssize_t n_classes):
        self.labels, self.n_outputs = labels, 1 if n_classes == 2 else n_classes

    cdef void evaluate(self, LossBlock rows) noexcept nogil:
        if self.n_outputs == 1:
            binomial(rows, &self.labels[rows.first])
        else:
            multinomial(rows, &self.labels[rows.first], self.n_outputs)


cdef void binomial(LossBlock rows, const int* labels) noexcept nogil:
    cdef Py_ssize_t i
    cdef double sign, margin, odds, likelier
    for i in range(rows.count):
        sign = 2 * labels[i] - 1
        margin = sign * rows.eta[i]
        odds = fast_exp(-min(fabs(margin), DEEPEST))  # of the less likely class
        likelier = 1 / (1 + odds)
        rows.residual[i] = sign * likelier * (odds if margin > 0 else 1)
        rows.curvature[i] = odds * likelier * likelier
        rows.values[i] = small_log1p(odds) - (0 if margin > 0 else margin)


cdef void multinomial(LossBlock rows, const int* labels, Py_ssize_t n_classes) noexcept nogil:
    cdef Py_ssize_t i, k, at, stride = rows.stride
    cdef double* top = rows.values
    cdef double* others = rows.residual  # the summed odds of the classes that are not the row's own
    cdef double odds, whole, own
    copy(rows.count, rows.eta, top)
    clear(rows.count, others)
    for k in range(1, n_classes):
        for i in range(rows.count):
            top[i] = max(top[i], rows.eta[k * stride + i])
    for k in range(n_classes):
        for i in range(rows.count):
            odds = fast_exp(max(-DEEPEST, rows.eta[k * stride + i] - top[i]))
            rows.curvature[k * stride + i] = odds
            others[i] += 0 if labels[i] == k else odds
    for i in range(rows.count):
        at, odds = labels[i] * stride + i, others[i]
        own = rows.curvature[at]
        whole, rows.values[i] = 1 / (own + odds), log1p(odds + (own - 1)) + (top[i] - rows.eta[at])
        for k in range(n_classes):
            rows.curvature[k * stride + i] *= whole
            rows.residual[k * stride + i] = -rows.curvature[k * stride + i]
        rows.residual[at] = odds * whole


cdef inline double small_log1p(double x) noexcept nogil:
    """log(1 + x) on [0, 1], as the series of 2 atanh(z) about x = 0 or x = 1, where |z| < 0.172."""
    cdef bint is_high = x > 0.41421356237309503
    cdef double z = (x - 1 if is_high else x) / (x + (3 if is_high else 2)), s = z * z
    cdef double series = 1 / 11.0 + s * (1 / 13.0 + s * (1 / 15.0 + s * (1 / 17.0 + s * (1 / 19.0))))
    series = 1 + s * (1 / 3.0 + s * (1 / 5.0 + s * (1 / 7.0 + s * (1 / 9.0 + s * series))))
    return 2 * z * series + (0.6931471805599453 if is_high else 0)
