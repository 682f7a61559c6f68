"""The 6502's instruction set: each opcode's operation, addressing mode and cycles."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum


class Mode(Enum):
    """An addressing mode: its notation, its operand's bytes and the cycles of a plain read."""

    IMPLIED = "", 0, 2
    IMMEDIATE = "#n", 1, 2
    ZERO_PAGE = "z", 1, 3
    ZERO_PAGE_X = "z,X", 1, 4
    ZERO_PAGE_Y = "z,Y", 1, 4
    ABSOLUTE = "a", 2, 4
    ABSOLUTE_X = "a,X", 2, 4
    ABSOLUTE_Y = "a,Y", 2, 4
    INDIRECT_X = "(z,X)", 1, 6
    INDIRECT_Y = "(z),Y", 1, 5
    INDIRECT = "(a)", 2, 5
    RELATIVE = "r", 1, 2

    def __init__(self, _notation: str, operand_size: int, read_cycles: int) -> None:
        self.operand_size = operand_size
        self.read_cycles = read_cycles


# The columns are the modes, in order. DCP is the one unofficial opcode that nes-py implements.
_MATRIX = """
ADC .. 69 65 75 .. 6D 7D 79 61 71
AND .. 29 25 35 .. 2D 3D 39 21 31
CMP .. C9 C5 D5 .. CD DD D9 C1 D1
EOR .. 49 45 55 .. 4D 5D 59 41 51
LDA .. A9 A5 B5 .. AD BD B9 A1 B1
ORA .. 09 05 15 .. 0D 1D 19 01 11
SBC .. E9 E5 F5 .. ED FD F9 E1 F1
STA .. .. 85 95 .. 8D 9D 99 81 91
ASL 0A .. 06 16 .. 0E 1E
LSR 4A .. 46 56 .. 4E 5E
ROL 2A .. 26 36 .. 2E 3E
ROR 6A .. 66 76 .. 6E 7E
DEC .. .. C6 D6 .. CE DE
INC .. .. E6 F6 .. EE FE
DCP .. .. .. .. .. .. DF
BIT .. .. 24 .. .. 2C
CPX .. E0 E4 .. .. EC
CPY .. C0 C4 .. .. CC
LDX .. A2 A6 .. B6 AE .. BE
LDY .. A0 A4 B4 .. AC BC
STX .. .. 86 .. 96 8E
STY .. .. 84 94 .. 8C
JSR .. .. .. .. .. 20
JMP .. .. .. .. .. 4C .. .. .. .. 6C
"""
_ONE_MODE = {
    Mode.RELATIVE: "BPL:10 BMI:30 BVC:50 BVS:70 BCC:90 BCS:B0 BNE:D0 BEQ:F0",
    Mode.IMPLIED: """
        BRK:00 RTI:40 RTS:60 PHP:08 PLP:28 PHA:48 PLA:68 NOP:EA
        CLC:18 SEC:38 CLI:58 SEI:78 CLV:B8 CLD:D8 SED:F8
        TAX:AA TAY:A8 TSX:BA TXA:8A TXS:9A TYA:98 DEX:CA DEY:88 INX:E8 INY:C8
    """,
}

STORES = {"STA", "STX", "STY"}
MODIFIERS = {"ASL", "LSR", "ROL", "ROR", "DEC", "INC", "DCP"}
_CROSSING_MODES = {Mode.ABSOLUTE_X, Mode.ABSOLUTE_Y, Mode.INDIRECT_Y}
# nes-py charges BRK twice: as an instruction and as an interrupt.
_FIXED_CYCLES = {"BRK": 14, "JSR": 6, "RTI": 6, "RTS": 6, "PHA": 3, "PHP": 3, "PLA": 4, "PLP": 4}


@dataclass(frozen=True)
class Opcode:
    operation: str
    mode: Mode

    @property
    def size(self) -> int:
        return 1 + self.mode.operand_size

    @property
    def writes(self) -> bool:
        """Whether it writes to the address that its operand names."""
        return self.operation in STORES | MODIFIERS and self.mode is not Mode.IMPLIED

    @property
    def cycles(self) -> int:
        """Its cost when no page is crossed and no branch is taken."""
        if self.operation in _FIXED_CYCLES:
            return _FIXED_CYCLES[self.operation]
        if (self.operation, self.mode) == ("JMP", Mode.ABSOLUTE):
            return 3
        if not self.writes:
            return self.mode.read_cycles
        rereads = self.operation in MODIFIERS
        return self.mode.read_cycles + 2 * rereads + (self.mode in _CROSSING_MODES)

    @property
    def pays_for_crossing(self) -> bool:
        """Unlike the hardware, nes-py charges read-modify-write instructions for it too."""
        return self.mode in _CROSSING_MODES and self.operation not in ("STA", "DCP")


def _declarations() -> Iterator[tuple[str, Mode, str]]:
    for row in _MATRIX.strip().splitlines():
        operation, *codes = row.split()
        for mode, code in zip(Mode, codes, strict=False):
            if code != "..":
                yield operation, mode, code
    for mode, entries in _ONE_MODE.items():
        for entry in entries.split():
            operation, code = entry.split(":")
            yield operation, mode, code


OPCODES = {int(code, 16): Opcode(operation, mode) for operation, mode, code in _declarations()}
