"""The results of `train` as text: a paragraph for one run, and a table row for each of several."""

from typing import Any

from alfagent.cli.output import printable
from alfagent.cli.runs import Result
from alfagent.envs.plugins import plugin_for


def verdict(result: Result) -> str:
    if result.error:
        return "failed"
    if result.interrupted:
        return "interrupted" if result.started else "not started"
    if result.agent is None:
        return "no generation finished"
    return ("" if result.solved else "not ") + ("cleared" if result.assessment else "solved")


def describe(result: Result, db: str) -> str:
    if result.agent is None or result.size is None:
        cause = "interrupted" if result.interrupted else "the time limit passed"
        return printable(
            f"{result.env_id}: {cause} before the first generation finished, so there is no agent."
        )
    verifier = result.solved and result.assessment and plugin_for(result.env_id).verifier
    replayed = f" (replayed on {verifier})" if verifier else ""
    best = "" if result.best_fitness is None else f"; best fitness {result.best_fitness:,.1f}"
    if result.estimate:
        _, episodes, low, high = result.estimate
        best += f" (95% interval {low:,.1f} to {high:,.1f}, over {episodes:,} held-out episodes)"
    network = "Network: {} hidden nodes and {} connections".format(*result.size)
    if result.unpruned_size:
        network += ", pruned from {} and {}".format(*result.unpruned_size)
    is_unchanged = not result.new_generations and not result.solved
    lines = [
        f"{result.env_id}: {verdict(result)}{replayed} after {result.generations:,} generations, "
        f"{result.evaluations:,} evaluations and {result.seconds:.1f} s{best}",
        *(["No further generation finished, so the agent is unchanged."] if is_unchanged else []),
        network,
        *(result.assessment.lines() if result.assessment else []),
        f"Agent: {result.agent}",
        f"Run: {result.run} in {db}",
    ]
    return "\n".join(map(printable, lines))


def table(results: list[Result]) -> list[dict[str, Any]]:
    """A row for each result. A column that would be empty is left out."""
    rows = [_row(result) for result in results]
    names = [name for name in max(rows, key=len) if any(row.get(name) is not None for row in rows)]
    return [{name: row.get(name) for name in names} for row in rows]


def _row(result: Result) -> dict[str, Any]:
    estimate = result.estimate
    hidden, connections = result.size or (None, None)
    has_counts = result.agent is not None or not result.error  # a dead process reports nothing
    return {
        "env_id": result.env_id,
        "result": verdict(result),
        "seconds": round(result.seconds, 1) if has_counts else None,
        "generations": result.generations if has_counts else None,
        "evaluations": result.evaluations if has_counts else None,
        "fitness": result.best_fitness,
        "interval": estimate
        and f"{estimate.low:.6g} to {estimate.high:.6g} (n={estimate.episodes})",
        "H": hidden,
        "E": connections,
        "unpruned": result.unpruned_size,
        **(result.assessment.columns() if result.assessment else {}),
        "agent": result.agent,
        "error": result.error,
    }
