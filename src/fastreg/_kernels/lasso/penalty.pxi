# The penalty, its coordinate update, and the certificate. For a design A and r = y - A @ w:
#
#     primal(w) = r @ r / 2 + sum(h_j(w_j)),    h_j(w) = l1_j |w| + l2_j w**2 / 2 on [low_j, high_j]
#     dual(u)   = u @ y - u @ u / 2 - sum(conjugate of h_j at A_j @ u)
#
# "gradient" is always A.T @ r, the direction of descent.

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, copysign, fabs, isinf

# The certificate allows this many times the rounding error that the solvers aim for.
cdef double LENIENCE = 8
# Terms more than this many times the size of y earn no further allowance, or wild coefficients would always pass.
cdef double MOST_BULK = 1e10

cdef struct Penalty:
    double* l1
    double* l2
    double* low
    double* high


cdef inline double clip(double value, double low, double high) noexcept nogil:
    return min(max(value, low), high)


cdef inline double soft_threshold(double value, double threshold) noexcept nogil:
    return value - clip(value, -threshold, threshold)


cdef inline double minimize_coordinate(
    const Penalty* penalty, Py_ssize_t j, double correlation, double square
) noexcept nogil:
    """The coordinate update: the w that minimizes square * w**2 / 2 - correlation * w + h_j(w)."""
    return clip(soft_threshold(correlation, penalty.l1[j]) / (square + penalty.l2[j]), penalty.low[j], penalty.high[j])


cdef inline double penalty_of(const Penalty* penalty, Py_ssize_t j, double coef) noexcept nogil:
    return penalty.l1[j] * fabs(coef) + penalty.l2[j] * coef * coef / 2


cdef inline double confine(const Penalty* penalty, Py_ssize_t j, double start, double end) noexcept nogil:
    """Where a coefficient that moves from `start` towards `end` stops, if it may not cross a kink or a bound."""
    cdef bint crosses = (penalty.l1[j] > 0) & ((start == 0) | ((start > 0) != (end > 0)))
    return 0 if crosses else clip(end, penalty.low[j], penalty.high[j])


cdef inline bint is_unpenalized(const Penalty* penalty, Py_ssize_t j) noexcept nogil:
    return penalty.l1[j] == 0 and penalty.l2[j] == 0


cdef inline double violation(const Penalty* penalty, Py_ssize_t j, double coef, double gradient) noexcept nogil:
    """How far the gradient lies above or below the values that make `coef` optimal."""
    cdef double l1 = penalty.l1[j], rest = gradient - penalty.l2[j] * coef
    cdef double least = -INFINITY if coef <= penalty.low[j] else l1 if coef > 0 else -l1
    cdef double most = INFINITY if coef >= penalty.high[j] else -l1 if coef < 0 else l1
    return rest - clip(rest, least, most)


cdef inline double pull(const Penalty* penalty, Py_ssize_t j, double gradient) noexcept nogil:
    """The size of a gradient at zero, if the bounds let the coefficient follow it."""
    return fabs(gradient) if (penalty.high[j] if gradient > 0 else penalty.low[j]) != 0 else 0


cdef inline double conjugate(const Penalty* penalty, Py_ssize_t j, double slope) noexcept nogil:
    """max(slope * w - h_j(w)), for a slope at which that is finite but for rounding."""
    cdef double excess = soft_threshold(slope, penalty.l1[j]), best
    if excess == 0:
        return 0
    best = clip(excess / penalty.l2[j], penalty.low[j], penalty.high[j])
    return 0 if isinf(best) and penalty.l2[j] == 0 else best * (excess - penalty.l2[j] * best / 2)


cdef inline double gradient_rounding(double bulk, Py_ssize_t n_rows, double target_square) noexcept nogil:
    """For a column of unit length: the error from a residual whose terms' lengths sum to `bulk`, then from the sum."""
    cdef double size = sqrt(target_square)
    return DBL_EPSILON * (4 * min(bulk, MOST_BULK * size) + (16 + sqrt(n_rows)) * size)


cdef struct Misfit:
    # The loss's term in the gap, at the dual point (1 - t) * r, is at most floor + min(t**2 * square / 2, t * loss).
    double square, loss, floor


cdef inline Misfit squared_misfit(double residual_square) noexcept nogil:
    return Misfit(residual_square, residual_square / 2, 0)


cdef struct Point:
    Py_ssize_t size
    const double* coef
    const double* gradient
    const double* norm  # each column's length
    double rounding  # the rounding error of a gradient, for a column of unit length
    Misfit misfit


cdef double duality_gap(const Penalty* penalty, Point point, double* scratch) noexcept nogil:
    """primal(coef) - dual(scale * r), once each gradient is forgiven its rounding error.

    It is a sum of non-negative terms, one for the loss and one for each column, so nothing large cancels.
    """
    cdef Py_ssize_t j
    cdef double excess, allowed, scale
    cdef double needed = 1  # keeps the dual finite
    cdef double cautious = 1  # also avoids the huge terms of a tiny l2 or a distant bound
    for j in range(point.size):
        excess, allowed = violation(penalty, j, point.coef[j], point.gradient[j]), point.rounding * point.norm[j]
        scratch[j] = point.gradient[j] - clip(excess, -allowed, allowed)
        if fabs(excess) > allowed and pull(penalty, j, scratch[j]) > penalty.l1[j]:
            scale = penalty.l1[j] / fabs(scratch[j])
            cautious = min(cautious, scale)
            if penalty.l2[j] == 0 and isinf(penalty.high[j] if scratch[j] > 0 else penalty.low[j]):
                needed = min(needed, scale)
    cdef double gap = gap_at_scale(penalty, point, scratch, needed)
    return gap if cautious == needed else min(gap, gap_at_scale(penalty, point, scratch, cautious))


cdef double gap_at_scale(const Penalty* penalty, Point point, const double* gradient, double scale) noexcept nogil:
    cdef Py_ssize_t j
    cdef double slope, gap = point.misfit.floor
    if scale < 1:
        gap += (1 - scale) * min((1 - scale) * point.misfit.square / 2, point.misfit.loss)
    for j in range(point.size):
        slope = scale * gradient[j]
        gap += penalty_of(penalty, j, point.coef[j]) - slope * point.coef[j] + conjugate(penalty, j, slope)
    return 0 if gap < 0 else gap
