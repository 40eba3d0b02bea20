# The path driver: choose a working set, solve a batch of alphas on it, then certify them all with one pass over
# the design. Keep those that pass, and go on from the first that does not. A single fit is a short path.

cimport cython
from libc.math cimport ceil, log, pow

cdef double BATCH_SPAN = 0.55  # a batch's last alpha, as a share of the alpha before its first
cdef double LONG_STRIDE = 0.2, LONG_QUOTA = 6  # between stones, for a sparse design that is not crowded
cdef double CROWDED = 0.5  # columns for each row
cdef double STONE_FLOOR = 1e-8  # the last stone, as a share of the first alpha
cdef double STONE_TOLERANCE = 3e-3  # the gap to reach, as a share of y @ y
cdef double SCOUT_TOLERANCE = 1e-3  # likewise, for the last look ahead of a large solve, which takes all its rounds
cdef double FEW_LATE = 0.005  # columns still missing, as a share of the support, that are left for the full solve

cdef enum:
    BATCH_CELLS = 1 << 22  # a batch's vectors may take this much, or a sixteenth of the design
    LIKELY_EXACT = 750  # columns in a working set, up to which a small support is expected to stay small
    MOST_STONES = 12
    MOST_RETRIES = 5  # of one alpha whose gap stays open with no column missing


