"""The one thread budget: a call may use as many threads as BLAS may, and holds BLAS to one while it does."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from contextvars import copy_context
from functools import cache
from numbers import Integral
from queue import SimpleQueue
from typing import Any

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from ._kernels import core

SMALL_JOB = 10_000  # numbers read; below this, limiting BLAS would take longer than the job


_lock = threading.RLock()


def _forget_threads() -> None:
    global _lock
    _lock = threading.RLock()
    _helper.cache_clear()
    _executor.cache_clear()


if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(after_in_child=_forget_threads)


@cache
def blas_libraries() -> ThreadpoolController:
    """The loaded BLAS libraries. Finding them takes milliseconds."""
    return ThreadpoolController().select(user_api="blas")


def thread_budget() -> int:
    """What BLAS is allowed now, which reflects joblib, the user's own limits and any concurrent fit."""
    return min((library.num_threads or 1 for library in blas_libraries().lib_controllers), default=1)


def thread_team(size_of_job: int, kernels: Any = core, n_jobs: int | None = None) -> AbstractContextManager[Any]:
    """The threads for a job that reads this many numbers, as a `Team` of the module of kernels that will do it.

    `n_jobs` overrides the budget, and counts as in joblib: -1 is every core.
    """
    if n_jobs is not None and not (isinstance(n_jobs, Integral) and n_jobs != 0):
        raise ValueError(f"n_jobs must be None or a non-zero integer, but is {n_jobs!r}.")
    return kernels.Team() if size_of_job < SMALL_JOB else _FullTeam(kernels, n_jobs)


class _FullTeam(AbstractContextManager[Any]):
    """Small jobs pay for every call here, so it sets the limits itself rather than through `ThreadpoolController`."""

    def __init__(self, kernels: Any, n_jobs: int | None) -> None:
        self.kernels, self.n_jobs = kernels, n_jobs
        self.team: Any = None

    def __enter__(self) -> Any:
        with _lock:
            self.limits = {library: library.num_threads or 1 for library in blas_libraries().lib_controllers}
            budget, n_jobs = min(self.limits.values(), default=1), self.n_jobs
            size = budget if n_jobs is None else int(n_jobs if n_jobs > 0 else max(1, cpu_count() + 1 + n_jobs))
            self.limits = self.limits if budget > 1 else {}
            try:
                for library in self.limits:
                    library.set_num_threads(1)
                if budget > 1 and thread_budget() > 1:  # the limit did not take: leave the cores to BLAS's own threads
                    size = 1
                if size > 1:
                    _executor(size - 1)  # now, while no other call can lift BLAS's limit
                self.team = self.kernels.Team(tuple(map(_helper, range(1, size))))
            except BaseException:
                self.__exit__()
                raise
        return self.team

    def __exit__(self, *_: object) -> None:
        if self.team is not None:
            self.team.dismiss()
        with _lock:
            for library, limit in self.limits.items():
                library.set_num_threads(limit)


def share[Item, Result](
    team: core.Team, function: Callable[[Item, core.Team], Result], items: Sequence[Item]
) -> list[Result]:
    """[function(item, team) for item in items], with each of the team's threads as a team of its own."""
    if team.size == 1 or len(items) == 1:
        return [function(item, team) for item in items]
    waiting, results = SimpleQueue[int](), {}
    soloists = [core.Team() for _ in range(team.size)]
    for index in [*range(len(items)), *[-1] * team.size]:
        waiting.put(index)
    for soloist in soloists:
        soloist.progress = team.progress
    failures: list[BaseException] = []

    def work(soloist: core.Team) -> None:
        while not failures and (index := waiting.get()) >= 0:
            results[index] = function(items[index], soloist)

    team.dismiss()
    team.is_lent = True
    futures = [_executor(team.size - 1).submit(copy_context().run, work, soloist) for soloist in soloists[1:]]
    try:
        work(soloists[0])
        for future in futures:
            future.result()
    except BaseException as error:
        failures.append(error)
        for soloist in soloists:
            soloist.stop(CancelledError())
        wait(futures)
        raise
    finally:
        team.is_lent = False
    return [results[index] for index in range(len(items))]


def _limit_own_blas() -> None:
    """Some libraries keep a limit for each thread. Call this while BLAS is held to one thread."""
    for library in blas_libraries().lib_controllers:
        if library.num_threads != 1:
            library.set_num_threads(1)


@cache
def _helper(number: int) -> int:
    """The address of a thread for the kernels, which sleeps between calls."""
    helper, is_ready = core.Helper(), threading.Event()

    def serve() -> None:
        try:
            _limit_own_blas()
        finally:
            is_ready.set()
        helper.serve()

    threading.Thread(target=serve, name=f"fastreg helper {number}", daemon=True).start()
    is_ready.wait()
    return helper.address


@cache
def _executor(count: int) -> ThreadPoolExecutor:
    """Threads for Python's work."""
    everyone = threading.Barrier(count)

    def prepare(_: int) -> None:
        everyone.wait()
        _limit_own_blas()

    executor = ThreadPoolExecutor(count, "fastreg")
    try:
        list(executor.map(prepare, range(count)))
    finally:
        everyone.abort()
    return executor
