"""The generation loop: the strategy proposes, the evaluator scores, the strategy selects."""

import statistics
import time
from enum import StrEnum

from alfagent.envs.capabilities import (
    Env,
    Resumable,
    is_repairable,
    place_reader,
    useful_actions_of,
)
from alfagent.envs.probe import Probe
from alfagent.errors import AlfagentError
from alfagent.evaluation.deterministic import DeterministicEvaluator
from alfagent.evaluation.evaluator import Evaluator, Rollouts
from alfagent.evaluation.halving import SuccessiveHalving
from alfagent.evaluation.pool import Pool
from alfagent.genome import Genome
from alfagent.records import Generation, Individual
from alfagent.runtime.seeding import Stream, generator
from alfagent.search.alf.breeder import Breeder, FitnessNormaliser
from alfagent.search.alf.population import Population
from alfagent.search.alf.speciation import pick_probes
from alfagent.search.base import Context, Stateful, Strategy
from alfagent.search.frontier.emitter import Frontier
from alfagent.search.pruning import prune
from alfagent.search.repair.evaluator import BankEvaluator
from alfagent.search.repair.strategy import Repair
from alfagent.search.snes import SNES
from alfagent.training.spec import RunSpec
from alfagent.training.state import RunState


class Method(StrEnum):
    EXACT = "exact"  # the same actions always give the same episode
    RACING = "racing"  # episodes vary
    REPAIR = "repair"  # they vary, and failed ones can be replayed and mended


