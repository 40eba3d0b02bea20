# What the path driver asks of a solver on its working set.

cdef double FURTHEST_REACH = 2  # of a forecast along the path, in units of the last step

cdef enum:
    EXACT_SUPPORT = 500  # up to this many non-zeros, a solution is exact to rounding
    LONGEST_BATCH = 16  # alphas that are certified together

cdef struct Stones:
    # A distant alpha is reached over stepping stones, which are rough solutions.
    double ratio  # of each one's alpha to the last's
    Py_ssize_t rounds  # for each
    Py_ssize_t at_end  # the most at the alpha itself, to find its columns


cdef class InnerSolver:
    cdef WorkingSet working
    cdef bint uses_gram  # so that a column found late costs little
    cdef Stones stones

    cdef int attach(self, WorkingSet working) except -1:
        self.working = working
        return 0

    cdef int choose(self, double alpha, double n_alphas, bint exact) except -1 nogil:
        """Get ready to solve for some alphas on the working set as it now is, whose coefficients suit `alpha`."""
        return 0

    cdef Py_ssize_t solve(self, double alpha, double goal, Py_ssize_t most_rounds, bint rough) except -1 nogil:
        """Bring the working set's gap down to `goal`, and return the rounds. A `rough` solution need not be exact."""
        return 0

    cdef void keep(self, Py_ssize_t k) noexcept nogil:
        """The current solution is the batch's k-th."""

    cdef int evaluate(self, Batch* batch) except -1 nogil:
        """As `Design.evaluate`."""
        return 0

    cdef Misfit recall(self, const Batch* batch, Py_ssize_t k) noexcept nogil:
        """Return to an evaluated batch's k-th solution."""
        return squared_misfit(batch.residual_squares[k])

    cdef int record(self, Py_ssize_t index) except -1 nogil:
        """The current solution has been accepted for this alpha of the path."""
        return 0

    cdef void follow_slots(self) noexcept nogil:
        """Catch up with a working set that has shrunk."""

    cdef bint wants_rows(self) noexcept nogil:
        """Whether the problem needs another form, as when its columns are too nearly dependent for a Gram matrix."""
        return False

    cdef bint wants_change(self) noexcept nogil:
        """Whether the batch should end here, so that `choose` can think again."""
        return False

    cdef bint owes_exactness(self) noexcept nogil:
        """Whether the working set's coefficients deserve a Newton finish, as few do, and have not had one."""
        return False
