"""A cartridge of random 6502 code, which reaches the opcodes and timings that no game does."""

import random
from pathlib import Path

import pytest

from alfagent.nes.cartridge import HEADER, NMI_VECTOR, PROGRAM_START
from alfagent.nes.opcodes import OPCODES, Mode, Opcode

CODES = {(opcode.operation, opcode.mode): code for code, opcode in OPCODES.items()}
NEED_A_PARTNER = {"JMP", "JSR", "RTS", "RTI", "PHA", "PHP", "PLA", "PLP", "TXS", "BRK"}


class RandomProgram:
    def __init__(self, seed: int) -> None:
        self.rng = random.Random(seed)
        self.code = bytearray()

    @property
    def here(self) -> int:
        return PROGRAM_START + len(self.code)

    def add(self, operation: str, mode: Mode = Mode.IMPLIED, operand: int = 0) -> None:
        self.code += bytes([CODES[operation, mode]]) + operand.to_bytes(mode.operand_size, "little")

    def store(self, address: int, value: int) -> None:
        self.add("LDA", Mode.IMMEDIATE, value)
        self.add("STA", Mode.ABSOLUTE, address)

    def store_pointer(self, low: int, high: int, target: int) -> None:
        self.store(low, target & 0xFF)
        self.store(high, target >> 8)

    def add_random(self, opcode: Opcode) -> None:
        """One instruction, with operands that keep it off the stack, then a record of the flags."""
        operand = self.rng.randrange(0x100)
        in_ram = self.rng.randrange(0x200, 0x700) + self.rng.choice([0, 0, 0x800, 0x1800])
        address = self.rng.choice([in_ram, in_ram, self.rng.randrange(0x8000, 0x10000), 0xFFF0])
        if opcode.mode is Mode.RELATIVE:
            self.add(opcode.operation, opcode.mode, 2)
            self.add("INC", Mode.ZERO_PAGE, operand)
            return
        if opcode.mode in (Mode.INDIRECT_X, Mode.INDIRECT_Y):
            index = self.rng.randrange(0x100) if opcode.mode is Mode.INDIRECT_X else 0
            self.add("LDX", Mode.IMMEDIATE, index)
            self.store_pointer(operand + index & 0xFF, operand + index + 1 & 0xFF, address)
        self.add(opcode.operation, opcode.mode, (0, operand, address)[opcode.mode.operand_size])
        if self.rng.random() < 0.5:
            for operation in ("PHA", "PHP", "PLA"):
                self.add(operation)
            self.add("STA", Mode.ABSOLUTE, in_ram)
            self.add("PLA")

    def add_control_flow(self) -> None:
        # A pointer that ends a page takes its second byte from the start of that page.
        self.store_pointer(0x02FF, 0x0200, self.here + 13)
        self.add("JMP", Mode.INDIRECT, 0x02FF)
        for operation in ("BRK", "NOP", "PHA", "PLP", "TSX", "TXS"):
            self.add(operation)
        # A subroutine that moves its return address past the next instruction.
        self.add("JSR", Mode.ABSOLUTE, self.here + 7)
        self.add("INY")
        self.add("JMP", Mode.ABSOLUTE, self.here + 8)
        self.add("TSX")
        self.add("INC", Mode.ABSOLUTE_X, 0x0101)
        self.add("RTS")

    def add_port_accesses(self) -> None:
        self.add("LDX", Mode.IMMEDIATE, 0x14)
        self.add("LDA", Mode.IMMEDIATE, 2)
        self.add("STA", Mode.ABSOLUTE_X, 0x4000)  # a sprite DMA that cannot be foreseen
        self.store(0x4016, 1)
        self.store(0x4016, 0)
        for port in (0x4016, 0x4016, 0x4017, 0x4015, 0x2002, 0x3FFA):
            self.add("ADC", Mode.ABSOLUTE, port)
        self.add("STA", Mode.ZERO_PAGE, 0)

    def image(self) -> bytes:
        handler = self.here
        self.add("INC", Mode.ZERO_PAGE, 1)
        self.add("RTI")
        opcodes = [each for each in OPCODES.values() if each.operation not in NEED_A_PARTNER] * 2
        self.rng.shuffle(opcodes)
        routines = []
        while opcodes:
            routines.append(self.here)
            for _ in range(min(len(opcodes), self.rng.randrange(1, 30))):
                self.add_random(opcodes.pop())
            self.add("RTS")
        reset = self.here
        self.store(0x2000, 0x80)
        for routine in routines:
            self.add("JSR", Mode.ABSOLUTE, routine)
        self.add_control_flow()
        self.add_port_accesses()
        self.add("JMP", Mode.ABSOLUTE, reset)
        self.code += self.rng.randbytes(NMI_VECTOR - self.here)
        vectors = b"".join(each.to_bytes(2, "little") for each in (handler, reset, handler))
        return HEADER.ljust(16, b"\0") + self.code + vectors + bytes(0x2000)


@pytest.fixture(scope="session")
def random_rom(tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("rom") / "random.nes"
    path.write_bytes(RandomProgram(seed=0).image())
    return path
