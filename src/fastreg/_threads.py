"""The one thread budget: a call may use as many threads as BLAS may, and holds BLAS to one while it does."""

import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache

from threadpoolctl import ThreadpoolController

from ._kernels import core

SMALL_JOB = 10_000  # numbers read; below this, limiting BLAS would take longer than the job

_lock = threading.Lock()


def _renew_lock() -> None:
    global _lock
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(after_in_child=_renew_lock)


@cache
def blas_libraries() -> ThreadpoolController:
    """The loaded BLAS libraries. Finding them takes milliseconds."""
    return ThreadpoolController().select(user_api="blas")


def thread_budget() -> int:
    """What BLAS is allowed now, which reflects joblib, the user's own limits and any concurrent fit."""
    return min((library.num_threads or 1 for library in blas_libraries().lib_controllers), default=1)


def thread_team(size_of_job: int) -> AbstractContextManager[core.Team]:
    """The threads for a job that reads this many numbers."""
    return nullcontext(core.Team()) if size_of_job < SMALL_JOB else _full_team()


@contextmanager
def _full_team() -> Iterator[core.Team]:
    with ExitStack() as stack:
        with _lock:
            size = thread_budget()
            if size > 1:
                stack.enter_context(blas_libraries().limit(limits=1))
                if thread_budget() > 1:  # the limit did not take: leave the cores to BLAS's own threads
                    size = 1
        helpers = stack.enter_context(ThreadPoolExecutor(size - 1, "fastreg", _limit_helper)) if size > 1 else None
        yield core.Team(size, helpers)


def _limit_helper() -> None:
    """Some libraries keep a limit for each thread. This one ends before the caller's limit is lifted."""
    for library in blas_libraries().lib_controllers:
        if library.num_threads != 1:
            library.set_num_threads(1)
