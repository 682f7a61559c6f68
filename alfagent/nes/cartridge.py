"""The contents of an iNES file, for the one board that the core supports."""

from dataclasses import dataclass
from typing import Self

PROGRAM_START = 0x8000
NMI_VECTOR = 0xFFFA
RESET_VECTOR = 0xFFFC
BREAK_VECTOR = 0xFFFE

_HEADER_SIZE = 16
_PROGRAM_SIZE = 0x8000
_PATTERNS_SIZE = 0x2000
# Two program banks, one pattern bank, mapper 0 and vertical mirroring.
HEADER = b"NES\x1a\x02\x01\x01\x00"


@dataclass(frozen=True)
class Cartridge:
    program: bytes
    patterns: bytes

    @classmethod
    def parse(cls, image: bytes) -> Self:
        body = image[_HEADER_SIZE:]
        if not image.startswith(HEADER) or len(body) != _PROGRAM_SIZE + _PATTERNS_SIZE:
            raise ValueError("it is not a 40 KiB NROM cartridge with vertical mirroring")
        return cls(body[:_PROGRAM_SIZE], body[_PROGRAM_SIZE:])

    def read(self, address: int, size: int) -> int:
        """The little-endian number at a CPU address in the program."""
        offset = address - PROGRAM_START
        return int.from_bytes(self.program[offset : offset + size], "little")
