"""The default against each emitter alone, neat-python and PPO, in CPU time on one core.

All face one test, off the clock: an agent has reached the target if its mean over 100 unseen
episodes does. We and neat-python are tested whenever our own measure of an agent reaches the
target. PPO has no such measure of its greedy policy, so it is tested every five seconds.
"""

import math
from collections.abc import Callable
from functools import partial

import click
import gymnasium as gym
import numpy as np

from alfagent import ALF, ALFConfig
from benchmarks import harness, neat_peer, tasks
from benchmarks.harness import Row, Stopwatch
from benchmarks.tasks import EMITTERS, TASKS

EPISODES, TEST_EVERY = 100, 5
NEAT = ("CartPole-v1", "Acrobot-v1", "MountainCar-v0", "LunarLander-v3")
HARD = ("LunarLander-v3", "BipedalWalker-v3", "Hopper-v5")
# For each comparison, the learners beside the default, and the tasks.
RIVALS = {
    "emitters": (EMITTERS, ("MountainCar-v0", "Pendulum-v1", *HARD)),
    "neat": (("neat-python",), NEAT),
    "ppo": (("PPO", "PPO, RL Zoo"), HARD),
}


def passes(task: str, env: gym.Env, agent: neat_peer.Agent) -> bool:
    """Gives up on an agent that is four standard errors short, to keep the benchmark short."""
    margins = []
    for seed in range(EPISODES):
        margins.append(neat_peer.play(env, agent, seed)[0] - TASKS[task].target)
        if seed >= 4 and np.mean(margins) + 4 * np.std(margins, ddof=1) / len(margins) ** 0.5 < 0:
            return False
    return bool(np.mean(margins) >= 0)


def run_neat(task: str, seed: int, cap: float) -> float:
    env, clock, solved, best = tasks.make(task), Stopwatch(), False, None

    def going_on(played: neat_peer.Played) -> bool:
        nonlocal best, solved
        if best and best.generation < played.generation:  # it was the best of its generation
            with clock.paused():
                claims = best.fitness >= TASKS[task].target
                solved, best = claims and passes(task, env, best.agent), None
        if best is None or played.fitness > best.fitness:
            best = played
        return not solved and clock.seconds < cap

    neat_peer.evolve(env, seed, going_on)
    return clock.seconds if solved else math.inf


def run_alf(emitters: list[str] | None, task: str, seed: int, cap: float) -> float:
    options = {"n_jobs": 1, "storage": None, "fitness_threshold": 1e9}
    # As with imports, loading the compiled code is on nobody's clock.
    ALF("MlpPolicy", task, config=ALFConfig(population_size=2), **options).learn(3)
    env, clock, tested = tasks.make(task), Stopwatch(), None
    model = ALF("MlpPolicy", task, emitters=emitters, seed=seed, **options)
    while clock.seconds < cap:
        if model.learn(1).best_fitness >= TASKS[task].target and model.policy.genome != tested:
            seconds, tested = clock.seconds, model.policy.genome
            with clock.paused():
                if passes(task, env, lambda seen: model.predict(seen)[0]):
                    return seconds
    return math.inf


def run_ppo(tuned: bool, task: str, seed: int, cap: float) -> float:
    from benchmarks import ppo_peer

    settings = ppo_peer.ZOO[task] if tuned else {}
    model = ppo_peer.new_ppo(partial(tasks.make, task), seed, **settings)
    env, clock, seconds = tasks.make(task), Stopwatch(), 0.0
    while seconds < cap:
        while clock.seconds < seconds + TEST_EVERY:
            model.learn(1, reset_num_timesteps=False)
        seconds = clock.seconds
        with clock.paused():
            if passes(task, env, ppo_peer.agent_of(model)):
                return seconds
    return math.inf


LEARNERS: dict[str, Callable[[str, int, float], float]] = {
    "default": partial(run_alf, None),
    **{name: partial(run_alf, [name]) for name in EMITTERS},
    "neat-python": run_neat,
    "PPO": partial(run_ppo, False),
    "PPO, RL Zoo": partial(run_ppo, True),
}


def run(task: str, learner: str, seed: int, cap: float) -> Row:
    return {"seconds": LEARNERS[learner](task, seed, cap)}


@click.command(help=__doc__)
@click.argument("rivals", type=click.Choice(list(RIVALS)))
@harness.seeds_option(3, tasks.FIRST_SEED)
@click.option("--cap", default=600, show_default=True, help="CPU-seconds for each run.")
@harness.jobs_option
@harness.only_option
def main(rivals: str, seeds: range, cap: int, jobs: int, only: tuple[str, ...]) -> None:
    learners, names = RIVALS[rivals]
    cases = [
        {"task": task, "learner": learner, "seed": seed, "cap": cap}
        for task in names
        for learner in ("default", *learners)
        for seed in seeds
    ]
    rows = harness.measure("control_duel", run, cases, jobs, only)
    harness.print_table(
        key
        | {"seconds": ", ".join(f"{run['seconds']:.3g}" for run in runs)}
        | {"median": harness.median(runs, "seconds")}
        for key, runs in harness.grouped(rows, "task", "learner")
    )


if __name__ == "__main__":
    main()