@cython.final
cdef class PathSolver:
    """Minimize loss(A @ w) + alpha * (l1 @ |w| + l2 @ w**2 / 2) with low <= w <= high, for falling alphas.

    The loss is `inner`'s, and by default |y - A @ w|**2 / 2. `target` is (y or None, A.T @ y, y @ y); for another
    loss, (None, the gradient at zero, twice the loss there). `penalty` has the rows l1, l2, low and high. A solution
    is accepted when its duality gap is at most `tol` times the loss at zero, or after `most_rounds`.
    """
    cdef object inputs  # keeps the arrays alive
    cdef WorkingSet working
    cdef Candidates candidates
    cdef InnerSolver inner
    cdef Design columns  # the design, once for all outputs
    cdef Screen screen  # None until a batch can use one
    cdef Trace trace
    cdef double goal
    cdef Py_ssize_t most_rounds, largest_set
    cdef Py_ssize_t first_rounds  # spent on the unpenalized columns

    cdef Batch batch
    cdef Buffer coefs, gradients
    cdef double[LONGEST_BATCH] residual_squares
    cdef Py_ssize_t[LONGEST_BATCH] rounds

    cdef const double* gradient  # of every feature, at the working set's coefficients
    cdef double reached  # the alpha for which those are about optimal
    cdef bint is_scouted  # so that the support's size is about known
    cdef Py_ssize_t done  # alphas accepted
    # Why the next alpha was turned down, if it was:
    cdef bint lacks_columns, lacks_finish
    cdef Py_ssize_t retries

    def __init__(
        self, Design design, tuple target, penalty, start, double tol, Py_ssize_t most_rounds, Team team,
        InnerSolver inner=None,
    ):
        cdef Py_ssize_t p = design.n_features
        cdef double* unit = address(penalty)
        cdef const double* initial = address(start)
        self.inputs, self.working = (target, penalty), WorkingSet.__new__(WorkingSet)
        self.working.prepare(
            design, Target(address(target[0]), address(target[1]), target[2]),
            Penalty(unit, unit + p, unit + 2 * p, unit + 3 * p), team,
        )
        exclude_twins(design, &self.working.target, &self.working.unit, self.working.slots, self.working.arena)
        self.candidates, self.inner = Candidates(self.working), LeastSquaresSolver() if inner is None else inner
        self.inner.attach(self.working)
        self.columns = (<StackedDesign>design).base if isinstance(design, StackedDesign) else design
        self.goal, self.most_rounds = tol * self.working.target.square / 2, most_rounds
        self.batch.residual_squares, self.gradient = self.residual_squares, self.working.target.correlations
        with nogil:
            self.begin(initial)

    def entry_alpha(self, const double[::1] l1):
        """The least alpha that holds every column with a positive `l1` at zero. Ask before solving."""
        return self.least_alpha(&l1[0])

    @property
    def wants_rows(self):
        """As `InnerSolver.wants_rows`."""
        return self.inner.wants_rows()

    @property
    def excluded(self):
        """The features held at zero from the start: twins among them."""
        return [j for j in range(self.working.design.n_features) if self.working.slots[j] == EXCLUDED]

    def solve(self, const double[::1] alphas, Py_ssize_t largest_set):
        """Return the features ever non-zero, their coefficients (features, alphas), and each alpha's gap and rounds.

        Only the first few alphas are answered if the working set outgrows `largest_set`, or if the solver `wants_rows`.
        """
        cdef Py_ssize_t n_alphas = alphas.shape[0]
        self.trace, self.largest_set = Trace(n_alphas, self.working.design.n_features, self.working.arena), largest_set
        with nogil:
            self.reached = self.least_alpha(self.working.unit.l1)
            self.candidates.start_from(self.gradient, self.reached)
            while self.done < n_alphas and self.approach(alphas[self.done]) and self.advance(&alphas[self.done]):
                pass
            self.trace.rounds[0] = max(self.trace.rounds[0], self.first_rounds)
        return self.trace.export(self.done)

    cdef int begin(self, const double* start) except -1 nogil:
        """Take up the starting coefficients or, without any, fit the unpenalized columns alone."""
        cdef Py_ssize_t j, size = 0
        cdef bint has_start = False
        cdef double alpha = STRONGEST
        cdef const Penalty* penalty = &self.working.penalty
        for j in range(self.working.design.n_features):
            if self.working.slots[j] == OUTSIDE and (is_unpenalized(&self.working.unit, j) or start and start[j] != 0):
                has_start = True
            elif not self.working.holds_all:
                continue
            self.working.seat(size, j)
            if start:
                self.working.coef[size] = clip(start[j], penalty.low[size], penalty.high[size])
            size += 1
        self.working.grow(size)
        if has_start:
            self.open_batch(1)
            if not start:
                self.solve_batch(&alpha, 0, self.most_rounds, 1, True)
                self.first_rounds = self.rounds[0]
            copy(size, self.working.coef, self.batch.coefs)
            self.inner.keep(0)
            self.evaluate(&alpha)
        return 0

    cdef double least_alpha(self, const double* l1) noexcept nogil:
        cdef Py_ssize_t j
        cdef double strength, alpha = 0, rounding = self.working.rounding()
        for j in range(self.working.design.n_features):
            if fabs(self.gradient[j]) > alpha * l1[j] and l1[j] > 0 and self.working.slots[j] != EXCLUDED:
                strength = pull(&self.working.unit, j, self.gradient[j])
                if strength > rounding * sqrt(self.working.design.lengths[j]):
                    alpha = max(alpha, strength / l1[j])
        return alpha

    cdef int approach(self, double alpha) except -1 nogil:
        """Cross on stepping stones to just above a distant alpha. Return whether the path can go on."""
        cdef double stone, ahead, count = 0, most = min(<Py_ssize_t>MOST_STONES, self.most_rounds)
        cdef double last = max(alpha, STONE_FLOOR * self.reached)
        if self.inner.wants_rows():
            return False
        self.candidates.quota = QUOTA
        if self.working.design.n_features <= FEW_FEATURES:
            return True
        while alpha < self.inner.stones.ratio * self.reached:
            ahead = min(ceil(log(last / self.reached) / log(self.stride(last))), most - count)
            if not ahead > 1:
                break
            stone, count = self.reached * pow(last / self.reached, 1 / ahead), count + 1
            if not self.step_on(stone, STONE_TOLERANCE, self.inner.stones.rounds):
                return False
        # Sweeps would have to start over for each column found late, so find them all before going far.
        for _ in range(0 if not count or self.inner.uses_gram else self.inner.stones.at_end):
            if not self.step_on(alpha, STONE_TOLERANCE, self.inner.stones.rounds):
                return False
            if self.candidates.find_outsiders(self.gradient, alpha) <= FEW_LATE * self.working.support_size():
                break
        if count and not self.inner.uses_gram and (
            self.working.support_size() + self.candidates.find_outsiders(self.gradient, alpha) > EXACT_SUPPORT
        ):
            self.is_scouted = True
            return self.step_on(alpha, SCOUT_TOLERANCE, self.most_rounds)
        return True

    cdef double stride(self, double alpha) noexcept nogil:
        """The next stone's ratio. Sparse columns hardly disturb each other while they are fewer than the rows."""
        cdef bint is_long = self.working.design.is_sparse and (
            self.working.chosen.size
            + self.candidates.find_outsiders(self.gradient, max(alpha, LONG_STRIDE * self.reached))
        ) < CROWDED * self.working.design.n_rows
        self.candidates.quota = LONG_QUOTA if is_long else QUOTA
        return LONG_STRIDE if is_long else self.inner.stones.ratio

    cdef int step_on(self, double stone, double tolerance, Py_ssize_t rounds) except -1 nogil:
        if not self.choose_columns(stone, stone):
            return False
        self.open_batch(1)
        self.solve_batch(&stone, tolerance * self.working.target.square, rounds, 0.25, False)
        self.evaluate_for(&stone)
        self.reached = stone
        return not self.inner.wants_rows()

    cdef int advance(self, const double* alphas) except -1 nogil:
        """Solve and certify the next few alphas. Return whether the path can go on."""
        cdef Py_ssize_t k, count = self.batch_length(alphas), left = self.trace.n_alphas - self.done
        cdef bint is_small = self.working.support_size() <= EXACT_SUPPORT
        if not self.choose_columns(alphas[0], alphas[count - 1]):
            return False
        cdef bint stays_small = count > 1 or self.is_scouted or self.working.chosen.size <= LIKELY_EXACT
        cdef bint exact = self.lacks_finish or is_small and stays_small
        self.open_batch(count)
        self.solve_batch(
            alphas, self.goal * pow(0.25, self.retries), self.most_rounds - self.trace.rounds[self.done],
            min(left, 2 * count), exact,
        )
        if self.inner.wants_rows():
            return False
        self.evaluate_for(alphas)
        for k in range(self.batch.count):
            self.reached = min(self.reached, alphas[k])
            if not self.accepts(k, alphas[k]):
                break
            self.trace.record(self.done, self.working)
            self.inner.record(self.done)
            self.done, self.retries = self.done + 1, 0
            self.working.team.report(1)
        return True

    cdef Py_ssize_t batch_length(self, const double* alphas) noexcept nogil:
        cdef Py_ssize_t count = 1, vectors = self.working.design.n_features
        vectors += self.working.design.n_rows if self.working.design.has_rows else 0
        cdef Py_ssize_t longest = max(<Py_ssize_t>BATCH_CELLS, self.working.design.n_entries // 16) // vectors
        while count < min(<Py_ssize_t>LONGEST_BATCH, longest, self.trace.n_alphas - self.done) and (
            self.working.holds_all or alphas[count] >= BATCH_SPAN * self.reached
        ):
            count += 1
        return count

    cdef int choose_columns(self, double first_alpha, double last_alpha) except -1 nogil:
        """Update the working set for some alphas. Return False if it would be too large."""
        if self.working.holds_all:
            return True
        self.candidates.propose(last_alpha, self.gradient if self.lacks_columns else NULL, first_alpha)
        self.inner.follow_slots()
        if self.candidates.seated > self.largest_set:
            return False
        cdef Py_ssize_t first = self.working.chosen.size
        self.working.grow(self.candidates.seated)
        if self.has_estimates() and self.gradient != self.candidates.newer:  # the batch was cut short
            self.screen.make_true(self.working.chosen.features + first, self.candidates.seated - first)
        return True

    cdef int open_batch(self, Py_ssize_t count) except -1 nogil:
        self.working.read_gradient(self.gradient, self.working.chosen.size)
        self.batch.count = count
        self.batch.coefs = self.working.arena.reserve(&self.coefs, count * self.working.chosen.size)
        return 0

    cdef int solve_batch(
        self, const double* alphas, double goal, Py_ssize_t first_rounds, double n_solves, bint exact
    ) except -1 nogil:
        """`n_solves` is how many full solves are likely to share the cost of setting up a Gram matrix."""
        cdef Py_ssize_t k, size = self.working.chosen.size
        self.inner.choose(self.reached, n_solves, exact)
        for k in range(self.batch.count):
            self.rounds[k] = self.inner.solve(alphas[k], goal, self.most_rounds if k else first_rounds, n_solves < 1)
            copy(size, self.working.coef, self.batch.coefs + k * size)
            self.inner.keep(k)
            if self.inner.wants_change():
                self.batch.count = k + 1
                break
        return 0

    cdef int evaluate(self, const double* alphas) except -1 nogil:
        cdef Py_ssize_t p = self.working.design.n_features
        self.gradient = self.batch.gradients = self.working.arena.reserve(&self.gradients, self.batch.count * p)
        self.inner.evaluate(&self.batch)
        if self.screen is None and self.suits_screen():
            with gil:
                self.screen = Screen(self.working, self.columns)
        if self.screen is not None:
            return self.screen.find_gradients(&self.batch, alphas)
        if self.columns.has_rows:
            self.columns.correlate(
                self.batch.residuals, self.batch.gradients, NULL, self.working.arena, self.working.team
            )
        return 0

    cdef inline bint has_estimates(self) noexcept nogil:
        return self.screen is not None and self.screen.has_estimates

    cdef bint suits_screen(self) noexcept nogil:
        """Its bound is of little use for a sparse column, which meets only a small part of a residual."""
        cdef bint is_dense = self.columns.has_rows and not self.columns.is_sparse
        return (
            is_dense and self.batch.count > FEW_VECTORS and not self.working.holds_all
            and SCREENED_FEATURES <= self.columns.n_features == self.working.design.n_features
        )

    cdef int evaluate_for(self, const double* alphas) except -1 nogil:
        self.candidates.before_batch(self.batch.count)
        self.evaluate(alphas)
        self.candidates.after_batch(&self.batch, alphas)
        return 0

    cdef bint accepts(self, Py_ssize_t k, double alpha) noexcept nogil:
        """Return to the batch's k-th solution, and judge it by its gap over all features."""
        cdef Py_ssize_t i, size = self.working.chosen.size
        self.gradient = self.batch.gradients + k * self.working.design.n_features
        copy(size, self.batch.coefs + k * size, self.working.coef)
        cdef double rounding = LENIENCE * self.working.rounding()
        cdef Py_ssize_t count = (  # the rest add nothing to the gap
            self.candidates.find_suspects(self.gradient, alpha, self.screen) if self.has_estimates()
            else self.candidates.find_outsiders(self.gradient, alpha)
        )
        for i in range(count):
            self.working.seat(size + i, self.candidates.found[i])
        self.working.set_alpha(alpha, size + count)
        self.working.read_gradient(self.gradient, size + count)
        cdef Misfit misfit = self.inner.recall(&self.batch, k)
        self.trace.gaps[self.done] = self.working.gap(self.working.coef, size + count, misfit)
        self.trace.rounds[self.done] = self.trace.rounds[self.done] + self.rounds[k]

        self.lacks_columns = self.lacks_finish = False
        if self.trace.rounds[self.done] >= self.most_rounds:
            return True
        for i in range(size, size + count):
            self.lacks_columns |= self.working.violates(i, rounding)
        if self.lacks_columns:
            return False
        self.lacks_finish = self.inner.owes_exactness()
        if self.lacks_finish:
            return False
        self.retries += not self.trace.gaps[self.done] <= self.goal
        return self.trace.gaps[self.done] <= self.goal or self.retries > MOST_RETRIES
