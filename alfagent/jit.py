"""The one way in which this package compiles a function with Numba."""

from collections.abc import Callable
from typing import cast

import numba


def kernel[F: Callable[..., object]](function: F) -> F:
    """Compile on first use and cache on disk. Arithmetic stays in the order written."""
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
