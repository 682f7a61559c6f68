"""Mario with idle starts, sticky actions and random enemies: how often agents win, and against PPO.

Every share is of episodes whose seeds training never uses. Testing is off the clock.
"""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np

from alfagent import ALF
from alfagent.assessment import play_on, score
from alfagent.mario import PAD_MOVEMENT, make_mario
from alfagent.mario.assessment import NOOP_MAX, STICKY_ACTION_PROB
from benchmarks import harness
from benchmarks.harness import Row, Stopwatch
from benchmarks.mario_runs import stage_id
from benchmarks.tasks import EMITTERS

# The seconds allowed on two cores.
CAPS = {"1-1": 30} | dict.fromkeys(("2-1", "4-1", "4-2", "4-4", "7-2", "8-2"), 300)
EPISODES, REPLAYS = 500, 7  # of each run
DUEL_STAGE, DUEL_SHARE, DUEL_SEEDS = "1-1", 0.9, range(200)
TEST_EVERY = 5  # CPU-seconds


def make(stage: str) -> Any:
    """As `alfagent train --noop-max 30 --sticky 0.25` does."""
    noise = {"noop_max": NOOP_MAX, "sticky_action_prob": STICKY_ACTION_PROB, "random_enemies": True}
    return make_mario(stage_id(stage), observation="detailed", actions=PAD_MOVEMENT, **noise)


def train(stage: str, seed: int, jobs: int) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        started, storage = time.perf_counter(), Path(folder, "runs.db")
        with ALF("MlpPolicy", make(stage), seed=seed, n_jobs=jobs, storage=storage) as model:
            seconds = model.learn(seconds=CAPS[stage]) and time.perf_counter() - started
        stored, peak = storage.stat().st_size / 1e6, harness.peak_megabytes()
    ours, stock = (
        [each[:3] for each in play_on(model.make_env(backend=backend), model, range(REPLAYS))]
        for backend in ("headless", "nes-py")
    )
    return {
        "seconds": seconds,
        "solved": model.solved,
        "cleared": f"{score(model, EPISODES).successes / EPISODES:.1%}",
        "same on nes-py": sum(a == b for a, b in zip(ours, stock, strict=True)),
        "million steps": model.num_timesteps / 1e6,
        "database MB": stored,
        "peak MB": peak,
    }


def share_cleared(envs: list[Any], act: Callable[[Any], Any]) -> float:
    """Plays all episodes in step, since PPO's `predict` is slow on one observation."""
    seen = {env: env.reset(seed=seed)[0] for env, seed in zip(envs, DUEL_SEEDS, strict=True)}
    cleared = 0
    while seen:
        for env, action in zip(list(seen), act(np.array(list(seen.values()))), strict=True):
            seen[env], _, terminated, truncated, info = env.step(action)
            if terminated or truncated:
                cleared += info["flag_get"]
                del seen[env]
    return cleared / len(envs)


def duel(learner: str, seed: int, cap: int) -> Row:
    """PPO is tested with and without exploring, and the better share counts."""
    if learner == "PPO":
        from benchmarks import ppo_peer

        model = ppo_peer.new_ppo(partial(make, DUEL_STAGE), seed, **ppo_peer.MARIO)
        modes = True, False
    else:
        emitters = [learner] if learner in EMITTERS else None
        options = {"n_jobs": 1, "storage": None, "emitters": emitters}
        ALF("MlpPolicy", make(DUEL_STAGE), seed=0, **options).learn(3)  # loads the compiled code
        model, modes = ALF("MlpPolicy", make(DUEL_STAGE), seed=seed, **options), (True,)
    envs = [make(DUEL_STAGE) for _ in DUEL_SEEDS]
    clock, best = Stopwatch(), 0.0

    def learns_until(seconds: float) -> bool:
        return clock.seconds < seconds and not getattr(model, "solved", False)

    while best < DUEL_SHARE and learns_until(cap):
        next_test = clock.seconds + TEST_EVERY
        while learns_until(next_test):
            model.learn(1, reset_num_timesteps=False)
        with clock.paused():
            for mode in modes:
                share = share_cleared(envs, lambda x, m=mode: model.predict(x, deterministic=m)[0])
                best = max(best, share)
    return {"best share": f"{best:.1%}", "seconds": clock.seconds}


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@harness.seeds_option(3)
@click.option("--jobs", default=-1, show_default=True, help="For each run.")
@harness.only_option
def stages(seeds: range, jobs: int, only: tuple[str, ...]) -> None:
    """Train with every default, by the wall clock, until solved or out of time."""
    cases = [{"stage": stage, "seed": seed, "jobs": jobs} for stage in CAPS for seed in seeds]
    harness.print_table(harness.measure("perturbed", train, cases, 1, only))


@main.command()
@harness.seeds_option(3)
@click.option("--cap", default=120, show_default=True, help="CPU-seconds for each run.")
@harness.jobs_option
@harness.only_option
def rivals(seeds: range, cap: int, jobs: int, only: tuple[str, ...]) -> None:
    """The time until 90% of the episodes of 1-1 are cleared: by each emitter alone, and by PPO."""
    cases = [
        {"learner": learner, "seed": seed, "cap": cap}
        for learner in ("default", *EMITTERS, "PPO")
        for seed in seeds
    ]
    harness.print_table(harness.measure("perturbed_duel", duel, cases, jobs, only))


if __name__ == "__main__":
    main()
