# Blocks of input, ready for the first layer: converted, checked, augmented, and compressed where mostly zero.

from libc.limits cimport INT_MAX

cdef enum:
    BLOCK_ROWS = 256  # a larger batch is taken in parts, so that scratch memory does not grow with it
    GROUP_VALUES = 512  # to read at once, where rows are short
    TRIAL_ROWS = 16  # enough to tell whether a block is mostly zero
    GLANCED = 64  # cells, likewise for one that is nearly full
    MOST_SLOTS = 8  # blocks prepared at once, one a thread
    CACHED_BYTES = 1 << 19  # that stay in one core's cache

cdef double SPARSE_SHARE = 0.25  # of non-zeros, up to which skipping the zeros beats BLAS

cdef struct Block:
    const Py_ssize_t* rows  # of the source
    Py_ssize_t n_rows
    Py_ssize_t start, batch_start, batch_stop  # places in the order of rows
    Py_ssize_t unusable_row  # or -1
    bint is_sparse
    bint is_vast  # dense, and too large to stay in cache
    bint is_unchecked  # its reader owes `check_inputs` on each part, which brings that part into cache
    bint failed_check
    Grid dense  # in `room`, or where the source has it
    Grid room
    Compressed by_row, by_column

cdef struct Noise:  # what training does to a sample
    uint64_t seed
    int64_t position  # of the first row in the order
    Dropout inputs, hidden
    void** transforms
    Py_ssize_t n_transforms


cdef Compressed carve_compressed(size_t* cursor, Py_ssize_t lines, Py_ssize_t entries) noexcept:
    cdef Compressed room
    room.starts = <Py_ssize_t*>carve(cursor, (lines + 2) * sizeof(Py_ssize_t))
    room.places = <int32_t*>carve(cursor, (entries + 16) * sizeof(int32_t))
    room.values = carve_reals(cursor, entries + 16)
    return room


