"""Check that the headless core's RAM equals nes-py's after every step, and compare their speed.

Random play dies within seconds, so each stage is first explored on the core with snapshots. The
routes that got furthest, took pipes and made the game lag are then replayed on both emulators.
"""

import argparse
import sys
import time
from collections import Counter
from dataclasses import dataclass

import numpy as np
from gym_super_mario_bros import SuperMarioBrosEnv
from numpy.typing import NDArray

from alfagent.mario import stages
from alfagent.mario.headless import CLEARED, DIED, PLAYING, boot, step_frame
from alfagent.nes import RAM_SIZE, Console, load_core
from alfagent.runtime.jit import kernel

type Buttons = NDArray[np.uint8]

# How often each is held: A, B, Select, Start, Up, Down, Left, Right.
HURRYING = (0.5, 0.75, 0, 0, 0.05, 0.15, 0.15, 0.8)
DAWDLING = (0.5, 0.25, 0, 0, 0.05, 0.15, 0.3, 0.4)
FRAME_COUNTER = 0x09  # The game counts a frame only when it has finished the one before.
PLAYER_X_PAGE, PLAYER_X, PLAYER_Y, AREA_POINTER = 0x6D, 0x86, 0xCE, 0xE7


@dataclass(frozen=True)
class Stage:
    lost_levels: bool
    world: int
    number: int

    def __str__(self) -> str:
        return f"{'Lost Levels ' * self.lost_levels}{self.world}-{self.number}"

    def boot(self) -> tuple[int, Console]:
        stage = stages.Stage(self.world, self.number, self.lost_levels)
        core = load_core(stage.rom)
        return core, boot(core, stage.world, stage.number, stage.area)


STAGES = [
    Stage(lost_levels, world, number)
    for lost_levels, worlds in ((False, 8), (True, 4))
    for world in range(1, worlds + 1)
    for number in range(1, 5)
]
# Past some 7,100 frames a step ends in the middle of the game's logic. The first game's clock
# runs out after 8,019.
LONG_EPISODES = {Stage(False, 1, 1): 8000, Stage(True, 1, 1): 9000}


@dataclass(frozen=True)
class Route:
    console: Console
    buttons: Buttons
    lags: int = 0
    skips: int = 0
    outcome: int = PLAYING


@kernel
def play(core: int, console: Console, buttons: Buttons) -> tuple[int, int, int, int]:
    """The steps taken, how many lagged, how many skipped an animation, and the outcome."""
    steps, lags, skips, outcome = 0, 0, 0, PLAYING
    while steps < buttons.size and outcome == PLAYING:
        before = np.int64(console[FRAME_COUNTER])
        outcome = step_frame(core, console, buttons[steps])
        counted = np.int64(console[FRAME_COUNTER]) - before & 0xFF
        steps += 1
        # A step ends close to where the game counts, so a 0 that a 2 makes up for is no lag.
        if counted <= 2:
            lags += 1 - int(counted)
        else:
            skips += 1
    return steps, lags, skips, outcome


def extend(core: int, route: Route, odds: tuple[float, ...], rng: np.random.Generator) -> Route:
    held = np.packbits(rng.random((3, 8)) < odds, bitorder="little")
    buttons, console = np.repeat(held, rng.integers(2, 24, held.size)), route.console.copy()
    steps, lags, skips, outcome = play(core, console, buttons)
    buttons = np.concatenate([route.buttons, buttons[:steps]])
    return Route(console, buttons, route.lags + lags, route.skips + skips, outcome)


def interest(route: Route) -> tuple[int, ...]:
    return 4 * min(route.skips, 2) + route.lags, int(route.console[PLAYER_X_PAGE])


