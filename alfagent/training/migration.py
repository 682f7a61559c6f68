"""Reads a run's state of version 1, as agent files and databases of that format hold it."""

from collections.abc import Callable
from typing import Any

from alfagent.evaluation.stats import estimate
from alfagent.records import State
from alfagent.training.packing import INDIVIDUAL

type Packed = Callable[[int | None], Any]  # from an id to the packed individual


def from_version_1(old: State) -> State:
    """The same run as a document of version 2."""
    training, fitness = old["training"], old["best_fitness"]
    rows = {row[0]: [*row, False] if training else row[:2] for row in old["rows"]}
    counters = ("generation", "next_id", "num_evaluations", "num_timesteps")
    new = {name: old[name] for name in (*counters, "solved", "unpruned_size")} | {
        "champion": rows.get(old["champion_id"], [old["champion_id"], 0]),
        "best": None if fitness is None else [fitness, 1, fitness, fitness],
    }
    if not training:
        return new | {"population": list(rows.values())}

    def packed(number: int | None) -> Any:
        return None if number is None else {INDIVIDUAL: rows[number]}

    evaluator, strategy, method = training["evaluator"], training["strategy"], training["method"]
    if "archive" in training.get("explorer", ()):  # these runs recorded every episode
        former = set(training.get("former", ()))
        for number, row in rows.items():
            row[-1] = row[5] is not None and number not in former
    if len(returns := [reward for reward, _ in evaluator.get("tally", ())]) > 1:
        new["best"] = estimate(returns)
    reference = evaluator["witness"] and [*evaluator["witness"], None]
    best = {"champion": packed(evaluator["champion"]), "reference": reference}
    components: State = {"best": best | {"validation": [], "held_out": []}, "evaluator": {}}
    if method == "repair":  # that method is gone, so its champion founds a population
        members, names, components = [evaluator["champion"]], ["repair"], {}
    else:
        members = strategy.get("members") or [m for *_, ms in strategy["species"] for m in ms]
        emitters = {"alf": training["yardstick"]} | _explorer(training.get("explorer"), packed)
        names = list(emitters)
        components |= {f"emitter {name}": state for name, state in emitters.items()}
        components["scheduler"] = {"gains": {}}
        components["selection"] = _selection(strategy, training, old["generation"], packed)
    return new | {
        "population": [rows[number] for number in members],
        "next_species": strategy.get("next_species_id", 1),
        "noisy": method != "exact",
        "fingerprint": [*training["survey"], reference],
        "emitters": [[name, "saved with the run"] for name in names],
        "components": components or None,
    }


def _selection(old: State, training: State, generation: int, packed: Packed) -> State:
    if "species" in old:
        return {
            "species": [each[:3] for each in old["species"]],
            "next_species": old["next_species_id"],
            "generation": generation,
            "size": old["size"],
            "normaliser": training["yardstick"],
        }
    new = {"favourite": packed(old["favourite"])}
    if profiler := old.get("profiler"):
        remembered = [packed(number)[INDIVIDUAL] for number, _ in profiler.get("memory", ())]
        new["process"] = {
            "probes": profiler["probes"],
            "probes_age": profiler.get("probes_age", 10**6),
            "memory": [{INDIVIDUAL: [*row[:-1], False]} for row in remembered],
        }
        new |= {name: old[name] for name in ("age", "examples", "record")}
    return new


def _explorer(old: State | None, packed: Packed) -> dict[str, State]:
    if old is None:
        return {}
    if "archive" not in old:
        state = {"parent": packed(old["centre"]), "mean": old["mean"], "sigma": old["spread"]}
        return {"snes": state | {"counters": old["course"].tolist()}}
    cells = old["archive"]
    elites = [packed(number) for number in dict.fromkeys(cells["holder"].tolist())]
    archive = cells | {"elite": cells["holder"], "visits": cells["tries"], "elites": elites}
    children = [packed(number) for number in old["leads"][:, 0].tolist()]
    branches = {"children": children, "spans": old["leads"][:, 1:], "targets": old["targets"]}
    return {"frontier": {"archive": archive} | branches}
