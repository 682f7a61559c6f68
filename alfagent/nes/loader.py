"""Compile a ROM's core once for each machine, and load it once for each process."""

import hashlib
import logging
import os
import threading
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import platformdirs

ENTRY_POINT = "run_frame"
_CHECKSUM_SIZE = hashlib.sha256().digest_size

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
    """Map a compiled core into this process for good and return its entry point."""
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


def host_machine() -> Any:
    """LLVM's code generator for this computer."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    triple, cpu, features = _host()
    return llvm.Target.from_triple(triple).create_target_machine(
        cpu=cpu, features=features, opt=2, reloc="pic", codemodel="small", jit=True
    )


def _host() -> tuple[str, str, str]:
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list them on every system.
        features = ""
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features


def _object_code(rom: Path) -> bytes:
    image = rom.read_bytes()
    path = _cache_folder() / f"core-{_cache_key(image)}.bin"
    if object_code := _read_cached(path):
        return object_code

    from alfagent.nes.cartridge import Cartridge
    from alfagent.nes.compiler import compile_core

    cartridge = Cartridge.parse(image)
    _logger.info("Compiling %s for this machine. This happens once and takes about 10 s.", rom.name)
    object_code = compile_core(cartridge)
    _write_cached(path, object_code)
    return object_code


def _cache_folder() -> Path:
    return Path(os.environ.get("ALFAGENT_CACHE_DIR") or platformdirs.user_cache_path("alfagent"))


def _cache_key(image: bytes) -> str:
    key = hashlib.sha256(image)
    key.update(repr((_host(), llvmlite.__version__)).encode())
    for source in sorted(Path(__file__).parent.glob("*.py")):
        key.update(source.read_bytes())
    return key.hexdigest()[:32]


def _checksum(path: Path, object_code: bytes) -> bytes:
    # With the name in it, a sound file that was built for another key fails too.
    return hashlib.sha256(path.name.encode() + object_code).digest()


def _read_cached(path: Path) -> bytes | None:
    try:
        content = path.read_bytes()
    except OSError:
        return None
    checksum, object_code = content[:_CHECKSUM_SIZE], content[_CHECKSUM_SIZE:]
    return object_code if checksum == _checksum(path, object_code) else None


def _write_cached(path: Path, object_code: bytes) -> None:
    draft = path.with_suffix(f".{uuid.uuid4().hex}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(_checksum(path, object_code) + object_code)
        draft.replace(path)
    except OSError as error:
        _logger.warning(
            "Cannot cache the compiled NES core (%s), so every process will compile it again. "
            "Set ALFAGENT_CACHE_DIR to a writable folder.",
            error,
        )
    finally:
        with suppress(OSError):
            draft.unlink()
