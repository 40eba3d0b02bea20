# The pass that only reads the weights.

cdef enum:
    # Uses of each weight that pay for copying them all into panels: in general; where a layer is WIDE, so that a
    # panel's rows lie far apart; and where BLAS would read them transposed.
    WORTH_PACKING = 512
    WORTH_GATHERING = 80
    WORTH_TURNING = 48
    WIDE = 192  # units

cdef struct OutputsJob:
    void* network
    real** results  # for each layer, where its outputs go, or NULL
    bint has_softmax
    bint has_overflow


cdef void deliver(OutputsJob* job, Sweep* sweep) noexcept nogil:
    """Copy out a layer's outputs for a block, if they are wanted."""
    cdef Layer* layer = sweep.layer
    cdef real* out = job.results[layer.number - 1]
    cdef bint is_softmax = job.has_softmax and layer.number == (<Network>job.network).layout.depth
    cdef Py_ssize_t row, j
    cdef real_bits faults = 0
    cdef double total
    cdef real* values
    for row in range(sweep.block.n_rows if out != NULL else 0):
        values = corner(layer.outputs, row, 0).data
        if is_softmax:
            for j in range(layer.units):
                faults |= not magnitude(values[j]) < <real>INFINITY
            softmax(layer.units, values, -INFINITY, values, &total)
        memcpy(out + (sweep.block.start + row) * layer.units, values, layer.units * sizeof(real))
    if faults:
        job.has_overflow = True


cdef bint pass_layer(Sweep* sweep, Worker* worker) noexcept nogil:
    """The sums of `Network.forward`, on one thread. Return whether they were finished."""
    cdef Py_ssize_t first, patch, inputs = sweep.layer.inputs, step = inputs_at_once(sweep)
    for first from 0 <= first < inputs by step:
        sweep.first_input, sweep.stop_input = first, min(first + step, inputs)
        if sweep.layer.number == 1 and sweep.block.is_unchecked:
            check_inputs(sweep.block, first, sweep.stop_input - first)
        for patch in range(patches_in(sweep.layer, sweep.block.n_rows)):
            if sweep.block.failed_check or is_stopped(worker):
                return False
            forward_patch(sweep, patch, worker)
    return True


cdef void pass_block(void* context, Py_ssize_t slot, Worker* worker) noexcept nogil:
    """Take a block through every layer, in the slot's own rows of scratch, so that it stays in one core's cache."""
    cdef OutputsJob* job = <OutputsJob*>context
    cdef Block* block = (<Network>job.network).feed.slots + slot
    cdef Py_ssize_t i
    cdef Layer[2] layers  # the one below, and this one
    cdef Sweep sweep
    (<Network>job.network).feed.prepare(block, True)
    for i in range((<Network>job.network).layout.depth if block.unusable_row < 0 else 0):
        sweep = (<Network>job.network).sweep_at(block, i)
        layers[1], sweep.layer = sweep.layer[0], &layers[1]
        layers[1].outputs = corner(layers[1].outputs, slot * (<Network>job.network).feed.capacity, 0)
        if not pass_layer(&sweep, worker):
            break
        deliver(job, &sweep)
        layers[0] = layers[1]
    if block.failed_check:
        (<Network>job.network).feed.prepare(block, False)  # to find the row


cdef list layer_outputs(
    Network network, Source source, Order order, Py_ssize_t first_layer, Noise noise, bint has_softmax
):
    """The outputs of the layers from this index on. None if the softmax met a sum that is not finite."""
    cdef Layout layout = network.layout
    cdef Feed feed = network.feed
    cdef Arena arena = Arena()
    cdef OutputsJob job = OutputsJob(<void*>network, NULL, has_softmax, False)
    cdef Py_ssize_t i, waiting
    cdef double seconds = 0
    cdef Block* block
    cdef Sweep sweep
    cdef list arrays = [empty((order.count, layout.layers[i].units), DTYPE) for i in range(first_layer, layout.depth)]
    job.results = <real**>arena.take(layout.depth)
    for i in range(layout.depth):
        job.results[i] = <real*>address(arrays[i - first_layer] if i >= first_layer else None)
        seconds += network.forward_seconds(layout.layers + i, feed.capacity)
    if layout.has_inputs_by_columns():
        feed.sparse_length = -1
    feed.begin(source, order, order.count, noise, False)
    with nogil:
        while feed.has_more():
            waiting = feed.plan()
            if 2 * waiting > network.team.size:  # otherwise the threads share each layer of one block
                network.team.run(pass_block, &job, waiting, waiting * seconds)
                for i in range(waiting):
                    feed.take_prepared()
                continue
            block = feed.take_planned(waiting)
            network.forward(block)
            for i in range(layout.depth):
                sweep = network.sweep_at(block, i)
                deliver(&job, &sweep)
    return None if job.has_overflow else arrays


def last_sums(Network network, Source source, order):
    """Of a network in training, for source[order] and with no noise."""
    return layer_outputs(network, source, order_of(order), network.layout.depth - 1, SILENCE, False)[0]


cdef Layout bound_layout(weights, biases, bint by_units, Source source, Team team):
    cdef Layout layout = Layout([source.n_columns, *[len(offsets) for offsets in biases]])
    cdef Py_ssize_t uses = source.n_values() // source.n_columns
    cdef Py_ssize_t worth = WORTH_GATHERING if max(layout.sizes[1:]) >= WIDE else WORTH_PACKING
    if uses < worth and layout.bind(weights, biases, by_units):
        if not layout.has_inputs_by_columns() or (uses < WORTH_TURNING and source.starts == NULL):
            return layout
    layout.bind_flat(layout.pack(weights, biases, team, by_units))
    return layout


cdef Py_ssize_t rows_at_once(Source source) noexcept:
    """Vast blocks are made to come in pairs: threads are far quicker with one each than at sharing one."""
    cdef Py_ssize_t count = blocks_in(source.n_rows, BLOCK_ROWS)
    cdef bint is_vast = source.n_values() * sizeof(real) > count * CACHED_BYTES and source.n_rows >= WORTH_TURNING
    return blocks_in(source.n_rows, count + count % 2 * is_vast)


def predict(weights, biases, activation, Source source, Team team):
    """The last layer's sums, from weights of shape (inputs, units)."""
    cdef Layout layout = bound_layout(weights, biases, False, source, team)
    cdef Network network = Network(layout, activation, source, rows_at_once(source), team)
    return layer_outputs(network, source, in_order(network.arena, source.n_rows), layout.depth - 1, SILENCE, False)[0]


def propagate(weights, biases, X, Team team, uint64_t seed, double dropout):
    """Each layer's outputs, through tanh and at last softmax, from weights of shape (units, inputs).

    They and X have a column a sample. None if the last sums are not finite.
    """
    cdef Source source = Source(X.T)
    cdef Layout layout = bound_layout(weights, biases, True, source, team)
    cdef Network network = Network(layout, "tanh", source, rows_at_once(source), team, seed, dropout)
    outputs = layer_outputs(network, source, in_order(network.arena, source.n_rows), 0, network.noise, True)
    return outputs and [array.T for array in outputs]
