# The penalty, its coordinate update, and the certificate. For a design A and r = y - A @ w:
#
#     primal(w) = r @ r / 2 + sum(h_j(w_j)),    h_j(w) = l1_j |w| + l2_j w**2 / 2 on [low_j, high_j]
#     dual(u)   = u @ y - u @ u / 2 - sum(conjugate of h_j at A_j @ u)
#
# "gradient" is always A.T @ r, the direction of descent.

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, copysign, fabs

# The certificate allows this many times the rounding error that the solvers aim for.
cdef double LENIENCE = 8
# Terms more than this many times the size of y earn no further allowance, or wild coefficients would always pass.
cdef double MOST_BULK = 1e10

cdef enum:
    GAP_BLOCK = 64  # columns whose terms of the gap are worked out together, as vectors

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
    end = clip(end, penalty.low[j], penalty.high[j])
    return 0 if crosses else end


cdef inline bint is_free(const Penalty* penalty, Py_ssize_t j, double coef) noexcept nogil:
    """Whether a coefficient is neither zero nor at a bound."""
    return (coef != 0) & (penalty.low[j] < coef) & (coef < penalty.high[j])


cdef inline bint is_unpenalized(const Penalty* penalty, Py_ssize_t j) noexcept nogil:
    return penalty.l1[j] == 0 and penalty.l2[j] == 0


cdef inline double violation(const Penalty* penalty, Py_ssize_t j, double coef, double gradient) noexcept nogil:
    """How far the gradient lies above or below the values that make `coef` optimal."""
    cdef double l1 = penalty.l1[j], rest = gradient - penalty.l2[j] * coef
    cdef double least = l1 if coef > 0 else -l1, most = -l1 if coef < 0 else l1
    least, most = -INFINITY if coef <= penalty.low[j] else least, INFINITY if coef >= penalty.high[j] else most
    return rest - clip(rest, least, most)


cdef inline double bound_ahead(const Penalty* penalty, Py_ssize_t j, double direction) noexcept nogil:
    cdef double low = penalty.low[j], high = penalty.high[j]
    return high if direction > 0 else low


cdef inline double pull(const Penalty* penalty, Py_ssize_t j, double gradient) noexcept nogil:
    """The size of a gradient at zero, if the bounds let the coefficient follow it."""
    return fabs(gradient) if bound_ahead(penalty, j, gradient) != 0 else 0


cdef inline double conjugate(const Penalty* penalty, Py_ssize_t j, double slope) noexcept nogil:
    """max(slope * w - h_j(w)), for a slope at which that is finite but for rounding."""
    cdef double excess = soft_threshold(slope, penalty.l1[j])
    cdef double best = clip(excess / penalty.l2[j], penalty.low[j], penalty.high[j])
    cdef bint is_rounding = (fabs(best) == INFINITY) & (penalty.l2[j] == 0)
    return 0 if (excess == 0) | is_rounding else best * (excess - penalty.l2[j] * best / 2)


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
    cdef Py_ssize_t i, j, start, width = min(point.size, <Py_ssize_t>GAP_BLOCK)
    cdef Penalty own = penalty[0]
    cdef double excess, allowed, slope, scale
    cdef double[GAP_BLOCK] slopes
    cdef double[GAP_BLOCK] needed  # the scales that keep the dual finite
    cdef double[GAP_BLOCK] cautious  # those that also avoid the huge terms of a tiny l2 or a distant bound
    for i in range(max(width, 1)):
        needed[i] = cautious[i] = 1
    for start from 0 <= start < point.size by GAP_BLOCK:
        for i in range(min(width, point.size - start)):
            j = start + i
            excess, allowed = violation(&own, j, point.coef[j], point.gradient[j]), point.rounding * point.norm[j]
            slopes[i] = slope = point.gradient[j] - clip(excess, -allowed, allowed)
            scale = own.l1[j] / fabs(slope)
            scale = scale if (fabs(excess) > allowed) & (pull(&own, j, slope) > own.l1[j]) else 1
            cautious[i] = min(cautious[i], scale)
            scale = scale if (own.l2[j] == 0) & (fabs(bound_ahead(&own, j, slope)) == INFINITY) else 1
            needed[i] = min(needed[i], scale)
        copy(min(width, point.size - start), slopes, scratch + start)
    for i in range(width):
        needed[0], cautious[0] = min(needed[0], needed[i]), min(cautious[0], cautious[i])
    cdef double gap = gap_at_scale(own, point, scratch, needed[0])
    return gap if cautious[0] == needed[0] else min(gap, gap_at_scale(own, point, scratch, cautious[0]))


cdef double gap_at_scale(Penalty penalty, Point point, const double* gradient, double scale) noexcept nogil:
    cdef Py_ssize_t i, j, start, count
    cdef double[GAP_BLOCK] terms
    cdef double slope, gap = point.misfit.floor
    if scale < 1:
        gap += (1 - scale) * min((1 - scale) * point.misfit.square / 2, point.misfit.loss)
    for start from 0 <= start < point.size by GAP_BLOCK:
        count = min(<Py_ssize_t>GAP_BLOCK, point.size - start)
        for i in range(count):
            j, slope = start + i, scale * gradient[start + i]
            terms[i] = penalty_of(&penalty, j, point.coef[j]) - slope * point.coef[j] + conjugate(&penalty, j, slope)
        gap += total(count, terms)
    return 0 if gap < 0 else gap
