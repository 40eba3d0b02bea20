# The diagonal that stands in for a Hessian A.T @ A + diag(ridge).
#
# On wide data that Hessian is the ridge plus a matrix of low rank. Scaling each short column by its own length would
# spread the one repeated eigenvalue out, and cost conjugate gradients many steps. So short columns are scaled alike.

from libc.math cimport INFINITY

cdef double SCALED_SHARE = 0.5  # of the rows: the columns that are scaled by their own length come to about as many

cdef enum:
    SAMPLED_COLUMNS = 4096


cdef double find_least_square(
    Py_ssize_t p, const double* squares, const double* ridge, Py_ssize_t n_rows
) noexcept nogil:
    """The least squares / ridge to take a column for: sum(min(1, squares / ridge / least)) = SCALED_SHARE * n_rows."""
    cdef Py_ssize_t j, step = 1 + p // SAMPLED_COLUMNS
    cdef double summed, room, last = INFINITY, least = INFINITY
    while 0 < least <= 0.9 * last:  # Newton's method
        summed, room = 0, SCALED_SHARE * n_rows / step
        for j from 0 <= j < p by step:
            if squares[j] < least * ridge[j]:
                summed += squares[j] / ridge[j]
            else:
                room -= squares[j] > 0
        last, least = least, summed / room if 0 < summed / room < INFINITY else 0
    return least


def least_square(squares, ridge, Py_ssize_t n_rows):
    """As `find_least_square`, for contiguous arrays."""
    return find_least_square(len(squares), address(squares), address(ridge), n_rows)
