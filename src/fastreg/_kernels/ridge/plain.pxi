# Ridge with no options, from rows to results in one call: on small data, Python would take longer than the sums.

cdef enum:
    EXTRA_COLUMNS = 16  # beyond the rows, that cost less than it does to set up the problem over the rows


@cython.final
cdef class PlainRidge:
    """For centred designs. Its `coefs` stay None where anything needs more care: a sum of squares that is not within
    `square_range`, a poor factor, or a gap over `tol`.

    alpha and the gaps are in the caller's units, where a row of root weight 1 weighs `unit`.
    """
    cdef readonly object coefs, intercepts, gaps, deviations
    cdef DenseDesign X, y
    cdef Team team
    cdef double least, most

    def __cinit__(self, DenseDesign X, DenseDesign y, double alpha, double unit, double tol, square_range, Team team):
        cdef Py_ssize_t k, p = X.n_features
        self.X, self.y, self.team, (self.least, self.most) = X, y, team, square_range
        coefs = self.over_columns(alpha / unit) if p <= X.n_rows + EXTRA_COLUMNS else self.over_rows(alpha / unit)
        if coefs is None:
            return
        self.intercepts = y.means()
        cdef double* gaps = address(self.gaps)
        cdef double* intercepts = address(self.intercepts)
        for k in range(y.n_features):
            if not gaps[k] <= tol * y.lengths[k] / 2:
                return
            intercepts[k] -= X.level(address(coefs) + k * p)
            gaps[k] *= 2 * unit
        self.coefs, self.deviations = coefs, deviations(X.squares, X.weight)

    cdef bint is_in_range(self) noexcept:
        cdef Py_ssize_t j, faults = 0
        for j in range(self.X.n_features):
            faults += not self.X.lengths[j] < self.most
        for j in range(self.y.n_features):
            faults += not self.least < self.y.lengths[j] < self.most
        return not faults

    cdef over_columns(self, double alpha):
        cdef Py_ssize_t j, p = self.X.n_features
        cdef const double[:, :] products = comoments(self.X, self.y, self.team)
        cdef Arena arena = Arena()
        cdef char* used = <char*>arena.take(p)
        self.X.adopt_squares(empty(p))
        self.y.adopt_squares(empty(self.y.n_features))
        for j in range(p):
            self.X.lengths[j], used[j] = products[j, j], products[j, j] > 0
        for j in range(self.y.n_features):
            self.y.lengths[j] = products[p + j, p + j]
        if not self.is_in_range():
            return None
        cdef RidgeSystem system = RidgeSystem.__new__(RidgeSystem)
        system.factor(products[:p, :p], alpha, NULL, used, self.team)
        if not system.amplifies_within(CAN_BE_REFINED):
            return None
        coefs, steps = system.solve(products[p:, :p]), system.refining_steps
        self.gaps = None if steps else system.gains(products[p:, :p], coefs)
        for _ in range(steps):
            self.gaps = system.refine(self.X, self.y.rows(0, self.y.n_rows).T, coefs)
        return coefs

    cdef over_rows(self, double alpha):
        cdef Py_ssize_t i, n = self.X.n_rows
        cdef const double[:, ::1] no_targets = empty((0, n))
        self.X.describe(no_targets, self.team)
        self.y.describe(no_targets, self.team)
        if not self.is_in_range():
            return None
        used, level = empty(self.X.n_features), empty((1, n))
        cdef double* cells = address(used)
        for i in range(self.X.n_features):
            cells[i] = self.X.lengths[i] > 0
        cells = address(level)
        for i in range(n):
            cells[i] = (self.X.roots[i] if self.X.roots else 1) / sqrt(self.X.weight)
        cdef RowMap rows = RowMap(self.X, used, level, self.team)
        kernel = row_gram(self.X, used, self.team)
        rows.deflate(kernel, 1)
        cdef DualRidge ridge = DualRidge(rows, kernel, alpha, self.y.rows(0, n).T)
        if ridge.coefs is not None:
            for _ in range(ridge.system.refining_steps):
                ridge.refine()
            self.gaps = ridge.gaps()
        return ridge.coefs
