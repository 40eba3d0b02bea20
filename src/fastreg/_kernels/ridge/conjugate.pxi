# Ridge by preconditioned conjugate gradients, for sparse data whose Gram matrix would cost too much.
#
# With slope = A.T @ r - ridge * w and z = preconditioner * slope, the next direction is d = z + momentum * d, and
# A @ d = A @ z + momentum * A @ d. A column's z is known as soon as it has met r, so one pass over A makes a step.

cimport cython

cdef double UNPENALIZED_FALL = 1e-4  # how much further the estimated gap must fall, when the true one is still open

cdef struct Sums:
    double decrement  # slope @ z
    double ridge_zz, ridge_zd  # z @ (ridge * z) and z @ (ridge * d)
    double gap  # twice the duality gap, where every column is penalized

cdef struct ConjugateJob:
    void* design
    const double* ridge
    const double* preconditioner
    const double* residual
    double* coef
    double* z
    double* direction
    double momentum, length  # of the last step, which the pass has yet to apply to `direction` and `coef`
    Py_ssize_t n_lanes
    double* images  # each lane's share of A @ z, as a lazy vector
    Sums[MOST_LANES] sums


cdef void conjugate_lane(void* context, Py_ssize_t lane, Worker* _worker) noexcept nogil:
    cdef ConjugateJob* job = <ConjugateJob*>context
    cdef Py_ssize_t j, length = (<Design>job.design).n_rows + 1
    cdef Py_ssize_t first = (<SparseDesign>job.design).lane_start(lane, job.n_lanes)
    cdef double* image = job.images + lane * length
    cdef double slope, z
    cdef Sums sums = Sums(0, 0, 0, 0)
    cdef Column column
    clear(length, image)
    for j in range(first, (<SparseDesign>job.design).lane_start(lane + 1, job.n_lanes)):
        if job.preconditioner[j] == 0:
            continue
        column = (<SparseDesign>job.design).column(j)
        job.direction[j] = job.z[j] + job.momentum * job.direction[j]
        job.coef[j] += job.length * job.direction[j]
        slope = sparse_dot(&column, job.residual) - job.ridge[j] * job.coef[j]
        z = job.preconditioner[j] * slope
        job.z[j] = z
        column_add(&column, z, image, <Design>job.design)
        sums.decrement += slope * z
        sums.ridge_zz += job.ridge[j] * z * z
        sums.ridge_zd += job.ridge[j] * z * job.direction[j]
        sums.gap += slope * slope / (job.ridge[j] or (<Design>job.design).lengths[j])
    job.sums[lane] = sums


@cython.final
cdef class ConjugateGradients:
    """Minimize |y - A @ w|**2 / 2 + ridge @ w**2 / 2. An unknown whose `preconditioner` is 0 stays at zero."""
    cdef SparseDesign design
    cdef Team team
    cdef Arena arena
    cdef object inputs  # keeps the arrays alive
    cdef const double* y
    cdef ConjugateJob job
    cdef RidgeCertificate certificate
    cdef double* residual
    cdef double* image  # A @ direction

    def __cinit__(self, SparseDesign design, y, ridge, preconditioner, Team team):
        cdef Py_ssize_t n = design.n_rows, p = design.n_features, n_lanes = design.count_lanes()
        self.design, self.team, self.arena, self.inputs = design, team, Arena(), (y, ridge, preconditioner)
        self.y, self.residual = address(y), self.arena.take(2 * p + 2 * n + n_lanes * (n + 1))
        self.certificate = RidgeCertificate(design, dot(n, self.y, self.y), ridge, preconditioner)
        self.job.design, self.job.residual, self.job.n_lanes = <void*>design, self.residual, n_lanes
        self.job.ridge, self.job.preconditioner = address(ridge), address(preconditioner)
        self.image, self.job.z = self.residual + n, self.residual + 2 * n
        self.job.direction, self.job.images = self.job.z + p, self.job.z + 2 * p

    def solve(self, double[::1] coef, double goal, Py_ssize_t most_steps):
        """Improve `coef` in place until its duality gap is at most `goal`. Return the gap and the steps taken."""
        cdef Py_ssize_t steps = 0
        cdef double gap = INFINITY, aim = 0.99 * goal
        self.job.coef = &coef[0]
        with nogil:
            self.find_residual()
            while not gap <= goal and steps < most_steps:
                steps += self.descend(aim, most_steps - steps)
                self.find_residual()  # the certificate must not rest on a residual that may have drifted
                gap, aim = self.certify(), aim * UNPENALIZED_FALL
        return gap, steps

    cdef int find_residual(self) except -1 nogil:
        cdef Py_ssize_t n = self.design.n_rows, p = self.design.n_features
        self.design.apply(Matrix(self.job.coef, p, 1, p, False), self.image, True, self.arena, self.team)
        copy(n, self.y, self.residual)
        axpy(n, -1, self.image, self.residual)
        self.design.centre(self.residual)
        return 0

    cdef double certify(self) except? -1 nogil:
        cdef Py_ssize_t n = self.design.n_rows
        self.design.correlate(Matrix(self.residual, n, 1, n, False), self.job.z, NULL, self.arena, self.team)
        return self.certificate.gap(self.job.coef, self.job.z, dot(n, self.residual, self.residual))

    cdef Py_ssize_t descend(self, double aim, Py_ssize_t most_steps) except -1 nogil:
        """Take at least one step, and stop once the gap seems to be under `aim`."""
        cdef Py_ssize_t i, steps = 0, n = self.design.n_rows
        cdef double momentum, decrement = INFINITY, ridge_dd = 0
        cdef Sums sums
        self.job.momentum = self.job.length = 0
        clear(2 * self.design.n_features, self.job.z)
        clear(n, self.image)
        while True:
            self.sweep(&sums)
            if steps == most_steps or steps and sums.gap <= 2 * aim:
                return steps
            momentum, decrement, steps = sums.decrement / decrement, sums.decrement, steps + 1
            for i in range(n):
                self.image[i] = self.job.images[i] + momentum * self.image[i]
            ridge_dd = sums.ridge_zz + momentum * (2 * sums.ridge_zd + momentum * ridge_dd)
            self.job.momentum, self.job.length = momentum, decrement / (dot(n, self.image, self.image) + ridge_dd)
            if not 0 < self.job.length < INFINITY:
                return steps
            axpy(n, -self.job.length, self.image, self.residual)
            self.design.centre(self.residual)

    cdef int sweep(self, Sums* whole) except -1 nogil:
        """Make the pass, and leave A @ z as the first of the images."""
        cdef Py_ssize_t lane
        whole[0] = Sums(0, 0, 0, 0)
        self.team.run(conjugate_lane, &self.job, self.job.n_lanes, 2 * self.design.pass_seconds())
        self.design.join_lanes(self.job.images, self.job.n_lanes)
        for lane in range(self.job.n_lanes):
            whole.decrement += self.job.sums[lane].decrement
            whole.ridge_zz += self.job.sums[lane].ridge_zz
            whole.ridge_zd += self.job.sums[lane].ridge_zd
            whole.gap += self.job.sums[lane].gap
        return 0
