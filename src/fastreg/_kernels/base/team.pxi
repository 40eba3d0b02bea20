# Numbered tasks on ordinary threads. A task's result never depends on who runs it, so neither does a fit's.

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.time cimport monotonic

cdef extern from *:
    """
    #include <stdatomic.h>
    #define atomic_read(counter) atomic_load(counter)
    #define atomic_swap_if(counter, old, new) atomic_compare_exchange_strong(counter, &(long long){old}, new)
    #if defined(__x86_64__) && defined(__GNUC__)
    #define spin_hint() __builtin_ia32_pause()
    #else
    #define spin_hint()
    #endif
    """
    ctypedef long long Counter "atomic_llong"  # assignment is atomic too
    long long atomic_read(Counter* counter) nogil
    long long atomic_fetch_add(Counter* counter, long long amount) nogil
    bint atomic_swap_if(Counter* counter, long long old, long long new) nogil
    void spin_hint() nogil

cdef double SIGNAL_INTERVAL = 0.02  # seconds between looks for Ctrl-C; each takes the GIL
cdef double WORTH_SHARING = 3e-6  # seconds of work that pay for handing some to a helper who is awake
cdef double WORTH_WAKING = 1e-4  # likewise, for one who sleeps
cdef double LINGER = 3e-3  # seconds that an idle helper stays awake

cdef struct Worker:
    void* team
    bint leads  # the calling thread, which alone can see signals
    Buffer scratch
    Counter awake
    # A worker starts on its own run of a job's tasks, so that like jobs find their data in its cache. Tickets only
    # ever rise, so a late claim cannot fall into the wrong job: ticket t is task t - base.
    Counter ticket, last_ticket
    long long base
    char[64] apart  # from the next worker's cache line

ctypedef void (*Task)(void* job, Py_ssize_t index, Worker* worker) noexcept nogil


@cython.final
cdef class Team:
    """The calling thread, and `size - 1` helpers from an executor. Leaving a `with` block dismisses them."""
    cdef readonly Py_ssize_t size
    cdef readonly object executor
    cdef public object progress  # None, or a function that is told how many more units of a long job are done
    cdef object error
    cdef Arena arena
    cdef Worker* workers
    cdef Worker soloist  # in a team of one, which must be quick to make
    cdef Task task
    cdef void* job
    cdef Counter unfinished, stopped, dismissed
    cdef double next_look
    cdef double unshared  # seconds of recent work that a sleeping helper could have shared

    def __cinit__(self, Py_ssize_t size=1, executor=None):
        self.size, self.executor, self.arena = size, executor, Arena()
        self.next_look = monotonic() + SIGNAL_INTERVAL
        self.workers = <Worker*>self.arena.take(size * sizeof(Worker) // sizeof(double)) if size > 1 else &self.soloist
        memset(self.workers, 0, size * sizeof(Worker))
        for i in range(size):
            self.workers[i].team, self.workers[i].leads = <void*>self, i == 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.dismissed = True

    def dismiss(self):
        """Let idle helpers go at once."""
        self.dismissed = True

    def stop(self, error):
        """Make the work in hand, on whatever thread, end soon by raising `error`."""
        self.error, self.stopped = error, True

    cdef int run(self, Task task, void* job, Py_ssize_t n_tasks, double seconds, Py_ssize_t scratch=0) except -1 nogil:
        """Run every task, each with `scratch` doubles of its worker's. `seconds` is a guess at the whole."""
        cdef Py_ssize_t i, engaged = min(self.size, n_tasks) if seconds > WORTH_SHARING else 1
        cdef Worker* worker
        if scratch:
            for i in range(self.size if engaged > 1 else 1):  # any helper who is awake may join in
                self.arena.reserve(&self.workers[i].scratch, scratch)
        if engaged <= 1:
            for i in range(n_tasks):
                if not is_stopped(self.workers):
                    task(job, i, self.workers)
            return self.checkpoint()
        self.task, self.job, self.unfinished = task, job, n_tasks
        for i in range(engaged):
            worker = self.workers + i
            worker.base = atomic_read(&worker.ticket) - n_tasks * i // engaged
            worker.last_ticket = worker.base + n_tasks * (i + 1) // engaged
        self.unshared += seconds
        for i in range(1, engaged if self.unshared > WORTH_WAKING else 1):
            if atomic_swap_if(&self.workers[i].awake, False, True):
                self.wake(i)
        self.unshared = 0 if self.unshared > WORTH_WAKING else self.unshared
        self.drain(0)
        while atomic_read(&self.unfinished):  # the job is on the caller's stack: wait, even when interrupted
            is_stopped(self.workers)
            spin_hint()
        return self.checkpoint()

    cdef void wake(self, Py_ssize_t index) noexcept with gil:
        self.dismissed = False
        try:
            self.executor.submit(self._help, index)
        except BaseException as error:
            self.stop(error)

    def _help(self, Py_ssize_t index):
        cdef double bedtime = monotonic() + LINGER
        with nogil:
            while not atomic_read(&self.dismissed) and monotonic() < bedtime:
                if self.drain(index):
                    bedtime = monotonic() + LINGER
                spin_hint()
            self.workers[index].awake = False

    cdef bint drain(self, Py_ssize_t index) noexcept nogil:
        """Do a worker's own tasks, then what is left of the others'. Return whether there were any."""
        cdef Py_ssize_t i
        cdef Worker* owner
        cdef long long ticket
        cdef bint found = False
        for i in range(self.size):
            owner = self.workers + (index + i) % self.size
            ticket = atomic_read(&owner.ticket)
            while ticket < atomic_read(&owner.last_ticket):
                if atomic_swap_if(&owner.ticket, ticket, ticket + 1):
                    if not is_stopped(self.workers + index):
                        self.task(self.job, ticket - owner.base, self.workers + index)
                    atomic_fetch_add(&self.unfinished, -1)
                    found = True
                ticket = atomic_read(&owner.ticket)
        return found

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


cdef inline bint is_stopped(Worker* worker) noexcept nogil:
    """Whether to give up; a long task asks now and then."""
    if atomic_read(&(<Team>worker.team).stopped):
        return True
    if worker.leads and monotonic() > (<Team>worker.team).next_look:
        (<Team>worker.team).look_for_signals()
    return atomic_read(&(<Team>worker.team).stopped)
