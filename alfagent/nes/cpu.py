"""What each 6502 operation means. The interpreter and the recompiled code both come from here.

N and Z are not computed until something asks for them. `nz` holds the last result: Z is set if
its low byte is 0, and N if bit 7 or bit 8 is set. Bit 8 lets BIT and PLP set both at once.
"""

from collections.abc import Callable

from alfagent.nes.bus import Address, Bus
from alfagent.nes.cartridge import BREAK_VECTOR
from alfagent.nes.ir import Function, Int, Value
from alfagent.nes.opcodes import MODIFIERS, STORES, Mode, Opcode

INTERRUPT_DISABLE = 0x04
_DECIMAL = 0x08
_BREAK = 0x10
_ALWAYS_SET = 0x20
_STACK_PAGE = 1

# Each branch tests one flag for one value.
_BRANCHES = {
    "BPL": ("negative", 0),
    "BMI": ("negative", 1),
    "BVC": ("overflow", 0),
    "BVS": ("overflow", 1),
    "BCC": ("carry", 0),
    "BCS": ("carry", 1),
    "BNE": ("zero", 0),
    "BEQ": ("zero", 1),
}


def take_branch[T: (int, Int)](following: T, operand: T) -> tuple[T, T]:
    """Where a branch leads, and what taking it costs. nes-py charges 2 for crossing a page."""
    target = following + (operand ^ 0x80) - 0x80 & 0xFFFF
    return target, 1 + 2 * ((following ^ target) >> 8 & 1)


