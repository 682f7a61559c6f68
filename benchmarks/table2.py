"""The ALF paper's Table 2: each combination of its three components on 4-2, and frontier search."""

import itertools

import click

from alfagent import ALFConfig
from benchmarks import harness, mario_runs
from benchmarks.harness import Row

PARTS = ("SSS", "DAP", "FBGO")
COMBINATIONS = [
    *("+".join(parts) or "none" for n in range(4) for parts in itertools.combinations(PARTS, n)),
    "SSS+DAP+FBGO+frontier",
]


def run(components: str, seed: int, frames: int) -> Row:
    switches = {part.lower(): part in components.split("+") for part in (*PARTS, "frontier")}
    return mario_runs.run_alf("4-2", seed, ALFConfig.paper(**switches), frames=frames)


@click.command(help=__doc__)
@harness.seeds_option(5)
@click.option("--frames", default=30_000_000, show_default=True, help="Emulated in each run.")
@harness.jobs_option
@harness.only_option
def main(seeds: range, frames: int, jobs: int, only: tuple[str, ...]) -> None:
    cases = [
        {"components": components, "seed": seed, "frames": frames}
        for seed in seeds
        for components in COMBINATIONS
    ]
    rows = harness.measure("table2", run, cases, jobs, only)
    harness.print_table(
        key | mario_runs.summary(runs) for key, runs in harness.grouped(rows, "components")
    )


if __name__ == "__main__":
    main()
