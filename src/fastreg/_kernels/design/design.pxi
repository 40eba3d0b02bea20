# The seam between data and solvers.
#
# A design stands for the matrix A = root_weights[:, None] * (X - means) without ever forming it. The solvers see
# only float64 columns of A, their inner products, and correlations with residuals.

from libc.math cimport sqrt
from libc.stdint cimport uint64_t


cdef struct Column:
    # values - offset * root_weights, where `values` is sparse unless `rows` is NULL
    const double* values
    const int* rows
    Py_ssize_t count
    double offset


cdef struct Gathered:
    # Some columns of a design.
    Py_ssize_t size
    Py_ssize_t* features  # their positions in X
    Column* columns
    Buffer storage  # a dense design's contiguous copy of them


cdef struct Target:
    const double* values  # y, centred and weighted like a column; NULL where only moments are at hand
    const double* correlations  # A.T @ y
    double square  # y @ y


cdef struct Batch:
    # Several coefficient vectors on the same gathered columns, and what a design finds out about them.
    Py_ssize_t count
    double* coefs  # (gathered.size, count)
    double* gradients  # (n_features, count): A.T @ residual
    Matrix residuals  # a column for each solution and output; none where only moments are at hand
    double* residual_squares  # (count,)
    Buffer scratch


cdef class Design:
    cdef readonly Py_ssize_t n_rows, n_features
    cdef readonly Py_ssize_t n_entries  # the numbers stored
    cdef readonly double weight  # of all rows
    cdef readonly bint centred
    cdef object locations  # the rows `shift`, `offset` and `sums`
    cdef readonly object squares  # each column's squared length
    cdef readonly object fingerprints  # each column's product with one arbitrary vector
    cdef readonly object root_weights  # None for equal weights
    cdef double* shifts
    cdef double* offsets
    cdef double* totals  # the data of `sums`
    cdef double* roots
    cdef double* lengths  # the data of `squares`
    cdef readonly bint has_rows, is_sparse
    cdef bint is_taken_whole  # by a working set, which then chooses no columns
    cdef double seconds_per_entry

    cdef int prepare(self, Py_ssize_t n_rows, Py_ssize_t n_features, root_weights, bint centred) except -1:
        self.n_rows, self.n_features, self.root_weights, self.centred = n_rows, n_features, root_weights, centred
        self.n_entries, self.seconds_per_entry = n_rows * n_features, SECONDS_PER_CELL
        self.locations, self.roots = zeros(3 * n_features), address(root_weights)
        self.shifts = address(self.locations)
        self.offsets, self.totals = self.shifts + n_features, self.shifts + 2 * n_features
        self.weight = dot(n_rows, self.roots, self.roots) if self.roots else n_rows
        return 0

    @property
    def shift(self):
        """mean = shift + offset, apart so that a large mean costs no digits."""
        return self.locations[:self.n_features]

    @property
    def offset(self):
        return self.locations[self.n_features:2 * self.n_features]

    @property
    def sums(self):
        """Each column's weighted sum, less its shift."""
        return self.locations[2 * self.n_features:]

    cdef int gather(self, Gathered* chosen, Py_ssize_t first, Arena arena, Team team) except -1 nogil:
        """Fetch the columns from position `first` on."""
        return 0

    cdef void move(self, Gathered* chosen, Py_ssize_t source, Py_ssize_t position) noexcept nogil:
        """Put a gathered column in an earlier position."""
        chosen.columns[position] = chosen.columns[source]

    cdef int cross(self, Gathered* chosen, Py_ssize_t first, Square gram, Arena arena, Team team) except -1 nogil:
        """Fill the rows and columns of the gathered columns' Gram matrix from `first` on."""
        with gil:
            raise NotImplementedError

    cdef int evaluate(self, Gathered* chosen, Target* target, Batch* batch, Arena arena, Team team) except -1 nogil:
        """Find a batch's residuals and their squared lengths. Without rows, find its gradients in their stead."""
        with gil:
            raise NotImplementedError

    cdef int correlate(self, Matrix vectors, double* out, double* squares, Arena arena, Team team) except -1 nogil:
        """out = A.T @ vectors, which may be overwritten. Unless NULL, `squares` gets each column's squared length."""
        with gil:
            raise NotImplementedError

    cdef int apply(self, Matrix coefs, double* out, bint is_careful, Arena arena, Team team) except -1 nogil:
        """out = A @ coefs, which are contiguous. Unless it `is_careful`, it may lose a digit to the columns' means."""
        with gil:
            raise NotImplementedError

    cdef int apply_gram(self, const double* coef, double* out, double* image, Arena arena, Team team) except -1 nogil:
        """out = A.T @ A @ coef, where `image` has room for A @ coef if the design has rows."""
        self.apply(Matrix(<double*>coef, self.n_features, 1, self.n_features, False), image, False, arena, team)
        self.centre(image)
        return self.correlate(Matrix(image, self.n_rows, 1, self.n_rows, False), out, NULL, arena, team)

    cdef inline double level(self, const double* coef) noexcept nogil:
        """means @ coef"""
        return dot(self.n_features, self.shifts, coef) + dot(self.n_features, self.offsets, coef)

    cdef inline double stored_norm(self, Py_ssize_t j) noexcept nogil:
        """The length that a column's rounding errors go by. A sparse one is centred only after its products."""
        return norm(self.lengths[j] + (self.weight * self.offsets[j] * self.offsets[j] if self.is_sparse else 0))

    cdef void centre(self, double* vector) noexcept nogil:
        """Take out a vector's part along the root weights, as `correlate` needs where the design is centred."""
        if not self.centred:
            return
        cdef Py_ssize_t i, n = self.n_rows
        cdef double mean = (dot(n, vector, self.roots) if self.roots else total(n, vector)) / self.weight
        for i in range(n):
            vector[i] -= mean * (self.roots[i] if self.roots else 1)

    cpdef describe(self, const double[:, ::1] targets, Team team):
        """Read X once for its means, lengths and fingerprints. Return A.T @ y for each row y of `targets`."""
        cdef Arena arena = Arena()
        cdef Matrix probes = self.probes(targets, arena)
        found = empty((1 + probes.columns, self.n_features))
        cdef double* squares = address(found)
        with nogil:
            self.correlate(probes, squares + self.n_features, squares, arena, team)
        return self.adopt_description(found)

    cdef Matrix probes(self, const double[:, ::1] targets, Arena arena):
        """What describes the columns: the root weights, an arbitrary vector and the targets. Offsets start anew."""
        cdef Py_ssize_t i, n = self.n_rows, count = 2 + targets.shape[0]
        cdef double* vectors = arena.take(n * count)
        with nogil:
            for i in range(n):
                vectors[i] = self.roots[i] if self.roots else 1
                vectors[n + i] = arbitrary(i)
            if self.centred:
                axpy(n, -dot(n, vectors, vectors + n) / self.weight, vectors, vectors + n)
            for i in range(targets.shape[0]):
                copy(n, &targets[i, 0], vectors + (2 + i) * n)
            clear(self.n_features, self.offsets)
        return Matrix(vectors, n, count, n, False)

    cdef adopt_description(self, found):
        """From the columns' squares, then their products with each probe. Return those with the targets."""
        self.fingerprints = found[2]
        self.adopt_squares(found[0])
        copy(self.n_features, self.lengths + self.n_features, self.totals)
        self.centre_lengths()
        return found[3:]

    cdef void centre_lengths(self) noexcept nogil:
        """Find the offsets, from totals and lengths about the shifts."""
        cdef Py_ssize_t j
        for j in range(self.n_features if self.centred else 0):
            self.offsets[j] = self.totals[j] / self.weight
            self.lengths[j] -= self.offsets[j] * self.totals[j]

    cpdef means(self):
        cdef Py_ssize_t j
        result = empty(self.n_features)
        cdef double* out = address(result)
        for j in range(self.n_features):
            out[j] = self.shifts[j] + self.offsets[j]
        return result

    cpdef adopt_squares(self, squares):
        """This may stand in for `describe`, where another pass has already found the offsets."""
        self.squares, self.lengths = squares, address(squares)

    cpdef correlations(self, vectors, Team team):
        """A.T @ v for each row v of `vectors`, a C-contiguous array that this may overwrite."""
        cdef Py_ssize_t k
        result = empty((len(vectors), self.n_features))
        cdef Matrix matrix = Matrix(address(vectors), self.n_rows, len(vectors), self.n_rows, False)
        cdef double* out = address(result)
        cdef Arena arena = Arena()
        with nogil:
            for k in range(matrix.columns):
                self.centre(matrix.data + k * matrix.stride)
            self.correlate(matrix, out, NULL, arena, team)
        return result

    cpdef products(self, coefs, Team team):
        """A @ w for each row w of `coefs`, a C-contiguous array."""
        result = empty((len(coefs), self.n_rows))
        cdef Matrix matrix = Matrix(address(coefs), self.n_features, len(coefs), self.n_features, False)
        cdef double* out = address(result)
        cdef Arena arena = Arena()
        with nogil:
            self.apply(matrix, out, True, arena, team)
        return result

    def gradients(self, coefs, targets, Team team):
        """A.T @ (y - A @ w) for each row w of `coefs`, a C-contiguous array, and the same row y of `targets`."""
        residuals = self.products(coefs, team)
        return self.correlations(np.subtract(targets, residuals, residuals), team)


