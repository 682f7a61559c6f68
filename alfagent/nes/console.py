"""A console, and the call from Numba into the compiled core that advances it."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from alfagent.nes.layout import CONSOLE_SIZE
from alfagent.runtime.jit import kernel

# RAM first, then the rest of the machine. It holds no pointers, so a copy is a snapshot.
type Console = NDArray[np.uint8]


def new_console() -> Console:
    """A console that switches itself on with its first frame."""
    return np.zeros(CONSOLE_SIZE, np.uint8)


@intrinsic  # type: ignore[untyped-decorator]
def _call_core(_typing_context: Any, core: Any, console: Any, buttons: Any) -> Any:
    # The address is an argument and not a linked symbol, which keeps callers cacheable.
    writable_bytes = types.uint8[::1]
    if console != writable_bytes:
        return None

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        address, array, pressed = arguments
        data = context.make_array(writable_bytes)(context, builder, array).data
        frame = ir.FunctionType(ir.VoidType(), [data.type, pressed.type])
        builder.call(builder.inttoptr(address, frame.as_pointer()), [data, pressed])
        return context.get_dummy_value()

    return types.void(types.intp, writable_bytes, types.int64), generate


@kernel
def run_frame(core: int, console: Console, buttons: int) -> None:
    """Advance as nes-py's `_frame_advance` does. Bytes past `CONSOLE_SIZE` are left alone."""
    if console.size < CONSOLE_SIZE:
        raise ValueError("the array is too short to hold a console")
    _call_core(core, console, buttons)
