"""The generation loop."""

import contextlib
import statistics
import time
from dataclasses import replace
from typing import Any

from alfagent.envs.probe import Probe
from alfagent.errors import InputError
from alfagent.evaluation.evaluator import Rollouts
from alfagent.records import ONLY_SPECIES, Generation, Individual
from alfagent.runtime.seeding import Stream, generator
from alfagent.search.births import Births
from alfagent.search.checks import is_built_in
from alfagent.search.population import Census
from alfagent.storage.files import decoding
from alfagent.training.algorithm import Algorithm
from alfagent.training.packing import Row, pack, unpack
from alfagent.training.state import Fingerprint, RunState
from alfagent.training.winner import NOT_PRUNED, Pruned

_SAVED_STATE = "The saved state of training"


class Run:
    """An algorithm at work. It starts from a `RunState`, and has a new one after each generation.

    A step that raises leaves the components half way. Build another run from the last state.
    """

    def __init__(
        self, algorithm: Algorithm, rollouts: Rollouts, state: RunState, probe: Probe
    ) -> None:
        self.algorithm, self.state, self._rollouts, self._probe = algorithm, state, rollouts, probe
        if state.components is not None:
            self._restore(state)

    def step(self) -> Generation:
        started, number, seed = time.perf_counter(), self.state.generation + 1, self._rollouts.seed
        algorithm, births = self.algorithm, Births(number, self.state.next_id)
        search, evaluator, best = algorithm.search, algorithm.evaluator, algorithm.best

        candidates = search.ask(births, generator(seed, Stream.BREEDING, number))
        results = evaluator.evaluate(candidates, number)
        census = search.tell(births, results, generator(seed, Stream.SELECTION, number))
        confirmations = best.update(results, number)
        pruned = algorithm.prune(births) if best.solved and algorithm.prune else NOT_PRUNED
        champion = best.champion or search.favourite
        search.credit(champion, self._rollouts.num_timesteps - self.state.num_timesteps)

        self.state = state = self._state_after(births, census, champion, pruned)
        fitnesses = [each.fitness for each in census.population if each.fitness is not None]
        return Generation(
            number=number,
            born=census.born + [census.with_parents_species(each) for each in pruned.born],
            evaluations=[each.evaluation() for each in results]
            + confirmations
            + pruned.evaluations,
            species=census.species,
            population_size=len(census.population),
            mean_fitness=statistics.fmean(fitnesses) if fitnesses else None,
            champion=champion,
            best_fitness=state.best and state.best.mean,
            solved=state.solved,
            num_evaluations=state.num_evaluations,
            num_timesteps=state.num_timesteps,
            seconds=time.perf_counter() - started,
            metrics=self._metrics(),
        )

    def counters(self) -> dict[str, Any]:
        """The fields of `RunState` that count what has been played, as of this moment."""
        names = ("num_evaluations", "num_episodes", "num_timesteps")
        return {name: getattr(self._rollouts, name) for name in names}

    def _metrics(self) -> dict[str, float]:
        """A figure that names no group gets that of its component, such as the emitter's name."""
        return {
            key if "/" in key else f"{name.removeprefix('emitter ')}/{key}": float(value)
            for name, component in self.algorithm.components.items()
            for key, value in component.metrics().items()
        }

    def _state_after(
        self, births: Births, census: Census, champion: Individual, pruned: Pruned
    ) -> RunState:
        algorithm, best, survivors = (
            self.algorithm,
            self.algorithm.best,
            self.algorithm.search.survivors,
        )
        genomes, packed = {each.id: each.genome for each in (champion, *survivors)}, {}
        for name, component in algorithm.components.items():
            state = component.state()
            try:
                packed[name] = pack(state, genomes)
            except InputError as error:
                raise InputError(f"{type(component).__name__}.state: {error}") from None
        newest_species = max((each.id for each in census.species), default=ONLY_SPECIES)
        return RunState(
            champion=Row.of(champion),
            population=tuple(map(Row.of, survivors)),
            genomes=genomes,
            generation=births.generation,
            next_id=births.next_id,
            next_species=max(self.state.next_species, newest_species + 1),
            best=best.estimate,
            solved=best.solved,
            unpruned_size=pruned.size_before,
            noisy=algorithm.noisy,
            reproducible=self.state.reproducible and self._probe.reproducible and best.reproducible,
            fingerprint=Fingerprint(self._rollouts.seed, self._probe.digest, best.reference),
            emitters=algorithm.emitters,
            components=packed,
            **self.counters(),
        )

    def _restore(self, state: RunState) -> None:
        recorded = {e.id: e.individual(state.genomes[e.id]) for e in state.rows() if e.recorded}
        replayed = [] if state.outdated else list(recorded.values())
        trajectories = {
            each.id: each.trajectory
            for each in self.algorithm.evaluator.with_trajectories(replayed)
        }

        def individual(row: Row) -> Individual:
            saved = row.individual(state.genomes[row.id])
            if state.outdated:  # its score still serves to choose parents
                return replace(saved, fitness=None)
            return replace(saved, trajectory=trajectories[row.id]) if row.recorded else saved

        self.algorithm.search.survivors = list(map(individual, state.population))
        packed = state.components or {}
        for name, component in self.algorithm.components.items():
            if state.outdated and (component is self.algorithm.best or name not in packed):
                continue
            with decoding(_SAVED_STATE):
                saved = unpack(packed[name], individual)
            # An error in a user's `restore` is theirs to see, and says nothing about the file.
            is_ours = is_built_in(type(component))
            with decoding(_SAVED_STATE) if is_ours else contextlib.nullcontext():
                component.restore(saved)
            if state.outdated:
                component.forget_scores()
