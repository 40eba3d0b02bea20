"""Warnings that point at the caller's own line, however deep they start."""

import inspect
import warnings
from itertools import takewhile
from traceback import walk_stack


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(inspect.currentframe()))
    depth = len(list(takewhile(lambda name: name.startswith("fastreg."), modules)))
    warnings.warn(message, category, stacklevel=depth + 1)
