"""The results of `train` as text: a paragraph for one run, and a table row for each of several."""

from typing import Any

from alfagent.cli.evaluate import describe_mario
from alfagent.cli.output import printable
from alfagent.cli.runs import Result


def verdict(result: Result) -> str:
    if result.error:
        return "failed"
    if result.interrupted:
        return "interrupted" if result.started else "not started"
    if result.agent is None:
        return "no generation finished"
    return ("" if result.solved else "not ") + ("cleared" if result.mario else "solved")


def describe(result: Result, db: str) -> str:
    if result.agent is None or result.size is None:
        cause = "interrupted" if result.interrupted else "the time limit passed"
        return printable(
            f"{result.env_id}: {cause} before the first generation finished, so there is no agent."
        )
    replayed = " (replayed on nes-py)" if result.mario and result.solved else ""
    best = "" if result.best_fitness is None else f"; best fitness {result.best_fitness:,.1f}"
    network = "Network: {} hidden nodes and {} connections".format(*result.size)
    if result.unpruned_size:
        network += ", pruned from {} and {}".format(*result.unpruned_size)
    is_unchanged = not result.new_generations and not result.solved
    lines = [
        f"{result.env_id}: {verdict(result)}{replayed} after {result.generations:,} generations, "
        f"{result.evaluations:,} evaluations and {result.seconds:.1f} s{best}",
        *(["No further generation finished, so the agent is unchanged."] if is_unchanged else []),
        network,
        *(describe_mario(result.mario).splitlines() if result.mario else []),
        f"Agent: {result.agent}",
        f"Run: {result.run} in {db}",
    ]
    return "\n".join(map(printable, lines))


def table(results: list[Result]) -> list[dict[str, Any]]:
    """A row for each result. The column of errors is there only if one failed."""
    rows = [_row(result) for result in results]
    if any(result.error for result in results):
        return [row | {"error": result.error} for row, result in zip(rows, results, strict=True)]
    return rows


def _row(result: Result) -> dict[str, Any]:
    perturbed = result.mario and result.mario.perturbed
    hidden, connections = result.size or (None, None)
    has_counts = result.agent is not None or not result.error  # a dead process reports nothing
    return {
        "env_id": result.env_id,
        "result": verdict(result),
        "seconds": round(result.seconds, 1) if has_counts else None,
        "generations": result.generations if has_counts else None,
        "evaluations": result.evaluations if has_counts else None,
        "fitness": result.best_fitness,
        "H": hidden,
        "E": connections,
        "unpruned": result.unpruned_size,
        "perturbed": perturbed and f"{perturbed.successes}/{perturbed.episodes}",
        "agent": result.agent,
    }
