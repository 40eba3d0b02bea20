# Numbered tasks on ordinary threads. A task's result never depends on who runs it, so neither does a fit's.

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.pythread cimport (
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
    PyThread_type_lock,
)
from cpython.time cimport monotonic

cdef extern from "pythread.h":
    int PyThread_acquire_lock_timed(PyThread_type_lock lock, long long microseconds, int interruptible) nogil

cdef double SIGNAL_INTERVAL = 0.02  # seconds between looks for Ctrl-C; each takes the GIL
cdef double WORTH_WAKING = 1e-4  # seconds of work under which waking a thread costs more than it saves

cdef struct Worker:
    void* team
    bint leads  # the calling thread, which alone can see signals
    Buffer scratch
    PyThread_type_lock busy

ctypedef void (*Task)(void* job, Py_ssize_t index, Worker* worker) noexcept nogil


@cython.final
cdef class Team:
    """The calling thread, and `size - 1` helpers from an executor."""
    cdef readonly Py_ssize_t size
    cdef object executor, error
    cdef Arena arena
    cdef Worker* workers
    cdef PyThread_type_lock claiming  # guards the next four
    cdef Task task
    cdef void* job
    cdef Py_ssize_t claimed, n_tasks
    cdef double next_look
    cdef bint stopped

    def __cinit__(self, Py_ssize_t size=1, executor=None):
        self.executor, self.arena = executor, Arena()
        self.next_look = monotonic() + SIGNAL_INTERVAL
        self.workers = <Worker*>self.arena.take(size * sizeof(Worker) // sizeof(double) + 1)
        self.claiming = new_lock()
        while self.size < size:
            self.workers[self.size] = Worker(<void*>self, self.size == 0, Buffer(NULL, 0), new_lock())
            self.size += 1

    def __dealloc__(self):
        for i in range(self.size):
            PyThread_free_lock(self.workers[i].busy)
        if self.claiming:
            PyThread_free_lock(self.claiming)

    cdef int run(self, Task task, void* job, Py_ssize_t n_tasks, double seconds, Py_ssize_t scratch=0) except -1 nogil:
        """Run every task, each with `scratch` doubles of its worker's. `seconds` is a guess at the whole."""
        cdef Py_ssize_t i, engaged = min(self.size, n_tasks) if seconds > WORTH_WAKING else 1
        if scratch:
            for i in range(self.size):  # a helper woken for an earlier job may join this one
                self.arena.reserve(&self.workers[i].scratch, scratch)
        PyThread_acquire_lock(self.claiming, WAIT_LOCK)
        self.task, self.job, self.claimed, self.n_tasks = task, job, 0, n_tasks
        PyThread_release_lock(self.claiming)
        if engaged > 1:
            self.wake(engaged)
        self.drain(self.workers)
        for i in range(1, self.size):  # the job is on the caller's stack: wait, even when interrupted
            while not PyThread_acquire_lock_timed(self.workers[i].busy, <long long>(1e6 * SIGNAL_INTERVAL), False):
                is_stopped(self.workers)
            PyThread_release_lock(self.workers[i].busy)
        return self.checkpoint()

    cdef void wake(self, Py_ssize_t engaged) noexcept with gil:
        try:
            for i in range(1, engaged):
                self.executor.submit(self._help, i)
        except BaseException as error:
            self.error, self.stopped = error, True

    def _help(self, Py_ssize_t index):
        with nogil:
            PyThread_acquire_lock(self.workers[index].busy, WAIT_LOCK)
            self.drain(&self.workers[index])
            PyThread_release_lock(self.workers[index].busy)

    cdef void drain(self, Worker* worker) noexcept nogil:
        cdef Py_ssize_t index
        cdef bint found
        while True:
            PyThread_acquire_lock(self.claiming, WAIT_LOCK)
            index, found = self.claimed, self.claimed < self.n_tasks
            self.claimed += found
            PyThread_release_lock(self.claiming)
            if not found:
                return
            if not is_stopped(worker):
                self.task(self.job, index, worker)

    cdef void look_for_signals(self) noexcept with gil:
        self.next_look = monotonic() + SIGNAL_INTERVAL
        try:
            PyErr_CheckSignals()
        except BaseException as error:
            self.error, self.stopped = error, True

    cdef int checkpoint(self) except -1 nogil:
        """Raise if the user has interrupted. For the calling thread's long loops."""
        if is_stopped(self.workers):
            with gil:
                raise self.error
        return 0


cdef inline bint is_stopped(Worker* worker) noexcept nogil:
    """Whether to give up; a long task asks now and then."""
    if worker.leads and not (<Team>worker.team).stopped and monotonic() > (<Team>worker.team).next_look:
        (<Team>worker.team).look_for_signals()
    return (<Team>worker.team).stopped


cdef PyThread_type_lock new_lock() except NULL:
    cdef PyThread_type_lock lock = PyThread_allocate_lock()
    if lock == NULL:
        raise MemoryError()
    return lock
