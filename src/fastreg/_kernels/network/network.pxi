# Passes over many batches: to train, and to measure the loss and its gradient.

from libc.math cimport INFINITY

cdef Noise SILENCE  # all zero: nothing is dropped or augmented


@cython.final
cdef class Network:
    """Scratch memory for the layers of a bound `Layout`, and the passes that use it.

    A pass reads `source[order]`. Its targets and weights, or None, have a row for each of the source's.
    """
    cdef Layout layout
    cdef Feed feed
    cdef Team team
    cdef Arena arena
    cdef Activation activation
    cdef Noise noise
    cdef object transforms
    cdef real* summed_gradient
    cdef double* penalties
    cdef double* losses

    def __cinit__(
        self, Layout layout, activation, Source like, Py_ssize_t batch_size, Team team,
        uint64_t seed=0, double dropout=0, double input_dropout=0, tuple transforms=(), bint densifies=False,
    ):
        """Room for sources no denser than `like`, or for dense ones if it `densifies`. Training alone is noisy."""
        cdef Layer layer
        cdef Py_ssize_t i, row
        self.layout, self.activation, self.team, self.arena = layout, ACTIVATIONS[activation], team, Arena()
        self.feed = Feed(team, like, batch_size, densifies or len(transforms) > 0)
        self.transforms = transforms
        self.noise = Noise(
            seed, 0, dropout_at(input_dropout), dropout_at(dropout),
            <void**>self.arena.take(len(transforms)), len(transforms),
        )
        for i in range(len(transforms)):
            self.noise.transforms[i] = <void*><Transform?>transforms[i]
        # One allocation, measured by a dry run. Given many, malloc returns them to the system after each short call,
        # and the next call spends longer on page faults than on its work.
        self.lay_out(<size_t>self.arena.take(self.lay_out(0) // sizeof(double)))
        for layer in layout.layers[: layout.depth]:
            for row in range(self.feed.n_slots * self.feed.capacity if layer.units % LANES else 0):
                clear_reals(whole_lines(layer.units) - layer.units, corner(layer.outputs, row, layer.units).data)

    cdef size_t lay_out(self, size_t cursor) noexcept:
        """Place the scratch arrays from this address on, and return where they end."""
        cdef Layer* layer
        cdef Py_ssize_t i, stride, tiles = 0, rows = self.feed.capacity
        self.feed.lay_out(&cursor)
        for i in range(self.layout.depth):
            layer, stride = self.layout.layers + i, row_stride(self.layout.layers[i].units)
            layer.outputs = Grid(carve_reals(&cursor, self.feed.n_slots * rows * stride), stride, False)
            layer.deltas = Grid(carve_reals(&cursor, rows * stride), stride, False)
            tiles = max(tiles, patches_in(layer, layer.inputs))
        self.penalties = <double*>carve(&cursor, tiles * sizeof(double))
        self.losses = <double*>carve(&cursor, rows * sizeof(double))
        return cursor

    cdef inline double seconds(self, Layer* layer, Py_ssize_t rows) noexcept nogil:
        """For one of a layer's three products."""
        return <double>rows * layer.inputs * whole_lines(layer.units) * SECONDS_PER_TERM

    cdef Sweep sweep_at(self, Block* block, Py_ssize_t index) noexcept nogil:
        """For a layer's forward product. The last layer's output function is left to the loss."""
        cdef Sweep sweep
        cdef bint is_last = index == self.layout.depth - 1
        sweep.block, sweep.layer, sweep.is_flat = block, self.layout.layers + index, self.layout.is_flat
        sweep.first_input, sweep.stop_input = 0, sweep.layer.inputs
        sweep.activation = IDENTITY if is_last else self.activation
        sweep.noise = SILENCE if is_last else self.feed.noise
        sweep.keeps_slopes, sweep.gradient, sweep.descent, sweep.penalties = self.feed.needs_columns, NULL, NULL, NULL
        return sweep

    cdef inline double forward_seconds(self, Layer* layer, Py_ssize_t rows) noexcept nogil:
        return self.seconds(layer, rows) + rows * layer.units * SECONDS_PER_VALUE

    cdef int forward(self, Block* block) except -1 nogil:
        cdef Sweep sweep
        cdef Py_ssize_t i, rows = block.n_rows
        for i in range(self.layout.depth):
            sweep = self.sweep_at(block, i)
            self.team.run(forward_patch, &sweep, patches_in(sweep.layer, rows), self.forward_seconds(sweep.layer, rows))
        return 0

    cdef double backward(self, Block* block, real* gradient, void* descent) except? -1 nogil:
        """From the last layer's deltas, add to the gradient, and descend at a batch's end. Return the penalty."""
        cdef Sweep sweep
        cdef Py_ssize_t i, tile, tiles
        cdef double seconds, penalty = 0
        if gradient == NULL and block.n_rows < block.batch_stop - block.batch_start:
            if self.summed_gradient == NULL:
                self.summed_gradient = take_reals(self.arena, self.layout.size)
            gradient = self.summed_gradient
        sweep.block, sweep.gradient, sweep.penalties = block, gradient, self.penalties
        sweep.is_flat = self.layout.is_flat
        sweep.descent = descent if block.start + block.n_rows == block.batch_stop else NULL
        for i in reversed(range(self.layout.depth)):
            sweep.layer = self.layout.layers + i
            seconds, tiles = self.seconds(sweep.layer, block.n_rows), patches_in(sweep.layer, sweep.layer.inputs)
            if i > 0:  # through the weights, before they change
                self.team.run(backward_panel, &sweep, (sweep.layer - 1).n_panels, seconds, TILE_SCRATCH)
            seconds += sweep.layer.inputs * sweep.layer.units * SECONDS_PER_VALUE
            self.team.run(gradient_tile, &sweep, tiles, seconds, TILE_SCRATCH)
            for tile in range(tiles if sweep.descent != NULL else 0):
                penalty += self.penalties[tile]
        return penalty

    cdef tuple run(self, output, targets, weights, real* gradient, Descent descent):
        """Finish the feed's pass. Return the weighted sums of the loss, of the batches' penalties, and of 1."""
        cdef LossJob job
        cdef Py_ssize_t i
        cdef double loss = 0, penalty = 0, total_weight = 0
        cdef void* stepper = NULL if descent is None else <void*>descent
        job.loss, job.layer, job.losses = LOSSES[output], self.layout.layers + self.layout.depth - 1, self.losses
        job.targets, job.weights = <real*>address(targets), address(weights)
        with nogil:
            while self.feed.has_more():
                job.block = self.feed.take()
                if job.block.start == job.block.batch_start:
                    job.total_weight = batch_weight(job.block, job.weights)
                    total_weight += job.total_weight
                    if stepper != NULL:
                        descent.begin_batch(job.total_weight)
                self.forward(job.block)
                self.team.run(
                    score_rows, &job, row_parts(job.layer, job.block.n_rows),
                    4 * job.block.n_rows * whole_lines(job.layer.units) * SECONDS_PER_VALUE,
                )
                for i in range(job.block.n_rows):
                    loss += self.losses[i]
                if self.feed.needs_columns:
                    penalty += job.total_weight * self.backward(job.block, gradient, stepper)
        return loss, penalty, total_weight

    def train(self, Source source, order, output, targets, weights, Optimizer optimizer, batch_size, position):
        """One step for each batch. `position` counts the samples trained on so far. Return the sums of `run`."""
        self.noise.position = position
        self.feed.begin(source, order_of(order), batch_size, self.noise, True)
        return self.run(output, targets, weights, NULL, optimizer)

    def loss(self, Source source, order, output, targets, weights, gradient=None):
        """The weighted mean loss, without penalty or noise. Its gradient goes into a flat buffer, if one is given."""
        self.feed.begin(source, order_of(order), len(order), SILENCE, gradient is not None)
        loss, _, total_weight = self.run(output, targets, weights, <real*>address(gradient), None)
        return loss / total_weight


cdef double batch_weight(Block* first_block, const double* weights) noexcept nogil:
    cdef Py_ssize_t i, count = first_block.batch_stop - first_block.batch_start
    cdef double total = 0
    if weights == NULL:
        return count
    for i in range(count):
        total += weights[first_block.rows[i]]
    return total
