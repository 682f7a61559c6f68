import numpy as np
from genomes import dense, variation

from alfagent.search import pruning
from alfagent.search.pruning import prune


def test_a_large_genome_is_pruned_in_far_fewer_trials_than_it_has_connections():
    rng, trials = np.random.default_rng(0), []
    genome = variation(n_inputs=100, n_outputs=1000).minimal(rng)
    needed = np.sort(rng.choice(genome.genes, 5, replace=False))

    def still_wins(candidate):
        trials.append(candidate.n_connections)
        return np.isin(needed, candidate.genes).all()

    assert np.array_equal(prune(genome, still_wins).genes, needed)
    assert len(trials) < genome.n_connections / 20


def test_the_work_on_a_large_genome_is_bounded_and_takes_the_weakest_weights_first():
    genome, trials = dense((1000, 128, 32, 4), np.random.default_rng(0)), []
    needed = genome.genes[np.abs(genome.weights) > np.quantile(np.abs(genome.weights), 0.6)]

    def still_wins(candidate):
        trials.append(candidate.n_connections)
        return np.isin(needed, candidate.genes).all()

    pruned = prune(genome, still_wins, steps=10_000)
    assert 10_000 * sum(trials[:-1]) < pruning.MAX_WORK
    assert still_wins(pruned)
    assert pruned.n_connections < 0.51 * genome.n_connections


def test_a_small_genome_is_pruned_to_the_end_however_long_its_episode():
    genome = dense((20, 4), np.random.default_rng(0))
    pruned = prune(genome, lambda each: genome.genes[-1] in each.genes, steps=pruning.MAX_WORK)
    assert pruned.n_connections == 1
