# Numbered tasks on ordinary threads. A task's result never depends on who runs it, so neither does a fit's.

from cpython.exc cimport PyErr_CheckSignals

cdef double SIGNAL_INTERVAL = 0.02  # seconds between looks for Ctrl-C; each takes the GIL
cdef double WORTH_SHARING = 3e-6  # seconds of work that pay for handing some to a helper who is awake
cdef double WORTH_WAKING = 1e-4  # likewise, for one who sleeps

cdef struct Worker:
    void* team
    bint leads  # the calling thread, which alone can see signals
    Buffer scratch
    Mailbox* mailbox  # of a helper
    bint is_called  # to the job in hand
    # A worker starts on its own run of a job's tasks, so that like jobs find their data in its cache.
    Counter next_task
    Py_ssize_t stop
    char[64] apart  # from the next worker's cache line

ctypedef void (*Task)(void* job, Py_ssize_t index, Worker* worker) noexcept nogil


@cython.final
cdef class Team:
    """The calling thread, and the helpers with these addresses."""
    cdef readonly Py_ssize_t size
    cdef public object progress  # None, or a function that is told how many more units of a long job are done
    cdef public bint is_lent  # its threads are working as teams of their own, so none of them may use this one
    cdef object error
    cdef Arena arena
    cdef Worker* workers
    cdef Worker soloist  # in a team of one, which must be quick to make
    cdef Task task
    cdef void* job
    cdef Py_ssize_t n_engaged
    cdef Counter stopped
    cdef double next_look
    cdef double unshared  # seconds of recent work that a sleeping helper could have shared

    def __cinit__(self, tuple helpers=()):
        cdef Py_ssize_t i, size = len(helpers) + 1
        self.size, self.arena = size, Arena()
        self.next_look = monotonic() + SIGNAL_INTERVAL
        self.workers = <Worker*>self.arena.take(size * sizeof(Worker) // sizeof(double)) if size > 1 else &self.soloist
        memset(self.workers, 0, size * sizeof(Worker))
        for i in range(size):
            self.workers[i].team, self.workers[i].leads = <void*>self, i == 0
            self.workers[i].mailbox = <Mailbox*><size_t>helpers[i - 1] if i else NULL

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.dismiss()

    cpdef dismiss(self):
        """Let idle helpers go soon."""
        cdef Py_ssize_t i
        for i in range(1, self.size):
            self.workers[i].mailbox.is_dismissed = True

    def stop(self, error):
        """Make the work in hand, on whatever thread, end soon by raising `error`."""
        self.error, self.stopped = error, True

    cdef int run(self, Task task, void* job, Py_ssize_t n_tasks, double seconds, Py_ssize_t scratch=0) except -1 nogil:
        """Run every task, each with `scratch` doubles of its worker's. `seconds` is a guess at the whole."""
        cdef Py_ssize_t i, engaged = min(self.size, n_tasks) if seconds > WORTH_SHARING else 1
        cdef Worker* worker
        cdef unsigned spins = 0
        if self.is_lent:
            with gil:
                raise RuntimeError("A team was given work while its threads were lent out.")
        for i in range(max(engaged, 1) if scratch else 0):
            self.arena.reserve(&self.workers[i].scratch, scratch)
        if engaged <= 1:
            for i in range(n_tasks):
                if not is_stopped(self.workers):
                    task(job, i, self.workers)
            return self.checkpoint()
        self.task, self.job, self.n_engaged = task, job, engaged
        for i in range(engaged):
            self.workers[i].next_task, self.workers[i].stop = n_tasks * i // engaged, n_tasks * (i + 1) // engaged
        self.unshared += seconds
        for i in range(1, engaged):
            worker = self.workers + i
            worker.is_called = post(worker.mailbox, drain, worker, self.unshared > WORTH_WAKING)
        self.unshared = 0 if self.unshared > WORTH_WAKING else self.unshared
        with nogil:  # whether or not the caller holds it: a helper's task may need it
            drain(self.workers)
            for i in range(1, engaged):  # the job is on the caller's stack: wait, even when interrupted
                while self.workers[i].is_called and not collect(self.workers[i].mailbox):
                    is_stopped(self.workers)
                    spin(&spins)
        return self.checkpoint()

    cdef void look_for_signals(self) noexcept with gil:
        self.next_look = monotonic() + SIGNAL_INTERVAL
        try:
            PyErr_CheckSignals()
        except BaseException as error:
            self.stop(error)

    cdef int report(self, Py_ssize_t count) except -1 nogil:
        if self.progress is not None:
            with gil:
                self.progress(count)
        return 0

    cdef int checkpoint(self) except -1 nogil:
        """Raise if the user has interrupted. For the calling thread's long loops."""
        if is_stopped(self.workers):
            with gil:
                raise self.error
        return 0


cdef void drain(void* context) noexcept nogil:
    """Do a worker's own tasks, then what is left of the others'."""
    cdef Worker* worker = <Worker*>context
    cdef Worker* workers = (<Team>worker.team).workers
    cdef Py_ssize_t i, task, count = (<Team>worker.team).n_engaged
    cdef Worker* owner
    for i in range(count):
        owner = workers + (worker - workers + i) % count
        while atomic_read(&owner.next_task) < owner.stop:
            task = atomic_fetch_add(&owner.next_task, 1)
            if task < owner.stop and not is_stopped(worker):
                (<Team>worker.team).task((<Team>worker.team).job, task, worker)


cdef inline bint is_stopped(Worker* worker) noexcept nogil:
    """Whether to give up; a long task asks now and then."""
    if atomic_read(&(<Team>worker.team).stopped):
        return True
    if worker.leads and monotonic() > (<Team>worker.team).next_look:
        (<Team>worker.team).look_for_signals()
    return atomic_read(&(<Team>worker.team).stopped)
