"""The two ways in which 6502 code runs: recompiled regions and a single-step interpreter.

Both are functions of the same parameters that end by jumping to one another, so the 6502's
registers stay in the host's. `budget` counts the cycles left before the CPU must stop. A region
runs only if all of it fits; otherwise the interpreter takes over and stops on the exact
instruction.
"""

from collections.abc import Collection
from functools import partial

from alfagent.nes.bus import Bus
from alfagent.nes.cpu import Cpu
from alfagent.nes.ir import Function, Int, Value, argument_list
from alfagent.nes.opcodes import OPCODES
from alfagent.nes.ppu import first_cycle_after
from alfagent.nes.regions import Region, Site, Step, WaitLoop

# Each with the bound that it stays below.
REGISTERS = {"a": 0x100, "x": 0x100, "y": 0x100, "s": 0x100, "nz": 0x200, "carry": 2}

_INTERPRETER = "@interpret"
_ADDRESSES = 0x10000


def _region_name(address: int) -> str:
    return f"@region_{address:04x}"


def _new_function(name: str) -> Function:
    # GHC's convention passes everything in registers and saves none of them.
    parameters = {"budget": None, **REGISTERS, "pc": None}
    return Function(f"internal ghccc void {name}", parameters, "noinline")


def _call(code: Function, callee: str | Value, pc: Int | None = None) -> str:
    """Only the interpreter reads `pc`; a region knows its own address."""
    arguments = argument_list(getattr(code.state, name) for name in ("budget", *REGISTERS))
    return f"call ghccc void {callee}({arguments}, i64 {'poison' if pc is None else f'{pc:d}'})"


def _hand_over(code: Function, callee: str | Value, pc: Int | None = None) -> None:
    code.emit(f"musttail {_call(code, callee, pc)}")
    code.emit("ret void")


def _code_at(code: Function, pc: Int) -> Value:
    slot = code.assign(f"getelementptr inbounds ptr, ptr @regions, i64 {pc:d}")
    region = code.assign(f"load ptr, ptr {slot}")
    missing = code.assign(f"icmp eq ptr {region}, null")
    return code.assign(f"select i1 {missing}, ptr {_INTERPRETER}, ptr {region}")


def run_cpu(code: Function, pc: Value) -> None:
    """Run from `pc` until the budget is spent and the registers are saved in the console."""
    code.emit(_call(code, _code_at(code, pc), pc))


def save_registers(code: Function, pc: Int) -> None:
    for name in REGISTERS:
        setattr(code.state, f"saved_{name}", getattr(code.state, name))
    code.state.saved_pc = pc


def restore_registers(code: Function) -> None:
    for name in REGISTERS:
        setattr(code.state, name, getattr(code.state, f"saved_{name}"))


def region_table(entries: Collection[int]) -> str:
    """The region that starts at each address, for returns and indirect jumps."""
    slots = (
        f"ptr {_region_name(address) if address in entries else 'null'}"
        for address in range(_ADDRESSES)
    )
    return f"@regions = private constant [{_ADDRESSES} x ptr] [{', '.join(slots)}]"


def interpreter_function() -> Function:
    code = _new_function(_INTERPRETER)
    cpu, state = Cpu(code), code.state
    with code.when(state.budget <= 0):
        save_registers(code, state.pc)
        state.cycle = cpu.bus.now()
        code.emit("ret void")

    def fetch(offset: int) -> Value:
        return cpu.bus.read_code(state.pc + offset & 0xFFFF)

    def go_to(target: Int) -> None:
        _hand_over(code, _code_at(code, target), target)

    first, word = fetch(0), fetch(1) | fetch(2) << 8
    for byte in code.cases(first, OPCODES):
        opcode = OPCODES[byte]
        operand = word & (1 << 8 * opcode.mode.operand_size) - 1
        cpu.execute(opcode, operand, state.pc + opcode.size & 0xFFFF, go_to)
    state.budget -= 1  # An undefined opcode is skipped.
    go_to(state.pc + 1 & 0xFFFF)
    return code


def region_function(region: Region, entries: Collection[int]) -> Function:
    code = _new_function(_region_name(region.entry.address))
    cpu, state = Cpu(code), code.state
    labels = {site: code.new_label() for site in region.steps}
    checks, wait = region.budget_checks(), region.wait_loop()

    def continue_at(site: Site) -> None:
        if site in labels:
            code.jump(labels[site])
        elif site.address in entries:
            _hand_over(code, _region_name(site.address))
        else:
            _hand_over(code, _INTERPRETER, site.address)

    def go_to(step: Step, target: Int) -> None:
        if isinstance(target, int):
            if wait and step.instruction is wait.last and target == region.entry.address:
                _skip_waiting(code, wait)
            continue_at(next(site for site in step.successors if site.address == target))
            return
        # An inlined subroutine returns to its caller, unless it has tampered with the stack.
        for site in step.successors:
            with code.when(target.differs(site.address), rarely=True):
                _hand_over(code, _INTERPRETER, target)
            continue_at(site)
        _hand_over(code, _code_at(code, target), target)

    for site, step in region.steps.items():
        code.place(labels[site])
        if site in checks:
            with code.when(state.budget < checks[site], rarely=True):
                _hand_over(code, _INTERPRETER, site.address)
        instruction = step.instruction
        cpu.execute(
            instruction.opcode, instruction.operand, instruction.following, partial(go_to, step)
        )
    return code


def _skip_waiting(code: Function, loop: WaitLoop) -> None:
    """Pay for every whole turn of a wait loop before the next event, without running them."""
    state = code.state
    idle = state.budget
    if loop.polls:
        idle = code.minimum(idle, first_cycle_after(state.event_dot) - Bus(code).now())
    state.budget -= code.maximum(idle, 0) // loop.cycles * loop.cycles