cpdef deviations(const double[:] squares, double weight):
    """Standard deviations, from centred sums of squares that rounding may have left below zero."""
    cdef Py_ssize_t j
    result = empty(squares.shape[0])
    cdef double* out = address(result)
    for j in range(squares.shape[0]):
        out[j] = norm(squares[j] / weight)
    return result


cdef inline double arbitrary(uint64_t index) noexcept nogil:
    """A number in [-1, 1) that has nothing to do with anyone's data."""
    index = (index + 1) * 0x9E3779B97F4A7C15ULL
    index = (index ^ (index >> 32)) * 0xD6E8FEB86659FD93ULL
    return <int>(index >> 32) / 2147483648.0


cdef Py_ssize_t count_nonzero(Matrix contiguous) noexcept nogil:
    cdef Py_ssize_t i, count = 0
    for i in range(contiguous.rows * contiguous.columns):
        count += contiguous.data[i] != 0
    return count


cdef inline double median(double a, double b, double c) noexcept nogil:
    return max(min(a, b), min(max(a, b), c))


cdef inline double norm(double square) noexcept nogil:
    return sqrt(square) if square > 0 else 0


cdef Column* take_columns(Arena arena, Py_ssize_t count) except NULL nogil:
    return <Column*>arena.take(count * blocks_in(sizeof(Column), sizeof(double)))


