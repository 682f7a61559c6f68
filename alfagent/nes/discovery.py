"""Find a ROM's code. What is missed runs in the interpreter, so this affects speed only."""

from collections import deque
from dataclasses import dataclass

from alfagent.nes.cartridge import NMI_VECTOR, PROGRAM_START, RESET_VECTOR, Cartridge
from alfagent.nes.cpu import take_branch
from alfagent.nes.opcodes import OPCODES, Mode, Opcode

# A routine that starts so pops its return address, to jump through a table placed after the call.
_DISPATCHER_OPENING = ("ASL", "TAY", "PLA")


@dataclass(frozen=True)
class Instruction:
    address: int
    opcode: Opcode
    operand: int

    @property
    def following(self) -> int:
        return self.address + self.opcode.size & 0xFFFF

    @property
    def is_call(self) -> bool:
        return self.opcode.operation == "JSR"

    @property
    def targets(self) -> tuple[int, ...]:
        """The addresses that can run next, as far as the instruction itself names them."""
        if self.opcode.mode is Mode.RELATIVE:
            return take_branch(self.following, self.operand)[0], self.following
        if self.opcode.mode is Mode.INDIRECT or self.opcode.operation in ("RTS", "RTI", "BRK"):
            return ()
        return (self.operand if self.opcode.operation in ("JMP", "JSR") else self.following,)


@dataclass(frozen=True)
class Program:
    instructions: dict[int, Instruction]
    entries: set[int]  # reached through a vector or a jump table


def decode(cartridge: Cartridge, address: int) -> Instruction | None:
    opcode = OPCODES.get(cartridge.read(address, 1)) if address >= PROGRAM_START else None
    if opcode is None or address + opcode.size > 0x10000:
        return None
    return Instruction(address, opcode, cartridge.read(address + 1, opcode.mode.operand_size))


def discover(cartridge: Cartridge) -> Program:
    """Follow the reset and NMI vectors through every branch, call and jump table."""
    program = Program({}, set())
    pointers = deque([RESET_VECTOR, NMI_VECTOR])
    # Tables do not state their length. Taking one word from each in turn finds the code that
    # comes after a table before that code can be mistaken for more of it.
    while pointers:
        pointer = pointers.popleft()
        entry = cartridge.read(pointer, 2)
        if pointer in program.instructions or decode(cartridge, entry) is None:
            continue
        program.entries.add(entry)
        pointers.extend(_explore(cartridge, entry, program.instructions))
        if pointer < NMI_VECTOR:
            pointers.append(pointer + 2)
    return program


def _explore(cartridge: Cartridge, entry: int, found: dict[int, Instruction]) -> list[int]:
    """Add the code that an entry leads to, and return the jump tables met on the way."""
    tables = []
    pending = [entry]
    while pending:
        address = pending.pop()
        if address in found or (instruction := decode(cartridge, address)) is None:
            continue
        found[address] = instruction
        pending.extend(instruction.targets)
        if instruction.is_call and _is_dispatcher(cartridge, instruction.operand):
            tables.append(instruction.following)
        elif instruction.is_call:
            pending.append(instruction.following)
    return tables


def _is_dispatcher(cartridge: Cartridge, address: int) -> bool:
    for operation in _DISPATCHER_OPENING:
        instruction = decode(cartridge, address)
        if instruction is None or instruction.opcode.operation != operation:
            return False
        address = instruction.following
    return True
