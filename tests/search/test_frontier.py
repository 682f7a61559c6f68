import numpy as np
import pytest
from genomes import grown, observations, quickly, seeds, variation
from hypothesis import given
from hypothesis import strategies as st
from toy_envs import ACTION_SPACES, Corridor, learner

from alfagent.errors import EpisodeError
from alfagent.policies.interface import Interface
from alfagent.policies.network import act, build_network
from alfagent.records import Individual, Trajectory
from alfagent.search.alf.speciation import behaviour
from alfagent.search.frontier.archive import CellArchive
from alfagent.search.frontier.detector import design_detector, with_detector
from alfagent.search.frontier.steering import Steering, steer
from alfagent.search.pruning import prune, renumbered, without_dead_ends


def actions(network, rows):
    values, result = network.new_values(), np.empty((len(rows), len(network.heads)))
    for row, action in zip(rows, result, strict=True):
        act(network, values, row, action)
    return result


@quickly
@given(seeds, st.sampled_from(ACTION_SPACES), st.booleans())
def test_a_detector_changes_its_step_and_none_before(seed, space, recurrent):
    rng, interface = np.random.default_rng(seed), Interface(space, space)
    heads, rows = interface.heads, observations(rng, count=12, width=40)
    parent = grown(variation(recurrent, 40, interface.n_outputs), rng)
    before = actions(network := build_network(parent, heads), rows)
    target = Steering(heads, None).draw_target(before[-1], rng)
    incoming = design_detector(rows[:-1], rows[-1], rng)
    child = with_detector(parent, incoming, steer(network, rows, len(rows) - 1, target, 0.5))
    child.validate()
    after, aimed = actions(build_network(child, heads), rows), ~np.isnan(target)
    assert np.array_equal(after[:-1], before[:-1])
    assert after[-1][aimed] == pytest.approx(target[aimed], abs=0.01)


def test_no_detector_tells_equal_observations_apart():
    rows = observations(rng := np.random.default_rng(0))
    assert design_detector(rows, rows[7], rng) is None


def test_frontier_search_learns_a_route_that_the_operators_alone_do_not():
    def solved(frontier):
        model = learner(Corridor, settings={"frontier": frontier}, fitness_threshold=None)
        return model.learn(100).solved

    assert solved(frontier=True)
    assert not solved(frontier=False)


def test_frontier_search_makes_most_offspring_and_leaves_a_tenth_to_the_operators():
    counts = []

    def count(variables, _):
        born = variables["generation"].born
        counts.append((sum(each.operators == ("frontier",) for each in born), len(born)))

    learner(Corridor, settings={"population_size": 100}).learn(10, count)
    assert all(ours <= 0.9 * total for ours, total in counts)
    ours, total = np.sum(counts[1:], axis=0)
    assert ours > 0.7 * total


def test_a_full_archive_keeps_its_furthest_places(monkeypatch):
    monkeypatch.setattr("alfagent.search.frontier.archive.MAX_PLACES", 40)
    archive, rng = CellArchive(), np.random.default_rng(0)
    genome = variation().minimal(rng)

    def walk(number, places, reward):
        nothing, rewards = np.empty((len(places), 0)), np.full(len(places), reward)
        trajectory = Trajectory(nothing, np.array(places), nothing, rewards, [], False)
        archive.add([(Individual(number, 1, genome, trajectory=trajectory), 0)])

    walk(0, range(30), 1.0)
    archive.draw(500, rng)  # most visits go to the furthest places
    walk(1, range(100, 130), 0.0)
    assert len(archive) <= 40
    assert set(range(20, 30)) <= set(archive.state()["place"])


@quickly
@given(seeds, st.booleans())
def test_tidying_a_genome_changes_no_output(seed, recurrent):
    rng = np.random.default_rng(seed)
    genome, rows = grown(variation(recurrent), rng), observations(rng)
    genome = genome.with_weights(genome.weights * (rng.random(genome.n_connections) < 0.6))
    (tidy := renumbered(without_dead_ends(genome))).validate()
    assert np.array_equal(behaviour(tidy, rows), behaviour(genome, rows))


@quickly
@given(seeds)
def test_a_pruned_winner_needs_every_connection(seed):
    rng = np.random.default_rng(seed)
    genome, rows = grown(variation(), rng, mutations=3), observations(rng, count=6)

    def still_wins(candidate):
        return np.array_equal(behaviour(candidate, rows) > 0, behaviour(genome, rows) > 0)

    pruned = prune(genome, still_wins)
    assert still_wins(pruned)
    for spared in ~np.eye(pruned.n_connections, dtype=bool):
        assert not still_wins(pruned.with_weights(pruned.weights * spared))


def test_an_environment_need_not_seed_the_generator_that_it_never_uses():
    class Unseeded(Corridor):
        def reset(self, *, seed=None, options=None):
            return self.restore(0), {}

    assert learner(Unseeded, fitness_threshold=None).learn(100).solved


@pytest.mark.parametrize("place", [(1, 2), 0.5, -7])
def test_a_place_that_is_no_whole_number_is_explained(place):
    with pytest.raises(EpisodeError, match="one whole number"):
        learner(type("Grid", (Corridor,), {"place": lambda _: place})).learn(1)
