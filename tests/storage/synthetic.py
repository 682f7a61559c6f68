"""Synthetic generations with Mario-sized genomes, and helpers that inject file faults."""

import random
import resource
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from alfagent.genome import INPUT, OUTPUT, Activation, Genome, Layer, gene, node
from alfagent.records import Checkpoint, Evaluation, Generation, Individual, SpeciesCensus, State
from alfagent.storage import Recorder

N_INPUTS, N_OUTPUTS, N_HIDDEN = 81, 6, 4
LAYERS = (Layer(N_INPUTS), Layer(N_HIDDEN, Activation.STEP), Layer(N_OUTPUTS, Activation.TANH))
_TARGETS = np.r_[node(1, np.arange(N_HIDDEN)), node(OUTPUT, np.arange(N_OUTPUTS))]
_SOURCES = np.r_[node(INPUT, np.arange(N_INPUTS)), node(1, np.arange(N_HIDDEN))]
CELLS = gene(_SOURCES[None, :], _TARGETS[:, None]).ravel()


def make_settings(env_id: str | None = "SuperMarioBros-1-1-v0") -> State:
    return {
        "policy": "MlpPolicy",
        "env_id": env_id,
        "env_kwargs": {"frame_skip": 4} if "Mario" in str(env_id) else {},
        "seed": 2**63 - 1,
        "fitness_threshold": 10_000.0,
        "config": {"population_size": 12, "limit": float("inf")},
        "selection": None,
        "interface": {"low": np.full(N_INPUTS - 1, -1, np.float32)},
    }


class SyntheticRun:
    """Each generation, offspring of the survivors replace the less fit half."""

    def __init__(self, births: int = 6, connections: int = 40, seed: int = 0) -> None:
        self.rng = np.random.default_rng(seed)
        self.births, self.connections = births, connections
        self.number = self.n_born = 0
        self.living: list[Individual] = []

    def step(self) -> tuple[Generation, Checkpoint]:
        self.number += 1
        born = [self._breed() for _ in range(self.births)]
        population = sorted(self.living + born, key=lambda individual: -individual.fitness)
        self.living = population[: self.births]
        species = self.number // 5
        generation = Generation(
            number=self.number,
            born=born,
            evaluations=[Evaluation(one.id, "selection", one.fitness, 0.0, 1, 100) for one in born],
            species=[
                SpeciesCensus(
                    species,
                    self.births,
                    population[0].fitness,
                    "stale" if self.number % 5 == 4 else None,
                ),
                SpeciesCensus(species + 1, len(population) - self.births, None),
            ],
            population_size=len(population),
            mean_fitness=sum(one.fitness for one in population) / len(population),
            champion=population[0],
            best_fitness=population[0].fitness,
            solved=False,
            num_evaluations=self.n_born,
            num_timesteps=100 * self.n_born,
            seconds=0.05,
            metrics={"frontier/share": self.rng.random()},
        )
        state = {
            "generation": self.number,
            "rng": self.rng.bit_generator.state,
            "population": [{"id": one.id, "fitness": one.fitness} for one in population],
            "archive": self.rng.random(8 * self.births),
        }
        return generation, Checkpoint(state, {one.id: one.genome for one in population})

    def _breed(self) -> Individual:
        rng = self.rng
        if self.living:
            ranks = sorted(set(rng.integers(len(self.living), size=rng.integers(1, 3)).tolist()))
            parents = [self.living[rank] for rank in ranks]
            genome, n_cells = parents[0].genome, int(rng.integers(1, 20))
            operator = ("weight", "node", "frontier", "prune")[rng.integers(4)]
            operators = ("crossover", operator)[2 - len(parents) :]
            fitness = parents[0].fitness + rng.normal(-0.25, 0.4)
        else:
            parents, operators, fitness = [], ("init",), rng.uniform(40, 41)
            genome, n_cells = Genome.unconnected(LAYERS), len(CELLS)
        # Most cells are set to zero, in the share that keeps the number of connections steady.
        weights = rng.normal(size=n_cells) * (rng.random(n_cells) < self.connections / len(CELLS))
        self.n_born += 1
        return Individual(
            id=self.n_born - 1,
            generation=self.number,
            genome=genome.with_cells(rng.choice(CELLS, n_cells, replace=False), weights),
            parents=tuple(parent.id for parent in parents),
            operators=operators,
            species=self.number // 5,
            fitness=fitness,
        )


def record_run(path: Path, name: str = "run", generations: int = 12) -> list[Generation]:
    """Record a whole run, close the file, and return what happened."""
    run, recorder = SyntheticRun(), Recorder.start(path, make_settings(), name=name)
    steps = [run.step() for _ in range(generations)]
    for step in steps:
        recorder.record(*step)
    recorder.close()
    return [generation for generation, _ in steps]


@contextmanager
def file_size_limit(size: int) -> Iterator[None]:
    """Within this block the system refuses to write past `size`, as a full disk would."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def mutations(data: bytes, count: int) -> Iterator[bytes]:
    """Seeded copies with a few bytes changed, dropped or inserted, or with the end cut off."""
    rng = random.Random(0)
    for _ in range(count):
        start, length = rng.randrange(len(data)), rng.randint(1, 4)
        noise = rng.randbytes(length)
        patch, end = rng.choice(
            [(noise, start + length)] * 5
            + [(b"", start + length), (noise, start), (b"", len(data))]
        )
        yield data[:start] + patch + data[end:]


def folder_state(folder: Path) -> tuple[int, dict[str, bytes]]:
    """Changes if a file is changed, or is created even for a moment."""
    return folder.stat().st_mtime_ns, {path.name: path.read_bytes() for path in folder.iterdir()}
