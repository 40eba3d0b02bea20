"""What the processor can run. Compiled for the baseline, so it is safe to import anywhere."""

cdef extern from *:
    """
    #if defined(__x86_64__) && defined(__GNUC__) && !defined(_WIN32)
    #define HAS(feature) (__builtin_cpu_supports(feature) != 0)
    #else
    #define HAS(feature) 0
    #endif
    #define RUNS_V3 (HAS("avx2") && HAS("fma") && HAS("bmi") && HAS("bmi2"))
    #define RUNS_V4 (RUNS_V3 && HAS("avx512f") && HAS("avx512bw") && HAS("avx512cd") && HAS("avx512dq") \\
                     && HAS("avx512vl"))
    """
    bint RUNS_V3, RUNS_V4


def supported_builds():
    """The names of the kernel builds that this processor runs, fastest first."""
    return [name for name, runs in (("v4", RUNS_V4), ("v3", RUNS_V3), ("baseline", True)) if runs]
