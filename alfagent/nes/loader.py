"""Compile a ROM's core once for each machine, and load it once for each process."""

import logging
import threading
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from alfagent.nes.host import ENTRY_POINT, describe_host, host_machine
from alfagent.runtime.compile_cache import CacheEntry, source_digest

_logger = logging.getLogger("alfagent")
_lock = threading.Lock()
_cores: dict[Path, int] = {}
_engines: list[Any] = []  # An engine frees its code when it is collected.


class CoreUnavailableError(RuntimeError):
    """The headless core cannot be built for this ROM on this machine."""


def load_core(rom: Path) -> int:
    """The address of the ROM's compiled frame function, valid in this process only."""
    with _lock:
        if rom not in _cores:
            try:
                _cores[rom] = link(_object_code(rom))
            except Exception as error:
                raise CoreUnavailableError(
                    f"cannot build the headless NES core for {rom.name}: {error}"
                ) from error
        return _cores[rom]


def link(object_code: bytes) -> int:
    """Map a compiled core into this process until it exits, and return its entry point."""
    llvm.check_jit_execution()
    # llvmlite's memory manager keeps code and tables within reach of relative addresses.
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), host_machine(), use_lmm=True)
    engine.add_object_file(llvm.ObjectFileRef.from_data(object_code))
    engine.finalize_object()
    address: int = engine.get_function_address(ENTRY_POINT)
    if not address:
        raise RuntimeError("the compiled code has no entry point")
    _engines.append(engine)
    return address


def _object_code(rom: Path) -> bytes:
    image = rom.read_bytes()
    generator = source_digest(Path(__file__).parent)
    entry = CacheEntry("core", repr((image, describe_host(), llvmlite.__version__)), generator)
    if object_code := entry.read():
        return object_code

    from alfagent.nes.cartridge import Cartridge
    from alfagent.nes.compiler import compile_core

    cartridge = Cartridge.parse(image)
    _logger.info("Compiling %s for this machine. This happens once and takes about 10 s.", rom.name)
    entry.write(object_code := compile_core(cartridge))
    return object_code
