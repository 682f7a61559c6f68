"""Prunes a champion that has solved a deterministic task."""

from collections import defaultdict
from typing import NamedTuple

from alfagent.evaluation.best import DeterministicBest
from alfagent.evaluation.deterministic import DeterministicEvaluator, result_of
from alfagent.evaluation.goal import Goal
from alfagent.evaluation.prefix import divergence
from alfagent.evaluation.rollout import EpisodeResult
from alfagent.genome import Floats, Genome
from alfagent.policies.network import Doubles, Network, first_difference
from alfagent.records import Evaluation, Individual, Offspring, ParentTrajectory, Trajectory
from alfagent.runtime.interrupts import check_interrupt
from alfagent.search.births import Births
from alfagent.search.pruning import prune

MAX_LOSS_VALUES = 2**16  # inputs; a longer lost episode is not remembered


class Pruned(NamedTuple):
    born: list[Individual]
    evaluations: list[Evaluation]
    size_before: tuple[int, int] | None  # hidden nodes and connections


NOT_PRUNED = Pruned([], [], None)


class _Trials:
    """Tells whether variants of a winner still win, playing as few steps as it can."""

    def __init__(self, evaluator: DeterministicEvaluator, goal: Goal, won: Trajectory) -> None:
        self._evaluator, self._goal = evaluator, goal
        self.won = won  # the episode of the last variant that was accepted
        # The inputs and actions of lost episodes, from the step on which they leave `won`.
        self._lost: defaultdict[int, list[tuple[Floats, Doubles]]] = defaultdict(list)

    def still_wins(self, genome: Genome) -> bool:
        check_interrupt()
        network = self._evaluator.rollouts.network(genome)
        if (step := divergence(network, ParentTrajectory(self.won))) is None:
            return True
        # Without snapshots, each trial would cost a whole episode.
        if not self.won.has_snapshots or self._is_known_loss(network, step):
            return False
        (episode,) = self._evaluator.play([(genome, ParentTrajectory(self.won, step))])
        if (played := episode.trajectory) is None:
            return False
        measure = self._goal.measure(episode.total_reward, episode.success)
        if not (self._goal.met_by(measure) and self._goal.applies_to(episode.as_registered)):
            if (len(played) - step) * network.n_inputs <= MAX_LOSS_VALUES:
                self._lost[step].append((played.inputs[step:].copy(), played.actions[step:].copy()))
            return False
        self.won = played
        for later in [each for each in self._lost if each > step]:
            del self._lost[later]
        return True

    def _is_known_loss(self, network: Network, step: int) -> bool:
        return not network.recurrent and any(
            first_difference(network, network.new_values(), inputs, actions) == len(actions)
            for inputs, actions in self._lost[step]
        )


def prune_winner(
    evaluator: DeterministicEvaluator, best: DeterministicBest, goal: Goal, births: Births
) -> Pruned:
    """Record the pruned genome as the best, reusing its verified trajectory."""
    if (winner := best.champion) is None or winner.trajectory is None:
        return NOT_PRUNED
    trials = _Trials(evaluator, goal, winner.trajectory)
    pruned = prune(winner.genome, trials.still_wins, steps=len(winner.trajectory))
    child = births.add(Offspring(pruned, [winner]), "prune")
    result = result_of(child, EpisodeResult.repeating(trials.won))
    log = [result.evaluation(), *best.crown(result.individual, births.generation)]
    return Pruned([result.individual], log, (winner.genome.n_hidden, winner.genome.n_connections))