class Run:
    """Built from a `Progress`, and giving one after each generation.

    A step that raises leaves the run half way. Build another from the last progress.
    """

    def __init__(
        self, spec: RunSpec, env: Env, pool: Pool, progress: RunState, probe: Probe
    ) -> None:
        self._spec, self._env, self._probe = spec, env, probe
        self.progress, training = progress, progress.training
        goal = spec.goal(env)
        self._rollouts = Rollouts(pool, spec.interface.heads, goal, spec.config, spec.seed)
        self._rollouts.num_evaluations = progress.num_evaluations
        self._rollouts.num_timesteps = progress.num_timesteps + (0 if training else probe.steps)
        threshold = getattr(env, "nominal_threshold", None) if goal.by_success else goal.target
        self._breeder = Breeder(spec.variation, FitnessNormaliser(threshold))
        self._breeder.next_id = progress.next_id
        self._assemble(Method(training["method"]) if training else self._fitting_method())

        individuals = progress.individuals()
        self._immigrants = [] if training else list(individuals.values())
        if training:
            self._breeder.normaliser.restore(training["yardstick"])
            for name, part in self._parts.items():
                part.restore(training[name], individuals)

    def _fitting_method(self) -> Method:
        if not self._probe.noisy:
            return Method.EXACT
        spec = self._spec
        wanted = spec.config.frontier and not spec.selection
        # It mends failures and nothing else, and its nodes have no memory.
        suited = self._rollouts.goal.by_success and not spec.policy_class.recurrent
        return Method.REPAIR if wanted and suited and is_repairable(self._env) else Method.RACING

    def _assemble(self, method: Method) -> None:
        spec, interface, breeder = self._spec, self._spec.interface, self._breeder
        probes = interface.scale(pick_probes(self._probe.observations))
        self._method, noisy = method, method is not Method.EXACT
        self._context = context = Context(breeder, interface, spec.policy_class, noisy, probes)
        useful_actions = useful_actions_of(self._env, interface.heads)
        self._evaluator: Evaluator
        self._strategy: Strategy
        if method is Method.REPAIR:
            if not is_repairable(self._env):
                raise AlfagentError("This run needs snapshots, which this environment lacks.")
            self._evaluator = BankEvaluator(self._rollouts)
            self._strategy = Repair(breeder, self._evaluator, useful_actions)
        else:
            searchable = not noisy and spec.config.frontier and bool(place_reader(self._env))
            recorded = searchable or isinstance(self._env, Resumable)
            rollouts, selection = self._rollouts, spec.selection
            self._evaluator = (
                SuccessiveHalving(rollouts) if noisy else DeterministicEvaluator(rollouts, recorded)
            )
            if searchable:
                context.explorer = Frontier(breeder, interface.heads, useful_actions)
            elif spec.config.refine and not selection:
                context.explorer = SNES(breeder)
            self._strategy = selection.start(context) if selection else Population(context)
            rollouts.watches = context.watches
        self._parts: dict[str, Stateful] = {
            "evaluator": self._evaluator,
            "strategy": self._strategy,
        }
        if context.explorer:
            self._parts["explorer"] = context.explorer

    def warm_up(self) -> None:
        """Rebuild what was not saved because playing again gives it back."""
        self._evaluator.retrace(self._members())

    def step(self) -> Generation:
        started, number = time.perf_counter(), self.progress.generation + 1
        breeder, evaluator, strategy = self._breeder, self._evaluator, self._strategy
        breeder.begin(number)
        evaluator.begin(number)

        rng = generator(self._spec.seed, Stream.BREEDING, number)
        evaluator.evaluate(strategy.ask(rng, self._immigrants))
        population = list(strategy.members)
        if self._context.explorer:
            self._context.explorer.observe(self._immigrants + breeder.born)
        self._immigrants = []
        if evaluator.champion and evaluator.champion.trajectory:
            self._context.probes = pick_probes(evaluator.champion.trajectory.inputs)
        census = strategy.tell(generator(self._spec.seed, Stream.SELECTION, number))
        unpruned_size = self._prune() if evaluator.solved else None

        champion = evaluator.champion or strategy.favourite
        assert champion is not None
        metrics = {
            key: value for part in self._parts.values() for key, value in part.metrics().items()
        }
        if isinstance(evaluator, DeterministicEvaluator) and evaluator.saw_noise:
            self._start_over_as_noisy()
        self.progress = self._progress(number, champion, evaluator, unpruned_size)
        measured = [member.fitness for member in population if member.fitness is not None]
        return Generation(
            number=number,
            born=breeder.born,
            evaluations=evaluator.log,
            species=census,
            population_size=len(population),
            mean_fitness=statistics.fmean(measured) if measured else None,
            champion=champion,
            best_fitness=evaluator.best_fitness,
            solved=evaluator.solved,
            num_evaluations=self._rollouts.num_evaluations,
            num_timesteps=self._rollouts.num_timesteps,
            seconds=time.perf_counter() - started,
            metrics=metrics,
        )

    def _prune(self) -> tuple[int, int] | None:
        """Crown the winner's pruned self, and return the size that it had."""
        evaluator, winner = self._evaluator, self._evaluator.champion
        if not (self._spec.config.prune and isinstance(evaluator, DeterministicEvaluator)):
            return None
        if winner is None or (trajectory := winner.trajectory) is None:
            return None
        trajectories = [trajectory]

        def still_wins(genome: Genome) -> bool:
            won = evaluator.winning_trace(genome, trajectories[0])
            trajectories[0] = won or trajectories[0]
            return won is not None

        heir = self._breeder.adopt(prune(winner.genome, still_wins), [winner], ("prune",))
        heir.species = winner.species
        evaluator.succeed(heir, trajectories[0])
        return winner.genome.n_hidden, winner.genome.n_connections

    def _members(self) -> list[Individual]:
        return list({each: None for part in self._parts.values() for each in part.members})

    def _progress(
        self,
        number: int,
        champion: Individual,
        evaluator: Evaluator,
        unpruned: tuple[int, int] | None,
    ) -> RunState:
        members = self._members()
        former = set(self._context.remembered).difference(members)
        for individual in former:
            individual.trajectory = None  # it is large, and they will not breed again
        training = {name: part.state() for name, part in self._parts.items()} | {
            "yardstick": self._breeder.normaliser.state(),
            "former": sorted(individual.id for individual in former),
            "method": self._method.value,
            "survey": [self._spec.seed, self._probe.digest],
        }
        return RunState.of(
            champion,
            members + self._context.remembered,
            generation=number,
            num_evaluations=self._rollouts.num_evaluations,
            num_timesteps=self._rollouts.num_timesteps,
            best_fitness=evaluator.best_fitness,
            solved=evaluator.solved,
            unpruned_size=unpruned,
            next_id=self._breeder.next_id,
            training=training,
        )

    def _start_over_as_noisy(self) -> None:
        """Keep the population, but race it from now on."""
        state, members = self._strategy.state(), self._strategy.members + self._context.remembered
        self._assemble(Method.RACING)
        self._strategy.restore(state, {member.id: member for member in members})
        for member in members:
            member.trajectory = None
