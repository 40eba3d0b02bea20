# Every column's gradient for a batch of residuals, without a product for each.
#
# Neighbouring residuals on a path lie close to the span of a few of them, the anchors. If r = anchors @ c + e, then
#
#     |A_j @ r|  <=  |(A_j @ anchors) @ c| + |A_j| |e|
#
# A column that this keeps under its threshold adds nothing to the duality gap, so the estimate serves for it.
# The others are suspects, and get their true gradients.

cimport cython

cdef double FEW_SUSPECTS = 0.06  # as a share of the columns: they cost less than another anchor
cdef double MOST_SUSPECTS = 0.2  # more cost as much as every product would
cdef double ANCHOR_ERROR = 1e-9  # a generous bound on the rounding error of an anchor's products, as a share of it
cdef double SAME_ANCHOR = 1e-10  # an anchor adds nothing if only this share of its squared length is new

cdef enum:
    MOST_ANCHORS = 4  # the last batch's last residual, this batch's, and others as needed
    SCREENED_FEATURES = 512  # fewer are not worth it
    SCREENED_STRIP = 512  # columns in a task

cdef struct ScreenJob:
    void* screen
    const double* alphas


@cython.final
cdef class Screen:
    cdef WorkingSet working
    cdef DenseDesign design
    cdef Batch* batch
    cdef bint has_estimates  # among the batch's gradients; never in its last
    cdef Py_ssize_t n_anchors
    cdef double* anchors  # (n_rows, MOST_ANCHORS)
    cdef double* known  # (n_features, MOST_ANCHORS): their gradients
    cdef double first_alpha  # that of the first anchor
    cdef Buffer remainders  # e, for each residual and then for the first anchor
    cdef double[LONGEST_BATCH + 1][MOST_ANCHORS] shares  # c, likewise
    cdef double[MOST_ANCHORS] anchor_norms
    cdef double[LONGEST_BATCH] errors  # |e|, and the rounding
    # By feature:
    cdef double* norms
    cdef double* excess  # of the bound over the threshold, at its worst
    cdef Py_ssize_t* suspects  # the working set among them
    cdef Py_ssize_t n_suspects

    def __cinit__(self, WorkingSet working, DenseDesign design):
        cdef Py_ssize_t j, p = design.n_features
        self.working, self.design, self.first_alpha = working, design, INFINITY
        self.anchors = working.arena.take(MOST_ANCHORS * design.n_rows)
        self.known = working.arena.take((MOST_ANCHORS + 3) * p)
        self.norms = self.known + MOST_ANCHORS * p
        self.excess, self.suspects = self.norms + p, <Py_ssize_t*>self.norms + 2 * p
        clear(design.n_rows, self.anchors)
        clear(p, self.known)
        for j in range(p):
            self.norms[j] = norm(design.lengths[j])

    cdef int find_gradients(self, Batch* batch, const double* alphas) except -1 nogil:
        cdef Py_ssize_t n = self.design.n_rows, p = self.design.n_features, last = batch.count - 1
        self.batch = batch
        self.has_estimates = batch.count > FEW_VECTORS and self.choose_anchors(alphas) and self.estimate(alphas)
        copy(n, batch.residuals.data + last * batch.residuals.stride, self.anchors)
        if not self.has_estimates:
            self.design.correlate(batch.residuals, batch.gradients, NULL, self.working.arena, self.working.team)
        copy(p, batch.gradients + last * p, self.known)
        self.first_alpha = alphas[last]
        return 0

    cdef int choose_anchors(self, const double* alphas) except -1 nogil:
        """Add the residual that is explained worst until few suspects are likely. Return whether they are."""
        cdef Py_ssize_t k, n = self.design.n_rows, count = self.batch.count, worst = count - 1
        cdef double suspects = 1
        copy(n, self.anchors, self.copy_residuals() + count * n)
        memset(self.shares, 0, sizeof(self.shares))
        self.n_anchors = 0
        self.add_anchor(count)
        while self.n_anchors < MOST_ANCHORS and suspects > FEW_SUSPECTS:
            copy(n, self.batch.residuals.data + worst * self.batch.residuals.stride, self.anchors + self.n_anchors * n)
            self.add_anchor(worst)
            for k in range(count):
                worst = k if self.errors[k] * alphas[worst] > self.errors[worst] * alphas[k] else worst
            suspects = self.likely_suspects(self.errors[worst] / alphas[worst])
        return suspects <= MOST_SUSPECTS

    cdef double* copy_residuals(self) except NULL nogil:
        cdef Py_ssize_t k, n = self.design.n_rows
        self.working.arena.reserve(&self.remainders, (self.batch.count + 1) * n)
        for k in range(self.batch.count):
            copy(n, self.batch.residuals.data + k * self.batch.residuals.stride, self.remainders.data + k * n)
        return self.remainders.data

    cdef void add_anchor(self, Py_ssize_t chosen) noexcept nogil:
        """A step of Gram-Schmidt: take one remainder out of all the others."""
        cdef Py_ssize_t i, k, n = self.design.n_rows, new = self.n_anchors
        cdef double* direction = self.remainders.data + chosen * n
        cdef double* remainder
        cdef double share, square = dot(n, direction, direction)
        cdef double whole = dot(n, self.anchors + new * n, self.anchors + new * n)
        self.anchor_norms[new], self.n_anchors = sqrt(whole), new + 1
        for k in range(self.batch.count):
            remainder = self.remainders.data + k * n
            if k != chosen and square > SAME_ANCHOR * whole:
                self.shares[k][new] = share = dot(n, remainder, direction) / square
                axpy(n, -share, direction, remainder)
                axpy(new, -share, self.shares[chosen], self.shares[k])
        clear(n, direction)
        clear(new, self.shares[chosen])
        self.shares[chosen][new] = 1
        for k in range(self.batch.count):
            self.errors[k] = sqrt(dot(n, self.remainders.data + k * n, self.remainders.data + k * n))
            for i in range(self.n_anchors):
                self.errors[k] += ANCHOR_ERROR * fabs(self.shares[k][i]) * self.anchor_norms[i]

    cdef double likely_suspects(self, double error) noexcept nogil:
        """Their share of the columns, if the gradients kept their place. `error` is for an alpha of 1."""
        cdef Py_ssize_t j, count = 0, p = self.design.n_features
        cdef const double* l1 = self.working.unit.l1
        cdef double scale = 1 / self.first_alpha
        for j in range(p):
            count += not scale * fabs(self.known[j]) + error * self.norms[j] < l1[j]
        return <double>count / p

    cdef int estimate(self, const double* alphas) except -1 nogil:
        """Fill in the gradients, unless the suspects turn out too many. Return whether it did."""
        cdef Py_ssize_t j, count = 0, n = self.design.n_rows, p = self.design.n_features
        cdef const Py_ssize_t* slots = self.working.slots
        cdef Matrix fresh = Matrix(self.anchors + n, n, self.n_anchors - 1, n, False)
        cdef ScreenJob job = ScreenJob(<void*>self, alphas)
        self.design.correlate(fresh, self.known + p, NULL, self.working.arena, self.working.team)
        self.working.team.run(
            bound_strip, &job, blocks_in(p, SCREENED_STRIP), 2 * SECONDS_PER_CELL * p * self.batch.count
        )
        for j in range(p):
            self.suspects[count] = j
            count += (slots[j] >= 0) | (slots[j] == OUTSIDE) & (not self.excess[j] <= 0)
        self.n_suspects = count
        if count > 2 * MOST_SUSPECTS * p:
            return False
        self.make_true(self.suspects, count)
        return True

    cdef void bound(self, const double* alphas, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t i, j, k, p = self.design.n_features
        cdef const double* l1 = self.working.unit.l1 + first
        cdef const double* norms = self.norms + first
        cdef const double* known = self.known + first
        cdef double* excess = self.excess + first
        cdef double* gradient
        cdef double alpha, error, share
        clear(count, excess)
        for k in range(self.batch.count):
            gradient, share = self.batch.gradients + k * p + first, self.shares[k][0]
            for j in range(count):
                gradient[j] = share * known[j]
            for i in range(1, self.n_anchors):
                axpy(count, self.shares[k][i], known + i * p, gradient)
            alpha, error = alphas[k], self.errors[k]
            for j in range(count):
                excess[j] += max(fabs(gradient[j]) + error * norms[j] - alpha * l1[j], 0.0)

    cdef int make_true(self, const Py_ssize_t* features, Py_ssize_t count) except -1 with gil:
        """Replace some columns' estimates with their true gradients."""
        cdef Py_ssize_t i, k, n = self.design.n_rows, p = self.design.n_features
        if count == 0:
            return 0
        columns, products = empty(count, np.intp), empty(count * self.batch.count)
        memcpy(address(columns), features, count * sizeof(Py_ssize_t))
        cdef Design chosen = dense_columns(self.design, columns, self.design.root_weights)
        cdef double* found = address(products)
        with nogil:
            chosen.correlate(
                Matrix(self.copy_residuals(), n, self.batch.count, n, False), found, NULL, self.working.arena,
                self.working.team,
            )
            for k in range(self.batch.count):
                for i in range(count):
                    self.batch.gradients[k * p + features[i]] = found[k * count + i]
        return 0


cdef void bound_strip(void* context, Py_ssize_t index, Worker* _worker) noexcept nogil:
    cdef ScreenJob* job = <ScreenJob*>context
    cdef Py_ssize_t first = index * SCREENED_STRIP, p = (<Screen>job.screen).design.n_features
    (<Screen>job.screen).bound(job.alphas, first, min(<Py_ssize_t>SCREENED_STRIP, p - first))
