import numpy as np
from genomes import variation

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
