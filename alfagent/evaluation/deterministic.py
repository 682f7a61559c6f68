"""Scoring where the same actions always give the same episode: each genome plays once."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from alfagent.evaluation.evaluator import Evaluator, NotDeterministicError, Rollouts
from alfagent.evaluation.prefix import divergence, resumed
from alfagent.evaluation.rollout import MAX_TRAJECTORY_BYTES, EpisodeResult, RolloutSpec
from alfagent.evaluation.store import MEMORY_BUDGET, TrajectoryStore
from alfagent.genome import Genome
from alfagent.records import SNAPSHOT_INTERVAL, Individual, ParentTrajectory, Result, Trajectory
from alfagent.runtime.seeding import Stream, episode_seeds, generator


class _Job(NamedTuple):
    genome: Genome
    spec: RolloutSpec
    parent: Trajectory | None = None  # whose steps before `start` are reused
    start: int = 0


class DeterministicEvaluator(Evaluator):
    """With `recorded`, individuals keep their trajectories, for offspring to reuse."""

    def __init__(self, rollouts: Rollouts, recorded: bool, sampled: bool) -> None:
        self.rollouts = rollouts
        # A simulator cannot draw random numbers unseen, and a digest is not needed here.
        checked = not rollouts.runner.is_compiled
        self._wanted = {"recorded": recorded, "sampled": sampled, "checked": checked}
        self._store = TrajectoryStore(self._replay)
        (self.seed,) = episode_seeds(generator(rollouts.seed, Stream.EPISODES), 1)

    def evaluate(self, candidates: list[Individual], generation: int) -> list[Result]:
        episodes = self.play([(each.genome, each.parent_trajectory) for each in candidates])
        return list(map(result_of, candidates, episodes, strict=True))

    def play(self, genomes: list[tuple[Genome, ParentTrajectory | None]]) -> list[EpisodeResult]:
        """Each genome's whole episode. Only the steps that its parent has not played are run."""
        episodes: dict[int, EpisodeResult] = {}
        jobs: dict[int, _Job] = {}
        for index, (genome, parent) in enumerate(genomes):
            job = self._job(genome)
            step = None if parent is None else divergence(job.spec.network, parent)
            if parent and step is None:
                episodes[index] = EpisodeResult.repeating(parent.trajectory)
            elif parent and step and parent.trajectory.has_snapshots:
                start = step - step % SNAPSHOT_INTERVAL
                spec = resumed(job.spec, parent.trajectory, start)
                jobs[index] = _Job(genome, spec, parent.trajectory, start)
            else:
                jobs[index] = job
        self.rollouts.num_evaluations += len(jobs)
        episodes |= zip(jobs, self._run(list(jobs.values()), counted=True), strict=True)
        return [episodes[index] for index in range(len(genomes))]

    def with_trajectories(self, individuals: list[Individual]) -> list[Individual]:
        episodes = self._run([self._again(each.genome) for each in individuals], counted=False)
        restored = []
        for each, episode in zip(individuals, episodes, strict=True):
            if episode.trajectory is None or episode.total_reward != each.fitness:
                raise NotDeterministicError
            restored.append(replace(each, trajectory=episode.trajectory))
        return restored

    def _job(self, genome: Genome) -> _Job:
        network = self.rollouts.network(genome)
        return _Job(genome, self.rollouts.spec(network, self.seed, **self._wanted))

    def _again(self, genome: Genome) -> _Job:
        """For an episode that was recorded before, perhaps in parts that were each small enough."""
        return _Job(genome, self._job(genome).spec._replace(max_bytes=math.inf))

    def _run(self, jobs: list[_Job], counted: bool) -> Iterator[EpisodeResult]:
        """In batches whose trajectories fit in a part of the memory budget."""
        while jobs:
            largest = self._store.largest or MAX_TRAJECTORY_BYTES // 2
            size = max(2, MEMORY_BUDGET // 2 // largest) if self._wanted["recorded"] else len(jobs)
            batch, jobs = jobs[:size], jobs[size:]
            play = self.rollouts.play if counted else self.rollouts.replay
            yield from map(self._completed, batch, play([job.spec for job in batch]), strict=True)

    def _completed(self, job: _Job, episode: EpisodeResult) -> EpisodeResult:
        """With the parent's steps in front."""
        if episode.drew_random:
            raise NotDeterministicError
        if (played := episode.trajectory) is None:
            reused = job.parent.rewards[: job.start].sum() if job.parent else 0.0
            return episode._replace(total_reward=float(reused + episode.total_reward))
        stored = self._store.add(job.genome, played, job.parent, job.start)
        return episode._replace(total_reward=stored.total_reward, trajectory=stored)

    def _replay(self, genome: Genome) -> Trajectory | None:
        return self.rollouts.replay([self._again(genome).spec])[0].trajectory


def result_of(individual: Individual, episode: EpisodeResult) -> Result:
    total, trajectory, sample = episode.total_reward, episode.trajectory, episode.observation_sample
    measured = individual.measured(total, float(episode.success), total, trajectory, sample)
    return Result(measured, episodes=1, steps=episode.steps)
