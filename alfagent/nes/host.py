"""The LLVM target that a core is compiled for, and the symbol of its entry point."""

from typing import Any

import llvmlite.binding as llvm

ENTRY_POINT = "run_frame"


def host_machine() -> Any:
    """LLVM's code generator for this computer."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    triple, cpu, features = describe_host()
    return llvm.Target.from_triple(triple).create_target_machine(
        cpu=cpu, features=features, opt=2, reloc="pic", codemodel="small", jit=True
    )


def describe_host() -> tuple[str, str, str]:
    """The target triple, the CPU's name and its features."""
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list them on every system.
        features = ""
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features
