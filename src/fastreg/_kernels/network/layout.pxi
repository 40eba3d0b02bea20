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

    def buffer(self):
        """A flat buffer of zeros that starts on a cache line."""
        room = zeros(self.size + LANES, DTYPE)
        start = -<size_t>address(room) % 64 // sizeof(real)
        return room[start : start + self.size]

    def _blocks(self, flat):
        """For each panel: its layer's index, its slice of the units, and its view of a flat buffer."""
        cdef Py_ssize_t i
        cdef Panel panel
        blocks = []
        for i in range(self.depth):
            for panel in self.layers[i].panels[: self.layers[i].n_panels]:
                block = flat[panel.offset : panel.offset + (self.layers[i].inputs + 1) * panel.width]
                units = slice(panel.first, panel.first + panel.units)
                blocks.append((i, units, block.reshape(-1, panel.width)[:, : panel.units]))
        return blocks

    def pack(self, weights, biases):
        """A flat buffer from each layer's weights, of shape (inputs, units), and biases."""
        flat = self.buffer()
        for i, units, block in self._blocks(flat):
            block[: len(block) - 1], block[len(block) - 1] = weights[i][:, units], biases[i][units]
        return flat

    def unpack(self, flat):
        """The inverse of `pack`."""
        weights = [empty(self.sizes[i : i + 2], DTYPE) for i in range(self.depth)]
        biases = [empty(units, DTYPE) for units in self.sizes[1:]]
        for i, units, block in self._blocks(flat):
            weights[i][:, units], biases[i][units] = block[: len(block) - 1], block[len(block) - 1]
        return weights, biases

    def bind_flat(self, real[::1] flat):
        """Have the layers use the parameters in a flat buffer."""
        cdef Py_ssize_t i, j
        cdef Panel* panel
        self.bound, self.is_flat = flat, True
        for i in range(self.depth):
            for j in range(self.layers[i].n_panels):
                panel = self.layers[i].panels + j
                panel.weights = Grid(&flat[panel.offset], panel.width, False)
                panel.biases = corner(panel.weights, self.layers[i].inputs, 0).data

    def bind(self, weights, biases, bint by_columns=False):
        """Have the layers read contiguous arrays where they lie. Weights `by_columns` have shape (units, inputs)."""
        cdef Py_ssize_t i, j
        cdef Panel* panel
        cdef Grid whole
        cdef real* offsets
        self.bound, self.is_flat = (weights, biases), False
        for i in range(self.depth):
            whole = Grid(<real*>address(weights[i]), weights[i].shape[1], by_columns)
            offsets = <real*>address(biases[i])
            for j in range(self.layers[i].n_panels):
                panel = self.layers[i].panels + j
                panel.weights, panel.biases = corner(whole, 0, panel.first), offsets + panel.first
