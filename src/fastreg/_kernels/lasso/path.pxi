# The path driver: choose a working set, solve a batch of alphas on it, then certify them all with one pass over
# the design. Keep those that pass, and go on from the first that does not. A single fit is a short path.

cimport cython
from libc.math cimport ceil, log, pow

cdef double BATCH_SPAN = tune("SPAN", 0.55)  # a batch's last alpha, as a share of the alpha before its first
cdef double STONE_RATIO = tune("STONE", 0.5)  # a distant alpha is reached through rough solutions this far apart
cdef double STONE_FLOOR = 1e-8  # down to this share of the first
cdef double STONE_TOLERANCE = tune("STOL", 1e-3)
cdef double SPARSE_GRAM = tune("SG", 0.25)
cdef double DENSE_GRAM = tune("DG", 4)
cdef bint TRACE = tune("TRACE", 0)

cdef enum:
    EXACT_SUPPORT = 500  # up to this many non-zeros, a solution is exact to rounding
    LARGEST_GRAM = 10000  # columns in a working set that may be factored
    LONGEST_BATCH = 16
    BATCH_CELLS = 1 << 22  # a batch's vectors may take this much, or a sixteenth of the design
    FEW_FEATURES = 32  # too few to be worth choosing among
    MOST_STONES = 12
    STONE_ROUNDS = 2
    MOST_RETRIES = 5  # of one alpha that fails with no column missing