def explore(stage: Stage, frames: int, tries: int, rng: np.random.Generator) -> Buttons:
    """The most eventful episode of at most `frames` steps that a short search finds."""
    core, console = stage.boot()
    best = Route(console, np.empty(0, np.uint8))
    routes, places = [best], dict[tuple[int, ...], int]()
    for _ in range(tries):
        route = extend(core, routes[int(len(routes) * rng.random() ** 0.4)], HURRYING, rng)
        if route.buttons.size > frames:
            continue
        best = max(best, route, key=interest)
        if route.outcome != PLAYING:
            continue
        area, page, x, y = route.console[[AREA_POINTER, PLAYER_X_PAGE, PLAYER_X, PLAYER_Y]]
        index = places.setdefault((area, page, x // 32, y // 32, route.lags), len(routes))
        if index == len(routes):
            routes.append(route)
        elif route.buttons.size < routes[index].buttons.size:
            routes[index] = route
    return best.buttons


def survive(stage: Stage, frames: int, rng: np.random.Generator) -> Buttons:
    """An episode of `frames` steps, found by backing away from every ending."""
    core, console = stage.boot()
    trail = [Route(console, np.empty(0, np.uint8))]
    for _ in range(10 * frames):
        route = extend(core, trail[-1], DAWDLING, rng)
        if route.buttons.size >= frames:
            return route.buttons[:frames]
        if route.outcome == PLAYING:
            trail.append(route)
        else:
            del trail[max(1, len(trail) - int(rng.geometric(0.3))) :]
    sys.exit(f"found no episode of {frames} steps in {stage}")


def compare(stage: Stage, buttons: Buttons) -> Counter[str]:
    """Replay on both emulators, and exit at the first difference."""
    core, start = stage.boot()
    console = start.copy()
    env = SuperMarioBrosEnv(stage.lost_levels, (stage.world, stage.number))
    env.reset()
    if not np.array_equal(env.ram, console[:RAM_SIZE]):
        sys.exit(f"{stage}: RAM differs after reset")
    totals = Counter[str]()
    for step, pressed in enumerate(buttons):
        began = time.process_time_ns()
        _, _, terminated, _, info = env.step(int(pressed))
        totals["stock_ns"] += time.process_time_ns() - began
        _, lags, skips, outcome = play(core, console, buttons[step : step + 1])
        totals.update(steps=1, lags=lags, skips=skips, flags=int(outcome == CLEARED))
        expected = CLEARED if info["flag_get"] else DIED if terminated else PLAYING
        differing = [f"${index:04X}" for index in np.flatnonzero(env.ram != console[:RAM_SIZE])]
        if differing or outcome != expected:
            sys.exit(f"{stage}, step {step}: outcome {outcome} for {expected}, RAM {differing}")
    env.close()
    totals["lags"] = max(totals["lags"] - 1, 0)  # The last 0 may not have been made up for yet.
    began = time.process_time_ns()
    play(core, start, buttons)
    totals["core_ns"] = time.process_time_ns() - began
    return totals


def report(name: str, totals: Counter[str]) -> None:
    core, stock = (1e9 * totals["steps"] / totals[key] for key in ("core_ns", "stock_ns"))
    print(
        f"{name:21} {totals['steps']:6} equal steps {totals['lags']:5} lagged "
        f"{totals['skips']:3} pipes or vines {totals['flags']:2} flags "
        f"{core:9,.0f} against {stock:3.0f} steps/s ({core / stock:.0f}x)",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=2000, help="most steps in each stage")
    parser.add_argument("--tries", type=int, default=6000, help="length of each stage's search")
    parser.add_argument(
        "--long-frames", type=int, default=9000, help="most steps in a long episode"
    )
    parser.add_argument("--every", type=int, default=1, help="check only every nth stage")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)

    totals = Counter[str]()
    for stage in STAGES[:: options.every]:
        result = compare(stage, explore(stage, options.frames, options.tries, rng))
        report(str(stage), result)
        totals += result
    for stage, longest in LONG_EPISODES.items():
        if frames := min(options.long_frames, longest):
            result = compare(stage, survive(stage, frames, rng))
            report(f"{stage}, long", result)
            totals += result
    report("all", totals)


if __name__ == "__main__":
    main()
