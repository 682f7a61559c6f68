"""The decorator with which this package compiles functions with Numba.

Numba's cache notices a change only in the file that defines a function, although the compiled code
includes callees and constants from other files. So the cache folder is keyed by a hash of the
whole package's source.
"""

import functools
import logging
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, cast

import llvmlite.binding as llvm
import numba
from numba.core import event

from alfagent.runtime.compile_cache import numba_folder, source_digest

_config_lock = threading.Lock()


def kernel[F: Callable[..., object]](function: F) -> F:
    """Compile on first use, without the GIL or fast-math reordering, and cache on disk."""
    njit = functools.partial(numba.njit, function, nogil=True, error_model="numpy")
    if folder := _folder():
        # Numba raises RuntimeError if it cannot write there, or the function has no source file.
        with suppress(RuntimeError), _caching_in(folder):
            return cast(F, njit(cache=True))
    return cast(F, njit())


@functools.cache
def _folder() -> Path | None:
    package = Path(__file__).parents[1]
    platform = (sys.version, numba.__version__, llvm.get_host_cpu_name())
    return numba_folder(repr((package, source_digest(package), platform)))


@contextmanager
def _caching_in(folder: Path) -> Iterator[None]:
    """Numba reads these settings when it decorates a function, so other code is not affected."""
    config = numba.config
    with _config_lock:
        before = config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES
        # The other locators fall back to folders that are not keyed by the source.
        config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES = str(folder), "UserProvidedCacheLocator"
        try:
            yield
        finally:
            config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES = before


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the delay the first time that one of our functions is not in the cache."""

    shown = False

    def on_start(self, started: Any) -> None:
        if not self.shown and str(started.data["dispatcher"].__module__).startswith("alfagent."):
            self.shown = True
            logging.getLogger("alfagent").info("Compiling for this machine. Later runs skip this.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
