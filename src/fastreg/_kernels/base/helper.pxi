# A thread that runs errands without the GIL. Starting work through Python would take as long as a small job.

cimport cython
from cpython.pythread cimport (
    WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_release_lock, PyThread_type_lock,
)
from cpython.ref cimport Py_INCREF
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
    #ifdef _WIN32
    __declspec(dllimport) int __stdcall SwitchToThread(void);
    #define sched_yield SwitchToThread
    #else
    #include <sched.h>
    #endif
    """
    ctypedef long long Counter "atomic_llong"  # assignment is atomic too
    long long atomic_read(Counter* counter) nogil
    long long atomic_fetch_add(Counter* counter, long long amount) nogil
    bint atomic_swap_if(Counter* counter, long long old, long long new) nogil
    void spin_hint() nogil
    int sched_yield() nogil

cdef double LINGER = 3e-3  # seconds that an idle helper stays awake during a call
cdef double AFTERGLOW = 5e-4  # and after it, for the next call in a loop

cdef enum:
    SPINS_A_YIELD = 256  # after which a waiting thread offers its core to others

cdef enum:  # who may touch an errand, and who makes the next move
    ASLEEP, IDLE  # whoever claims it
    CLAIMED  # its sender, who is writing it
    POSTED  # the helper starts it, unless the sender takes it back
    BUSY  # the helper
    DONE  # the sender

ctypedef void (*Errand)(void* context) noexcept nogil

cdef struct Mailbox:
    Counter state
    Counter is_dismissed
    Errand errand
    void* context
    PyThread_type_lock bell  # held, but for the moment between a ring and the helper's waking


cdef inline void spin(unsigned* count) noexcept nogil:
    count[0] += 1
    if count[0] % SPINS_A_YIELD:
        spin_hint()
    else:
        sched_yield()


cdef bint post(Mailbox* box, Errand errand, void* context, bint may_wake) noexcept nogil:
    """Offer an errand, and return whether it must be collected. False if the helper is another team's for now."""
    cdef bint wakes = may_wake and atomic_swap_if(&box.state, ASLEEP, CLAIMED)
    if not (wakes or atomic_swap_if(&box.state, IDLE, CLAIMED)):
        return False
    box.errand, box.context, box.is_dismissed = errand, context, False
    box.state = POSTED
    if wakes:
        PyThread_release_lock(box.bell)
    return True


cdef inline bint collect(Mailbox* box) noexcept nogil:
    """Take back a posted errand, done or not begun. False while it is running."""
    cdef long long state = atomic_read(&box.state)
    return state != BUSY and atomic_swap_if(&box.state, state, IDLE)


@cython.final
cdef class Helper:
    """Each module of kernels has its own types, so teams know a helper by the `address` of its mailbox."""
    cdef Mailbox box

    def __cinit__(self):
        self.box.state, self.box.bell = ASLEEP, PyThread_allocate_lock()
        if self.box.bell == NULL:
            raise MemoryError
        PyThread_acquire_lock(self.box.bell, WAIT_LOCK)
        Py_INCREF(self)  # its thread reads the mailbox until the process ends

    @property
    def address(self):
        return <size_t>&self.box

    def serve(self):
        """Never returns: for a daemon thread."""
        with nogil:
            while True:
                PyThread_acquire_lock(self.box.bell, WAIT_LOCK)
                self.stay_awake()

    cdef void stay_awake(self) noexcept nogil:
        cdef Mailbox* box = &self.box
        cdef double bedtime, last = monotonic()
        cdef unsigned spins = 0
        while True:
            if atomic_read(&box.state) == POSTED and atomic_swap_if(&box.state, POSTED, BUSY):
                box.errand(box.context)
                box.state = DONE
                last, spins = monotonic(), 0
            spin(&spins)
            if spins % SPINS_A_YIELD == 0:
                bedtime = last + (AFTERGLOW if atomic_read(&box.is_dismissed) else LINGER)
                if monotonic() > bedtime and atomic_swap_if(&box.state, IDLE, ASLEEP):
                    return
