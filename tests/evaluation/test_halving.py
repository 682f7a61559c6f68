import itertools
from collections import Counter

import pytest
from toy_envs import NoisyEcho, learner

from alfagent.runtime.seeding import FIRST_TRAINING_SEED
from alfagent.storage import LineageDB


def run(env, count, **options):
    seen, model = [], learner(env, emitters=["alf", "snes"], **options)
    model.learn(count, lambda variables, _: seen.append(variables["generation"]) or True)
    return model, seen


class Lottery(NoisyEcho):
    """Pays 0 or 10 whatever the agent does."""

    def step(self, action):
        return self.observe(), 10.0 * self.np_random.integers(2), True, False, {}


def test_contenders_play_more_episodes_than_losers():
    settings = {"population_size": 27, "race_rounds": 3, "race_cut": 3}
    *_, generation = run(NoisyEcho, 4, settings=settings)[1]
    raced = [each for each in generation.evaluations if each.purpose == "selection"]
    counts = Counter(each.episodes for each in raced)
    assert counts[1] > counts[3] > counts[7] > 0
    episodes = {each.individual: each.episodes for each in raced}
    ranking = sorted(generation.born, key=lambda each: each.score)
    assert (played := [episodes[each.id] for each in ranking]) == sorted(played)


def test_score_keeps_the_order_of_those_who_left_in_the_same_round():
    class Moody(NoisyEcho):
        """A seed can pay far more than the next."""

        def step(self, action):
            observation, reward, *rest = super().step(action)
            return observation, reward + self.np_random.normal(0, 50), *rest

    def check(variables, _):
        generation = variables["generation"]
        once = {e.individual: e.fitness for e in generation.evaluations if e.episodes == 1}
        for a, b in itertools.pairwise(each for each in generation.born if each.id in once):
            assert a.score - b.score == pytest.approx(once[a.id] - once[b.id], abs=1e-6)
        return True

    assert learner(Moody).learn(12, check).generation == 12


def test_a_generation_shares_its_seeds():
    _, generations = run(Lottery, 5)
    for generation in generations:
        assert len({each.fitness for each in generation.evaluations if each.episodes == 1}) == 1


@pytest.mark.parametrize(("threshold", "solved"), [(2, True), (6, False)])
def test_luck_solves_nothing(threshold, solved):
    model, _ = run(Lottery, 40, fitness_threshold=threshold)
    assert model.solved == solved
    assert model.best_fitness == pytest.approx(5, abs=2)


def test_a_task_without_a_threshold_improves():
    model, generations = run(NoisyEcho, 15, fitness_threshold=None)
    assert not model.solved
    assert generations[-1].mean_fitness > generations[0].mean_fitness
    assert model.best_fitness > 7


def test_every_step_is_counted_and_no_low_seed_is_used():
    class Counting(NoisyEcho):
        steps = episodes = 0

        def reset(self, *, seed=None, options=None):
            assert seed >= FIRST_TRAINING_SEED
            self.episodes += 1
            return super().reset(seed=seed)

        def step(self, action):
            self.steps += 1
            return super().step(action)

    model, _ = run(env := Counting(), 4)
    assert (model.num_timesteps, model.num_episodes) == (env.steps, env.episodes)


def test_a_lucky_champion_is_found_out_and_the_database_agrees():
    model, _ = run(Lottery, 60, storage="runs.db")
    assert model.best_fitness == pytest.approx(5, abs=1.5)
    assert LineageDB("runs.db").best(model.run_name).fitness == pytest.approx(model.best_fitness)


def test_solving_takes_two_independent_tests():
    _, (generation,) = run(
        Lottery, 1, fitness_threshold=-99, settings={"confirmation_episodes": 70}
    )
    tests = [each for each in generation.evaluations if each.purpose == "confirmation"]
    assert [(each.episodes, each.steps) for each in tests] == [(70, 70), (70, 70)]
