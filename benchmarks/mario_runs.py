"""One run of each learner on a stage of `make_mario`, capped in CPU time or in emulated frames."""

import math
from typing import Any

from alfagent import ALF, ALFConfig
from alfagent.mario import make_mario
from alfagent.mario.assessment import clears_on_nes_py
from alfagent.mario.rules import CLEAR_BONUS
from alfagent.mario.settings import Settings
from benchmarks import harness
from benchmarks.harness import FOREVER, Row, Stopwatch

FRAME_SKIP = Settings().frame_skip
EXPLORING = "flag while exploring"


def stage_id(stage: str) -> str:
    """Of "4-2", or of "L4-2" in the Lost Levels."""
    game = "SuperMarioBros2" if stage.startswith("L") else "SuperMarioBros"
    return f"{game}-{stage.removeprefix('L')}-v0"


def run_alf(
    stage: str, seed: int, config: ALFConfig, seconds: float = math.inf, frames: float = math.inf
) -> Row:
    # Loads the compiled code, as the others' imports do theirs.
    ALF("MlpPolicy", stage_id(stage), seed=0, n_jobs=1, storage=None).learn(2)
    clock = Stopwatch()
    model = ALF("MlpPolicy", stage_id(stage), config=config, seed=seed, n_jobs=1, storage=None)
    model.learn(
        FOREVER, lambda *_: clock.seconds < seconds and model.num_timesteps * FRAME_SKIP < frames
    )
    return {"seconds": clock.seconds, "cleared": clears_on_nes_py(model)} | describe(model)


def describe(model: ALF) -> Row:
    unpruned = model.unpruned_size or (model.policy.n_hidden, model.policy.n_connections)
    return {
        "distance": model.best_fitness - CLEAR_BONUS * model.solved,
        "frames": model.num_timesteps * FRAME_SKIP,
        "evaluations": model.num_evaluations,
        "G": model.generation,
        "E": model.policy.n_connections,
        "H": model.policy.n_hidden,
        "unpruned E": unpruned[1],
        "unpruned H": unpruned[0],
    }


def run_neat(stage: str, seed: int, seconds: float) -> Row:
    from benchmarks import neat_peer

    env = make_mario(stage_id(stage))
    neat_peer.play(env, lambda _: [0] * 6, seed)
    clock, best = Stopwatch(), {"cleared": False, "distance": -1}

    def going_on(played: neat_peer.Played) -> bool:
        if played.info["flag_get"] or played.info["progress"] > best["distance"]:
            nodes, connections = played.genome.size()
            best.update(cleared=played.info["flag_get"], distance=played.info["progress"])
            # Its nodes include the outputs, and each has a bias, which E counts.
            best.update(H=nodes - env.action_space.n, E=connections + nodes)
        best.update(G=played.generation, evaluations=played.evaluations, seconds=clock.seconds)
        return not best["cleared"] and clock.seconds < seconds

    neat_peer.evolve(env, seed, going_on)
    return best | {"H": int(best["H"])}


def run_ppo(stage: str, seed: int, seconds: float) -> Row:
    """After each update the policy plays without exploring, as the others do, off the clock."""
    from benchmarks.neat_peer import play
    from benchmarks.ppo_peer import MARIO, agent_of, new_ppo

    env = make_mario(stage_id(stage))
    model = new_ppo(lambda: make_mario(stage_id(stage)), seed, **MARIO)
    clock, best = Stopwatch(), {"cleared": False, "distance": 0}

    def note_flags(variables: dict[str, Any], _: Any) -> bool:
        if any(info["flag_get"] for info in variables["infos"]):
            best.setdefault(EXPLORING, clock.seconds)
        return True

    while not best["cleared"] and clock.seconds < seconds:
        model.learn(1, note_flags, reset_num_timesteps=False)
        with clock.paused():
            _, info = play(env, agent_of(model), seed)
        best.update(cleared=info["flag_get"], distance=max(best["distance"], info["progress"]))
    return best | {"seconds": clock.seconds, "frames": model.num_timesteps * FRAME_SKIP}


def summary(runs: list[Row]) -> Row:
    """Means over all runs, those that met the cap included."""
    means = {name: harness.mean(runs, name) for name in ("distance", "seconds", "G", "E", "H")}
    return {"cleared": harness.share(runs, "cleared")} | means
