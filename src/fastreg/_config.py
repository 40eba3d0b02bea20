"""What a bug report or a benchmark needs to say about its installation."""

import platform
from importlib.metadata import version

from ._kernels import AVAILABLE_BUILDS, BUILD
from ._threads import blas_libraries, thread_budget


def show_config() -> None:
    """Print the kernel build in use, the BLAS libraries, the number of threads and the versions."""
    lines = {
        "fastreg": version("fastreg"),
        "kernel build": f"{BUILD} (available: {', '.join(AVAILABLE_BUILDS)})",
        "threads": thread_budget(),
        "BLAS": "; ".join(
            f"{info['internal_api']} {info['version']} ({info.get('architecture')})" for info in blas_libraries().info()
        )
        or "none that threadpoolctl knows",
        "python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
    } | {name: version(name) for name in ("numpy", "scipy", "scikit-learn", "threadpoolctl", "narwhals")}
    for name, value in lines.items():
        print(f"{name:>13}: {value}")
