"""The picture processor, reduced to what the CPU can observe: its flags and their timing.

It runs lazily. Nothing happens until the CPU touches a register or reaches vblank, and then the
few events of a frame that have fallen due are replayed.

Sprite 0 is tested against real background pixels, because a frame in which the game lags is
drawn with the status bar scrolled away, and one that starts late is drawn lower. The test covers
a status-bar split only: an unflipped 8 by 8 sprite over one row of tiles, with no vertical scroll.
"""

from enum import IntEnum

from alfagent.nes.ir import CONSOLE, Function, Int, Value
from alfagent.nes.layout import TILE_ROW_OFFSET, TILE_ROW_SIZE

PATTERNS = "@patterns"
STATUS_PORT = 0x2002
VBLANK_FLAG = 0x80
DOTS_PER_CYCLE = 3

_HIT_FLAG = 0x40
_RENDERING = 0x18  # background and sprites, in the mask register
_SPLIT_ROW = 3
_SPLIT_LINE = 8 * _SPLIT_ROW
_NEXT_LINE_DOT = 257
_LINE_DOTS = 341
_PRE_RENDER_LINE = -1
_VBLANK_LINE = 241
_FRAME_DOTS = 262 * _LINE_DOTS


class Event(IntEnum):
    """What happens in a frame, in order."""

    CLEAR_FLAGS = 0
    END_PRE_RENDER = 1
    END_BLANK_LINE = 2
    FIND_HIT = 3
    HIT = 4
    VBLANK = 5


def first_cycle_after(dot: Value) -> Value:
    """The first CPU cycle that sees what happened on a dot."""
    return (dot + (DOTS_PER_CYCLE - 1)) // DOTS_PER_CYCLE


