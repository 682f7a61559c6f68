"""Mario under idle starts and sticky actions, on one core: how often agents win, and against PPO.

Every share is of the same 200 episodes, whose seeds training never uses. Testing is off the clock.
"""

import statistics
from collections.abc import Callable
from typing import Any

import click
import numpy as np

from alfagent import ALF
from alfagent.assessment import play_on
from alfagent.mario import make_mario
from alfagent.mario.assessment import NOOP_MAX, PERTURBED_EPISODES, STICKY_ACTION_PROB
from alfagent.mario.rules import CLEAR_BONUS
from benchmarks import harness
from benchmarks.harness import FOREVER, Row, Stopwatch
from benchmarks.mario_runs import new_ppo, stage_id

STAGES = ("1-1", "4-1", "2-1", "4-2", "7-2")
UNSEEN_STAGE = "3-2"
OPTIONS = {"noop_max": NOOP_MAX, "sticky_action_prob": STICKY_ACTION_PROB, "motion": True}
SEEDS, REPLAYS = range(PERTURBED_EPISODES), 20
DUEL_STAGE, DUEL_SHARE, TEST_EVERY = "1-1", 0.8, 5  # the last in CPU-seconds


def new_learner(stage: str, seed: int) -> ALF:
    def build(seed: int) -> ALF:
        env = make_mario(stage_id(stage), **OPTIONS)
        return ALF("MlpPolicy", env, seed=seed, n_jobs=1, storage=None)

    build(0).learn(2)  # loads the compiled code, as the others' imports do theirs
    return build(seed)


def results_on(stage: str, model: ALF) -> Row:
    outcomes = play_on(make_mario(stage_id(stage), **OPTIONS), model, SEEDS)
    distances = [each.total_reward - CLEAR_BONUS * each.success for each in outcomes]
    share = statistics.fmean(each.success for each in outcomes)
    return {"cleared": f"{share:.1%}", "distance": statistics.fmean(distances)}


def train(stage: str, seed: int, cap: int) -> Row:
    model, clock = new_learner(stage, seed), Stopwatch()
    model.learn(FOREVER, lambda *_: clock.seconds < cap)
    row = {"seconds": clock.seconds, "solved": model.solved} | results_on(stage, model)
    ours, stock = (
        play_on(model.make_env(backend=backend), model, SEEDS[:REPLAYS])
        for backend in ("headless", "nes-py")
    )
    unseen = results_on(UNSEEN_STAGE, model)
    return row | {
        "H": model.policy.n_hidden,
        "E": model.policy.n_connections,
        "same on nes-py": f"{sum(a == b for a, b in zip(ours, stock, strict=True))} of {REPLAYS}",
        f"{UNSEEN_STAGE} cleared": unseen["cleared"],
        f"{UNSEEN_STAGE} distance": unseen["distance"],
    }


def share_cleared(envs: list[Any], act: Callable[[Any], Any]) -> float:
    """Plays all episodes in step, since PPO's `predict` is slow on one observation."""
    seen = {env: env.reset(seed=seed)[0] for env, seed in zip(envs, SEEDS, strict=True)}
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
        model, modes = new_ppo(DUEL_STAGE, seed, **OPTIONS), (True, False)
    else:
        model, modes = new_learner(DUEL_STAGE, seed), (True,)
    envs = [make_mario(stage_id(DUEL_STAGE), **OPTIONS) for _ in SEEDS]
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
@harness.seeds_option(1)
@click.option("--cap", default=600, show_default=True, help="CPU-seconds for each run.")
@harness.jobs_option
@harness.only_option
def stages(seeds: range, cap: int, jobs: int, only: tuple[str, ...]) -> None:
    """Train with every default until solved."""
    cases = [{"stage": stage, "seed": seed, "cap": cap} for stage in STAGES for seed in seeds]
    harness.print_table(harness.measure("perturbed", train, cases, jobs, only))


@main.command()
@harness.seeds_option(3)
@click.option("--cap", default=120, show_default=True, help="CPU-seconds for each run.")
@harness.jobs_option
@harness.only_option
def ppo(seeds: range, cap: int, jobs: int, only: tuple[str, ...]) -> None:
    """The time until 80% of the episodes of 1-1 are cleared."""
    cases = [
        {"learner": learner, "seed": seed, "cap": cap}
        for learner in ("alfagent", "PPO")
        for seed in seeds
    ]
    harness.print_table(harness.measure("perturbed_duel", duel, cases, jobs, only))


if __name__ == "__main__":
    main()
