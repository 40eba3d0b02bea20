# Conjugate gradients on a working set, with each coefficient stopping at zero or its bound.
#
# A step moves all coefficients at once, to the best point in the plane of two directions: the last step, and the
# `push` that each coefficient would take alone. Finding the push is one pass over the columns, which threads share.
#
# Columns that are not centred share their means, so their pushes overshoot together. Each push is then corrected along
# `level`, the push that a constant residual would bring.

cimport cython

cdef double PARALLEL = 1e-8  # two directions whose squared sine is less than this span no plane
cdef double LANE_WORK = 32  # the least that a lane reads, for each value of the vector that it needs
cdef double STIFF_LEVEL = 4  # the level is worth a correction once it is this many times as stiff as one column
cdef double GLIDE_SHARE = 0.5  # the time of a step, as a share of a sweep's


@cython.final
cdef class Glide:
    """The gradient is `known` + A.T @ `change`, where `change` is a lazy vector that each step keeps current."""
    cdef WorkingSet working
    cdef const double* known
    cdef double* change
    cdef const Py_ssize_t* members  # the slots that may move
    cdef Py_ssize_t n_members, length, n_lanes
    cdef Py_ssize_t[MOST_LANES + 1] lane_starts  # among the members
    cdef Buffer lanes  # each lane's share of A @ push
    cdef double* image  # A @ step
    cdef double* level_image
    cdef double rounding
    cdef double seconds, visit_seconds  # for one step; and for a sweep of the members
    cdef double decrement  # slope @ push
    # By slot:
    cdef double* slope  # how fast the objective falls, as a coefficient rises from where it is
    cdef double* push
    cdef double* step
    cdef double* level

    cdef int prepare(self, WorkingSet working, const double* known, double* change) except -1:
        cdef Py_ssize_t stride = padded(working.design.n_features)
        self.working, self.known, self.change, self.length = working, known, change, working.design.n_rows + 1
        self.slope = working.arena.take(4 * stride + 2 * padded(self.length))
        self.push, self.step, self.level = self.slope + stride, self.slope + 2 * stride, self.slope + 3 * stride
        self.image, self.level_image = self.level + stride, self.level + stride + padded(self.length)
        return 0

    cdef void forget(self) noexcept nogil:
        clear(self.working.chosen.size, self.step)
        clear(self.length, self.image)
        if not self.working.design.centred:
            clear(self.working.chosen.size, self.level)
            clear(self.length, self.level_image)

    cdef int enlist(self, const Py_ssize_t* members, Py_ssize_t count) except -1 nogil:
        """Cut the slots that may move, which must include all in the last step, into lanes of about equal work."""
        cdef Py_ssize_t i, lane = 0
        cdef double seconds = 0, before = 0
        for i in range(count):
            seconds += self.working.visit_seconds(members[i])
        self.members, self.n_members, self.visit_seconds = members, count, seconds
        self.seconds = GLIDE_SHARE * seconds + LINE * SECONDS_PER_CELL * self.length
        cdef double most_lanes = min(seconds / (LANE_WORK * SECONDS_PER_CELL * self.length), <double>MOST_LANES)
        self.n_lanes = count_shares(seconds / 8, <Py_ssize_t>most_lanes)
        for i in range(count):
            while lane < self.n_lanes and before >= seconds * lane / self.n_lanes:
                self.lane_starts[lane], lane = i, lane + 1
            before += self.working.visit_seconds(members[i])
        for i in range(lane, self.n_lanes + 1):
            self.lane_starts[i] = count
        self.working.arena.reserve(&self.lanes, self.n_lanes * padded(self.length))
        clear(self.working.chosen.size, self.slope)
        clear(self.working.chosen.size, self.push)
        return 0

    cdef int look(self, double rounding) except -1 nogil:
        """Find the members' gradients and their push."""
        self.rounding = rounding
        self.working.team.run(push_lane, <void*>self, self.n_lanes, self.seconds)
        sum_lanes(self.lanes.data, self.n_lanes, padded(self.length), self.lanes.data)
        self.decrement = dot(self.working.chosen.size, self.slope, self.push)
        return 0

    cdef void look_at(self, Py_ssize_t lane) noexcept nogil:
        cdef Py_ssize_t i, slot
        cdef const Penalty* penalty = &self.working.penalty
        cdef const Column* column
        cdef double* image = self.lanes.data + lane * padded(self.length)
        cdef double slope
        cdef Bundle bundle
        bundle.out, bundle.length, bundle.count = image, self.working.design.n_rows, 0
        clear(padded(self.length), image)
        for i in range(self.lane_starts[lane], self.lane_starts[lane + 1]):
            slot, column = self.members[i], &self.working.chosen.columns[self.members[i]]
            prefetch_column(&self.working.chosen.columns[self.members[min(i + 2, self.lane_starts[lane + 1] - 1)]])
            self.working.gradient[slot] = self.known[slot] + column_dot(column, self.change, self.working.design)
            slope = violation(penalty, slot, self.working.coef[slot], self.working.gradient[slot])
            self.slope[slot], self.push[slot] = slope, 0
            if fabs(slope) > self.rounding * self.working.norm[slot]:
                self.push[slot] = slope / (self.working.square[slot] + penalty.l2[slot])
                if self.working.design.is_sparse:
                    column_add(column, self.push[slot], image, self.working.design)
                else:
                    bundle_up(&bundle, column.values, self.push[slot])
        add_bundle(&bundle)

    cdef double advance(self) noexcept nogil:
        """Step from where `look` left off. Return the share of the expected gain that zeros and bounds have left."""
        cdef Py_ssize_t i, size = self.working.chosen.size
        cdef const double* pushed = self.lanes.data
        cdef double* excess = self.working.scratch
        cdef const double* coef = self.working.coef
        cdef Penalty penalty = self.working.penalty
        for i in range(size):
            excess[i] = self.step[i] * (1 - is_free(&penalty, i, coef[i]))
        self.shorten(self.step, self.image, excess)
        if not self.working.design.centred and self.follow_level():
            self.correct_push()
        cdef double lead = dot(size, self.slope, self.push), lag = dot(size, self.slope, self.step)
        cdef double own = self.curvature(self.push, pushed, self.push, pushed)
        cdef double shared = self.curvature(self.push, pushed, self.step, self.image)
        cdef double last = self.curvature(self.step, self.image, self.step, self.image)
        cdef double area = own * last - shared * shared
        cdef double ahead = (lead * last - lag * shared) / area
        cdef double momentum = (lag * own - lead * shared) / area
        if not (area > PARALLEL * own * last and ahead > 0):
            ahead, momentum = lead / own, 0
        if not 0 < ahead < INFINITY:
            return 0
        for i in range(size):
            self.step[i] = ahead * self.push[i] + momentum * self.step[i]
        for i in range(self.length):
            self.image[i] = ahead * pushed[i] + momentum * self.image[i]
        return self.land() / ((ahead * lead + momentum * lag) / 2)

    cdef bint follow_level(self) noexcept nogil:
        """Keep the level to the members that are free. Return False, and leave it, if it is not stiff."""
        cdef Py_ssize_t slot
        cdef const Penalty* penalty = &self.working.penalty
        cdef double* excess = self.working.scratch
        cdef double column_sum, wanted, stiffness = 0
        copy(self.working.chosen.size, self.level, excess)
        for slot in self.members[:self.n_members]:
            if self.working.is_free(slot):
                column_sum = self.working.design.totals[self.working.chosen.features[slot]]
                wanted = column_sum / (self.working.square[slot] + penalty.l2[slot])
                excess[slot] -= wanted
                stiffness += column_sum * wanted
        if not stiffness > STIFF_LEVEL * self.working.design.weight:
            return False
        self.shorten(self.level, self.level_image, excess)
        return True

    cdef void correct_push(self) noexcept nogil:
        """Go on from the push's end to the best point along the level."""
        cdef Py_ssize_t size = self.working.chosen.size
        cdef double* pushed = self.lanes.data
        cdef double fall = dot(size, self.slope, self.level)
        fall -= self.curvature(self.level, self.level_image, self.push, pushed)
        cdef double length = fall / self.curvature(self.level, self.level_image, self.level, self.level_image)
        axpy(size, length, self.level, self.push)
        axpy(self.length, length, self.level_image, pushed)

    cdef double land(self) noexcept nogil:
        """Take the step, each coefficient as far as it may go, if that lowers the objective. Return by how much."""
        cdef Py_ssize_t i, size = self.working.chosen.size
        cdef double* coef = self.working.coef
        cdef double* landing = self.push
        cdef double* excess = self.working.scratch
        cdef Penalty penalty = self.working.penalty
        cdef double end
        for i in range(size):
            end = coef[i] + self.step[i]
            landing[i] = confine(&penalty, i, end if coef[i] == 0 else coef[i], end)
        for i in range(size):
            excess[i] = coef[i] + self.step[i] - landing[i]
        self.shorten(self.step, self.image, excess)
        cdef double gain = (
            dot(size, self.slope, self.step) - self.curvature(self.step, self.image, self.step, self.image) / 2
        )
        if gain > 0:
            copy(size, landing, coef)
            axpy(self.length, -1, self.image, self.change)
        else:
            self.forget()
        clear(size, self.push)
        return gain

    cdef void shorten(self, double* direction, double* image, const double* excess) noexcept nogil:
        """Take a vector that is nearly all zeros off a direction."""
        cdef Py_ssize_t slot
        for slot in range(self.working.chosen.size):
            if excess[slot] != 0:
                column_add(&self.working.chosen.columns[slot], -excess[slot], image, self.working.design)
                direction[slot] -= excess[slot]

    cdef double curvature(
        self, const double* first, const double* first_image, const double* second, const double* second_image
    ) noexcept nogil:
        """One direction times the Hessian times another."""
        cdef Py_ssize_t slot, size = self.working.chosen.size
        cdef double* shrunk = self.working.scratch
        for slot in range(size):
            shrunk[slot] = self.working.penalty.l2[slot] * first[slot]
        return dot(size, shrunk, second) + lazy_dot(first_image, second_image, self.working.design)


cdef void push_lane(void* glide, Py_ssize_t lane, Worker* _worker) noexcept nogil:
    (<Glide>glide).look_at(lane)
