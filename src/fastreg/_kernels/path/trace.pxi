# The solutions along a path: one row of values for each feature that has been non-zero.

cimport cython


@cython.final
cdef class Trace:
    cdef Arena arena
    cdef Py_ssize_t n_alphas, n_features, n_used
    cdef Py_ssize_t* rows  # by feature, or -1
    cdef Buffer values
    cdef object gap_array, round_array
    cdef double* gaps
    cdef Py_ssize_t* rounds

    def __cinit__(self, Py_ssize_t n_alphas, Py_ssize_t n_features, Arena arena):
        self.arena, self.n_alphas, self.n_features = arena, n_alphas, n_features
        self.rows = arena.take_indices(n_features)
        memset(self.rows, 0xFF, n_features * sizeof(Py_ssize_t))
        arena.reserve(&self.values, min(n_features, 128) * n_alphas)
        self.gap_array, self.round_array = empty(n_alphas), zeros(n_alphas, np.intp)
        self.gaps, self.rounds = address(self.gap_array), <Py_ssize_t*>address(self.round_array)

    cdef int record(self, Py_ssize_t index, WorkingSet working) except -1 nogil:
        cdef Py_ssize_t j, slot, n = self.n_alphas
        for slot in range(working.chosen.size):
            if working.coef[slot] != 0:
                j = working.chosen.features[slot]
                if self.rows[j] < 0:
                    clear(n, self.arena.reserve(&self.values, (self.n_used + 1) * n, self.n_used * n) + self.n_used * n)
                    self.rows[j] = self.n_used
                    self.n_used += 1
                self.values.data[self.rows[j] * n + index] = working.coef[slot]
        return 0

    cdef tuple export(self, Py_ssize_t count):
        """The features in order, and their coefficients, the gaps and the rounds at the first `count` alphas."""
        cdef Py_ssize_t j, row = 0
        features, values = empty(self.n_used, np.intp), empty((self.n_used, count))
        cdef Py_ssize_t* features_out = <Py_ssize_t*>address(features)
        cdef double* values_out = address(values)
        for j in range(self.n_features):
            if self.rows[j] >= 0:
                features_out[row] = j
                copy(count, self.values.data + self.rows[j] * self.n_alphas, values_out + row * count)
                row += 1
        return features, values, self.gap_array[:count], self.round_array[:count]
