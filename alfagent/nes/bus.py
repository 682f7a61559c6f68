"""The CPU's address space. An access tests only for the devices that it could reach."""

from dataclasses import dataclass
from typing import Self

from alfagent.nes.cartridge import PROGRAM_START
from alfagent.nes.ir import CONSOLE, Function, Int, Value
from alfagent.nes.layout import RAM_SIZE
from alfagent.nes.ppu import Ppu

PROGRAM = "@program"
SPRITE_DMA_PORT = 0x4014

_PPU_START = 0x2000
_PPU_END = 0x4000
_FIRST_CONTROLLER = 0x4016
_SECOND_CONTROLLER = 0x4017
_OPEN_BUS = 0x40
_SPRITE_DMA_CYCLES = 513  # and one more on an odd cycle


@dataclass(frozen=True)
class Address:
    """An address, with the bounds that are known for it at compile time."""

    value: Int
    lowest: int = 0
    highest: int = 0xFFFF

    @classmethod
    def of(cls, value: Int) -> Self:
        return cls(value, value, value) if isinstance(value, int) else cls(value)

    @classmethod
    def in_page(cls, page: int, offset: Int) -> Self:
        return cls(page << 8 | offset & 0xFF, page << 8, page << 8 | 0xFF)

    @classmethod
    def indexed(cls, base: Int, index: Value) -> Self:
        if isinstance(base, int) and base + 0xFF <= 0xFFFF:
            return cls(base + index, base, base + 0xFF)
        return cls(base + index & 0xFFFF)

    @property
    def ram_offset(self) -> Int:
        return self.value if self.highest < RAM_SIZE else self.value & (RAM_SIZE - 1)

    @property
    def inlining(self) -> str:
        """Inlined, a port's code shrinks to the few registers in range, if the range is narrow."""
        return "alwaysinline" if self.highest - self.lowest <= 0xFF else "noinline cold"


class Bus:
    """Emits reads and writes into a function that counts its cycles down in `budget`."""

    def __init__(self, code: Function) -> None:
        self.code = code
        self.state = code.state

    def now(self) -> Value:
        return self.state.deadline - self.state.budget

    def read(self, address: Address) -> Value:
        code, state = self.code, self.state
        if address.highest < _PPU_START:
            return code.load(CONSOLE, address.ram_offset)
        if address.lowest >= PROGRAM_START:
            return code.load(PROGRAM, address.value - PROGRAM_START)
        done = code.new_label()
        if address.highest >= PROGRAM_START:
            with code.when(address.value >= PROGRAM_START):
                state.fetched = self.read(Address(address.value, lowest=PROGRAM_START))
                code.jump(done)
        if address.lowest < _PPU_START:
            with code.when(address.value < _PPU_START):
                state.fetched = code.load(CONSOLE, address.ram_offset)
                code.jump(done)
        state.fetched = self._call_port("read_port", address)
        code.place(done)
        return state.fetched

    def write(self, address: Address, value: Int) -> None:
        code = self.code
        if address.highest < _PPU_START:
            code.store(address.ram_offset, value)
            return
        done = code.new_label()
        if address.lowest < _PPU_START:
            with code.when(address.value < _PPU_START):
                code.store(address.ram_offset, value)
                code.jump(done)
        self.state.budget -= self._call_port("write_port", address, value)
        code.place(done)

    def read_code(self, address: Value) -> Value:
        """Fetch from ROM or else RAM, with no side effects, so that reading ahead is harmless."""
        in_rom = self.code.load(PROGRAM, address & (PROGRAM_START - 1))
        in_ram = self.code.load(CONSOLE, Address(address).ram_offset)
        return self.code.select(address >= PROGRAM_START, in_rom, in_ram)

    def read_word(self, address: Address) -> Value:
        """Read a pointer. As on the 6502, its second byte comes from the same page."""
        following = address.value & 0xFF00 | address.value + 1 & 0xFF
        second = Address(following, address.lowest & 0xFF00, address.highest | 0xFF)
        return self.read(address) | self.read(second) << 8

    def _call_port(self, name: str, address: Address, *values: Int) -> Value:
        return self.code.call(name, self.now(), address.value, *values, attributes=address.inlining)


def read_port_function() -> Function:
    """A read of anything but RAM and ROM. Sound registers and unmapped addresses give 0."""
    code = Function("internal i64 @read_port", {"now": None, "address": 0x10000})
    state, ppu = code.state, Ppu(code)
    with code.when(state.address < _PPU_END):
        ppu.catch_up(state.now)
        ppu.read(state.address & 7)
    with code.when(state.address.equals(_FIRST_CONTROLLER)):
        with code.when(state.strobe):
            code.give(state.buttons & 1 | _OPEN_BUS)
        unread = state.unread_buttons
        state.unread_buttons = unread >> 1
        code.give(unread & 1 | _OPEN_BUS)
    code.give(code.select(state.address.equals(_SECOND_CONTROLLER), _OPEN_BUS, 0))
    return code


def write_port_function() -> Function:
    """A write to anything but RAM. It returns the cycles for which the CPU is stalled."""
    code = Function("internal i64 @write_port", {"now": None, "address": 0x10000, "value": 0x100})
    state, ppu = code.state, Ppu(code)
    with code.when(state.address < _PPU_END):
        ppu.catch_up(state.now)
        ppu.write(state.address & 7, state.value)
    with code.when(state.address.equals(SPRITE_DMA_PORT)):
        ppu.catch_up(state.now)
        ppu.copy_sprites(state.value << 8 & (RAM_SIZE - 1))
        code.give(_SPRITE_DMA_CYCLES + (state.now & 1))
    with code.when(state.address.equals(_FIRST_CONTROLLER)):
        state.strobe = state.value & 1
        state.unread_buttons = state.buttons
    code.give(0)
    return code
