"""The one way kernels are compiled."""

from collections.abc import Callable
from typing import Any

import numba

# Sums may be reordered so that they vectorise, but infinities and NaN keep their meaning. Kernels are serial: numba's
# threading layers abort after a fork, and change torch's thread count.
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, cached on disk where a folder is writable.

    The cache notices edits only in the kernel's own file, so kernels that call each other share a file.
    """
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:
        return numba.njit(**_OPTIONS)(function)
