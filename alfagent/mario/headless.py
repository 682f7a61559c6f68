"""gym-super-mario-bros's single-stage environment, reproduced on the headless core.

The stock environment does more than emulate: it writes to RAM and runs extra frames to skip the
start screen and the animations between areas. These kernels do the same, so that RAM stays equal.
"""

from alfagent.mario import memory
from alfagent.mario.memory import Ram
from alfagent.nes import Console, new_console, run_frame
from alfagent.runtime.jit import kernel

PLAYING, DIED, CLEARED = range(3)

# The longest real wait, a walk into a pipe between two areas, is a few hundred frames.
MAX_SKIPPED_FRAMES = 10_000

_ENEMY_SLOTS = 5
_DEAD = 0x06
_IN_CONTROL = 0x08  # The states below it, death aside, are animations.
_DYING = 0x0B
_CLIMBING = 3
_VICTORY_MODE = 2
_BOWSER = 0x2D
_FLAGPOLE = 0x31
_START_BUTTON = 0x08


@kernel
def is_dying(ram: Ram) -> bool:
    """Whether Mario has been hit or has fallen below the screen."""
    return bool(ram[memory.PLAYER_STATE] == _DYING or ram[memory.Y_SCREEN] > 1)


@kernel
def is_dead(ram: Ram) -> bool:
    return bool(ram[memory.PLAYER_STATE] == _DEAD)


@kernel
def flag_get(ram: Ram) -> bool:
    """Whether Mario is on the flagpole or has reached a castle's axe."""
    if ram[memory.GAME_MODE] == _VICTORY_MODE:
        return True
    if ram[memory.FOOTING] == _CLIMBING:  # which he also is on a vine
        for slot in range(_ENEMY_SLOTS):
            if ram[memory.OBJECT_TYPE + slot] in (_BOWSER, _FLAGPOLE):
                return True
    return False


@kernel
def step_frame(core: int, console: Console, buttons: int) -> int:
    """One `SuperMarioBrosEnv.step`. Returns `PLAYING`, `DIED` or `CLEARED`."""
    run_frame(core, console, buttons)
    if flag_get(console):
        return CLEARED
    if is_dying(console) or is_dead(console):
        return DIED
    if 1 < console[memory.AREA_CHANGE_TIMER] < 255:
        console[memory.AREA_CHANGE_TIMER] = 1
    for _ in range(MAX_SKIPPED_FRAMES):
        if not _is_in_cut_scene(console):
            return PLAYING
        console[memory.INTRO_TIMER] = 0
        run_frame(core, console, 0)
    return DIED  # The stock environment would never return.


@kernel
def _is_in_cut_scene(ram: Ram) -> bool:
    animated = ram[memory.PLAYER_STATE] < _IN_CONTROL and not is_dead(ram)
    return bool(animated or ram[memory.GAME_MODE] == _VICTORY_MODE)


def boot(core: int, world: int, stage: int, area: int) -> Console:
    """The state that the stock environment's `reset` restores. The arguments count from 1."""
    console = new_console()
    if not _start_stage(core, console, world, stage, area):
        raise ValueError(f"stage {world}-{stage} does not start in area {area} of this ROM")
    return console


@kernel
def _start_stage(core: int, console: Console, world: int, stage: int, area: int) -> bool:
    """Tap Start until the clock is set and then until it first ticks."""
    run_frame(core, console, _START_BUTTON)
    run_frame(core, console, 0)
    clock_is_set = False
    for _ in range(MAX_SKIPPED_FRAMES):
        before = _clock(console)
        clock_is_set |= before != 0
        run_frame(core, console, _START_BUTTON)
        if not clock_is_set:
            console[memory.WORLD], console[memory.STAGE] = world - 1, stage - 1
            console[memory.AREA] = area - 1
        run_frame(core, console, 0)
        if not clock_is_set:
            console[memory.INTRO_TIMER] = 0
        elif _clock(console) < before:
            return True
    return False


@kernel
def _clock(ram: Ram) -> int:
    """The stock environment joins the cells as decimal text, even if one holds more than 9."""
    clock = 0
    for cell in ram[memory.CLOCK_DIGITS : memory.CLOCK_DIGITS + 3]:
        clock = clock * (10 if cell < 10 else 100 if cell < 100 else 1000) + int(cell)
    return clock
