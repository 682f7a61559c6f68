import cma  # pip install cma
import numpy as np

from alfagent import Emitter, Offspring


class CMAES(Emitter):  # tunes the weights of one network with pycma
    name, min_batch, start, losses = "cma-es", 10, None, ()

    def ask(self, parents, rng):
        if self.start is None:
            self.restore({"start": max(parents[0], key=lambda each: each.score), "losses": []})
        self.samples = self.es.ask() if len(parents) >= self.min_batch else []
        return [Offspring(self.start.genome.with_weights(x), [self.start]) for x in self.samples]

    def tell(self, offspring, others):
        if offspring:
            self.losses.append([-each.score for each in offspring])
            self.es.tell(self.samples, self.losses[-1])

    def state(self):
        return {"start": self.start, "losses": self.losses}

    def restore(self, state):  # the same samples and losses rebuild the strategy exactly
        self.start, self.losses, rng = state["start"], state["losses"], np.random.default_rng(0)
        options = {"popsize": 10, "randn": lambda *shape: rng.normal(size=shape), "verbose": -9}
        self.es = self.start and cma.CMAEvolutionStrategy(self.start.genome.weights, 0.5, options)
        for losses in self.losses:
            self.es.tell(self.es.ask(), losses)
