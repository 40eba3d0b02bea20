# The built-in augmentations. Each changes one sample in place, as a function of that sample's key.

cdef class Transform:
    cdef void apply(self, uint64_t key, Py_ssize_t size, real* sample) noexcept nogil:
        """Subclasses say what happens."""

    def apply_to_rows(self, real[:, ::1] batch, uint64_t seed):
        cdef Py_ssize_t row
        with nogil:
            for row in range(batch.shape[0]):
                self.apply(key_for(seed, FIRST_TRANSFORM_STREAM, row), batch.shape[1], &batch[row, 0])


@cython.final
cdef class Shift(Transform):
    cdef Py_ssize_t height, width, channels, pixels

    def __cinit__(self, height, width, channels, pixels):
        self.height, self.width, self.channels, self.pixels = height, width, channels, pixels

    cdef void apply(self, uint64_t key, Py_ssize_t size, real* sample) noexcept nogil:
        cdef Py_ssize_t down = draw_below(key, 0, 2 * self.pixels + 1) - self.pixels
        cdef Py_ssize_t right = draw_below(key, 1, 2 * self.pixels + 1) - self.pixels
        if llabs(down) >= self.height or llabs(right) >= self.width:
            clear_reals(size, sample)
            return
        # Move the image as one vector, then clear what wrapped around the side.
        cdef Py_ssize_t row, line = self.width * self.channels, margin = llabs(right) * self.channels
        cdef Py_ssize_t move = down * line + right * self.channels
        memmove(sample + max(move, 0), sample + max(-move, 0), (size - llabs(move)) * sizeof(real))
        clear_reals(llabs(down) * line, sample if down > 0 else sample + size + down * line)
        for row in range(self.height):
            clear_reals(margin, sample + row * line + (0 if right > 0 else line - margin))


@cython.final
cdef class Flip(Transform):
    cdef Py_ssize_t height, width, channels

    def __cinit__(self, height, width, channels):
        self.height, self.width, self.channels = height, width, channels

    cdef void apply(self, uint64_t key, Py_ssize_t size, real* sample) noexcept nogil:
        cdef Py_ssize_t row, column, channel, left, right
        if draw_below(key, 0, 2):
            return
        for row in range(self.height):
            for channel in range(self.channels):
                for column in range(self.width // 2):
                    left = (row * self.width + column) * self.channels + channel
                    right = left + (self.width - 1 - 2 * column) * self.channels
                    sample[left], sample[right] = sample[right], sample[left]


@cython.final
cdef class GaussianNoise(Transform):
    cdef real scale

    def __cinit__(self, scale):
        self.scale = scale

    cdef void apply(self, uint64_t key, Py_ssize_t size, real* sample) noexcept nogil:
        cdef Py_ssize_t i
        cdef real scale = self.scale
        for i in range(size):
            sample[i] += scale * <real>draw_normal(key, i)
