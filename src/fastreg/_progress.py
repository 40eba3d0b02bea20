"""The progress bar that `verbose` shows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from tqdm.auto import tqdm

from ._kernels import core


@contextmanager
def progress_bar(is_shown: bool, total: int | None, unit: str) -> Iterator[Callable[..., None]]:
    """A function to call after each unit of work, with the figures to show beside the bar as keywords."""
    if not is_shown:  # even a disabled bar starts a thread
        yield lambda count=1, **figures: None
        return
    with tqdm(total=total, unit=unit) as bar:

        def advance(count: int = 1, **figures: float) -> None:
            bar.set_postfix(figures, refresh=False)
            if bar.total:  # an automatic grid may go on further than expected
                bar.total = max(bar.total, bar.n + count)
            bar.update(count)

        yield advance


@contextmanager
def reporting(team: core.Team, verbose: bool | int, total: int | None, unit: str) -> Iterator[None]:
    """Let a team's kernels move a bar."""
    with progress_bar(bool(verbose), total, unit) as advance:
        team.progress = advance if verbose else None
        yield


@contextmanager
def silenced(team: core.Team) -> Iterator[None]:
    """For work that only prepares what the bar counts."""
    progress, team.progress = team.progress, None
    try:
        yield
    finally:
        team.progress = progress
