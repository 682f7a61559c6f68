from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nes_py import NESEnv

from alfagent.mario.stages import Stage
from alfagent.nes import CONSOLE_SIZE, RAM_SIZE, Console, load_core, new_console, run_frame
from alfagent.nes.cartridge import Cartridge
from alfagent.nes.compiler import compile_core
from alfagent.nes.discovery import discover
from alfagent.nes.loader import link
from alfagent.nes.regions import find_regions

MARIO, LOST_LEVELS = (Stage(1, 1, lost_levels).rom for lost_levels in (False, True))
START = 0x08
BYTES = st.integers(0, 0xFF)


def assert_matches_nes_py(rom: Path, presses: list[int]) -> None:
    core, console, reference = load_core(rom), new_console(), NESEnv(str(rom))
    reference.reset()
    for frame, buttons in enumerate(presses):
        run_frame(core, console, buttons)
        reference._frame_advance(buttons)
        np.testing.assert_array_equal(console[:RAM_SIZE], reference.ram, f"frame {frame}")


def test_every_opcode_matches_nes_py(random_rom: Path) -> None:
    assert_matches_nes_py(random_rom, list(range(256)))


@pytest.mark.parametrize("rom", [MARIO, LOST_LEVELS], ids=lambda rom: rom.stem)
def test_power_on_and_title_screen_match_nes_py(rom: Path) -> None:
    assert_matches_nes_py(rom, [0] * 60 + [START] + [0] * 40)


@pytest.fixture(scope="module", params=["random", "mario"])
def cores(request: pytest.FixtureRequest, random_rom: Path) -> tuple[int, int, Console]:
    """A recompiled core, one that only interprets, and a console that has run for a while."""
    rom = MARIO if request.param == "mario" else random_rom
    interpreter = link(compile_core(Cartridge.parse(rom.read_bytes()), recompile=False))
    console = new_console()
    for frame in range(300):
        run_frame(interpreter, console, START if frame == 60 else 0)
    return load_core(rom), interpreter, console


@settings(derandomize=True, deadline=None)
@given(
    damage=st.dictionaries(st.integers(0, RAM_SIZE - 1), BYTES, max_size=100),
    presses=st.lists(BYTES, min_size=10, max_size=60),
)
def test_recompiled_code_matches_the_interpreter(
    cores: tuple[int, int, Console], damage: dict[int, int], presses: list[int]
) -> None:
    recompiled, interpreter, start = cores
    fast = start.copy()
    for address, value in damage.items():
        fast[address] = value
    slow = fast.copy()
    for buttons in presses:
        run_frame(recompiled, fast, buttons)
        run_frame(interpreter, slow, buttons)
        assert fast.tobytes() == slow.tobytes()


@pytest.mark.parametrize("rom", [MARIO, LOST_LEVELS], ids=lambda rom: rom.stem)
def test_the_shortcuts_that_give_the_speed_are_found(rom: Path) -> None:
    program = discover(Cartridge.parse(rom.read_bytes()))
    waits = [loop for region in find_regions(program) if (loop := region.wait_loop())]
    assert len(program.instructions) > 10_000
    assert sorted(loop.polls for loop in waits) == [False, True, True]


def test_a_console_runs_anywhere_in_a_longer_array() -> None:
    core, alone = load_core(MARIO), new_console()
    shared = np.full(CONSOLE_SIZE + 20, 0xAA, np.uint8)
    shared[3 : 3 + CONSOLE_SIZE] = alone
    for _ in range(50):
        run_frame(core, alone, 0)
        run_frame(core, shared[3:], 0)
    assert shared.tobytes() == b"\xaa" * 3 + alone.tobytes() + b"\xaa" * 17


def test_a_short_array_is_refused() -> None:
    with pytest.raises(ValueError, match="too short"):
        run_frame(load_core(MARIO), np.zeros(RAM_SIZE, np.uint8), 0)
