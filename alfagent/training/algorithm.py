"""Puts together the algorithm that runs, from the settings and what the environment offers."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from alfagent.envs import capabilities
from alfagent.envs.capabilities import Env
from alfagent.envs.probe import Probe
from alfagent.errors import InputError
from alfagent.evaluation.best import Best, DeterministicBest
from alfagent.evaluation.deterministic import DeterministicEvaluator
from alfagent.evaluation.evaluator import Evaluator, Rollouts
from alfagent.evaluation.goal import Goal
from alfagent.evaluation.halving import SuccessiveHalving
from alfagent.evaluation.validation import ValidatedBest
from alfagent.records import Component
from alfagent.search.alf.selection import SpeciesSelection
from alfagent.search.alf.speciation import pick_probes
from alfagent.search.alternation import AlternatingSearch
from alfagent.search.base import Problem
from alfagent.search.births import Births
from alfagent.search.gradient.emitter import GRADIENT, GradientEmitter
from alfagent.search.population import PopulationSearch, Search
from alfagent.training.emitters import (
    Choice,
    Traits,
    chosen_emitters,
    new_emitters,
    why_no_frontier,
    why_no_gradient,
)
from alfagent.training.spec import RunSpec
from alfagent.training.state import RunState
from alfagent.training.winner import Pruned, prune_winner


@dataclass(frozen=True)
class Algorithm:
    search: Search
    evaluator: Evaluator
    best: Best
    prune: Callable[[Births], Pruned] | None  # applied to a champion that solves the task
    goal: Goal
    noisy: bool
    emitters: tuple[Choice, ...]
    selection: str

    @property
    def components(self) -> dict[str, Component]:
        return {"evaluator": self.evaluator, "best": self.best} | self.search.components

    def describe(self) -> list[str]:
        evaluation = (
            "episodes vary, so candidates are compared on shared seeds"
            if self.noisy
            else "deterministic so far, so each genome plays one episode"
        )
        return [
            *(f"Emitter {name}: {reason}" for name, reason in self.emitters),
            f"Selection: {self.selection}",
            f"Evaluation: {evaluation}",
            f"Goal: {self.goal.description}",
        ]


def assemble(
    spec: RunSpec, state: RunState, env: Env, probe: Probe, rollouts: Rollouts
) -> Algorithm:
    """An algorithm at its start. A run that is under way restores its components afterwards."""
    own_selection, given = spec.require_user_code()
    selection = SpeciesSelection() if own_selection is None else copy.copy(own_selection)
    config, interface, noisy = spec.config, spec.interface, state.noisy or probe.noisy
    goal = Goal.choose(spec.fitness_threshold, config, env, probe)
    traits = Traits(
        noisy=noisy,
        has_places=capabilities.place_reader(env) is not None,
        own_selection=own_selection is not None,
        uses_fitness=selection.uses_fitness,
        recurrent=spec.policy_class.recurrent,
        can_explore=capabilities.can_explore(env),
    )
    # Noise that shows only during the run ends frontier search, and not the run.
    obstacles = {
        "frontier": why_no_frontier(traits._replace(noisy=probe.noisy)),
        GRADIENT: why_no_gradient(traits),
    }
    for name, why in obstacles.items():
        if why and name in (given or ()):
            raise InputError(f'The emitter "{name}" cannot run, since {why}. Leave it out.')
    chosen = chosen_emitters(given, config, traits)
    names = [choice.name for choice in chosen]
    problem = Problem(
        config=config,
        interface=interface,
        policy_class=spec.policy_class,
        noisy=noisy,
        threshold=goal.target_return if selection.uses_fitness else None,
        observations=interface.scale(pick_probes(probe.observations)),
        useful_actions=capabilities.useful_actions_of(env, interface.heads),
        first_species=state.next_species,
    )
    founders = state.individuals() if state.components is None else []
    incumbent = state.champion.individual(state.champion_genome) if state.population else None

    population = PopulationSearch(problem, selection, new_emitters(given, chosen), founders)
    search: Search = population
    if GRADIENT in names:
        gradient = GradientEmitter(problem, rollouts, goal)
        search = AlternatingSearch(population, gradient, alone=len(names) == 1)
    summary = goal, noisy, chosen, type(selection).__name__ if own_selection else "ALF's species"
    if noisy:
        halving = SuccessiveHalving(rollouts, selection.wants_observations)
        return Algorithm(search, halving, ValidatedBest(rollouts, goal, incumbent), None, *summary)

    recorded = isinstance(env, capabilities.Resumable) or "frontier" in names
    evaluator = DeterministicEvaluator(rollouts, recorded, selection.wants_observations)
    best = DeterministicBest(rollouts, goal)
    prune = partial(prune_winner, evaluator, best, goal) if config.prune and recorded else None
    return Algorithm(search, evaluator, best, prune, *summary)
