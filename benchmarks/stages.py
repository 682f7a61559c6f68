"""Mario stages trained one after another with every default: all cores, and storage on.

Times are by the clock on the wall, from making the learner to its saved file. Afterwards each agent
is loaded in a new process and replayed on unmodified gym-super-mario-bros.
"""

import tempfile
import time
from pathlib import Path

import click

from alfagent import ALF
from benchmarks import harness, mario_runs
from benchmarks.harness import FOREVER, RESULTS, Row

SUITES = {
    "original": [f"{world}-{number}" for world in range(1, 9) for number in range(1, 5)],
    "lost-levels": [f"L{world}-{number}" for world in range(1, 5) for number in range(1, 5)],
    "paper": ["1-1", "4-2", "4-4", "7-2"],
}
CAP = 60  # seconds for each stage


def agent_file(suite: str, stage: str, seed: int) -> Path:
    return RESULTS / "agents" / f"{suite}-{stage}-{seed}.zip"


def train(suite: str, seed: int) -> Row:
    runs = {}
    with tempfile.TemporaryDirectory() as folder:
        for stage in SUITES[suite]:
            started, env_id = time.perf_counter(), mario_runs.stage_id(stage)
            with ALF("MlpPolicy", env_id, seed=seed, storage=Path(folder, "runs.db")) as model:
                model.learn(FOREVER, harness.deadline(CAP)).save(agent_file(suite, stage, seed))
            runs[stage] = {"seconds": time.perf_counter() - started} | mario_runs.describe(model)
    return {"runs": runs}


def replay(suite: str, stage: str, seed: int) -> Row:
    model = ALF.load(agent_file(suite, stage, seed))
    env = model.make_env(backend="nes-py")
    (observation, info), over = env.reset(), False
    while not over:
        observation, _, terminated, truncated, info = env.step(model.predict(observation)[0])
        over = terminated or truncated
    return {"cleared": info["flag_get"]}


def draw(rows: list[Row], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 2.4), layout="constrained")
    axes = figure.subplots()
    stages = {key["stage"]: runs for key, runs in harness.grouped(rows, "stage")}
    medians = [harness.median(runs, "seconds") for runs in stages.values()]
    axes.bar(list(stages), medians, color="#9ecae1", label="median")
    axes.plot(
        *zip(*((r["stage"], r["seconds"]) for r in rows), strict=True), "k.", label="one seed"
    )
    axes.set(ylabel="Seconds to clear", xmargin=0.01)
    axes.tick_params(axis="x", labelrotation=90)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, ncols=2, loc="upper left")
    figure.savefig(path, dpi=110, metadata={"Software": None})


def sweep_summary(runs: list[Row]) -> Row:
    slowest = max(runs, key=lambda run: run["seconds"])
    return {
        "cleared": harness.share(runs, "cleared"),
        "seconds in all": sum(run["seconds"] for run in runs),
        "million frames": sum(run["frames"] for run in runs) / 1e6,
        "slowest": f"{slowest['stage']} in {slowest['seconds']:.1f} s",
    } | {f"median {name}": harness.median(runs, name) for name in ("H", "E")}


def stage_summary(runs: list[Row]) -> Row:
    columns = "seconds", "evaluations", "G", "H", "E", "unpruned H", "unpruned E"
    means = {name: harness.mean(runs, name) for name in columns}
    return {"cleared": harness.share(runs, "cleared")} | means


@click.command(help=__doc__)
@click.argument("suite", type=click.Choice(list(SUITES)))
@harness.seeds_option(3)
@click.option("--chart", type=click.Path(path_type=Path), help="Draw the times in this file.")
def main(suite: str, seeds: range, chart: Path | None) -> None:
    sweeps = harness.measure("stages", train, ({"suite": suite, "seed": s} for s in seeds), jobs=1)
    runs = {(stage, each["seed"]): run for each in sweeps for stage, run in each["runs"].items()}
    cases = [{"suite": suite, "stage": stage, "seed": seed} for stage, seed in runs]
    replays = harness.measure("replays", replay, cases, jobs=2)
    rows = [row | runs[row["stage"], row["seed"]] for row in replays]
    column, summary = ("stage", stage_summary) if suite == "paper" else ("seed", sweep_summary)
    harness.print_table(key | summary(group) for key, group in harness.grouped(rows, column))
    if chart:
        draw(rows, chart)


if __name__ == "__main__":
    main()
