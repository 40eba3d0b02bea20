"""The one thread budget: a call may use as many threads as BLAS may, and holds BLAS to one while it does."""

import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from ._kernels import core

SMALL_JOB = 10_000  # numbers read; below this, limiting BLAS would take longer than the job

_lock = threading.Lock()


def _forget_threads() -> None:
    global _lock
    _lock = threading.Lock()
    _helpers.cache_clear()


if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(after_in_child=_forget_threads)


@cache
def blas_libraries() -> ThreadpoolController:
    """The loaded BLAS libraries. Finding them takes milliseconds."""
    return ThreadpoolController().select(user_api="blas")


def thread_budget() -> int:
    """What BLAS is allowed now, which reflects joblib, the user's own limits and any concurrent fit."""
    return min((library.num_threads or 1 for library in blas_libraries().lib_controllers), default=1)


def thread_team(size_of_job: int, kernels: Any = core) -> AbstractContextManager[Any]:
    """The threads for a job that reads this many numbers, as a `Team` of the module of kernels that will do it."""
    return nullcontext(kernels.Team()) if size_of_job < SMALL_JOB else _full_team(kernels)


@contextmanager
def _full_team(kernels: Any) -> Iterator[Any]:
    with ExitStack() as stack:
        with _lock:
            size = thread_budget()
            if size > 1:
                stack.enter_context(blas_libraries().limit(limits=1))
                if thread_budget() > 1:  # the limit did not take: leave the cores to BLAS's own threads
                    size = 1
            team = kernels.Team(size, _helpers(size - 1) if size > 1 else None)
        stack.callback(team.dismiss)
        yield team


@cache
def _helpers(count: int) -> ThreadPoolExecutor:
    """Threads that sleep between calls. Ask while BLAS is held to one thread."""
    everyone = threading.Barrier(count)

    def limit_own_blas(_: int) -> None:  # some libraries keep a limit for each thread
        everyone.wait()
        for library in blas_libraries().lib_controllers:
            if library.num_threads != 1:
                library.set_num_threads(1)

    executor = ThreadPoolExecutor(count, "fastreg")
    try:
        list(executor.map(limit_own_blas, range(count)))
    finally:
        everyone.abort()
    return executor
