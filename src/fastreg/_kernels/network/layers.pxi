# One layer's share of backpropagation, as tasks on tiles. Each is a product, then one pass over the result in cache.

cdef enum:
    TURNED_UNITS = 128  # of the layer above, whose weights to a panel stay in the first-level cache
    TILE_SCRATCH = (BLOCK_ROWS + 1) * 32  # doubles: a panel's share of a block, or of a gradient with its biases

cdef enum Activation:
    IDENTITY, LOGISTIC, TANH, RELU

ACTIVATIONS = {"identity": IDENTITY, "logistic": LOGISTIC, "tanh": TANH, "relu": RELU}

cdef struct Sweep:  # one block's way through the layers
    Block* block
    Layer* layer
    Py_ssize_t first_input, stop_input  # the part of the layer's sums that a forward product adds
    Activation activation
    Noise noise
    bint is_flat  # the weights lie in a flat buffer
    bint keeps_slopes  # for a backward pass
    real* gradient  # flat, for a batch of several blocks; otherwise NULL
    void* descent  # or NULL, to leave the gradient where it is
    double* penalties  # of each tile

cdef struct Patch:  # a task's part of a layer's outputs
    Panel* panel
    Py_ssize_t first, rows


cdef inline Py_ssize_t row_parts(Layer* layer, Py_ssize_t rows) noexcept nogil:
    """A layer of one panel has only its rows to share between threads."""
    return max(blocks_in(rows, TILE_ROWS), 2 if layer.n_panels == 1 and rows >= 32 else 1)


cdef inline Py_ssize_t patches_in(Layer* layer, Py_ssize_t rows) noexcept nogil:
    return layer.n_panels * row_parts(layer, rows)


