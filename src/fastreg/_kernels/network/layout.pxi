# Where the parameters lie. A layer's units are cut into panels, and a thread keeps to its own panels from step to step.
#
# In the flat buffer that training uses, a panel is one contiguous matrix of shape (inputs + 1, width): its weights,
# then its biases, padded with zeros to whole cache lines. Gradients and the optimizer's moments lie the same way.

cdef struct Panel:
    Py_ssize_t first, units, width  # its first unit, their number, and that number padded
    Py_ssize_t offset  # in a flat buffer
    Grid weights  # (inputs, units)
    real* biases

cdef struct Layer:
    Py_ssize_t number  # from 1
    Py_ssize_t inputs, units, n_panels
    Panel* panels
    Grid outputs  # (rows, units)
    Grid deltas  # the loss's derivative by the layer's sums. Until that is known, the outputs' derivative by them.

cdef struct PackJob:
    Layer* layer
    Strided weights, biases
    const Py_ssize_t* rows  # those of one tile, in order
    real* flat


@cython.final
cdef class Layout:
    """The layers of a network with these numbers of units, the inputs first."""
    cdef readonly Py_ssize_t size  # of a flat buffer
    cdef Arena arena
    cdef Layer* layers
    cdef Py_ssize_t depth
    cdef object sizes, bound
    cdef bint is_flat

    def __cinit__(self, sizes):
        cdef Layer* layer
        cdef Py_ssize_t i, j, units
        self.arena, self.sizes, self.depth = Arena(), sizes, len(sizes) - 1
        self.layers = <Layer*>take_cleared(self.arena, self.depth * sizeof(Layer))
        for i in range(self.depth):
            layer = self.layers + i
            layer.number, layer.inputs, layer.units = i + 1, sizes[i], sizes[i + 1]
            layer.n_panels = blocks_in(layer.units, PANEL_UNITS)
            layer.panels = <Panel*>take_cleared(self.arena, layer.n_panels * sizeof(Panel))
            for j in range(layer.n_panels):
                units = min(<Py_ssize_t>PANEL_UNITS, layer.units - j * PANEL_UNITS)
                layer.panels[j].first, layer.panels[j].units = j * PANEL_UNITS, units
                layer.panels[j].width, layer.panels[j].offset = whole_lines(units), self.size
                self.size += (layer.inputs + 1) * whole_lines(units)

    def buffer(self, make=zeros):
        """A flat buffer that starts on a cache line."""
        room = make(self.size + LANES, DTYPE)
        start = -<size_t>address(room) % 64 // sizeof(real)
        return room[start : start + self.size]

    def pack(self, weights, biases, Team team, bint by_units=False):
        """A flat buffer from each layer's weights and biases, of any type. They have shapes (inputs, units) and
        (units,); or, `by_units`, (units, inputs) and (units, 1)."""
        flat = self.buffer(empty)
        cdef PackJob job
        cdef Py_ssize_t i
        job.flat, job.rows = <real*>address(flat), in_order(self.arena, TILE_ROWS).rows
        for i in range(self.depth):
            job.layer = self.layers + i
            job.weights, job.biases = strided(weights[i], by_units), strided(biases[i], by_units)
            team.run(pack_panel, &job, job.layer.n_panels, job.layer.inputs * job.layer.units * SECONDS_PER_VALUE)
        return flat

    def unpack(self, flat):
        """The inverse of `pack`."""
        cdef Py_ssize_t i, inputs
        cdef Panel panel
        weights = [empty(self.sizes[i : i + 2], DTYPE) for i in range(self.depth)]
        biases = [empty(units, DTYPE) for units in self.sizes[1:]]
        for i in range(self.depth):
            for panel in self.layers[i].panels[: self.layers[i].n_panels]:
                inputs, units = self.layers[i].inputs, slice(panel.first, panel.first + panel.units)
                block = flat[panel.offset : panel.offset + (inputs + 1) * panel.width].reshape(-1, panel.width)
                weights[i][:, units], biases[i][units] = block[:inputs, : panel.units], block[inputs, : panel.units]
        return weights, biases

    cpdef bind_flat(self, flat):
        """Have the layers use the parameters in a flat buffer."""
        cdef Py_ssize_t i, j
        cdef Panel* panel
        cdef real* start = <real*>address(flat)
        self.bound, self.is_flat = flat, True
        for i in range(self.depth):
            for j in range(self.layers[i].n_panels):
                panel = self.layers[i].panels + j
                panel.weights = in_flat(start, panel[0], 0)
                panel.biases = in_flat(start, panel[0], self.layers[i].inputs).data

    cdef bint bind(self, weights, biases, bint by_units) except -1:
        """Have the layers read the arguments of `pack` where they lie. False unless all are contiguous reals."""
        cdef Py_ssize_t i, j
        cdef Layer* layer
        cdef Strided matrix, offsets
        cdef Grid whole
        self.bound, self.is_flat = (weights, biases), False
        for i in range(self.depth):
            layer, matrix, offsets = self.layers + i, strided(weights[i], by_units), strided(biases[i], by_units)
            if not (is_real(matrix) and is_real(offsets) and (offsets.column_step == 1 or layer.units == 1)):
                return False
            if is_contiguous(matrix.row_step, matrix.column_step, layer.inputs, layer.units):
                whole = Grid(<real*>matrix.data, layer.units, False)
            elif is_contiguous(matrix.column_step, matrix.row_step, layer.units, layer.inputs):
                whole = Grid(<real*>matrix.data, layer.inputs, True)
            else:
                return False
            for j in range(layer.n_panels):
                layer.panels[j].weights = corner(whole, 0, layer.panels[j].first)
                layer.panels[j].biases = <real*>offsets.data + layer.panels[j].first
        return True

    cdef inline bint has_inputs_by_columns(self) noexcept:
        """Whether the first weights lie in a way that the sparse product cannot read."""
        return self.layers[0].panels[0].weights.by_columns


cdef void pack_panel(void* context, Py_ssize_t index, Worker* _worker) noexcept nogil:
    cdef PackJob* job = <PackJob*>context
    cdef Panel panel = job.layer.panels[index]
    cdef Strided rest = job.weights
    cdef Py_ssize_t first, count, inputs = job.layer.inputs
    if panel.units < panel.width:
        clear_reals((inputs + 1) * panel.width, job.flat + panel.offset)
    for first from 0 <= first < inputs by TILE_ROWS:
        count = min(<Py_ssize_t>TILE_ROWS, inputs - first)
        read(rest, Selection(job.rows, count, panel.first, panel.units), in_flat(job.flat, panel, first))
        rest.data = <char*>rest.data + count * rest.row_step * rest.size
    read(job.biases, Selection(job.rows, 1, panel.first, panel.units), in_flat(job.flat, panel, inputs))


cdef inline Grid in_flat(real* flat, Panel panel, Py_ssize_t row) noexcept nogil:
    """A panel's matrix in a flat buffer, from this row on."""
    return Grid(flat + panel.offset + row * panel.width, panel.width, False)


cdef inline bint is_contiguous(Py_ssize_t down, Py_ssize_t across, Py_ssize_t rows, Py_ssize_t columns) noexcept:
    """Whether these steps are those of a row-major matrix of this shape."""
    return (down == columns or rows == 1) and (across == 1 or columns == 1)
