# A design read a row at a time, in any order.

cimport cython


@cython.final
cdef class RowReader:
    """Row i is stored[i] - roots[i] * centre. `stored` is a dense design, or the transpose of a sparse one."""
    cdef Design stored
    cdef const double[::1] roots, centre, y
    cdef double[::1] scratch

    def __cinit__(self, Design stored, roots, centre, y):
        self.stored, self.roots, self.centre, self.y, self.scratch = stored, roots, centre, y, empty(len(centre) + 1)

    cdef inline Column row(self, Py_ssize_t i) noexcept nogil:
        cdef Py_ssize_t p = self.centre.shape[0]
        if self.stored.is_sparse:
            return (<SparseDesign>self.stored).column(i)
        (<DenseDesign>self.stored).load(i, 0, Matrix(&self.scratch[0], 1, p, p, True), True)
        return Column(&self.scratch[0], NULL, p, 0)

    cdef inline double row_dot(self, const Column* row, const double* vector) noexcept nogil:
        return sparse_dot(row, vector) if self.stored.is_sparse else dot(row.count, row.values, vector)

    cdef void add_slope(
        self, const Py_ssize_t* rows, Py_ssize_t count, const double* coef, double scale, double* out
    ) noexcept nogil:
        """out += scale * A[rows].T @ (y - A @ coef)[rows]"""
        cdef Py_ssize_t k, p = self.centre.shape[0]
        cdef double residual, level = dot(p, &self.centre[0], coef), summed = 0
        cdef Column row
        for k in range(count):
            row = self.row(rows[k])
            residual = scale * (self.y[rows[k]] - self.row_dot(&row, coef) + self.roots[rows[k]] * level)
            add_stored(&row, residual, out, self.stored.is_sparse)
            summed += self.roots[rows[k]] * residual
        axpy(p, -summed, &self.centre[0], out)

    cdef double square(self, const Py_ssize_t* rows, Py_ssize_t count, const double* vector) noexcept nogil:
        """|A[rows] @ vector|**2"""
        cdef Py_ssize_t k
        cdef double product, level = dot(self.centre.shape[0], &self.centre[0], vector), summed = 0
        cdef Column row
        for k in range(count):
            row = self.row(rows[k])
            product = self.row_dot(&row, vector) - self.roots[rows[k]] * level
            summed += product * product
        return summed
