"""The compiled kernels: `core` is the fastest build that this processor runs, or the one in FASTREG_BUILD."""

import os
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np

from .cpu import supported_builds

AVAILABLE_BUILDS = [name for name in supported_builds() if find_spec(f"{__name__}.core_{name}")]
BUILD = os.environ.get("FASTREG_BUILD") or AVAILABLE_BUILDS[0]
if BUILD not in AVAILABLE_BUILDS:
    raise ImportError(f"FASTREG_BUILD is {BUILD!r}, but this processor and installation offer {AVAILABLE_BUILDS}.")

if TYPE_CHECKING:
    from . import core as core
else:
    core = import_module(f"{__name__}.core_{BUILD}")


@cache
def network_kernels(dtype: np.dtype[Any]) -> Any:
    """The same build of the network's kernels, for float32 or float64. `network.pyi` describes the module."""
    return import_module(f"{__name__}.network_{dtype.name}_{BUILD}")
