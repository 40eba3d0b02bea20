# A diagonal model, corrected along the few directions in which the Hessian towers over it.
#
# Strongly correlated columns have such directions. Conjugate gradients would be rid of each in a step, but they come
# back whenever the curvatures change, and the fit then crawls.

cimport cython

cdef double TOWERING = 3  # times the least eigenvalue found

cdef enum:
    SKETCHED = 2 * LINE  # directions


@cython.final
cdef class Deflation:
    """For the Hessian A.T @ A + diag(l2) of a `design`, whose diagonal is taken to be 1 / scales**2."""
    cdef object scales
    cdef object directions  # orthonormal rows, in the scaled coefficients
    cdef object excess  # for each, the share of a diagonal step that would be too much

    def __cinit__(self, Design design, scales, Team team):
        cdef Py_ssize_t i
        probes = empty((SKETCHED, design.n_rows))
        cdef double* cells = address(probes)
        for i in range(SKETCHED * design.n_rows):
            cells[i] = arbitrary(i)
        basis = design.correlations(probes, team) * scales
        basis = design.correlations(design.products(basis * scales, team), team) * scales
        basis = np.linalg.qr(basis.T)[0].T
        images = design.products(np.ascontiguousarray(basis * scales), team)
        values, vectors = np.linalg.eigh(images @ images.T)
        level = max(values[0], 1)
        is_towering = values > TOWERING * level
        self.scales, self.directions = scales, vectors.T[is_towering] @ basis
        self.excess = 1 - level / values[is_towering]

    cdef steps(self, slopes):
        """About inv(Hessian) @ slope, for each row."""
        slopes = slopes * self.scales
        slopes -= (slopes @ self.directions.T * self.excess) @ self.directions
        return slopes * self.scales