class Ppu:
    """Emits the PPU's behaviour into one function."""

    def __init__(self, code: Function) -> None:
        self.code = code
        self.state = code.state

    def power_on(self) -> None:
        self.state.mask = _RENDERING
        self.state.event_dot = 2  # The very first line starts at dot 0, the others at dot 1.
        self.state.vblank_dot = 2 + (_VBLANK_LINE - _PRE_RENDER_LINE) * _LINE_DOTS

    def catch_up(self, now: Value) -> None:
        with self.code.when(self._event_is_due(now), rarely=True):
            self.code.call("run_ppu", now)

    def read(self, register: Value) -> None:
        """Return a register's value from the function, or fall through if it has none."""
        code, state = self.code, self.state
        with code.when(register.equals(2)):
            status = state.status
            state.status = status & ~VBLANK_FLAG
            state.second_write = 0
            code.give(status)
        with code.when(register.equals(7)):
            address, previous = self._next_vram_address(), state.read_buffer
            pattern = code.load(PATTERNS, address & 0x1FFF)
            state.read_buffer = code.select(address < 0x2000, pattern, 0)
            code.give(previous)

    def write(self, register: Value, value: Value) -> None:
        writers = {
            0: self._write_control,
            1: self._write_mask,
            5: self._write_scroll,
            6: self._write_address,
            7: self._write_data,
        }
        for number in self.code.cases(register, writers):
            writers[number](value)

    def copy_sprites(self, ram_offset: Value) -> None:
        self.state.sprite_y = self.code.load(CONSOLE, ram_offset)
        self.state.sprite_tile = self.code.load(CONSOLE, ram_offset + 1)
        self.state.sprite_x = self.code.load(CONSOLE, ram_offset + 3)

    def run(self, now: Value) -> None:
        """Replay the events that are due, and return whether one of them raised an NMI."""
        code, state = self.code, self.state
        handlers = {
            Event.CLEAR_FLAGS: self._clear_flags,
            Event.END_PRE_RENDER: self._end_pre_render,
            Event.END_BLANK_LINE: self._end_blank_line,
            Event.FIND_HIT: self._find_hit,
            Event.HIT: self._hit,
            Event.VBLANK: self._start_vblank,
        }
        state.nmi = 0
        again = code.place(code.new_label())
        with code.when(self._event_is_due(now)):
            for event in code.cases(state.event, handlers):
                handlers[event]()
            code.jump(again)
        code.give(state.nmi)

    def _event_is_due(self, now: Value) -> Value:
        return self.state.event_dot <= now * DOTS_PER_CYCLE

    def _schedule(self, event: Event, line: Int, dot: Int = 1) -> None:
        self.state.event = event
        self.state.event_dot = self.state.vblank_dot + (line - _VBLANK_LINE) * _LINE_DOTS + dot - 1

    def _is_rendering(self) -> Value:
        return (self.state.mask & _RENDERING).equals(_RENDERING)

    def _start_vblank(self) -> None:
        state = self.state
        state.status |= VBLANK_FLAG
        state.nmi = state.control >> 7
        state.odd_frame ^= 1
        state.vblank_dot += _FRAME_DOTS
        self._schedule(Event.CLEAR_FLAGS, _PRE_RENDER_LINE)
        # An odd frame is a dot short if it is rendered. Assuming so until that is known means
        # that vblank can only move later, so the CPU never runs past it.
        state.vblank_dot -= state.odd_frame

    def _clear_flags(self) -> None:
        self.state.status = 0
        self.state.event = Event.END_PRE_RENDER
        self.state.event_dot += _LINE_DOTS - 2

    def _end_pre_render(self) -> None:
        self.state.vblank_dot += self.state.odd_frame & (self._is_rendering() ^ 1)
        self.state.blank_lines = 0
        self._await_rendering()

    def _end_blank_line(self) -> None:
        self.state.blank_lines += self._is_rendering() ^ 1
        self._await_rendering()

    def _await_rendering(self) -> None:
        """The PPU moves down the background only while it renders, so a late start shifts it."""
        line = self.state.blank_lines
        self._schedule(Event.FIND_HIT, _SPLIT_LINE)
        with self.code.when((self._is_rendering() ^ 1) & (line < _SPLIT_LINE)):
            self._schedule(Event.END_BLANK_LINE, line, _NEXT_LINE_DOT)

    def _find_hit(self) -> None:
        code, state = self.code, self.state
        self._schedule(Event.VBLANK, _VBLANK_LINE)
        done = code.new_label()
        with code.when(self._is_rendering()):
            for tile_line in range(8):
                line = _SPLIT_LINE + tile_line + state.blank_lines
                row = line - 1 - state.sprite_y  # Sprites appear a line below their y.
                sprite = self._opaque_pixels(state.control >> 3, state.sprite_tile, row & 7)
                with code.when((row >> 3).equals(0) & sprite.differs(0)):
                    overlap = sprite & self._background_pixels(state.sprite_x, tile_line)
                    with code.when(overlap):
                        zeros = code.assign(f"call i64 @llvm.ctlz.i64(i64 {overlap}, i1 true)")
                        self._schedule(Event.HIT, line, state.sprite_x + (zeros - 56) + 1)
                        code.jump(done)
        code.place(done)

    def _hit(self) -> None:
        self.state.status |= _HIT_FLAG
        self._schedule(Event.VBLANK, _VBLANK_LINE)

    def _opaque_pixels(self, table: Value, tile: Value, row: Int) -> Value:
        """One row of a tile as eight bits, the leftmost pixel highest."""
        offset = (table & 1) << 12 | tile << 4 | row
        return self.code.load(PATTERNS, offset) | self.code.load(PATTERNS, offset + 8)

    def _background_pixels(self, screen_x: Value, row: int) -> Value:
        state = self.state
        x = _tile_column(state.vram_latch) * 8 + state.fine_x + screen_x
        columns = (column & (TILE_ROW_SIZE - 1) for column in (x >> 3, (x >> 3) + 1))
        tiles = (self.code.load(CONSOLE, TILE_ROW_OFFSET + column) for column in columns)
        left, right = (self._opaque_pixels(state.control >> 4, tile, row) for tile in tiles)
        return (left << 8 | right) << (x & 7) >> 8 & 0xFF

    def _write_control(self, value: Value) -> None:
        self.state.control = value
        self.state.vram_latch = self.state.vram_latch & ~0x0C00 | (value & 3) << 10

    def _write_mask(self, value: Value) -> None:
        self.state.mask = value

    def _write_scroll(self, value: Value) -> None:
        state = self.state
        for is_second in self.code.cases(state.second_write, (False, True)):
            if is_second:
                state.vram_latch = state.vram_latch & ~0x73E0 | (value & 7) << 12 | value >> 3 << 5
            else:
                state.vram_latch = state.vram_latch & ~0x001F | value >> 3
                state.fine_x = value & 7
        state.second_write ^= 1

    def _write_address(self, value: Value) -> None:
        state = self.state
        for is_second in self.code.cases(state.second_write, (False, True)):
            if is_second:
                state.vram_address = state.vram_latch = state.vram_latch & 0xFF00 | value
            else:
                state.vram_latch = state.vram_latch & 0x00FF | (value & 0x3F) << 8
        state.second_write ^= 1

    def _write_data(self, value: Value) -> None:
        address = self._next_vram_address()
        with self.code.when((address & 0x23E0).equals(0x2000 | _SPLIT_ROW << 5)):
            self.code.store(TILE_ROW_OFFSET + _tile_column(address), value)

    def _next_vram_address(self) -> Value:
        address = self.state.vram_address
        self.state.vram_address = address + self.code.select(self.state.control & 4, 32, 1)
        return address & 0x3FFF


def _tile_column(address: Value) -> Value:
    """The column of a name-table address, counting across both tables."""
    return address >> 5 & 32 | address & 31


def ppu_function() -> Function:
    code = Function("internal i64 @run_ppu", {"now": None}, "noinline")
    Ppu(code).run(code.state.now)
    return code