cdef Py_ssize_t count_entries(const Gathered* chosen) noexcept nogil:
    cdef Py_ssize_t j, total = 0
    for j in range(chosen.size):
        total += chosen.columns[j].count
    return total


cdef inline double sparse_dot(const Column* column, const double* vector) noexcept nogil:
    cdef Py_ssize_t i, count = column.count
    cdef const double* values = column.values
    cdef const int* rows = column.rows
    cdef double a = 0, b = 0, c = 0, d = 0  # four sums, so that none waits for another
    for i in range(0, count - 3, 4):
        a += values[i] * vector[rows[i]]
        b += values[i + 1] * vector[rows[i + 1]]
        c += values[i + 2] * vector[rows[i + 2]]
        d += values[i + 3] * vector[rows[i + 3]]
    for i in range(count - count % 4, count):
        a += values[i] * vector[rows[i]]
    return (a + b) + (c + d)


# A lazy vector has n_rows + 1 values and stands for values[:-1] - values[-1] * root_weights, so that adding a sparse
# column to it costs only that column's entries.

cdef inline double column_dot(const Column* column, const double* lazy, Design design) noexcept nogil:
    if not design.is_sparse:
        return dot(column.count, column.values, lazy)
    return sparse_dot(column, lazy) - column.offset * lazy[design.n_rows] * design.weight


cdef inline void add_stored(const Column* column, double scale, double* vector, bint is_sparse) noexcept nogil:
    cdef Py_ssize_t i, count = column.count
    cdef const double* values = column.values
    cdef const int* rows = column.rows
    if not is_sparse:
        axpy(count, scale, values, vector)
        return
    for i in range(count):
        vector[rows[i]] += scale * values[i]


cdef inline void column_add(const Column* column, double scale, double* lazy, Design design) noexcept nogil:
    add_stored(column, scale, lazy, design.is_sparse)
    if design.is_sparse:
        lazy[design.n_rows] += scale * column.offset


cdef inline double lazy_dot(const double* first, const double* second, Design design) noexcept nogil:
    return dot(design.n_rows, first, second) - first[design.n_rows] * second[design.n_rows] * design.weight


cdef double* settle(double* lazy, Design design) noexcept nogil:
    """Make a lazy vector an ordinary one, and return it."""
    cdef Py_ssize_t i
    cdef double drift = lazy[design.n_rows]
    for i in range(design.n_rows):
        lazy[i] -= drift * (design.roots[i] if design.roots else 1)
    lazy[design.n_rows] = 0
    return lazy


cdef inline void prefetch_column(const Column* column) noexcept nogil:
    cdef Py_ssize_t line
    for line in range(4):
        prefetch(column.values + line * LINE)
    if column.rows:
        prefetch(column.rows)
        prefetch(column.rows + 2 * LINE)


cdef void find_residual(
    Design design, const Gathered* chosen, const double* y, const double* coef, double* lazy
) noexcept nogil:
    """lazy = y - A[:, chosen] @ coef, where a y of NULL is zero."""
    cdef Py_ssize_t j
    clear(design.n_rows + 1, lazy)
    if y:
        copy(design.n_rows, y, lazy)
    for j in range(chosen.size):
        if coef[j] != 0:
            column_add(&chosen.columns[j], -coef[j], lazy, design)
