"""A (mu + lambda) selection: the best mu of the parents and their lambda offspring survive."""

from alfagent import ALF, Selection


class MuPlusLambda(Selection):
    def __init__(self, mu=10, lambda_=40):
        self.mu, self.lambda_ = mu, lambda_

    def vacancies(self, survivors):
        return self.lambda_

    def select(self, population, rng):
        return sorted(population, key=lambda each: each.rank, reverse=True)[: self.mu]


if __name__ == "__main__":
    model = ALF("MlpPolicy", "CartPole-v1", selection=MuPlusLambda(), seed=0, storage=None)
    path = model.learn(1).save("cartpole")
    model = ALF.load(path, selection=MuPlusLambda(), storage=None).learn(50)
    print(f"Solved: {model.solved}, with a mean return of {model.best_fitness:.0f}")
