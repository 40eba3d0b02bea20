# What a loss must supply.

cdef enum:
    ROW_BLOCK = 256

cdef struct LossBlock:
    # Up to ROW_BLOCK rows. `eta`, `residual` and `curvature` have a column for each output, `stride` apart.
    Py_ssize_t first, count, stride
    const double* eta  # the linear predictor
    double* residual  # y - mean, which is minus the loss's derivative
    double* curvature  # positive: the second derivative; for several outputs, the c in diag(c) - outer(c, c)
    double* values  # each row's loss above the least that any eta could give it


cdef class Loss:
    """The negative log-likelihood of one row, under its canonical link and before any weight."""
    cdef Py_ssize_t n_outputs

    cdef void evaluate(self, LossBlock rows) noexcept nogil:
        """Fill in everything but `eta`."""
