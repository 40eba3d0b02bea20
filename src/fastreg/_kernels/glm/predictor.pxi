# The linear predictor eta and the loss there: everything that a Newton step knows by row.
#
# An "image" is A @ step, so it carries the root weights, and residuals do too. The intercepts are always treated as
# at their best: `lag` is the Newton step that they are behind by, and the residual is the one after that step.

cimport cython

cdef enum:
    MOST_IMAGES = 6

cdef double SPAN_JITTER = 1e-8  # the last steps are often nearly parallel
cdef double SECONDS_PER_LOSS = 3e-9  # for one row and output
cdef double SWING = 0.12  # a curvature has swung if it changes by this share of its old and new values together
cdef double FLAT = 1e-30  # smaller changes do not count
cdef double LONGEST_LAG = 0.5  # up to here, the residual after that step is still one that some probabilities give

cdef struct Move:
    # eta += sum(weights[d] * images[d]) / root_weights + shift
    Py_ssize_t count
    const double* images[MOST_IMAGES]
    double[MOST_IMAGES] weights
    const double* shift
    double* image  # gets that sum, unless NULL

cdef struct Weights:
    # For one block of rows.
    double[ROW_BLOCK] roots, inverses, squares

cdef struct RowJob:
    void* predictor
    Move* move
    const double* origin  # the eta to move from; NULL for zero
    double* out


