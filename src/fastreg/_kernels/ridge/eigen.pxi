# A symmetric eigendecomposition in LAPACK's three stages, so that a team can share the last.

from scipy.linalg.cython_lapack cimport dormtr, dstedc, dsytrd

cdef enum:
    REFLECTOR_BLOCK = 64  # the most that LAPACK applies at once

cdef struct ReflectionJob:
    double* reflectors
    double* scales
    double* vectors
    int size, room
    Py_ssize_t n_tasks


cdef void reflect_vectors(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef ReflectionJob* job = <ReflectionJob*>context
    cdef Py_ssize_t first = job.size * index // job.n_tasks
    cdef int info, count = job.size * (index + 1) // job.n_tasks - first
    dormtr("L", "L", "N", &job.size, &count, job.reflectors, &job.size, job.scales, job.vectors + first * job.size,
           &job.size, worker.scratch.data, &job.room, &info)


def eigen(matrix, Team team):
    """The rising eigenvalues of a symmetric matrix of under 46,000 rows, and its eigenvectors as columns."""
    cdef int i, info, n = len(matrix), room = n * (n + 4) + 1, integer_room = 5 * n + 3
    cdef Arena arena = Arena()
    reflectors, values, vectors = np.array(matrix, np.float64, order="C"), empty(n), empty((n, n))
    cdef ReflectionJob job = ReflectionJob(
        address(reflectors), arena.take(2 * n), address(vectors), n, REFLECTOR_BLOCK * (n + REFLECTOR_BLOCK + 1), 0
    )
    cdef double* diagonal = address(values)
    cdef double* below = job.scales + n
    cdef double* work = arena.take(max(room, job.room))
    cdef int* integer_work = <int*>arena.take(integer_room)
    cdef double seconds = 2 * SECONDS_PER_FLOP * n * n * n
    with nogil:
        dsytrd("L", &n, job.reflectors, &n, diagonal, below, job.scales, work, &job.room, &info)
        team.checkpoint()
        dstedc("I", &n, diagonal, below, job.vectors, &n, work, &room, integer_work, &integer_room, &info)
        for i in range(n - 1):  # LAPACK may write a 1 here for a moment, which must not disturb another thread
            job.reflectors[<Py_ssize_t>i * (n + 1) + 1] = 1
        job.n_tasks = count_shares(seconds, n // 256) if n > 2 * REFLECTOR_BLOCK else 1
        team.run(reflect_vectors, &job, job.n_tasks, seconds, job.room)
    if info:
        raise np.linalg.LinAlgError("The eigenvalues did not converge.")
    return values, vectors.T
