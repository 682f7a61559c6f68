"""Control tasks with every default, timed by the wall clock and scored on 100 unseen episodes."""

import tempfile
import time
from pathlib import Path

import click
import gymnasium as gym

from alfagent import ALF
from alfagent.assessment import score
from benchmarks import harness
from benchmarks.harness import FOREVER, Row

BLIND = "CartPole-v1 without velocities"
TASKS = [
    *(("MlpPolicy", task) for task in ("CartPole-v1", "Acrobot-v1", "MountainCar-v0")),
    ("MlpPolicy", "LunarLander-v3"),
    ("RecurrentPolicy", BLIND),
    ("MlpPolicy", BLIND),
    ("MlpPolicy", "BipedalWalker-v3"),
    ("MlpPolicy", "Hopper-v5"),
]


def run(policy: str, task: str, seed: int, cap: int) -> Row:
    def blind_cartpole() -> gym.Env:
        env = gym.make("CartPole-v1")
        space = gym.spaces.Box(env.observation_space.low[::2], env.observation_space.high[::2])
        return gym.wrappers.TransformObservation(env, lambda seen: seen[::2], space)

    started, env = time.perf_counter(), blind_cartpole if task == BLIND else task
    with (
        tempfile.TemporaryDirectory() as folder,
        ALF(policy, env, seed=seed, storage=Path(folder, "runs.db")) as model,
    ):
        model.learn(FOREVER, harness.deadline(cap))
        seconds, threshold = time.perf_counter() - started, model.get_env().spec.reward_threshold
        unseen = score(model, episodes=100).mean_reward
    return {"seconds": seconds, "unseen": unseen, "threshold": threshold, "G": model.generation}


def summary(runs: list[Row]) -> Row:
    return {
        "threshold": runs[0]["threshold"],
        "reached": f"{sum(run['unseen'] >= run['threshold'] for run in runs)} of {len(runs)}",
        "unseen means": ", ".join(f"{run['unseen']:.0f}" for run in runs),
        "median s": harness.median(runs, "seconds"),
        "longest s": max(run["seconds"] for run in runs),
    }


@click.command(help=__doc__)
@harness.seeds_option(5)
@click.option("--cap", default=600, show_default=True, help="Seconds for each run.")
@harness.only_option
def main(seeds: range, cap: int, only: tuple[str, ...]) -> None:
    cases = [
        {"policy": policy, "task": task, "seed": seed, "cap": cap}
        for policy, task in TASKS
        for seed in seeds
    ]
    rows = harness.measure("control", run, cases, 1, only)
    groups = harness.grouped(rows, "task", "policy")
    harness.print_table(key | summary(runs) for key, runs in groups)


if __name__ == "__main__":
    main()
