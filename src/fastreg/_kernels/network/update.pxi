# One step of gradient descent from a cache of activations that the caller holds, into new arrays.

cdef struct Cached:  # a layer's entries
    Strided outputs
    Strided other  # the last layer's targets, or a hidden layer's mask; its data is NULL where there is none
    bint is_last

cdef struct CacheJob:
    void* feed
    Py_ssize_t n_waiting  # blocks of input to prepare
    Block* block
    Layer* layers
    Cached* cache
    real keep  # the chance that a mask kept a unit
    bint has_bad_mask


cdef void load_cache(void* context, Py_ssize_t index, Worker* _worker) noexcept nogil:
    """A task for each block of input, then for each panel: in one job, a single block leaves no thread idle."""
    cdef CacheJob* job = <CacheJob*>context
    cdef Py_ssize_t i = 0, panel = index - job.n_waiting
    if panel < 0:
        (<Feed>job.feed).prepare((<Feed>job.feed).slots + index, True)
        return
    while panel >= job.layers[i].n_panels:
        panel -= job.layers[i].n_panels
        i += 1
    recall(job, job.layers + i, job.layers[i].panels + panel, job.cache[i])


cdef void recall(CacheJob* job, Layer* layer, Panel* panel, Cached cached) noexcept nogil:
    """Leave a panel's outputs and deltas as the forward pass and the loss would have, had they run here."""
    cdef Selection part = Selection(job.block.rows, job.block.n_rows, panel.first, panel.units)
    cdef Py_ssize_t i, j
    cdef real keep = job.keep, scale = <real>1 / keep
    cdef real_bits faults = 0
    cdef real* outputs
    cdef real* deltas
    read(cached.outputs, part, corner(layer.outputs, 0, panel.first))
    if cached.other.data != NULL:
        read(cached.other, part, corner(layer.deltas, 0, panel.first))
    for i in range(part.n_rows):
        outputs, deltas = corner(layer.outputs, i, panel.first).data, corner(layer.deltas, i, panel.first).data
        if cached.is_last:
            for j in range(panel.units):
                deltas[j] = outputs[j] - deltas[j]
        elif cached.other.data == NULL:
            for j in range(panel.units):
                deltas[j] = slope_at(TANH, outputs[j])
        else:
            for j in range(panel.units):
                faults |= (deltas[j] != <real>0) & (deltas[j] != <real>1)
                deltas[j] *= scale * slope_at(TANH, keep * outputs[j])  # the tanh as it was before scaling
        if panel.units < panel.width:
            clear_reals(panel.width - panel.units, deltas + panel.units)
    if faults:
        job.has_bad_mask = True


@cython.final
cdef class FreshStep(Descent):
    """new = decay * old - rate * gradient, for weights of shape (units, inputs); biases do not decay."""
    cdef real decay, rate
    cdef real** weights
    cdef real** biases

    cdef double descend(self, Tile tile) noexcept nogil:
        """Return 1 if a result is not finite, and otherwise 0."""
        cdef Panel* panel = tile.panel
        cdef Py_ssize_t unit, j, inputs = tile.layer.inputs, count = min(tile.rows, inputs - tile.first)
        cdef Py_ssize_t width = panel.width
        cdef real decay = self.decay, rate = self.rate
        cdef real* old
        cdef real* new
        cdef real[PANEL_UNITS * TILE_ROWS] by_unit
        cdef real[TILE_ROWS] checks  # zero, until a result is not finite
        clear_reals(TILE_ROWS, checks)
        turn(count, width, tile.gradient, width, by_unit, TILE_ROWS)
        for unit in range(panel.units):
            old = corner(panel.weights, tile.first, unit).data
            new = self.weights[tile.layer.number - 1] + (panel.first + unit) * inputs + tile.first
            for j from 0 <= j < count by LANES:  # the runs are too short for the processor to see them coming
                prefetch(old + 2 * inputs + j)
                prefetch(new + 2 * inputs + j)
            for j in range(count):
                new[j] = decay * old[j] - rate * by_unit[unit * TILE_ROWS + j]
                checks[j] += new[j] - new[j]
        if count < tile.rows:
            new = self.biases[tile.layer.number - 1] + panel.first
            for unit in range(panel.units):
                new[unit] = panel.biases[unit] - rate * tile.gradient[count * width + unit]
                checks[0] += new[unit] - new[unit]
        return not all_usable(count, checks)


def descend_from_cache(weights, biases, outputs, masks, targets, double keep, double decay, double rate, Team team):
    """The new weights and biases, or None where an input was unusable or a result is not finite.

    The weights are contiguous reals, of shape (units, inputs). `outputs` has the inputs first. They, the masks (of
    every hidden layer, or of none) and the targets have a column a sample.
    """
    cdef Source source = Source(outputs[0].T)
    cdef Layout layout = Layout([len(array) for array in outputs])
    if not layout.bind(weights, biases, True):
        raise ValueError("The weights must be contiguous, and in the working precision.")
    new_weights, new_biases = [empty(w.shape, DTYPE) for w in weights], [empty(b.shape, DTYPE) for b in biases]
    # Samples that need several blocks anyway get smaller ones, whose inputs stay in cache from panel to panel.
    block_rows = source.n_rows if source.n_rows <= BLOCK_ROWS else BLOCK_ROWS // 2
    cdef Network network = Network(layout, "tanh", source, block_rows, team)
    cdef FreshStep step = FreshStep()
    cdef Cached* cache = <Cached*>take_cleared(network.arena, layout.depth * sizeof(Cached))
    cdef Py_ssize_t i, n_panels = 0
    step.decay, step.rate = decay, rate
    step.weights, step.biases = <real**>network.arena.take(layout.depth), <real**>network.arena.take(layout.depth)
    for i in range(layout.depth):
        step.weights[i], step.biases[i] = <real*>address(new_weights[i]), <real*>address(new_biases[i])
        cache[i].outputs, cache[i].is_last = strided(outputs[i + 1], True), i == layout.depth - 1
        if masks or cache[i].is_last:
            cache[i].other = strided(targets if cache[i].is_last else masks[i], True)
        n_panels += layout.layers[i].n_panels

    cdef Feed feed = network.feed
    cdef CacheJob job = CacheJob(<void*>feed, 0, NULL, layout.layers, cache, keep, False)
    cdef double faults = 0, seconds = feed.capacity * layout.size * SECONDS_PER_TERM
    feed.begin(source, in_order(network.arena, source.n_rows), source.n_rows, SILENCE, True)
    try:
        with nogil:
            while feed.has_more():
                job.n_waiting = feed.plan()
                job.block = feed.slots + feed.n_taken
                team.run(load_cache, &job, job.n_waiting + n_panels, seconds)
                faults += network.backward(feed.take_prepared(), NULL, <void*>step)
                faults += job.block.failed_check
    except UnusableRow:
        return None
    return None if faults or job.has_bad_mask else (new_weights, new_biases)
