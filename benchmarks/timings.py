"""Every feature through every interface, at the usual size and at ten times the population."""

import functools
import os
import statistics
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable, Iterator
from contextlib import chdir
from pathlib import Path

import click
import gymnasium as gym
import numpy as np

from alfagent import ALF, ALFConfig
from alfagent.export import export_onnx
from alfagent.report import write_report
from alfagent.storage import LineageDB
from benchmarks import harness
from benchmarks.harness import FIRST_SEED, Row, seconds_of
from benchmarks.mario_runs import stage_id

ALFAGENT = str(Path(sys.executable).with_name("alfagent"))
ATARI = "ALE/Breakout-v5"
# The generations, and the usual population.
SIZES = {stage_id("6-3"): (10, 150), "Humanoid-v5": (2, 150), ATARI: (2, 10)}
FIRST_GENERATION = f"""
import os
from alfagent import ALF
from alfagent.training.loop import Run
Run.step = lambda _: os._exit(0)
ALF("MlpPolicy", "{stage_id("1-1")}").learn(1)
"""


def median_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    return statistics.median(seconds_of(work) for _ in range(repeats))


def process(*arguments: str, **variables: str) -> Callable[[], object]:
    env = os.environ | variables
    return functools.partial(subprocess.run, arguments, check=True, capture_output=True, env=env)


def commands() -> Iterator[Row]:
    stage = stage_id("1-1")
    train = f"train {stage} --seed {FIRST_SEED} --out mario.zip"
    cold = process(ALFAGENT, *train.split(), ALFAGENT_CACHE_DIR=str(Path("cache").absolute()))
    yield {"process": f"`alfagent train {stage}`, compiling", "s": seconds_of(cold)}
    for line in [
        train,
        "--help",
        "evaluate mario.zip",
        "play mario.zip --video mario.mp4",
        "export mario.zip mario.onnx",
        f"lineage best {stage}",
        f"report {stage} --out report.html",
    ]:
        seconds = median_seconds(process(ALFAGENT, *line.split()))
        yield {"process": f"`alfagent {line}`", "s": seconds}
    for name, script in {
        "`from alfagent import ALF`": "from alfagent import ALF",
        "Python up to the first generation of `learn`": FIRST_GENERATION,
    }.items():
        yield {"process": name, "s": median_seconds(process(sys.executable, "-c", script))}


def atari_ram() -> gym.Env:
    return gym.make(f"ale_py:{ATARI}", obs_type="ram")


def features(env_id: str, population: int) -> Row:
    config = ALFConfig(population_size=population, max_episode_steps=200)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        options = {"seed": FIRST_SEED, "fitness_threshold": 1e9, "run_name": "run"}
        with ALF(
            "MlpPolicy", atari_ram if env_id == ATARI else env_id, config=config, **options
        ) as model:
            learning = seconds_of(lambda: model.learn(SIZES[env_id][0]))
        observation = model.make_env().reset(seed=0)[0]
        batch, lineage = np.repeat([observation], 1000, axis=0), LineageDB("alfagent.db")
        predict = functools.partial(model.predict, observation)
        milliseconds = {
            "predict 1,000": lambda: model.predict(batch),
            "save": lambda: model.save("agent"),
            "load": lambda: ALF.load("agent"),
            "resume": lambda: ALF.resume("alfagent.db", "run"),
            "ancestors": lambda: lineage.ancestors(lineage.best("run").id),
            "export": lambda: export_onnx(model, "agent.onnx"),
            "report": lambda: write_report(lineage, "run", "report.html"),
        }
        return {
            "inputs": model.policy.interface.n_inputs,
            "learn, s": learning,
            "steps": model.num_timesteps,
            "peak MB": harness.peak_megabytes(),
            "predict, µs": 1000 * statistics.median(timeit.repeat(predict, number=1000)),
        } | {f"{name}, ms": 1000 * median_seconds(work) for name, work in milliseconds.items()}


@click.command(help=__doc__)
@harness.only_option
def main(only: tuple[str, ...]) -> None:
    if not only or "commands" in only:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            harness.print_table(commands())
    cases = [
        {"env_id": env_id, "population": factor * usual}
        for env_id, (_, usual) in SIZES.items()
        for factor in (1, 10)
    ]
    if (values := [each for each in only if each != "commands"]) or not only:
        harness.print_table(harness.measure("timings", features, cases, 1, values))


if __name__ == "__main__":
    main()