cdef bint usable_inputs(const Block* block, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    """`all_usable`, for some columns of a dense block."""
    cdef Grid part = corner(block.dense, 0, first)
    cdef Py_ssize_t i, length = block.n_rows if part.by_columns else count
    for i in range(count if part.by_columns else block.n_rows):
        if length <= BLOCK_ROWS and length < part.stride:
            fetch(part.data + (i + 4) * part.stride, 1, length, 0)
        if not all_usable(length, part.data + i * part.stride):
            return False
    return True


cdef inline void check_inputs(Block* block, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    if not usable_inputs(block, first, count):
        block.failed_check = True


cdef bint looks_full(const Block* block, Py_ssize_t n_columns) noexcept nogil:
    """Whether some cells across a dense block are so seldom zero that trying to compress it would be in vain."""
    cdef Py_ssize_t i, count = 0
    for i in range(GLANCED):
        count += corner(block.dense, block.n_rows * i // GLANCED, n_columns * i // GLANCED).data[0] != <real>0
    return count > 2 * SPARSE_SHARE * GLANCED


@cython.final
cdef class Feed:
    """Hands out the blocks of a pass over some rows, in turn. No block spans two batches."""
    cdef Team team
    cdef Source source
    cdef Order order
    cdef Noise noise
    cdef Block[MOST_SLOTS] slots
    cdef Py_ssize_t n_columns, longest, capacity, n_slots, batch_size, next_start, n_ready, n_taken
    cdef double sparse_length  # the mean number of non-zeros in a row up to which a block is compressed
    cdef bint needs_columns

    def __cinit__(self, Team team, Source like, Py_ssize_t batch_size, bint augments):
        """For sources that are no denser than `like`, unless it `augments` them."""
        self.team, self.n_columns, self.longest = team, like.n_columns, like.n_columns if augments else like.longest
        self.capacity = blocks_in(batch_size, blocks_in(batch_size, BLOCK_ROWS))
        self.n_slots = min(team.size, <Py_ssize_t>MOST_SLOTS, blocks_in(like.n_rows, self.capacity))
        self.sparse_length = SPARSE_SHARE * like.n_columns

    cdef void lay_out(self, size_t* cursor) noexcept:
        cdef Py_ssize_t entries = <Py_ssize_t>(self.capacity * min(self.sparse_length, self.longest)) + self.longest
        cdef Py_ssize_t i, stride = row_stride(self.n_columns)
        for i in range(self.n_slots):
            self.slots[i].by_row = carve_compressed(cursor, self.capacity, entries)
            self.slots[i].by_column = carve_compressed(cursor, self.n_columns, entries)
            if self.longest > self.sparse_length:
                self.slots[i].room = Grid(carve_reals(cursor, self.capacity * stride), stride, False)

    cdef void begin(self, Source source, Order order, Py_ssize_t batch_size, Noise noise, bint needs_columns) noexcept:
        self.source, self.order, self.batch_size, self.noise = source, order, batch_size, noise
        self.needs_columns = needs_columns
        self.next_start = self.n_ready = self.n_taken = 0

    cdef inline bint has_more(self) noexcept nogil:
        return self.n_taken < self.n_ready or self.next_start < self.order.count

    cdef Py_ssize_t plan(self) noexcept nogil:
        """Once every slot has been used, give them their next rows. Return how many now wait for `prepare_block`."""
        cdef Block* block
        if self.n_taken < self.n_ready:
            return 0
        self.n_taken = self.n_ready = 0
        while self.n_ready < self.n_slots and self.next_start < self.order.count:
            block = self.slots + self.n_ready
            block.start, block.rows = self.next_start, self.order.rows + self.next_start
            block.batch_start = block.start - block.start % self.batch_size
            block.batch_stop = min(block.batch_start + self.batch_size, self.order.count)
            block.n_rows = min(self.capacity, block.batch_stop - block.start)
            self.next_start += block.n_rows
            self.n_ready += 1
        return self.n_ready

    cdef Block* take(self) except NULL nogil:
        """The next block, prepared."""
        return self.take_planned(self.plan())

    cdef Block* take_planned(self, Py_ssize_t waiting) except NULL nogil:
        self.team.run(prepare_block, <void*>self, waiting, waiting * self.capacity * self.longest * SECONDS_PER_VALUE)
        return self.take_prepared()

    cdef Block* take_prepared(self) except NULL nogil:
        cdef Block* block = self.slots + self.n_taken
        self.n_taken += 1
        if block.unusable_row >= 0:
            with gil:
                raise UnusableRow(block.unusable_row)
        return block

    cdef void prepare(self, Block* block, bint may_leave_check) noexcept nogil:
        cdef Py_ssize_t i, entries = 0
        block.unusable_row, block.by_row.starts[0] = -1, 0
        block.is_sparse = block.is_vast = block.is_unchecked = block.failed_check = False
        if self.source.starts != NULL and not self.noise.n_transforms:
            for i in range(block.n_rows):
                entries += self.source.length(block.rows[i])
            block.is_sparse = entries <= self.sparse_length * block.n_rows
        if block.is_sparse:
            self.copy_entries(block)
        else:
            self.take_rows(block, may_leave_check)
        if block.is_sparse and self.needs_columns and block.unusable_row < 0:
            transpose_entries(block.by_row, block.n_rows, self.source.n_columns, block.by_column)

    cdef void take_rows(self, Block* block, bint may_leave_check) noexcept nogil:
        """Compress them if they are mostly zero. Otherwise leave them where they lie, or else copy them."""
        cdef bint is_borrowed = self.borrow_rows(block)
        cdef bint is_large = block.n_rows * self.n_columns * sizeof(real) > CACHED_BYTES
        if not (is_borrowed and is_large and looks_full(block, self.n_columns)):
            block.is_sparse = self.copy_rows(block, True)
        if block.is_sparse:
            return
        block.is_vast, block.is_unchecked = is_large, is_large and is_borrowed and may_leave_check
        if not (block.is_unchecked or is_borrowed and usable_inputs(block, 0, self.n_columns)):
            block.dense = block.room
            self.copy_rows(block, False)

    cdef void copy_entries(self, Block* block) noexcept nogil:
        cdef Compressed out = block.by_row
        cdef Py_ssize_t i, entry, row
        cdef uint64_t key
        for i in range(block.n_rows):
            row = block.rows[i]
            out.starts[i + 1] = out.starts[i] + self.source.length(row)
            self.source.read_entries(row, out.values + out.starts[i])
            if not all_usable(self.source.length(row), out.values + out.starts[i]):
                block.unusable_row = row
                return
            for entry in range(self.source.length(row)):
                out.places[out.starts[i] + entry] = self.source.place(self.source.starts[row] + entry)
            if self.noise.inputs.threshold:
                key = key_for(self.noise.seed, 0, self.noise.position + block.start + i)
                for entry in range(out.starts[i], out.starts[i + 1]):
                    out.values[entry] *= dropout_factor(self.noise.inputs, key, out.places[entry])

    cdef bint borrow_rows(self, Block* block) noexcept nogil:
        """Point at the rows, if they are in order, in the working precision, and not to be disturbed."""
        cdef Strided matrix = self.source.values
        cdef bint is_turned = by_columns(matrix)
        cdef Py_ssize_t stride = matrix.column_step if is_turned else matrix.row_step
        cdef Py_ssize_t length = block.n_rows if is_turned else self.source.n_columns
        if self.source.starts != NULL or self.noise.n_transforms or self.noise.inputs.threshold:
            return False
        if not (is_real(matrix) and (matrix.row_step if is_turned else matrix.column_step) == 1):
            return False
        if not (length <= stride <= INT_MAX and are_consecutive(block.rows, block.n_rows)):
            return False
        block.dense = corner(Grid(<real*>matrix.data, stride, is_turned), block.rows[0], 0)
        return True

    cdef bint copy_rows(self, Block* block, bint compresses) noexcept nogil:
        """Fill the dense block, or the compressed one. Give up on that as soon as the rows prove too full."""
        cdef Compressed out = block.by_row
        cdef Py_ssize_t i, end, width = self.source.n_columns, trial = min(<Py_ssize_t>TRIAL_ROWS, block.n_rows)
        cdef Py_ssize_t group = min(max(GROUP_VALUES // width, 1), trial)  # rows to read at once
        cdef Grid sample
        if self.source.is_by_columns():
            group = trial if compresses else block.n_rows
        for i in range(block.n_rows):
            sample = corner(block.room, i % group if compresses else i, 0)  # if only scratch, it stays in cache
            if i % group == 0:
                self.source.read_rows(block.rows + i, min(group, block.n_rows - i), sample)
            if not all_usable(width, sample.data):
                block.unusable_row = block.rows[i]
                break
            disturb(self.noise, self.noise.position + block.start + i, width, sample.data)
            if compresses:
                end = out.starts[i]
                out.starts[i + 1] = end + compress(width, sample.data, out.places + end, out.values + end)
                if out.starts[i + 1] > self.sparse_length * max(i + 1, trial):
                    return False
        return True


cdef void prepare_block(void* feed, Py_ssize_t index, Worker* worker) noexcept nogil:
    (<Feed>feed).prepare((<Feed>feed).slots + index, False)


cdef inline void disturb(Noise noise, int64_t position, Py_ssize_t size, real* sample) noexcept nogil:
    """Augment a sample, then drop some of its inputs."""
    cdef Py_ssize_t i
    cdef uint64_t key
    for i in range(noise.n_transforms):
        (<Transform>noise.transforms[i]).apply(key_for(noise.seed, FIRST_TRANSFORM_STREAM - i, position), size, sample)
    if noise.inputs.threshold:
        key = key_for(noise.seed, 0, position)
        for i in range(size):
            sample[i] *= dropout_factor(noise.inputs, key, i)
