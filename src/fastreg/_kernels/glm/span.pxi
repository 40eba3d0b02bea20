# From a proposed step to a move that lowers the objective.
#
# The true Hessian is cheap on a few directions: the proposal and the last moves. Minimizing over their span, with
# the signs held, corrects an outdated or uncoupled model as conjugate gradients would. A line search has the last word.

cimport cython

cdef enum:
    PAST_MOVES = 2
    MOST_HALVINGS = 60
    # The directions, in order. FORCED takes coefficients to zero or a bound, and is taken whole.
    FORCED = 0
    PROPOSED = 1
    LAST = 2
    EARLIER = 3  # the sum of the moves before the last, at this alpha
    N_DIRECTIONS = 4
    SPARE = N_DIRECTIONS
    CORRECTION = N_DIRECTIONS + 1

cdef double SUFFICIENT = 0.1  # the share of the plain step's expected gain that a move must achieve
cdef double LOSS_ROUNDING = 1e-13  # as a share of the loss


@cython.final
cdef class SpanSearch:
    cdef WorkingSet working
    cdef WorkingColumns columns
    cdef Predictor predictor
    cdef Buffer by_slot
    cdef double* steps[N_DIRECTIONS + 1]
    cdef double* images[N_DIRECTIONS + 2]
    cdef double* proposal  # the coefficients that the model wants
    cdef double* landing  # those of the best point in the span
    cdef Py_ssize_t n_past, n_moves
    cdef bint is_forced
    cdef double[MOST_IMAGES * MOST_IMAGES] hessian
    cdef double* shifts  # the intercepts' change for each direction, then for a whole move
    cdef double length  # the share of its direction that the last move went
    cdef double gain  # the fall in the objective that the last move was expected to bring, unless it clearly did not

    def __cinit__(self, WorkingColumns columns, Predictor predictor):
        cdef Py_ssize_t d, size = padded(columns.working.design.n_rows)
        cdef double* block = columns.working.arena.take((N_DIRECTIONS + 2) * size)
        self.working, self.columns, self.predictor = columns.working, columns, predictor
        for d in range(N_DIRECTIONS + 2):
            self.images[d] = block + d * size
        self.shifts = self.working.arena.take((N_DIRECTIONS + 1) * predictor.n_outputs)

    cdef int forget(self) except -1 nogil:
        """Start over, on a new working set."""
        cdef Py_ssize_t d, size = padded(self.working.chosen.size)
        self.proposal = self.working.arena.reserve(&self.by_slot, (N_DIRECTIONS + 3) * size)
        self.landing, self.n_past, self.n_moves = self.proposal + size, 0, 0
        for d in range(N_DIRECTIONS + 1):
            self.steps[d] = self.proposal + (2 + d) * size
        return 0

    cdef int move(self) except -1 nogil:
        """Move towards the proposal, and return whether any move would do."""
        cdef double[N_DIRECTIONS] plain, best
        cdef Move span
        cdef Py_ssize_t d, first
        self.split_proposal()
        first = FORCED if self.is_forced else PROPOSED
        span.count = PROPOSED + 1 + self.n_past - first
        for d in range(span.count):
            span.images[d] = self.images[first + d]
        clear(MOST_IMAGES * MOST_IMAGES, self.hessian)
        self.predictor.curve(
            &span, &self.hessian[first * (MOST_IMAGES + 1)], self.shifts + first * self.predictor.n_outputs
        )

        # The proposal alone is sure to gain this, by convexity, at this length.
        cdef double curvature = self.hessian[0] + 2 * self.hessian[1] + self.hessian[MOST_IMAGES + 1]
        cdef double slope = self.slope_to(self.proposal)
        cdef double length = 1 if slope >= curvature else max(slope / curvature, 0.0)
        cdef double expected = max(length * (slope - length * curvature / 2), 0.0)
        self.gain = max(self.find_best(best), expected)
        cdef bint is_confined = self.confine_best(best)
        if self.try_length(best, is_confined, self.landing, 1, expected):
            return True
        if self.try_length(best, is_confined, self.landing, 0.4, 0.4 * expected):
            return True
        clear(N_DIRECTIONS, plain)
        plain[FORCED] = plain[PROPOSED] = 1
        for d in range(MOST_HALVINGS):
            if self.try_length(plain, False, self.proposal, length * 0.5**d, expected * 0.5**d):
                return True
        self.try_length(plain, False, self.proposal, 0, -INFINITY)
        return False

    cdef int split_proposal(self) except -1 nogil:
        """Set the first two directions, and take the coefficients that the proposal holds out of the others."""
        cdef Py_ssize_t d, slot, size = self.working.chosen.size, found = 0
        cdef const double* coef = self.working.coef
        cdef const double* proposal = self.proposal
        cdef Penalty penalty = self.working.penalty
        cdef double* forced = self.steps[FORCED]
        cdef double* proposed = self.steps[PROPOSED]
        cdef double* is_free = self.working.scratch
        cdef double* held = self.steps[SPARE]
        cdef double* past
        for slot in range(size):
            is_free[slot] = (
                ((proposal[slot] != 0) | (penalty.l1[slot] == 0))
                & (penalty.low[slot] < proposal[slot]) & (proposal[slot] < penalty.high[slot])
            )
        for slot in range(size):
            proposed[slot] = (proposal[slot] - coef[slot]) * is_free[slot]
            forced[slot] = (proposal[slot] - coef[slot]) * (1 - is_free[slot])
            found += forced[slot] != 0
        self.is_forced = found > 0
        self.columns.apply(proposed, 1, self.images[PROPOSED])
        if self.is_forced:
            self.columns.apply(forced, 1, self.images[FORCED])
        for d in range(PROPOSED + 1, PROPOSED + 1 + self.n_past):
            past, found = self.steps[d], 0
            for slot in range(size):
                found += (past[slot] != 0) & (is_free[slot] == 0)
            if found:
                for slot in range(size):
                    held[slot], past[slot] = past[slot] * (1 - is_free[slot]), past[slot] * is_free[slot]
                self.take_out(held, d)
        return 0

    cdef int take_out(self, const double* held, Py_ssize_t d) except -1 nogil:
        """Bring a direction's image up to date, after `held` has been taken out of its step."""
        if self.bulk(held) > self.bulk(self.steps[d]):  # subtracting would leave mostly rounding error
            return self.columns.apply(self.steps[d], 1, self.images[d])
        self.columns.apply(held, 1, self.images[SPARE])
        axpy(self.working.design.n_rows, -1, self.images[SPARE], self.images[d])
        return 0

    cdef inline double bulk(self, const double* step) noexcept nogil:
        return self.working.bulk_of(step, self.landing)

    cdef double slope_to(self, const double* end) noexcept nogil:
        """How much the objective would fall on the way to some coefficients, if the loss were linear."""
        cdef Py_ssize_t slot, size = self.working.chosen.size
        cdef const double* coef = self.working.coef
        cdef const double* gradient = self.working.gradient
        cdef double* terms = self.working.scratch
        cdef Penalty penalty = self.working.penalty
        for slot in range(size):
            terms[slot] = gradient[slot] * (end[slot] - coef[slot])
            terms[slot] -= penalty_change(&penalty, slot, coef[slot], end[slot])
        return total(size, terms)

    cdef double find_best(self, double* weights) noexcept nogil:
        """Minimize the quadratic model over the span, within the proposal's signs. Return the gain."""
        cdef Py_ssize_t a, b, slot, size = self.working.chosen.size, count = 1 + self.n_past
        cdef Penalty penalty = self.working.penalty
        cdef const double* coef = self.working.coef
        cdef const double* gradient = self.working.gradient
        cdef const double* proposal = self.proposal
        cdef const double* step
        cdef double noise, rounding = self.working.rounding()
        cdef double* scratch = self.working.scratch
        cdef double[N_DIRECTIONS] slopes
        cdef double[N_DIRECTIONS * N_DIRECTIONS] matrix, lower
        for slot in range(size):
            scratch[slot] = gradient[slot] - copysign(penalty.l1[slot], proposal[slot]) - penalty.l2[slot] * coef[slot]
        for a in range(count):
            slopes[a] = dot(size, scratch, self.steps[PROPOSED + a]) - self.hessian[PROPOSED + a]
        for a in range(count):
            step = self.steps[PROPOSED + a]
            for slot in range(size):
                scratch[slot] = penalty.l2[slot] * step[slot]
            for b in range(a, count):
                matrix[a * N_DIRECTIONS + b] = self.hessian[(PROPOSED + a) * MOST_IMAGES + PROPOSED + b] + dot(
                    size, scratch, self.steps[PROPOSED + b]
                ) * (1 + SPAN_JITTER * (a == b))
            # Where a slope is mostly rounding error, as along dependent columns, keep to the proposal.
            noise = rounding * self.bulk(step)
            matrix[a * N_DIRECTIONS + a] += noise
            slopes[a] += noise * (a == 0)
        clear(N_DIRECTIONS, weights)
        weights[FORCED] = 1
        while count:  # leave out the oldest moves until the rest are independent
            copy(N_DIRECTIONS * N_DIRECTIONS, matrix, lower)
            if cholesky(count, lower, N_DIRECTIONS):
                copy(count, slopes, weights + PROPOSED)
                solve_lower(b"N", count, lower, N_DIRECTIONS, weights + PROPOSED)
                solve_lower(b"T", count, lower, N_DIRECTIONS, weights + PROPOSED)
                return dot(count, slopes, weights + PROPOSED) / 2
            count -= 1
        return 0

    cdef int confine_best(self, const double* weights) except -1 nogil:
        """Set `landing`, where no coefficient has crossed zero or a bound. Return whether any had to be stopped."""
        cdef Py_ssize_t d, slot, size = self.working.chosen.size, stopped = 0
        cdef Penalty penalty = self.working.penalty
        cdef const double* proposal = self.proposal
        cdef const double* forced = self.steps[FORCED]
        cdef double* landing = self.landing
        cdef double* correction = self.steps[SPARE]
        cdef double end
        copy(size, self.working.coef, landing)
        for d in range(PROPOSED, PROPOSED + 1 + self.n_past):
            axpy(size, weights[d], self.steps[d], landing)
        for slot in range(size):
            end = proposal[slot] if forced[slot] != 0 else landing[slot]
            landing[slot] = confine(&penalty, slot, proposal[slot], end)
            correction[slot] = landing[slot] - end
            stopped += correction[slot] != 0
        if stopped:
            self.columns.apply(correction, 1, self.images[CORRECTION])
        return stopped > 0

    cdef int try_length(
        self, const double* weights, bint is_confined, const double* end, double length, double expected
    ) except -1 nogil:
        """Go this share of the way to `end`, which is a combination of the directions, if that gains enough."""
        cdef Py_ssize_t d, slot, size = self.working.chosen.size, n_outputs = self.predictor.n_outputs
        cdef Penalty penalty = self.working.penalty
        cdef double* coef = self.working.coef
        cdef double* moved = self.steps[SPARE]
        cdef double* terms = self.working.scratch
        cdef double* shift = self.shifts + N_DIRECTIONS * n_outputs
        cdef double value, loss = self.predictor.misfit.loss
        cdef Move move
        move.count, move.shift, move.image = 0, shift, self.images[SPARE]
        clear(n_outputs, shift)
        axpy(n_outputs, length, self.predictor.lag, shift)
        for d in range(FORCED if self.is_forced else PROPOSED, PROPOSED + 1 + self.n_past):
            move.images[move.count], move.weights[move.count] = self.images[d], length * weights[d]
            move.count += 1
            axpy(n_outputs, length * weights[d], self.shifts + d * n_outputs, shift)
        move.images[move.count], move.weights[move.count] = self.images[CORRECTION], length
        move.count += is_confined
        for slot in range(size):
            value = end[slot] if length == 1 else coef[slot] + length * (end[slot] - coef[slot])
            moved[slot], terms[slot] = value, penalty_change(&penalty, slot, coef[slot], value)
        cdef double gain = loss - self.predictor.try_move(&move) - total(size, terms)
        if not gain >= SUFFICIENT * expected - LOSS_ROUNDING * loss:
            return False
        self.predictor.accept(&move)
        self.length, self.gain = length, min(self.gain, gain + LOSS_ROUNDING * loss)
        for slot in range(size):
            coef[slot], moved[slot] = moved[slot], moved[slot] - coef[slot]
        self.remember()
        return True

    cdef void remember(self) noexcept nogil:
        """Make the spare direction the last move."""
        if self.n_moves == 1:
            self.swap(LAST, EARLIER)
        elif self.n_moves:
            self.add_last_to_earlier()
        self.swap(SPARE, LAST)
        self.n_moves += 1
        self.n_past = min(self.n_moves, <Py_ssize_t>PAST_MOVES)

    cdef void next_alpha(self) noexcept nogil:
        """All the moves for one alpha together are the best guess at those for the next."""
        if self.n_moves > 1:
            self.add_last_to_earlier()
            self.swap(LAST, EARLIER)
        if self.n_moves:
            self.n_moves, self.n_past = 0, 1

    cdef void add_last_to_earlier(self) noexcept nogil:
        axpy(self.working.chosen.size, 1, self.steps[LAST], self.steps[EARLIER])
        axpy(self.working.design.n_rows, 1, self.images[LAST], self.images[EARLIER])

    cdef inline void swap(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        self.steps[a], self.steps[b] = self.steps[b], self.steps[a]
        self.images[a], self.images[b] = self.images[b], self.images[a]


cdef inline double penalty_change(const Penalty* penalty, Py_ssize_t j, double start, double end) noexcept nogil:
    return penalty.l1[j] * (fabs(end) - fabs(start)) + penalty.l2[j] * (end - start) * (end + start) / 2
