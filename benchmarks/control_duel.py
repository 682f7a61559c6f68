"""alfagent against neat-python on the control tasks, in CPU time on one core.

Both face one test, off the clock. Whenever a side's own measure of an agent reaches the threshold,
that agent plays 100 unseen episodes, and the task is solved if their mean reaches it too.
alfagent also tests its champions on fresh seeds, with no effect on breeding. That is off it too.
"""

import click
import gymnasium as gym
import numpy as np

from alfagent import ALF, ALFConfig
from alfagent.evaluation.validation import ValidatedBest
from benchmarks import harness, neat_peer
from benchmarks.harness import Row, Stopwatch

TASKS = ("CartPole-v1", "Acrobot-v1", "MountainCar-v0", "LunarLander-v3")
EPISODES = 100


def passes(env: gym.Env, agent: neat_peer.Agent) -> bool:
    """Gives up on an agent that is four standard errors short, to keep the benchmark short."""
    margins = []
    for seed in range(EPISODES):
        margins.append(neat_peer.play(env, agent, seed)[0] - env.spec.reward_threshold)
        if seed >= 9 and np.mean(margins) + 4 * np.std(margins) / len(margins) ** 0.5 < 0:
            return False
    return bool(np.mean(margins) >= 0)


def run_neat(env: gym.Env, seed: int, cap: float) -> Row:
    clock, result, best = Stopwatch(), {"solved": False}, None

    def going_on(played: neat_peer.Played) -> bool:
        nonlocal best
        if best and best.generation < played.generation:  # it was the best of its generation
            with clock.paused():
                claims = best.fitness >= env.spec.reward_threshold
                result["solved"], best = claims and passes(env, best.agent), None
        if best is None or played.fitness > best.fitness:
            best = played
        return not result["solved"] and clock.seconds < cap

    neat_peer.evolve(env, seed, going_on)
    return {"solved": result["solved"], "seconds": min(clock.seconds, cap)}


def run_alf(env: gym.Env, seed: int, cap: float) -> Row:
    # As with imports, loading the compiled code is on neither side's clock.
    ALF("MlpPolicy", env, config=ALFConfig(population_size=4), n_jobs=1, storage=None).learn(2)
    clock, solved, tested = Stopwatch(), False, None
    model = ALF("MlpPolicy", env, seed=seed, n_jobs=1, storage=None)
    with clock.paused_in(ValidatedBest, "update"):
        while not (solved or model.solved) and clock.seconds < cap:
            model.learn(1)
            if model.best_fitness >= env.spec.reward_threshold and model.policy.genome != tested:
                with clock.paused():
                    tested = model.policy.genome
                    solved = passes(env, lambda seen: model.predict(seen)[0])
    return {"solved": solved, "seconds": min(clock.seconds, cap) if solved else cap}


def run(task: str, learner: str, seed: int, cap: float) -> Row:
    return (run_alf if learner == "alfagent" else run_neat)(gym.make(task), seed, cap)


@click.command(help=__doc__)
@harness.seeds_option(5)
@click.option("--cap", default=120, show_default=True, help="CPU-seconds. A miss counts as this.")
@harness.jobs_option
@harness.only_option
def main(seeds: range, cap: int, jobs: int, only: tuple[str, ...]) -> None:
    cases = [
        {"task": task, "learner": learner, "seed": seed, "cap": cap}
        for task in TASKS
        for learner in ("alfagent", "neat-python")
        for seed in seeds
    ]
    rows = harness.measure("control_duel", run, cases, jobs, only)
    harness.print_table(
        key | {"solved": harness.share(runs, "solved"), "median s": harness.median(runs, "seconds")}
        for key, runs in harness.grouped(rows, "task", "learner")
    )


if __name__ == "__main__":
    main()
