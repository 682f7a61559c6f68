"""What is spent outside episodes, and what more cores gain. Each ratio is of one process's runs."""

import statistics
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click
import gymnasium as gym
import numpy as np

from alfagent import ALF, ALFConfig
from alfagent.evaluation.rollout import RolloutRunner
from alfagent.mario import make_mario
from benchmarks import harness, neat_peer
from benchmarks.harness import FIRST_SEED, FOREVER, Stopwatch, seconds_of
from benchmarks.mario_runs import FRAME_SKIP, stage_id

type Line = tuple[str, float, str, float, str]  # a name and a figure, twice, and their unit

STAGE, UNREACHABLE = stage_id("8-4"), 1e9
SEEDS = range(FIRST_SEED, FIRST_SEED + 3)


def learner(env: str, **options: Any) -> ALF:
    return ALF("MlpPolicy", env, **{"seed": FIRST_SEED, "n_jobs": 1, "storage": None} | options)


def stepping(_: Path) -> Iterator[Line]:
    def frames_a_second(env: gym.Env, actions: list[Any], frames_a_step: int) -> float:
        env.reset(), env.step(actions[0])
        clock = Stopwatch()
        for action in actions:
            if any(env.step(action)[2:4]):
                env.reset()
        return frames_a_step * len(actions) / clock.seconds

    held = np.random.default_rng(FIRST_SEED).random((50_000, 6)) < [0, 0, 0.1, 0.9, 0.5, 0.7]
    ours = frames_a_second(make_mario(stage_id("1-1")), list(held.astype(np.int8)), FRAME_SKIP)
    buttons = (held[:500] @ [0x10, 0x20, 0x40, 0x80, 0x01, 0x02]).repeat(FRAME_SKIP).tolist()
    stock = frames_a_second(gym.make(stage_id("1-1")).unwrapped, buttons, 1)
    yield "`make_mario(...).step`", ours, "stock nes-py", stock, "frames/s"


def generations(folder: Path, count: int = 12) -> Iterator[Line]:
    def ours(config: ALFConfig, size: int) -> float:
        config = config.updated({"population_size": size, "max_population_size": size})
        options = {"fitness_threshold": UNREACHABLE, "storage": folder / "runs.db"}
        model, clock = learner(STAGE, config=config, **options).learn(2), Stopwatch()
        with clock.paused_in(RolloutRunner, "play"):
            model.learn(count)
        return 1000 * clock.seconds / count

    def theirs() -> float:
        env, clock = make_mario(STAGE), Stopwatch()
        with clock.paused_in(neat_peer, "play"):
            neat_peer.evolve(env, FIRST_SEED, lambda played: played.generation <= count)
        return 1000 * clock.seconds / count

    small, paper = ours(ALFConfig(), 150), ours(ALFConfig.paper(), 150)
    yield "neat-python's generation of 150", theirs(), "ours", small, "ms"
    yield "our generation of 1,500", ours(ALFConfig(), 1500), "of 150", small, "ms"
    yield "the paper preset's of 1,500", ours(ALFConfig.paper(), 1500), "of 150", paper, "ms"


def storage(folder: Path) -> Iterator[Line]:
    def train(stage: str, seed: int, path: Path | None) -> float:
        with learner(stage_id(stage), seed=seed, n_jobs=-1, storage=path) as model:
            return seconds_of(lambda: model.learn(FOREVER))

    train("1-1", 0, folder / "runs.db")
    runs = [(stage, seed) for stage in ("1-2", "4-2", "4-4", "7-2") for seed in SEEDS]
    times = [(train(*run, folder / "runs.db"), train(*run, None)) for run in runs]
    with_it, without = np.sum(times, axis=0).tolist()
    yield f"{len(runs)} Mario runs with storage", with_it, "without", without, "s"


def workers(_: Path) -> Iterator[Line]:
    def seconds(env: str, n_jobs: int, count: int) -> float:
        with learner(env, n_jobs=n_jobs, fitness_threshold=UNREACHABLE) as model:
            model.learn(0)
            return seconds_of(lambda: model.learn(count))

    for env, count in {"CartPole-v1": 2, "LunarLander-v3": 4, STAGE: 30}.items():
        times = [[seconds(env, n_jobs, count) for n_jobs in (-1, 1)] for _ in range(3)]
        default, one = map(statistics.median, zip(*times, strict=True))
        yield f"{count} generations of {env}, default jobs", default, "one", one, "s"


PARTS: dict[str, Callable[[Path], Iterator[Line]]] = {
    part.__name__: part for part in (stepping, generations, storage, workers)
}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(parts: tuple[str, ...]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        lines = [line for part in parts or PARTS for line in PARTS[part](Path(folder))]
    harness.print_table(
        {"this": name, "figure": a, "against": other, "its figure": b, "unit": unit, "ratio": a / b}
        for name, a, other, b, unit in lines
    )


if __name__ == "__main__":
    main()
