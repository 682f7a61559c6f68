"""neat-python on a Gymnasium environment, with the settings of its lunar-lander example."""

import configparser
import math
import tempfile
from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym
import neat
import numpy as np

from alfagent.runtime.seeding import episode_seeds

type Agent = Callable[[Any], Any]


class Played(NamedTuple):
    fitness: float
    agent: Agent
    info: dict[str, Any]  # of the last step
    genome: Any
    generation: int
    evaluations: int


class _Finished(Exception):  # noqa: N818
    """neat-python has no other way out of the middle of a generation."""


def evolve(
    env: gym.Env, seed: int, going_on: Callable[[Played], bool], population: int = 150
) -> None:
    """Give each genome one episode, on a seed that its generation shares, while `going_on`."""
    config = _config(env, population)
    run, rng, evaluations = neat.Population(config, seed=seed), np.random.default_rng(seed), 0

    def evaluate(genomes: list[tuple[int, Any]], _: Any) -> None:
        nonlocal evaluations
        (episode_seed,) = episode_seeds(rng, 1)
        for _, genome in genomes:
            agent = _agent(neat.nn.FeedForwardNetwork.create(genome, config), env.action_space)
            genome.fitness, info = play(env, agent, episode_seed)
            evaluations += 1
            played = Played(genome.fitness, agent, info, genome, run.generation + 1, evaluations)
            if not going_on(played):
                raise _Finished

    try:
        run.run(evaluate)
    except _Finished:
        return


def play(env: gym.Env, agent: Agent, seed: int) -> tuple[float, dict[str, Any]]:
    (observation, info), total, over = env.reset(seed=seed), 0.0, False
    while not over:
        observation, reward, terminated, truncated, info = env.step(agent(observation))
        total, over = total + float(reward), terminated or truncated
    return total, info


def _agent(network: Any, space: gym.Space) -> Agent:
    if isinstance(space, gym.spaces.MultiBinary):
        return lambda seen: [output > 0 for output in network.activate(seen.tolist())]

    def choose(seen: Any) -> int:
        outputs = network.activate(seen.tolist())
        return outputs.index(max(outputs))

    return choose


def _config(env: gym.Env, population: int) -> Any:
    genome: dict[str, Any] = {
        "num_inputs": gym.spaces.flatdim(env.observation_space),
        "num_outputs": gym.spaces.flatdim(env.action_space),
        "num_hidden": 0,
        "initial_connection": "partial_direct 0.5",
        "feed_forward": True,
        "compatibility_disjoint_coefficient": 1,
        "compatibility_weight_coefficient": 1,
        "conn_add_prob": 0.15,
        "conn_delete_prob": 0.1,
        "node_add_prob": 0.15,
        "node_delete_prob": 0.1,
        "single_structural_mutation": False,
        "structural_mutation_surer": "default",
        "enabled_default": True,
        "enabled_mutate_rate": 0.01,
        "enabled_rate_to_true_add": 0,
        "enabled_rate_to_false_add": 0,
    }
    for name, only in {"activation": "clamped", "aggregation": "sum"}.items():
        genome |= {f"{name}_default": only, f"{name}_options": only, f"{name}_mutate_rate": 0}
    columns = "init_mean", "init_stdev", "mutate_rate", "mutate_power", "replace_rate"
    for name, values in {
        "weight": (0, 1, 0.8, 0.4, 0.02),
        "bias": (0, 1, 0.8, 0.4, 0.02),
        "response": (1, 0, 0.1, 0.01, 0),
    }.items():
        settings = dict(zip(columns, values, strict=True))
        settings |= {"init_type": "gaussian", "min_value": -30, "max_value": 30}
        genome |= {f"{name}_{key}": value for key, value in settings.items()}
    sections = configparser.ConfigParser()
    sections["NEAT"] = {
        "pop_size": population,
        "fitness_criterion": "max",
        "fitness_threshold": math.inf,
        "reset_on_extinction": True,
        "no_fitness_termination": False,
    }
    sections["DefaultGenome"] = genome
    sections["DefaultSpeciesSet"] = {"compatibility_threshold": 3}
    sections["DefaultStagnation"] = {
        "species_fitness_func": "mean",
        "max_stagnation": 15,
        "species_elitism": 4,
    }
    sections["DefaultReproduction"] = {
        "elitism": 2,
        "survival_threshold": 0.2,
        "min_species_size": 2,
    }
    parts = neat.DefaultReproduction, neat.DefaultSpeciesSet, neat.DefaultStagnation
    with tempfile.NamedTemporaryFile("w") as file:
        sections.write(file)
        file.flush()
        return neat.Config(neat.DefaultGenome, *parts, file.name)
