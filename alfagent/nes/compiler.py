"""Turn a cartridge into machine code: the frame function, and everything that it calls."""

import llvmlite.binding as llvm

from alfagent.nes import bus, execution, ppu
from alfagent.nes.cartridge import NMI_VECTOR, RESET_VECTOR, Cartridge
from alfagent.nes.cpu import INTERRUPT_DISABLE, Cpu
from alfagent.nes.discovery import discover
from alfagent.nes.host import ENTRY_POINT, host_machine
from alfagent.nes.ir import Function, constant_bytes
from alfagent.nes.regions import Region, find_regions

# nes-py's step, which is half a cycle longer than the average video frame.
STEP_CYCLES = 29_781
_NMI_CYCLES = 7


def compile_core(cartridge: Cartridge, *, recompile: bool = True) -> bytes:
    """The core as an object file. Without `recompile` it interprets every instruction."""
    regions = find_regions(discover(cartridge)) if recompile else []
    machine = host_machine()
    module = llvm.parse_assembly(_module_text(cartridge, regions), llvm.create_context())
    module.triple = machine.triple
    module.data_layout = str(machine.target_data)
    module.verify()
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    passes = llvm.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)
    return bytes(machine.emit_object(module))


def _module_text(cartridge: Cartridge, regions: list[Region]) -> str:
    entries = {region.entry.address for region in regions}
    parts = [
        constant_bytes(bus.PROGRAM, cartridge.program),
        constant_bytes(ppu.PATTERNS, cartridge.patterns),
        execution.region_table(entries),
        _frame_function(cartridge),
        ppu.ppu_function(),
        bus.read_port_function(),
        bus.write_port_function(),
        execution.interpreter_function(),
        *(execution.region_function(region, entries) for region in regions),
    ]
    return "\n".join(map(str, parts))


def _frame_function(cartridge: Cartridge) -> Function:
    code = Function(f"void @{ENTRY_POINT}", {"pressed": None})
    state = code.state
    with code.when(state.cycle.equals(0), rarely=True):
        _power_on(code, cartridge)
    state.buttons = state.pressed
    state.step_end += STEP_CYCLES

    again = code.place(code.new_label())
    execution.restore_registers(code)
    # An NMI inside the step pushes to the stack even if its handler starts in the next one.
    with code.when(code.call("run_ppu", code.minimum(state.cycle, state.step_end))):
        execution.save_registers(code, Cpu(code).interrupt(NMI_VECTOR, state.saved_pc))
        state.cycle += _NMI_CYCLES
    with code.when(state.cycle > state.step_end):
        code.emit("ret void")
    state.deadline = code.minimum(state.step_end + 1, ppu.first_cycle_after(state.vblank_dot))
    state.budget = state.deadline - state.cycle
    execution.run_cpu(code, state.saved_pc)
    code.jump(again)
    return code


def _power_on(code: Function, cartridge: Cartridge) -> None:
    state = code.state
    state.cycle = 1
    state.saved_pc = cartridge.read(RESET_VECTOR, 2)
    state.saved_s = 0xFD
    state.saved_nz = 1  # neither negative nor zero
    state.modes = INTERRUPT_DISABLE
    state.strobe = 1
    ppu.Ppu(code).power_on()
