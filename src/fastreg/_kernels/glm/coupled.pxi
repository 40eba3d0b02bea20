# The whole Hessian of several outputs, for problems on which a model of each output alone makes slow progress.

cdef double COUPLED_JITTER = 1e-14  # of the diagonal, for what cancels when the intercepts are eliminated


cdef object coupled_hessian(Design design, Predictor predictor, cells, root_curvatures):
    """For the coefficients in some rising `cells`, with the intercepts following at their best.

    `root_curvatures` has a row for each output, and gives the blocks on the diagonal.
    """
    cdef Py_ssize_t n = design.n_rows, p = design.n_features, n_outputs = predictor.n_outputs
    outputs, columns = np.divmod(cells, p)
    if design.centred:  # each output's intercept is a column -1, after its others
        places = outputs.searchsorted(np.arange(n_outputs), "right")
        outputs, columns = np.insert(outputs, places, np.arange(n_outputs)), np.insert(columns, places, -1)
    cdef const Py_ssize_t[::1] column_of = columns, starts = outputs.searchsorted(np.arange(n_outputs + 1))
    cdef const double[:, ::1] roots = root_curvatures
    cdef Py_ssize_t i, j, k, row, count, size = len(columns), stride = padded(ROW_BLOCK)
    coupling, own, blocks = zeros((size, size)), zeros((size, size)), empty((2, size, stride))
    cdef Square coupling_out = Square(address(coupling), size)
    cdef double* own_out = address(own)
    cdef double* shared = address(blocks)
    cdef double* apart = shared + size * stride
    cdef Matrix block
    cdef const double* column
    rows = empty((p + 1, stride))
    cdef double* loaded = address(rows)
    with nogil:
        for row from 0 <= row < n by ROW_BLOCK:
            count = min(<Py_ssize_t>ROW_BLOCK, n - row)
            load_with_level(design, row, Matrix(loaded, count, p + 1, stride, False))
            for k in range(n_outputs):
                for j in range(starts[k], starts[k + 1]):
                    column = loaded + (column_of[j] + 1) * stride
                    for i in range(count):
                        apart[j * stride + i] = column[i] * roots[k, row + i]
                        shared[j * stride + i] = column[i] * predictor.curvature[k * n + row + i]
                j = starts[k]
                block = Matrix(apart + j * stride, count, starts[k + 1] - j, stride, False)
                multiply_self(block, 1, own_out + j * (size + 1), size)
            extend_gram(predictor.team, Matrix(shared, count, size, stride, False), 0, coupling_out, 1, False)
    hessian = np.tril(np.where(outputs[:, None] == outputs, own, -coupling))
    hessian += np.tril(hessian, -1).T
    hessian.flat[:: size + 1] *= 1 + COUPLED_JITTER
    return eliminate(hessian, columns < 0) if design.centred else hessian


cdef object eliminate(hessian, is_intercept):
    """The Schur complement of the intercepts' block, with the stiffest of them pinned."""
    block, cross = hessian[np.ix_(is_intercept, is_intercept)], hessian[np.ix_(is_intercept, ~is_intercept)]
    block[(block.diagonal().argmax(),) * 2] *= 2
    return hessian[np.ix_(~is_intercept, ~is_intercept)] - cross.T @ np.linalg.solve(block, cross)


cdef void load_with_level(Design design, Py_ssize_t row, Matrix tile) noexcept nogil:
    """tile = [root weights, A], from this row on."""
    cdef Py_ssize_t i, j
    cdef Column column
    cdef double* out
    for i in range(tile.rows):
        tile.data[i] = design.roots[row + i] if design.roots else 1
    if not design.is_sparse:
        (<DenseDesign>design).load(row, 0, submatrix(tile, 0, tile.rows, 1, design.n_features), True)
        return
    for j in range(design.n_features):
        column, out = (<SparseDesign>design).column(j), tile.data + (j + 1) * tile.stride
        for i in range(tile.rows):
            out[i] = -column.offset * tile.data[i]
        for i in range(entries_above(&column, row), entries_above(&column, row + tile.rows)):
            out[column.rows[i] - row] += column.values[i]