class Cpu:
    """Emits instructions into a function whose locals are the registers and the cycle budget."""

    def __init__(self, code: Function) -> None:
        self.code = code
        self.state = code.state
        self.bus = Bus(code)
        self._cycles: Int = 0  # the cost of the instruction being emitted

    def execute(
        self, opcode: Opcode, operand: Int, following: Int, go_to: Callable[[Int], None]
    ) -> None:
        """Emit one instruction. Every path through it ends in `go_to(next address)`."""
        operation, state = opcode.operation, self.state
        # All of an instruction's effects fall on its first cycle, so it pays afterwards.
        self._cycles = opcode.cycles
        target = following
        if opcode.mode is Mode.RELATIVE:
            flag, wanted = _BRANCHES[operation]
            with self.code.when(self._flag(flag).equals(wanted)):
                taken, penalty = take_branch(following, operand)
                state.budget -= self._cycles + penalty
                go_to(taken)
        elif operation in ("JMP", "JSR", "RTS", "RTI", "BRK"):
            target = self._transfer_control(opcode, operand, following)
        elif operation in MODIFIERS and opcode.mode is Mode.IMPLIED:
            state.a = self._modify(operation, state.a)
        elif operation in MODIFIERS:
            address = self._locate(opcode, operand)
            self.bus.write(address, self._modify(operation, self.bus.read(address)))
        elif operation in STORES:
            self.bus.write(self._locate(opcode, operand), self._register(operation[2]))
        elif opcode.mode is Mode.IMPLIED:
            self._run_implied(operation)
        elif opcode.mode is Mode.IMMEDIATE:
            self._consume(operation, operand)
        else:
            self._consume(operation, self.bus.read(self._locate(opcode, operand)))
        state.budget -= self._cycles
        go_to(target)

    def interrupt(self, vector: int, return_address: Int, extra_flags: int = 0) -> Value:
        """Enter a handler and return its address."""
        self._push_word(return_address)
        self._push(self._status() | extra_flags)
        self.state.modes |= INTERRUPT_DISABLE
        return self.bus.read_word(Address.of(vector))

    def _locate(self, opcode: Opcode, operand: Int) -> Address:
        state = self.state
        match opcode.mode:
            case Mode.ZERO_PAGE:
                return Address.in_page(0, operand)
            case Mode.ZERO_PAGE_X | Mode.ZERO_PAGE_Y:
                return Address.in_page(0, operand + self._register(opcode.mode.name[-1]))
            case Mode.INDIRECT_X:
                return Address(self.bus.read_word(Address.in_page(0, operand + state.x)))
            case Mode.INDIRECT_Y:
                return self._index(opcode, self.bus.read_word(Address.in_page(0, operand)))
            case Mode.ABSOLUTE_X | Mode.ABSOLUTE_Y:
                return self._index(opcode, operand)
            case _:
                return Address.of(operand)

    def _index(self, opcode: Opcode, base: Int) -> Address:
        index = self._register(opcode.mode.name[-1])
        if opcode.pays_for_crossing:
            self._cycles += (base & 0xFF) + index >> 8
        return Address.indexed(base, index)

    def _transfer_control(self, opcode: Opcode, operand: Int, following: Int) -> Int:
        match opcode.operation:
            case "JSR":
                self._push_word(following - 1)
            case "RTS":
                return self._pull_word() + 1 & 0xFFFF
            case "RTI":
                self._set_status(self._pull())
                return self._pull_word()
            case "BRK":
                return self.interrupt(BREAK_VECTOR, following + 1, _BREAK)
            case "JMP" if opcode.mode is Mode.INDIRECT:
                return self.bus.read_word(Address.of(operand))
        return operand

    def _consume(self, operation: str, value: Int) -> None:
        state = self.state
        match operation:
            case "LDA" | "LDX" | "LDY":
                self._load(operation[2], value)
            case "AND":
                self._load("A", state.a & value)
            case "ORA":
                self._load("A", state.a | value)
            case "EOR":
                self._load("A", state.a ^ value)
            case "ADC":
                self._add(value)
            case "SBC":
                self._add(value ^ 0xFF)
            case "CMP":
                self._compare(state.a, value)
            case "CPX" | "CPY":
                self._compare(self._register(operation[2]), value)
            case "BIT":
                state.nz = state.a & value | (value & 0x80) << 1
                state.overflow = value >> 6 & 1

    def _modify(self, operation: str, value: Value) -> Value:
        state = self.state
        incoming = state.carry if operation in ("ROL", "ROR") else 0
        match operation:
            case "ASL" | "ROL":
                result = value << 1 & 0xFF | incoming
                state.carry = value >> 7
            case "LSR" | "ROR":
                result = value >> 1 | incoming << 7
                state.carry = value & 1
            case _:
                result = value + (1 if operation == "INC" else -1) & 0xFF
        state.nz = result
        if operation == "DCP":
            self._compare(state.a, result)
        return result

    def _run_implied(self, operation: str) -> None:
        state = self.state
        match operation:
            case "TXS":
                state.s = state.x
            case "TAX" | "TAY" | "TSX" | "TXA" | "TYA":
                self._load(operation[2], self._register(operation[1]))
            case "INX" | "INY" | "DEX" | "DEY":
                step = 1 if operation.startswith("IN") else -1
                self._load(operation[2], self._register(operation[2]) + step & 0xFF)
            case "CLC" | "SEC":
                state.carry = operation == "SEC"
            case "CLV":
                state.overflow = 0
            case "CLI" | "SEI" | "CLD" | "SED":
                bit = INTERRUPT_DISABLE if operation.endswith("I") else _DECIMAL
                state.modes = state.modes | bit if operation[0] == "S" else state.modes & ~bit
            case "PHA":
                self._push(state.a)
            case "PLA":
                self._load("A", self._pull())
            case "PHP":
                self._push(self._status() | _BREAK)
            case "PLP":
                self._set_status(self._pull())

    def _register(self, letter: str) -> Value:
        value: Value = getattr(self.state, letter.lower())
        return value

    def _load(self, letter: str, value: Int) -> None:
        setattr(self.state, letter.lower(), value)
        self.state.nz = value

    def _add(self, value: Int) -> None:
        state = self.state
        total = state.a + value + state.carry
        state.overflow = ((state.a ^ total) & (value ^ total)) >> 7 & 1
        state.carry = total >> 8
        self._load("A", total & 0xFF)

    def _compare(self, register: Value, value: Int) -> None:
        self.state.carry = register >= value
        self.state.nz = register - value & 0xFF

    def _flag(self, name: str) -> Value:
        match name:
            case "negative":
                return self.state.nz >= 0x80
            case "zero":
                return (self.state.nz & 0xFF).equals(0)
            case _:
                return self._register(name)

    def _status(self) -> Value:
        state = self.state
        high = self._flag("negative") << 7 | state.overflow << 6 | _ALWAYS_SET
        return high | state.modes | self._flag("zero") << 1 | state.carry

    def _set_status(self, status: Value) -> None:
        state = self.state
        state.nz = (status & 0x80) << 1 | (status & 2).equals(0)
        state.overflow = status >> 6 & 1
        state.modes = status & (INTERRUPT_DISABLE | _DECIMAL)
        state.carry = status & 1

    def _push(self, value: Int) -> None:
        self.bus.write(Address.in_page(_STACK_PAGE, self.state.s), value)
        self.state.s = self.state.s - 1 & 0xFF

    def _pull(self) -> Value:
        self.state.s = self.state.s + 1 & 0xFF
        return self.bus.read(Address.in_page(_STACK_PAGE, self.state.s))

    def _push_word(self, word: Int) -> None:
        self._push(word >> 8 & 0xFF)
        self._push(word & 0xFF)

    def _pull_word(self) -> Value:
        return self._pull() | self._pull() << 8