@cython.final
cdef class Predictor:
    cdef Design design
    cdef Loss loss
    cdef Team team
    cdef Py_ssize_t n_rows, n_outputs, n_lanes, lane_size
    cdef double* lanes  # each one's sums
    # By row and output:
    cdef double* eta
    cdef double* curvature
    cdef double* residual  # before the lag, and of the last trial
    cdef double* trial_eta
    cdef double* trial_curvature
    # By output:
    cdef double* intercepts
    cdef double* lag
    cdef Square factor  # of the intercepts' Hessian
    cdef double summed_curvature  # its trace
    cdef Misfit misfit
    cdef bint has_swung  # in the last move, some row's curvature

    cdef int prepare(self, Design design, Loss loss, Arena arena, Team team) except -1:
        cdef Py_ssize_t n = design.n_rows, k = loss.n_outputs, size = padded(n * k)
        self.design, self.loss, self.team, self.n_rows, self.n_outputs = design, loss, team, n, k
        self.n_lanes = count_shares(SECONDS_PER_LOSS * n * k, min(n // (16 + 4 * k), <Py_ssize_t>MOST_LANES))
        self.lane_size = padded(max(3 + k + k * k, MOST_IMAGES * (MOST_IMAGES + k)))
        self.eta = arena.take(5 * size + self.n_lanes * self.lane_size + 2 * k + k * k)
        self.curvature, self.residual, self.trial_eta = self.eta + size, self.eta + 2 * size, self.eta + 3 * size
        self.trial_curvature, self.lanes = self.eta + 4 * size, self.eta + 5 * size
        self.intercepts = self.lanes + self.n_lanes * self.lane_size
        self.lag, self.factor = self.intercepts + k, Square(self.intercepts + 2 * k, k)
        clear(n * k, self.curvature)
        return 0

    cdef int run(self, Task task, RowJob* job, double passes, Py_ssize_t n_sums) except -1 nogil:
        cdef Py_ssize_t lane, scratch = ROW_BLOCK * (self.n_outputs + 1)
        self.team.run(task, job, self.n_lanes, passes * SECONDS_PER_LOSS * self.n_rows * self.n_outputs, scratch)
        for lane in range(1, self.n_lanes):
            axpy(n_sums, 1, self.lanes + lane * self.lane_size, self.lanes)
        return 0

    cdef int restart(self, const double* image, const double* intercepts) except -1 nogil:
        cdef Move move
        move.count, move.images[0], move.weights[0], move.shift, move.image = 1, image, 1, intercepts, NULL
        cdef RowJob job = RowJob(<void*>self, &move, NULL, NULL)
        self.run(try_lane, &job, 1, 3 + self.n_outputs * (1 + self.n_outputs))
        clear(self.n_outputs, self.intercepts)
        self.accept(&move)
        return 0

    cdef double try_move(self, Move* move) except? -1 nogil:
        """The loss after a move."""
        cdef RowJob job = RowJob(<void*>self, move, self.eta, NULL)
        self.run(try_lane, &job, 1, 3 + self.n_outputs * (1 + self.n_outputs))
        return self.lanes[0]

    cdef void accept(self, const Move* move) noexcept nogil:
        """Make the move that was tried last."""
        cdef Py_ssize_t k, count = self.n_outputs
        cdef const double* slopes = self.lanes + 3
        self.eta, self.trial_eta = self.trial_eta, self.eta
        self.curvature, self.trial_curvature = self.trial_curvature, self.curvature
        axpy(count, 1, move.shift, self.intercepts)
        self.factor_intercepts(slopes + count)
        copy(count, slopes, self.lag)
        self.solve_intercepts(self.lag)
        # The loss's term in the gap is a divergence, which Pearson's statistic bounds: see docs/architecture.md.
        self.misfit = Misfit(4 * self.lanes[1], self.lanes[0], 2 * fabs(dot(count, slopes, self.lag)))
        self.has_swung = self.lanes[2] > 0
        for k in range(count):
            self.misfit.floor = self.misfit.floor if fabs(self.lag[k]) <= LONGEST_LAG else INFINITY

    cdef inline double typical_curvature(self) noexcept nogil:
        return self.summed_curvature / self.design.weight / self.n_outputs + FLAT

    cdef void factor_intercepts(self, const double* sums) noexcept nogil:
        """From one output's curvature, or from minus the part of several outputs' Hessian above its diagonal."""
        cdef Py_ssize_t k, stiffest = 0, count = self.n_outputs
        cdef double* lower = self.factor.data
        cdef double jitter = DBL_EPSILON
        while jitter < 1:
            for k in range(count * count):
                lower[k] = sums[k] if count == 1 else -sums[k]
            mirror(lower, count, 0, count, 0, count)
            for k in range(count if count > 1 else 0):  # each row sums to zero
                lower[k * count + k] = 0
                lower[k * count + k] = -total(count, lower + k * count) * (1 + jitter)
                stiffest = k if lower[k * count + k] > lower[stiffest * count + stiffest] else stiffest
            self.summed_curvature = 0
            for k in range(count):
                self.summed_curvature += lower[k * count + k]
            lower[stiffest * count + stiffest] *= 2 if count > 1 else 1  # a common shift does nothing, so pin one
            if cholesky(count, lower, count):
                return
            jitter *= 1e3

    cdef void solve_intercepts(self, double* vector) noexcept nogil:
        if self.design.centred:
            solve_lower(b"N", self.n_outputs, self.factor.data, self.n_outputs, vector)
            solve_lower(b"T", self.n_outputs, self.factor.data, self.n_outputs, vector)
        else:
            clear(self.n_outputs, vector)

    cdef int find_residual(self, double* out) except -1 nogil:
        """The residual once the intercepts have caught up."""
        cdef RowJob job = RowJob(<void*>self, NULL, NULL, out)
        return self.run(lag_lane, &job, 0.2, 0)

    cdef int curve(self, Move* span, double* hessian, double* shifts) except -1 nogil:
        """The loss's Hessian on some images, with the intercepts following; and how far they follow each."""
        cdef Py_ssize_t a, b, count = span.count, n_outputs = self.n_outputs
        cdef RowJob job = RowJob(<void*>self, span, NULL, NULL)
        cdef const double* coupling = self.lanes + count * count
        self.run(curve_lane, &job, 0.05 * count * count, count * (count + n_outputs))
        for a in range(count):
            for b in range(n_outputs):
                shifts[a * n_outputs + b] = -coupling[a * n_outputs + b]
            self.solve_intercepts(shifts + a * n_outputs)
            for b in range(a + 1):
                hessian[a * MOST_IMAGES + b] = hessian[b * MOST_IMAGES + a] = (
                    self.lanes[a * count + b] * (1 + SPAN_JITTER * (a == b))
                    + dot(n_outputs, shifts + a * n_outputs, coupling + b * n_outputs)
                )
        return 0

    cdef inline Py_ssize_t lane_start(self, Py_ssize_t lane) noexcept nogil:
        return share_start(self.n_rows, lane, self.n_lanes)

    cdef Py_ssize_t next_block(self, Py_ssize_t lane, Py_ssize_t row, Weights* weights) noexcept nogil:
        """The size of a lane's block that starts at this row."""
        cdef Py_ssize_t i, count = min(<Py_ssize_t>ROW_BLOCK, self.lane_start(lane + 1) - row)
        cdef const double* roots = self.design.roots
        cdef double root
        for i in range(count if roots or row == self.lane_start(lane) else 0):
            root = roots[row + i] if roots else 1
            weights.roots[i], weights.squares[i], weights.inverses[i] = root, root * root, 1 / root if root > 0 else 0
        return count

    cdef void try_rows(self, const RowJob* job, Py_ssize_t lane, double* scratch) noexcept nogil:
        """A lane's sums are the loss, Pearson's statistic, the swings, and the intercepts' slopes and Hessian."""
        cdef Py_ssize_t i, k, d, at, count, swings, n = self.n_rows, n_outputs = self.n_outputs
        cdef Py_ssize_t row = self.lane_start(lane)
        cdef double* sums = self.lanes + lane * self.lane_size
        cdef double* scaled = scratch + ROW_BLOCK
        cdef double* residual = self.residual
        cdef double* eta = self.trial_eta
        cdef double* new = self.trial_curvature
        cdef const double* old = self.curvature
        cdef const double* origin = job.origin
        cdef double shift
        cdef Weights weights
        clear(3 + n_outputs * (1 + n_outputs), sums)
        while row < self.lane_start(lane + 1):
            count, swings = self.next_block(lane, row, &weights), 0
            for k in range(n_outputs):
                at, shift = k * n + row, job.move.shift[k]
                clear(count, scratch)
                for d in range(job.move.count):
                    axpy(count, job.move.weights[d], job.move.images[d] + at, scratch)
                if job.move.image:
                    copy(count, scratch, job.move.image + at)
                for i in range(count):
                    eta[at + i] = (origin[at + i] if origin else 0) + (shift + scratch[i] * weights.inverses[i])
            self.loss.evaluate(LossBlock(row, count, n, eta + row, residual + row, new + row, scratch))
            sums[0] += dot(count, scratch, weights.squares)
            for k in range(n_outputs):
                at = k * n + row
                for i in range(count):
                    residual[at + i] *= weights.roots[i]
                    scratch[i] = residual[at + i] / new[at + i]
                for i in range(count):
                    scaled[k * ROW_BLOCK + i] = weights.roots[i] * new[at + i]
                    swings += fabs(new[at + i] - old[at + i]) > SWING * (new[at + i] + old[at + i]) + FLAT
                sums[1] += dot(count, scratch, residual + at)
                sums[3 + k] += dot(count, weights.roots, residual + at)
            sums[2] += swings
            if n_outputs == 1:
                sums[4] += dot(count, scaled, weights.roots)
            else:
                multiply_self(Matrix(scaled, count, n_outputs, ROW_BLOCK, False), 1, sums + 3 + n_outputs, n_outputs)
            row += count

    cdef void lag_rows(self, double* out, Py_ssize_t lane, double* scratch) noexcept nogil:
        cdef Py_ssize_t i, k, at, count, n = self.n_rows, row = self.lane_start(lane)
        cdef const double* residual = self.residual
        cdef const double* curvature = self.curvature
        cdef double lag
        cdef Weights weights
        while row < self.lane_start(lane + 1):
            count = self.next_block(lane, row, &weights)
            clear(count, scratch)
            for k in range(self.n_outputs if self.n_outputs > 1 else 0):
                axpy(count, self.lag[k], curvature + k * n + row, scratch)
            for k in range(self.n_outputs):
                at, lag = k * n + row, self.lag[k]
                for i in range(count):
                    out[at + i] = residual[at + i] - weights.roots[i] * curvature[at + i] * (lag - scratch[i])
            row += count

    cdef void curve_rows(self, const Move* span, Py_ssize_t lane, double* scratch) noexcept nogil:
        cdef Py_ssize_t i, k, a, b, at, count, n = self.n_rows, n_outputs = self.n_outputs, row = self.lane_start(lane)
        cdef double* sums = self.lanes + lane * self.lane_size
        cdef double* level = scratch + ROW_BLOCK  # the part of an image that moves all outputs alike
        cdef const double* curvature = self.curvature
        cdef const double* image
        cdef Weights weights
        clear(span.count * (span.count + n_outputs), sums)
        while row < self.lane_start(lane + 1):
            count = self.next_block(lane, row, &weights)
            for a in range(span.count):
                image = span.images[a]
                clear(count, level)
                for k in range(n_outputs if n_outputs > 1 else 0):
                    for i in range(count):
                        level[i] += curvature[k * n + row + i] * image[k * n + row + i]
                for k in range(n_outputs):
                    at = k * n + row
                    for i in range(count):
                        scratch[i] = curvature[at + i] * (image[at + i] - level[i])
                    for b in range(a + 1):
                        sums[a * span.count + b] += dot(count, scratch, span.images[b] + at)
                    sums[span.count * span.count + a * n_outputs + k] += dot(count, scratch, weights.roots)
            row += count


cdef void try_lane(void* context, Py_ssize_t lane, Worker* worker) noexcept nogil:
    (<Predictor>(<RowJob*>context).predictor).try_rows(<RowJob*>context, lane, worker.scratch.data)


cdef void lag_lane(void* context, Py_ssize_t lane, Worker* worker) noexcept nogil:
    (<Predictor>(<RowJob*>context).predictor).lag_rows((<RowJob*>context).out, lane, worker.scratch.data)


cdef void curve_lane(void* context, Py_ssize_t lane, Worker* worker) noexcept nogil:
    (<Predictor>(<RowJob*>context).predictor).curve_rows((<RowJob*>context).move, lane, worker.scratch.data)
