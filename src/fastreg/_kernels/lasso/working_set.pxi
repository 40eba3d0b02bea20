# The columns that the inner solvers work on, and all that is known of each, indexed by slot.

cimport cython

cdef double STRONGEST = 1e300  # a penalty that overflowed would make NaN of a zero coefficient

cdef enum:
    SLOT_ARRAYS = 9
    FEW_FEATURES = 32  # too few to be worth choosing among

cdef struct GradientJob:
    void* working
    const double* residual

cdef struct StepJob:
    Matrix gram
    const double* step
    double* gradient
    Py_ssize_t* slots  # those that moved, or those outside the factor
    Py_ssize_t n_slots, n_tasks


@cython.final
cdef class WorkingSet:
    cdef Design design
    cdef Arena arena
    cdef Team team
    cdef Target target
    cdef Penalty unit  # by feature, at alpha = 1
    cdef Py_ssize_t* slots  # by feature: its slot, OUTSIDE or EXCLUDED

    cdef bint holds_all  # slot j is feature j, even an excluded one
    cdef Gathered chosen
    cdef Penalty penalty  # at the alpha being solved
    cdef double* coef
    cdef double* gradient
    cdef double* square
    cdef double* norm  # as stored
    cdef double* scratch
    cdef Py_ssize_t* rank  # position in the Cholesky factor, or -1
    cdef Square gram
    cdef Py_ssize_t gram_size  # slots whose Gram entries are known

    cdef int prepare(self, Design design, Target target, Penalty unit, Team team) except -1:
        cdef Arena arena = Arena()
        cdef Py_ssize_t j, p = design.n_features, stride = padded(p)
        cdef double* block = arena.take((SLOT_ARRAYS + 3) * stride)
        self.design, self.target, self.unit, self.arena, self.team = design, target, unit, arena, team
        self.coef, self.gradient, self.square, self.norm = block, block + stride, block + 2 * stride, block + 3 * stride
        self.penalty = Penalty(block + 4 * stride, block + 5 * stride, block + 6 * stride, block + 7 * stride)
        self.scratch = block + 8 * stride
        self.holds_all = p <= FEW_FEATURES or design.is_taken_whole
        if not design.has_rows:
            self.gram, self.gram_size = (<GramDesign>design).matrix, p
        self.slots = <Py_ssize_t*>block + SLOT_ARRAYS * stride
        self.rank = self.slots + stride
        self.chosen = Gathered(0, self.rank + stride, take_columns(arena, p), Buffer(NULL, 0))
        for j in range(p):
            self.slots[j] = OUTSIDE if design.lengths[j] > 0 and unit.low[j] < unit.high[j] else EXCLUDED
        return 0

    cdef inline void seat(self, Py_ssize_t slot, Py_ssize_t feature) noexcept nogil:
        """Describe a feature in a slot past the end. It joins only when `grow` reaches that slot."""
        cdef bint excluded = self.slots[feature] == EXCLUDED
        self.chosen.features[slot], self.rank[slot], self.coef[slot] = feature, -1, 0
        self.square[slot], self.norm[slot] = self.design.lengths[feature], self.design.stored_norm(feature)
        self.penalty.low[slot] = 0 if excluded else self.unit.low[feature]
        self.penalty.high[slot] = 0 if excluded else self.unit.high[feature]

    cdef int grow(self, Py_ssize_t size) except -1 nogil:
        cdef Py_ssize_t slot, first = self.chosen.size
        for slot in range(first, size):
            if self.slots[self.chosen.features[slot]] != EXCLUDED:
                self.slots[self.chosen.features[slot]] = slot
        self.chosen.size = size
        return self.design.gather(&self.chosen, first, self.arena, self.team) if size > first else 0

    cdef inline bint is_held(self, Py_ssize_t slot) noexcept nogil:
        """Whether a solver still needs this slot."""
        return self.coef[slot] != 0 or self.rank[slot] >= 0

    cdef inline bint is_free(self, Py_ssize_t slot) noexcept nogil:
        return is_free(&self.penalty, slot, self.coef[slot])

    cdef inline double visit_seconds(self, Py_ssize_t slot) noexcept nogil:
        """For one coordinate update on the rows."""
        return self.design.seconds_per_entry * (self.chosen.columns[slot].count + COLUMN_COST)

    cdef inline double pass_seconds(self) noexcept nogil:
        """To read every column once."""
        return self.design.seconds_per_entry * count_entries(&self.chosen)

    cdef inline double penalty_slope(self, Py_ssize_t slot) noexcept nogil:
        """h'(coef), for a free coefficient."""
        return copysign(self.penalty.l1[slot], self.coef[slot]) + self.penalty.l2[slot] * self.coef[slot]

    cdef void shrink(self, const Py_ssize_t* kept, Py_ssize_t size) noexcept nogil:
        """Keep only the given slots, in order. None of the others may be held."""
        cdef Py_ssize_t i, slot, old, rank, known = 0
        cdef double coef
        for slot in range(self.chosen.size):
            self.slots[self.chosen.features[slot]] = OUTSIDE
        for slot in range(size):
            old = kept[slot]
            known += old < self.gram_size
            if old != slot:
                coef, rank = self.coef[old], self.rank[old]
                self.seat(slot, self.chosen.features[old])
                self.coef[slot], self.rank[slot] = coef, rank
                self.design.move(&self.chosen, old, slot)
            self.slots[self.chosen.features[slot]] = slot
        for slot in range(known):
            for i in range(known):
                self.gram.data[slot * self.gram.stride + i] = self.gram.data[kept[slot] * self.gram.stride + kept[i]]
        self.chosen.size, self.gram_size = size, known

    cdef int complete_gram(self) except -1 nogil:
        if self.gram_size < self.chosen.size:
            reserve_square(self.arena, &self.gram, self.chosen.size, self.gram_size, self.design.n_features)
            self.design.cross(&self.chosen, self.gram_size, self.gram, self.arena, self.team)
            self.gram_size = self.chosen.size
        return 0

    cdef inline double* gram_column(self, Py_ssize_t slot) noexcept nogil:
        return self.gram.data + slot * self.gram.stride

    cdef void set_alpha(self, double alpha, Py_ssize_t size) noexcept nogil:
        cdef Py_ssize_t slot
        for slot in range(size):
            self.penalty.l1[slot] = min(alpha * self.unit.l1[self.chosen.features[slot]], STRONGEST)
            self.penalty.l2[slot] = min(alpha * self.unit.l2[self.chosen.features[slot]], STRONGEST)
        for slot in range(size if alpha == STRONGEST else 0):  # even the strongest ridge would leave a trace
            self.penalty.l1[slot], self.penalty.l2[slot] = 0 if is_unpenalized(&self.penalty, slot) else alpha, 0

    cdef void read_gradient(self, const double* by_feature, Py_ssize_t size) noexcept nogil:
        cdef Py_ssize_t slot
        for slot in range(size):
            self.gradient[slot] = by_feature[self.chosen.features[slot]]

    cdef int find_gradient(self, const double* residual) except -1 nogil:
        """Compute the gradient afresh from the rows, for a residual that is a lazy vector."""
        cdef GradientJob job = GradientJob(<void*>self, residual)
        return self.team.run(correlate_slots, &job, blocks_in(self.chosen.size, GATHER_GROUP), self.pass_seconds())

    cdef int follow_step(self, const double* step, Py_ssize_t* scratch) except -1 nogil:
        """gradient -= gram @ step, for the slots outside the factor at least, by the way that reads less."""
        cdef Py_ssize_t slot, size = self.chosen.size, n_moved = 0, n_outside = 0
        cdef StepJob job = StepJob(
            Matrix(self.gram.data, size, size, self.gram.stride, False), step, self.gradient, scratch, 0, 0
        )
        for slot in range(size):
            n_moved += step[slot] != 0
            n_outside += self.rank[slot] < 0
        for slot in range(size):
            scratch[job.n_slots] = slot
            job.n_slots += step[slot] != 0 if n_moved < n_outside else self.rank[slot] < 0
        cdef double seconds = SECONDS_PER_CELL / 2 * size * job.n_slots
        job.n_tasks = count_shares(seconds, size // 512)
        return self.team.run(subtract_columns if n_moved < n_outside else subtract_dots, &job, job.n_tasks, seconds)

    cdef inline void find_residual(self, double* residual) noexcept nogil:
        find_residual(self.design, &self.chosen, self.target.values, self.coef, residual)

    cdef Py_ssize_t support_size(self) noexcept nogil:
        cdef Py_ssize_t slot, count = 0
        for slot in range(self.chosen.size):
            count += self.coef[slot] != 0
        return count

    cdef inline double bulk(self) noexcept nogil:
        return self.bulk_of(self.coef, self.scratch)

    cdef double bulk_of(self, const double* coef, double* scratch) noexcept nogil:
        """The summed lengths of the terms of A @ coef, which sets the size of its rounding error."""
        cdef Py_ssize_t slot
        for slot in range(self.chosen.size):
            scratch[slot] = fabs(coef[slot])
        return dot(self.chosen.size, scratch, self.norm)

    cdef double rounding(self) noexcept nogil:
        return gradient_rounding(self.bulk(), self.design.n_rows, self.target.square)

    cdef inline bint violates(self, Py_ssize_t slot, double rounding) noexcept nogil:
        return fabs(violation(&self.penalty, slot, self.coef[slot], self.gradient[slot])) > rounding * self.norm[slot]

    cdef double gap(self, const double* coef, Py_ssize_t size, Misfit misfit) noexcept nogil:
        cdef Point point = Point(size, coef, self.gradient, self.norm, LENIENCE * self.rounding(), misfit)
        return duality_gap(&self.penalty, point, self.scratch)

    cdef inline double rough_gap(self, const double* coef) noexcept nogil:
        """A bound on the working set's gap, for which the residual need not be known."""
        return self.gap(coef, self.chosen.size, squared_misfit(self.target.square))

    cdef bint is_within(self, double goal) noexcept nogil:
        """Whether the gap on the working set is safely under `goal`."""
        return self.rough_gap(self.coef) <= 0.99 * goal


cdef void correlate_slots(void* context, Py_ssize_t index, Worker* _worker) noexcept nogil:
    cdef GradientJob* job = <GradientJob*>context
    cdef Py_ssize_t slot
    for slot in range(index * GATHER_GROUP, min((index + 1) * GATHER_GROUP, (<WorkingSet>job.working).chosen.size)):
        (<WorkingSet>job.working).gradient[slot] = column_dot(
            &(<WorkingSet>job.working).chosen.columns[slot], job.residual, (<WorkingSet>job.working).design
        )


cdef void subtract_dots(void* context, Py_ssize_t index, Worker* _worker) noexcept nogil:
    cdef StepJob* job = <StepJob*>context
    cdef Py_ssize_t i, slot
    for i in range(job.n_slots * index // job.n_tasks, job.n_slots * (index + 1) // job.n_tasks):
        slot = job.slots[i]
        job.gradient[slot] -= dot(job.gram.rows, job.gram.data + slot * job.gram.stride, job.step)


cdef void subtract_columns(void* context, Py_ssize_t index, Worker* _worker) noexcept nogil:
    cdef StepJob* job = <StepJob*>context
    cdef Py_ssize_t slot, top = share_start(job.gram.rows, index, job.n_tasks)
    cdef Bundle bundle
    bundle.out, bundle.count = job.gradient + top, 0
    bundle.length = share_start(job.gram.rows, index + 1, job.n_tasks) - top
    for slot in job.slots[:job.n_slots]:
        bundle_up(&bundle, job.gram.data + slot * job.gram.stride + top, -job.step[slot])
    add_bundle(&bundle)