cdef inline Patch patch_at(Layer* layer, Py_ssize_t rows, Py_ssize_t index) noexcept nogil:
    """Patches go panel by panel, and share the rows evenly."""
    cdef Py_ssize_t parts = row_parts(layer, rows), part = index % parts, first = rows * part // parts
    return Patch(layer.panels + index // parts, first, rows * (part + 1) // parts - first)


cdef inline Py_ssize_t across_panels(Layer* layer, Py_ssize_t task, Py_ssize_t n_groups) noexcept nogil:
    """A gradient task's patch, such that the same inputs meet all the panels of a group while they are in cache."""
    cdef Py_ssize_t parts = row_parts(layer, layer.inputs)
    cdef Py_ssize_t group = ((task // parts + 1) * n_groups - 1) // layer.n_panels
    cdef Py_ssize_t first = layer.n_panels * group // n_groups, count = layer.n_panels * (group + 1) // n_groups - first
    task -= first * parts
    return (first + task % count) * parts + task // count


cdef inline Grid inputs_of(Sweep* sweep) noexcept nogil:
    return sweep.block.dense if sweep.layer.number == 1 else (sweep.layer - 1).outputs


cdef inline bint has_sparse_inputs(Sweep* sweep) noexcept nogil:
    return sweep.layer.number == 1 and sweep.block.is_sparse


cdef inline bint has_vast_inputs(Sweep* sweep) noexcept nogil:
    if sweep.layer.number == 1:
        return sweep.block.is_vast
    return sweep.layer.inputs * sweep.block.n_rows * sizeof(real) > CACHED_BYTES


cdef inline Py_ssize_t inputs_at_once(Sweep* sweep) noexcept nogil:
    """To predict, vast inputs go a few at a time, so that `pass_layer` can bring those to every panel in cache."""
    cdef bint is_cut = has_vast_inputs(sweep) and not (sweep.keeps_slopes or sweep.layer.panels[0].weights.by_columns)
    return TILE_ROWS if is_cut else sweep.layer.inputs


cdef inline real activated(Activation activation, real z) noexcept nogil:
    if activation == TANH:
        return fast_tanh(z)
    if activation == LOGISTIC:
        return flushed(<real>1 / (<real>1 + fast_exp(-z)))
    return <real>0 if activation == RELU and z < <real>0 else z


cdef inline real slope_at(Activation activation, real output) noexcept nogil:
    """The activation's derivative, from its value."""
    if activation == TANH:
        return <real>1 - output * output
    if activation == LOGISTIC:
        return output * (<real>1 - output)
    return <real>0 if activation == RELU and output == <real>0 else <real>1


cdef inline void activate(Activation activation, Sweep* sweep, Patch patch) noexcept nogil:
    """outputs = activation(outputs + biases) * dropout, with their derivative left in the deltas."""
    cdef Layer* layer = sweep.layer
    cdef Dropout dropout = sweep.noise.hidden
    cdef Py_ssize_t row, width = patch.panel.width, first = patch.panel.first, j
    cdef uint64_t key
    cdef real[PANEL_UNITS] biases, unwanted
    cdef real output, factor
    cdef real* outputs
    cdef real* slopes
    clear_reals(PANEL_UNITS, biases)
    memcpy(biases, patch.panel.biases, patch.panel.units * sizeof(real))
    for row in range(patch.first, patch.first + patch.rows):
        outputs = corner(layer.outputs, row, first).data
        slopes = corner(layer.deltas, row, first).data if sweep.keeps_slopes else &unwanted[0]
        if dropout.threshold:
            key = key_for(sweep.noise.seed, layer.number, sweep.noise.position + sweep.block.start + row)
            for j in range(width):
                output = activated(activation, outputs[j] + biases[j])
                factor = dropout_factor(dropout, key, first + j)
                outputs[j], slopes[j] = factor * output, factor * slope_at(activation, output)
        else:
            for j in range(width):
                output = activated(activation, outputs[j] + biases[j])
                outputs[j], slopes[j] = output, slope_at(activation, output)


cdef void forward_patch(void* job, Py_ssize_t index, Worker* worker) noexcept nogil:
    """outputs = activation(inputs @ weights + biases)"""
    cdef Sweep* sweep = <Sweep*>job
    cdef Patch patch = patch_at(sweep.layer, sweep.block.n_rows, index)
    cdef Panel* panel = patch.panel
    cdef Grid out = corner(sweep.layer.outputs, patch.first, panel.first)
    cdef Py_ssize_t first, step = inputs_at_once(sweep), columns = panel.width if sweep.is_flat else panel.units
    cdef bint is_cold = has_vast_inputs(sweep) and sweep.stop_input - sweep.first_input == sweep.layer.inputs
    if has_sparse_inputs(sweep):
        sparse_product(sweep.block.by_row, patch.first, patch.rows, columns, panel.weights, out, False)
    else:
        for first from sweep.first_input <= first < sweep.stop_input by step:
            dense_product(
                patch.rows, columns, min(step, sweep.stop_input - first), corner(inputs_of(sweep), patch.first, first),
                corner(panel.weights, first, 0), out, first > 0, is_cold,
            )
    if sweep.stop_input < sweep.layer.inputs:
        return
    # With the activation as a constant, each call compiles to a vector loop of its own.
    if sweep.activation == TANH:
        activate(TANH, sweep, patch)
    elif sweep.activation == RELU:
        activate(RELU, sweep, patch)
    elif sweep.activation == LOGISTIC:
        activate(LOGISTIC, sweep, patch)
    else:
        activate(IDENTITY, sweep, patch)


cdef void backward_panel(void* job, Py_ssize_t index, Worker* worker) noexcept nogil:
    """The layer below's deltas = its slopes * (deltas @ weights.T)"""
    cdef Sweep* sweep = <Sweep*>job
    cdef Layer* layer = sweep.layer
    cdef Panel* below = (layer - 1).panels + index
    cdef Py_ssize_t i, j, start, depth, rows = sweep.block.n_rows, width = below.width
    cdef Grid sums = Grid(<real*>worker.scratch.data, width, False)
    cdef real[(TURNED_UNITS + 1) * PANEL_UNITS] room
    cdef Grid turned = Grid(<real*>on_line(<double*>&room[0]), PANEL_UNITS, False)
    cdef real* deltas
    if below.units < width:
        clear_reals(rows * width, sums.data)
    for start from 0 <= start < layer.units by TURNED_UNITS:
        depth = min(<Py_ssize_t>TURNED_UNITS, layer.units - start)
        for i from 0 <= i < depth by PANEL_UNITS:
            turn_weights(layer.panels + (start + i) // PANEL_UNITS, below, corner(turned, i, 0).data, sweep.is_flat)
        for i from 0 <= i < rows by TILE_ROWS:
            dense_product(
                min(<Py_ssize_t>TILE_ROWS, rows - i), below.units, depth,
                corner(layer.deltas, i, start), turned, corner(sums, i, 0), start > 0, False,
            )
    for i in range(rows):
        deltas = corner((layer - 1).deltas, i, below.first).data
        for j in range(width):
            deltas[j] = flushed(deltas[j] * sums.data[i * width + j])


cdef inline void turn_weights(Panel* above, Panel* below, real* out, bint is_flat) noexcept nogil:
    """The weights between two panels, as (above.units, PANEL_UNITS): the form that BLAS multiplies by fastest."""
    cdef Py_ssize_t unit
    cdef Grid weights = corner(above.weights, below.first, 0)
    if is_flat:
        turn(below.units, above.width, weights.data, above.width, out, PANEL_UNITS)
    else:  # each unit's are contiguous
        for unit in range(above.units):
            memcpy(out + unit * PANEL_UNITS, corner(weights, 0, unit).data, below.units * sizeof(real))


cdef void gradient_tile(void* job, Py_ssize_t task, Worker* worker) noexcept nogil:
    """gradient += inputs.T @ deltas, and the sum of the deltas for the biases. After a batch's last block, descend."""
    cdef Sweep* sweep = <Sweep*>job
    cdef Layer* layer = sweep.layer
    cdef Block* block = sweep.block
    # A thread keeps to its own panels, unless the inputs are too many for it to hold: it then reads only its share.
    cdef bint is_vast = has_vast_inputs(sweep)
    cdef Py_ssize_t index = across_panels(layer, task, 1 if is_vast else min((<Team>worker.team).size, layer.n_panels))
    cdef Patch patch = patch_at(layer, layer.inputs, index)
    cdef Py_ssize_t width = patch.panel.width
    cdef Tile tile = Tile(layer, patch.panel, patch.first, patch.rows, <real*>worker.scratch.data)
    if sweep.gradient != NULL:
        tile.gradient = sweep.gradient + patch.panel.offset + patch.first * width
    cdef Grid inputs, deltas = corner(layer.deltas, 0, patch.panel.first), out = Grid(tile.gradient, width, False)
    cdef bint adds = block.start > block.batch_start, is_cold = is_vast and patch.panel.first == 0
    if is_cold and layer.number == 1 and block.is_unchecked:
        is_cold = False
        check_inputs(block, patch.first, patch.rows)
    if has_sparse_inputs(sweep):
        sparse_product(block.by_column, patch.first, patch.rows, width, deltas, out, adds)
    else:
        inputs = transposed(corner(inputs_of(sweep), 0, patch.first))
        dense_product(patch.rows, width, block.n_rows, inputs, deltas, out, adds, is_cold)
    if patch.first + patch.rows == layer.inputs:
        sum_rows(block.n_rows, width, deltas, tile.gradient + patch.rows * width, adds)
        tile.rows += 1
    if sweep.descent != NULL:
        sweep.penalties[index] = (<Descent>sweep.descent).descend(tile)


cdef inline void sum_rows(Py_ssize_t rows, Py_ssize_t columns, Grid a, real* out, bint adds) noexcept nogil:
    cdef Py_ssize_t i, j
    if not adds:
        clear_reals(columns, out)
    for i in range(rows):
        for j in range(columns):
            out[j] += a.data[i * a.stride + j]
