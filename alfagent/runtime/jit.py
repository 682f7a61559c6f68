"""The one way in which this package compiles a function with Numba."""

import functools
import hashlib
import logging
import pickle
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
from numba.core import caching, compiler, serialize

from alfagent.runtime.compile_cache import CacheEntry

_PACKAGE_FOLDER = Path(__file__).parents[1]
_OWN_IMPORT = re.compile(r"^from alfagent\.?([\w.]*) import (?:\(([^)]*)\)|(.*))", re.MULTILINE)


def kernel[F: Callable[..., object]](function: F) -> F:
    """Compile on first use and cache on disk. Arithmetic stays in the order written."""
    dispatcher = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    dispatcher._cache = _KernelCache(function)
    return cast(F, dispatcher)


class _KernelCache(caching.NullCache):  # type: ignore[misc]
    """Numba's own cache misses changes to code called in other files, and trusts damaged ones."""

    def __init__(self, function: Callable[..., object]) -> None:
        self._name = f"{function.__module__}.{function.__name__}"
        self._file = Path(function.__code__.co_filename)

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        if code := self._entry(signature, context).read():
            return compiler.CompileResult._rebuild(context, *pickle.loads(code))
        _announce_compilation()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        self._entry(signature, result.target_context).write(serialize.dumps(result._reduce()))

    def _entry(self, signature: Any, context: Any) -> CacheEntry:
        machine = (context.codegen().magic_tuple(), sys.version, numba.__version__)
        return CacheEntry(self._name, f"{self._file}{signature}{machine}", _fingerprint(self._file))


@functools.cache
def _announce_compilation() -> None:
    logging.getLogger("alfagent").info("Compiling for this machine. Later runs skip this.")


@functools.cache
def _fingerprint(file: Path) -> bytes:
    """A digest of a module's source and of everything that it imports from this package."""
    files = [file]
    for current in files:
        files += [imported for imported in _own_imports(current) if imported not in files]
    return hashlib.sha256(b"".join(each.read_bytes() for each in files)).digest()


@functools.cache
def _own_imports(file: Path) -> list[Path]:
    files = []
    for module, *names in _OWN_IMPORT.findall(file.read_text(encoding="utf-8")):
        path = _PACKAGE_FOLDER.joinpath(*module.split("."))
        for name in re.findall(r"\w+", " ".join(names)) if path.is_dir() else [""]:
            candidates = (path / name).with_suffix(".py"), path / "__init__.py"
            files += [candidate for candidate in candidates if candidate.is_file()][:1]
    return list(dict.fromkeys(files))
