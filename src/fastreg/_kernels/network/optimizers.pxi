# What becomes of a gradient. It arrives a tile at a time, still in cache, and is never stored whole.

from libc.math cimport pow, sqrt

cdef struct Tile:  # rows of a panel in the flat layout; row `layer.inputs` is the biases'
    Layer* layer
    Panel* panel
    Py_ssize_t first, rows
    real* gradient  # (rows, panel.width)

cdef struct Strengths:
    real l2, l1


cdef class Descent:
    cdef void begin_batch(self, double total_weight) noexcept nogil:
        """Get ready for the tiles of one gradient."""

    cdef double descend(self, Tile tile) noexcept nogil:
        """Step along a tile of the mean loss's gradient; return the penalty on its parameters before the step."""
        return 0


cdef inline real shrunk(real weight, real amount) noexcept nogil:
    """The proximal step of the L1 penalty: towards zero, and no further."""
    cdef real size = magnitude(weight) - amount
    return <real>0 if size < TINY else with_sign(size, weight)


cdef inline real penalty_on(real weight, Strengths strengths) noexcept nogil:
    return magnitude(weight) * (<real>0.5 * strengths.l2 * magnitude(weight) + strengths.l1)


cdef class Optimizer(Descent):
    """Steps a flat buffer of parameters in place. The penalty is (alpha |W|^2 / 2 + l1_alpha |W|_1) / total_weight."""
    cdef public double learning_rate
    cdef public int64_t steps
    cdef double alpha, l1_alpha
    cdef Strengths strengths

    cdef void begin_batch(self, double total_weight) noexcept nogil:
        self.steps += 1
        self.strengths = Strengths(<real>(self.alpha / total_weight), <real>(self.l1_alpha / total_weight))

    cdef double descend(self, Tile tile) noexcept nogil:
        cdef Py_ssize_t width = tile.panel.width, offset = tile.panel.offset + tile.first * width
        cdef Py_ssize_t count = min(tile.rows, tile.layer.inputs - tile.first) * width, i
        cdef real* weights = tile.panel.weights.data + tile.first * width
        cdef real[LANES * 4] sums  # several, so that the loop vectorizes
        cdef double penalty = 0
        cdef Py_ssize_t start
        cdef Strengths strengths = self.strengths
        clear_reals(LANES * 4, sums)
        for start from 0 <= start <= count - LANES * 4 by LANES * 4:
            for i in range(LANES * 4):
                sums[i] += penalty_on(weights[start + i], strengths)
        for i in range(count % (LANES * 4)):
            sums[i] += penalty_on(weights[count - 1 - i], strengths)
        for i in range(LANES):
            penalty += (sums[i] + sums[LANES + i]) + (sums[2 * LANES + i] + sums[3 * LANES + i])
        self.step(count, weights, tile.gradient, offset, strengths)
        self.step(tile.rows * width - count, weights + count, tile.gradient + count, offset + count, Strengths(0, 0))
        return penalty

    cdef void step(
        self, Py_ssize_t count, real* weights, const real* gradient, Py_ssize_t offset, Strengths strengths
    ) noexcept nogil:
        """Step the parameters that lie at `offset` in the flat buffer."""


@cython.final
cdef class Adam(Optimizer):
    cdef real[::1] means, squares
    cdef double beta_1, beta_2, epsilon
    cdef real rate, mean_scale

    def __cinit__(self, moments, alpha, l1_alpha, beta_1, beta_2, epsilon):
        self.means, self.squares = moments
        self.alpha, self.l1_alpha, self.beta_1, self.beta_2, self.epsilon = alpha, l1_alpha, beta_1, beta_2, epsilon

    cdef void begin_batch(self, double total_weight) noexcept nogil:
        Optimizer.begin_batch(self, total_weight)
        # Both moments start at zero, and these factors undo the bias.
        self.rate = <real>(self.learning_rate * sqrt(1 - pow(self.beta_2, self.steps)))
        self.mean_scale = <real>(1 / (1 - pow(self.beta_1, self.steps)))

    cdef void step(
        self, Py_ssize_t count, real* weights, const real* gradient, Py_ssize_t offset, Strengths strengths
    ) noexcept nogil:
        cdef real* means = &self.means[0] + offset
        cdef real* squares = &self.squares[0] + offset
        cdef real gain_1 = 1 - self.beta_1, gain_2 = 1 - self.beta_2, epsilon = self.epsilon
        cdef real rate = self.rate, mean_scale = self.mean_scale, weight, slope, mean, square, own_rate
        cdef Py_ssize_t i
        for i in range(count):
            weight = weights[i]
            slope = flushed(gradient[i] + strengths.l2 * weight)
            mean = flushed(means[i] + gain_1 * (slope - means[i]))
            square = max(squares[i] + gain_2 * (slope * slope - squares[i]), TINY * TINY)
            own_rate = rate / (root(square) + epsilon)
            means[i], squares[i] = mean, square
            weights[i] = shrunk(weight - own_rate * mean_scale * mean, own_rate * strengths.l1)


@cython.final
cdef class Momentum(Optimizer):
    cdef real[::1] velocities
    cdef double momentum
    cdef bint looks_ahead  # as Nesterov's does
    cdef real reach

    def __cinit__(self, moments, alpha, l1_alpha, momentum, looks_ahead):
        (self.velocities,) = moments
        self.alpha, self.l1_alpha, self.momentum, self.looks_ahead = alpha, l1_alpha, momentum, looks_ahead

    cdef void begin_batch(self, double total_weight) noexcept nogil:
        Optimizer.begin_batch(self, total_weight)
        # How far a steady unit gradient would move a weight in this step. The L1 term must pull as far.
        cdef double terms = self.steps + self.looks_ahead
        if self.momentum < 1:
            terms = (1 - pow(self.momentum, terms)) / (1 - self.momentum)
        self.reach = <real>(self.learning_rate * terms)

    cdef void step(
        self, Py_ssize_t count, real* weights, const real* gradient, Py_ssize_t offset, Strengths strengths
    ) noexcept nogil:
        cdef real* velocities = &self.velocities[0] + offset
        cdef real rate = self.learning_rate, momentum = self.momentum, pull = self.reach * strengths.l1, push, velocity
        cdef bint looks_ahead = self.looks_ahead
        cdef Py_ssize_t i
        for i in range(count):
            push = rate * (gradient[i] + strengths.l2 * weights[i])
            velocity = flushed(momentum * velocities[i] - push)
            velocities[i] = velocity
            weights[i] = shrunk(weights[i] + (momentum * velocity - push if looks_ahead else velocity), pull)
