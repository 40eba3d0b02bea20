# The log loss, for two classes and for many.

cimport cython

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
        odds = modest_exp(-min(fabs(margin), DEEPEST))  # of the less likely class
        likelier = 1 / (1 + odds)
        rows.residual[i] = sign * likelier * (odds if margin > 0 else 1)
        rows.curvature[i] = odds * likelier * likelier
        rows.values[i] = fast_log1p(odds) - (0 if margin > 0 else margin)


cdef void multinomial(LossBlock rows, const int* labels, int n_classes) noexcept nogil:
    cdef Py_ssize_t i, stride = rows.stride
    cdef int k
    cdef double[ROW_BLOCK] top, own, others  # the greatest logit; the odds of the row's class, and of all the rest
    cdef double[ROW_BLOCK] shares
    cdef double odds
    copy(rows.count, rows.eta, top)
    clear(rows.count, others)
    for k in range(1, n_classes):
        for i in range(rows.count):
            top[i] = max(top[i], rows.eta[k * stride + i])
    for k in range(n_classes):
        for i in range(rows.count):
            odds = modest_exp(max(-DEEPEST, rows.eta[k * stride + i] - top[i]))
            rows.curvature[k * stride + i] = odds
            others[i] += 0 if labels[i] == k else odds
    for i in range(rows.count):
        own[i], top[i] = rows.curvature[labels[i] * stride + i], top[i] - rows.eta[labels[i] * stride + i]
    for i in range(rows.count):
        shares[i], rows.values[i] = 1 / (own[i] + others[i]), fast_log1p(others[i] + (own[i] - 1)) + top[i]
    for k in range(n_classes):
        for i in range(rows.count):
            odds = rows.curvature[k * stride + i]
            rows.curvature[k * stride + i] = odds * shares[i]
            rows.residual[k * stride + i] = (others[i] if labels[i] == k else -odds) * shares[i]
