# BLAS and LAPACK with arguments by value. Callers keep every size under 2**31.

from scipy.linalg.cython_blas cimport ddot, dgemm, dgemv, dsyrk, dtrsm, dtrsv
from scipy.linalg.cython_lapack cimport dpotrf

cdef extern from *:
    """
    #ifdef __AVX512F__
    #define HAS_AVX512 1
    #else
    #define HAS_AVX512 0
    #endif
    """
    const bint HAS_AVX512


cdef inline double dot(int n, const double* x, const double* y) noexcept nogil:
    cdef int step = 1
    return ddot(&n, <double*>x, &step, <double*>y, &step)


cdef inline double total(int n, const double* x) noexcept nogil:
    cdef int i
    cdef double a = 0, b = 0, c = 0, d = 0  # four sums, so that none waits for another
    for i in range(0, n - 3, 4):
        a, b, c, d = a + x[i], b + x[i + 1], c + x[i + 2], d + x[i + 3]
    for i in range(n - n % 4, n):
        a += x[i]
    return (a + b) + (c + d)


cdef inline void axpy(Py_ssize_t n, double scale, const double* x, double* y) noexcept nogil:
    """y += scale * x"""
    cdef Py_ssize_t i
    for i in range(n):
        y[i] += scale * x[i]


cdef inline void gemv(
    char form, int m, int n, double scale, const double* a, int stride, const double* x, double keep, double* y
) noexcept nogil:
    """y = scale * a @ x + keep * y, for an a of shape (m, n); a.T @ x for the form "T"."""
    cdef int step = 1
    dgemv(&form, &m, &n, &scale, <double*>a, &stride, <double*>x, &step, &keep, y, &step)


cdef inline void gemm(
    char a_form, char b_form, int m, int n, int k,
    double scale, const double* a, int a_stride, const double* b, int b_stride, double keep, double* c, int c_stride,
) noexcept nogil:
    """c = scale * a @ b + keep * c, of shape (m, n); a form of "T" transposes its matrix, "N" does not."""
    dgemm(&a_form, &b_form, &m, &n, &k, &scale, <double*>a, &a_stride, <double*>b, &b_stride, &keep, c, &c_stride)


cdef inline void syrk(
    char half, char form, int n, int k,
    double scale, const double* a, int a_stride, double keep, double* c, int c_stride,
) noexcept nogil:
    """The "U" or "L" half of c = scale * a @ a.T + keep * c; a.T @ a for the form "T"."""
    dsyrk(&half, &form, &n, &k, &scale, <double*>a, &a_stride, &keep, c, &c_stride)


cdef inline void solve_lower(char form, int n, const double* lower, int stride, double* x) noexcept nogil:
    """x = inv(lower) @ x; inv(lower.T) @ x for the form "T"."""
    cdef int step = 1
    dtrsv("L", &form, "N", &n, <double*>lower, &stride, x, &step)


cdef inline void solve_lower_many(
    char form, int n, int k, const double* lower, int stride, double* x, int x_stride
) noexcept nogil:
    """Likewise, for an x of shape (n, k)."""
    cdef double one = 1
    dtrsm("L", "L", &form, "N", &n, &k, &one, <double*>lower, &stride, x, &x_stride)


cdef inline bint cholesky(int n, double* lower, int stride) noexcept nogil:
    """Factor a lower triangle in place; false if it is not positive definite."""
    cdef int info
    dpotrf("L", &n, lower, &stride, &info)
    return info == 0