@cython.final
cdef class PathSolver:
    """Minimize |y - A @ w|**2 / 2 + alpha * (l1 @ |w| + l2 @ w**2 / 2) with low <= w <= high, for falling alphas.

    `target` is (y or None, A.T @ y, y @ y), and `penalty` has the rows l1, l2, low and high. A solution is
    accepted when its duality gap is at most `tol * y @ y / 2`, or after `most_rounds`. `start` may be None.
    """
    cdef object inputs  # keeps the arrays alive
    cdef WorkingSet working
    cdef Candidates candidates
    cdef GramSolver on_gram
    cdef ResidualSolver on_residuals
    cdef bint prefers_gram  # sweeps on residuals have proved slower than factoring
    cdef double debt  # seconds that they have cost beyond what the Gram solver would
    cdef double goal
    cdef Py_ssize_t most_rounds

    cdef Batch batch
    cdef Buffer coefs, gradients
    cdef double[LONGEST_BATCH] residual_squares
    cdef Py_ssize_t[LONGEST_BATCH] rounds
    cdef double* kept_gradient
    cdef const double* gradient  # of every feature, at the working set's coefficients

    # The solutions so far: one row of n_alphas values for each feature that has been non-zero.
    cdef Py_ssize_t n_alphas, n_used
    cdef Py_ssize_t* rows  # by feature, or -1
    cdef Py_ssize_t* used
    cdef Buffer values

    def __init__(self, Design design, tuple target, penalty, start, double tol, Py_ssize_t most_rounds, Team team):
        cdef Py_ssize_t p = design.n_features
        cdef Arena arena = Arena()
        cdef double* unit = address(penalty)
        self.inputs, self.working = (target, penalty), WorkingSet.__new__(WorkingSet)
        self.working.prepare(
            design, Target(address(target[0]), address(target[1]), target[2]),
            Penalty(unit, unit + p, unit + 2 * p, unit + 3 * p), arena, team,
        )
        self.candidates, self.on_gram = Candidates(self.working), GramSolver(self.working)
        self.goal, self.most_rounds = tol * self.working.target.square / 2, most_rounds
        self.kept_gradient = arena.take(3 * p)
        self.rows, self.used = <Py_ssize_t*>self.kept_gradient + p, <Py_ssize_t*>self.kept_gradient + 2 * p
        self.batch.residual_squares, self.gradient = self.residual_squares, self.working.target.correlations
        cdef const double* initial = address(start)
        with nogil:
            self.begin(initial)

    cdef int begin(self, const double* start) except -1 nogil:
        """Take up the starting coefficients or, without any, fit the unpenalized columns alone."""
        cdef Py_ssize_t j, size = 0
        cdef double alpha = 0
        for j in range(self.working.design.n_features):
            if (is_unpenalized(&self.working.unit, j) or start and start[j] != 0) and self.working.slots[j] == OUTSIDE:
                self.working.seat(size, j)
                self.working.coef[size] = clip(start[j], self.working.unit.low[j], self.working.unit.high[j]) if start else 0
                size += 1
        if size:
            self.working.grow(size)
            self.open_batch(1)
            if start:
                copy(size, self.working.coef, self.batch.coefs)
            else:
                self.solve_batch(&alpha, 0, self.most_rounds, True)
            self.evaluate()
            self.gradient = self.batch.gradients
        return 0

    def entry_alpha(self, const double[::1] l1):
        """The least alpha that holds every column with a positive `l1` at zero. Ask before solving."""
        return self.least_alpha(&l1[0])

    @property
    def wants_rows(self):
        """Whether the solver has stopped because the columns are too nearly dependent for a Gram matrix."""
        return self.on_gram.wants_rows

    cdef double least_alpha(self, const double* l1) noexcept nogil:
        cdef Py_ssize_t j
        cdef double strength, alpha = 0, rounding = self.working.rounding()
        for j in range(self.working.design.n_features):
            if fabs(self.gradient[j]) > alpha * l1[j] and l1[j] > 0 and self.working.slots[j] != EXCLUDED:
                strength = pull(&self.working.unit, j, self.gradient[j])
                if strength > rounding * sqrt(self.working.design.lengths[j]):
                    alpha = max(alpha, strength / l1[j])
        return alpha

    def solve(self, const double[::1] alphas, Py_ssize_t largest_set):
        """Return the features ever non-zero, their coefficients (features, alphas), and each alpha's gap and rounds.

        The alphas fall. Only a leading part of them is answered if the working set outgrows `largest_set`, or if
        the solver `wants_rows`.
        """
        cdef Py_ssize_t done, n = alphas.shape[0]
        gaps, rounds = empty(n), zeros(n, np.intp)
        cdef double* gaps_out = address(gaps)
        cdef Py_ssize_t* rounds_out = <Py_ssize_t*>address(rounds)
        self.n_alphas, self.n_used = n, 0
        memset(self.rows, 0xFF, self.working.design.n_features * sizeof(Py_ssize_t))
        with nogil:
            done = self.follow(&alphas[0], largest_set, gaps_out, rounds_out)
        features, values = empty(self.n_used, np.intp), empty((self.n_used, n))
        if self.n_used:
            copy(self.n_used, <double*>self.used, address(features))
            copy(self.n_used * n, self.values.data, address(values))
        return (features, values, gaps, rounds) if done == n else (features, values[:, :done], gaps[:done], rounds[:done])

    cdef Py_ssize_t follow(self, const double* alphas, Py_ssize_t largest_set, double* gaps, Py_ssize_t* rounds) except -1 nogil:
        cdef Py_ssize_t k, count, done = 0, retries = 0, p = self.working.design.n_features
        cdef Py_ssize_t vectors = p + (self.working.design.n_rows if self.working.design.has_rows else 0)
        cdef Py_ssize_t longest = max(<Py_ssize_t>BATCH_CELLS, self.working.design.n_entries // 16) // vectors
        cdef double reached = self.least_alpha(self.working.unit.l1), floor = STONE_FLOOR * reached, stone
        cdef bint failed = False, missing, exact = False
        self.candidates.newer = self.candidates.older = self.gradient
        self.candidates.newer_alpha = self.candidates.older_alpha = reached
        while done < self.n_alphas and not self.on_gram.wants_rows:
            if not failed and p > FEW_FEATURES and reached > floor and alphas[done] < STONE_RATIO * reached:
                stone = max(alphas[done], floor) / reached
                stone = reached * pow(stone, 1 / clip(ceil(log(stone) / log(STONE_RATIO)), 1, MOST_STONES))
                if not self.choose(NULL, 0, stone, largest_set):
                    break
                self.open_batch(1)
                self.solve_batch(&stone, STONE_TOLERANCE * self.working.target.square, STONE_ROUNDS, False)
                self.evaluate_for(&stone)
                self.gradient, reached = self.batch.gradients, stone if stone > 1.001 * floor else 0
                continue
            count = 1
            while count < min(<Py_ssize_t>LONGEST_BATCH, longest, self.n_alphas - done) and (
                p <= FEW_FEATURES or alphas[done + count] >= BATCH_SPAN * reached
            ):
                count += 1
            if not self.choose(self.gradient if failed else NULL, alphas[done], alphas[done + count - 1], largest_set):
                break
            self.open_batch(count)
            self.solve_batch(alphas + done, self.goal * pow(0.25, retries), self.most_rounds - rounds[done], exact or self.working.support_size() <= EXACT_SUPPORT and count > 1)
            if self.on_gram.wants_rows:
                break
            self.evaluate_for(alphas + done)
            for k in range(self.batch.count):
                rounds[done] += self.rounds[k]
                missing = self.certify(k, alphas[done], gaps + done)
                exact = not self.used_gram and self.working.support_size() <= EXACT_SUPPORT and self.working.chosen.size <= LARGEST_GRAM
                failed = (missing or exact or gaps[done] > self.goal and retries < MOST_RETRIES) and rounds[done] < self.most_rounds
                if failed:
                    retries = retries + 1 if not (missing or exact) else retries
                    break
                self.record(done)
                reached = min(reached, alphas[done]) if reached > 0 else alphas[done]
                done, retries = done + 1, 0
            if TRACE:
                with gil:
                    print("batch", count, "done", done, "size", self.working.chosen.size, "support", self.working.support_size(), "gram", self.used_gram, "rounds", [self.rounds[i] for i in range(count)], failed, missing, retries, round(monotonic() % 10 * 1e3, 2))
        return done

    cdef bint used_gram

    cdef int choose(self, const double* violated, double violated_alpha, double alpha, Py_ssize_t largest_set) except -1 nogil:
        """Update the working set for the alphas down to `alpha`. False if it would be too large."""
        cdef Py_ssize_t j, size = self.working.chosen.size
        if self.working.design.n_features <= FEW_FEATURES:
            for j in range(self.working.design.n_features):
                if self.working.slots[j] == OUTSIDE:
                    self.working.seat(size, j)
                    size += 1
        else:
            if not violated and self.candidates.drop_unlikely(alpha):
                self.on_gram.factor.follow_slots()
            self.candidates.seat_likely(violated, violated_alpha, alpha)
            size = self.candidates.seated
        if size > largest_set:
            return False
        self.working.grow(size)
        return True

    cdef int open_batch(self, Py_ssize_t count) except -1 nogil:
        self.working.read_gradient(self.gradient, self.working.chosen.size)
        self.batch.count = count
        self.batch.coefs = self.working.arena.reserve(&self.coefs, count * self.working.chosen.size)
        return 0

    cdef int solve_batch(self, const double* alphas, double goal, Py_ssize_t most_rounds, bint exact) except -1 nogil:
        cdef Py_ssize_t k, size = self.working.chosen.size
        cdef double entries = count_entries(&self.working.chosen) if self.working.design.has_rows else INFINITY
        cdef double squared = <double>size * size
        cdef double build = INFINITY if size > LARGEST_GRAM else SECONDS_PER_FLOP * size * (entries + squared / 3)
        self.used_gram = not self.working.design.has_rows or size <= LARGEST_GRAM and (
            exact or self.prefers_gram or squared <= entries * (SPARSE_GRAM if self.working.design.is_sparse else DENSE_GRAM)
        )
        if not self.used_gram:
            self.on_gram.factor.forget()
            self.working.gram_size = 0
            if self.on_residuals is None:
                with gil:
                    self.on_residuals = ResidualSolver(self.working)
            self.on_residuals.knows_residual = False
        for k in range(self.batch.count):
            self.working.set_alpha(alphas[k], size)
            if self.used_gram:
                self.rounds[k] = self.on_gram.solve(most_rounds if k == 0 else self.most_rounds)
            else:
                self.on_residuals.seconds = -10 * SECONDS_PER_CELL * squared
                self.rounds[k] = self.on_residuals.solve(goal / 2, most_rounds if k == 0 else self.most_rounds, build - self.debt)
                self.debt = max(0.0, self.debt + self.on_residuals.seconds)
            copy(size, self.working.coef, self.batch.coefs + k * size)
            if self.on_gram.wants_rows or not self.used_gram and self.debt > build:
                self.prefers_gram, self.batch.count = True, k + 1
                break
        return 0

    cdef int evaluate(self) except -1 nogil:
        self.batch.gradients = self.working.arena.reserve(&self.gradients, self.batch.count * self.working.design.n_features)
        return self.working.design.evaluate(
            &self.working.chosen, &self.working.target, &self.batch, self.working.arena, self.working.team
        )

    cdef int evaluate_for(self, const double* alphas) except -1 nogil:
        """Evaluate the batch, and remember two of its gradients to extrapolate from."""
        cdef Py_ssize_t p = self.working.design.n_features, last = self.batch.count - 1
        cdef Py_ssize_t earlier = <Py_ssize_t>(last * LAG)
        if last == 0:
            copy(p, self.candidates.newer, self.kept_gradient)
        self.evaluate()
        self.candidates.older = self.batch.gradients + earlier * p if last else self.kept_gradient
        self.candidates.older_alpha = alphas[earlier] if last else self.candidates.newer_alpha
        self.candidates.newer, self.candidates.newer_alpha = self.batch.gradients + last * p, alphas[last]
        return 0

    cdef bint certify(self, Py_ssize_t k, double alpha, double* gap) noexcept nogil:
        """Return to the batch's k-th solution, and find its gap over all features. Return whether one is missing."""
        cdef Py_ssize_t i, size = self.working.chosen.size
        cdef bint missing = False
        self.gradient = self.batch.gradients + k * self.working.design.n_features
        copy(size, self.batch.coefs + k * size, self.working.coef)
        cdef double rounding = LENIENCE * self.working.rounding()
        cdef Py_ssize_t count = self.candidates.find_outsiders(self.gradient, alpha)  # the rest add nothing to the gap
        for i in range(count):
            self.working.seat(size + i, self.candidates.found[i])
        self.working.set_alpha(alpha, size + count)
        self.working.read_gradient(self.gradient, size + count)
        for i in range(size, size + count):
            missing |= self.working.violates(i, rounding)
        gap[0] = self.working.gap(self.working.coef, size + count, self.residual_squares[k])
        return missing

    cdef int record(self, Py_ssize_t index) except -1 nogil:
        cdef Py_ssize_t j, slot, n = self.n_alphas
        for slot in range(self.working.chosen.size):
            if self.working.coef[slot] != 0:
                j = self.working.chosen.features[slot]
                if self.rows[j] < 0:
                    self.working.arena.reserve(&self.values, max(self.n_used + 1, <Py_ssize_t>FEW_FEATURES) * n, self.n_used * n)
                    clear(n, self.values.data + self.n_used * n)
                    self.rows[j], self.used[self.n_used] = self.n_used, j
                    self.n_used += 1
                self.values.data[self.rows[j] * n + index] = self.working.coef[slot]
        return 0

cdef double LAG = tune("LAG", 0.5)
