"""Evolve a controller by eye: you pick the better of two episodes, and nothing is scored.

Each episode is drawn as the height of the pendulum over time.
"""

import gymnasium as gym

from alfagent import ALF, ALFConfig, MetaModelTournament

BARS = "▁▂▃▄▅▆▇█"


def sketch(agent):
    env, heights = gym.make("Pendulum-v1"), []
    observation, _ = env.reset(seed=0)
    for _ in range(200):
        observation, *_ = env.step(agent.predict(observation)[0])
        heights.append(observation[0])
    return "".join(BARS[round(3.5 * (1 + height))] for height in heights[::3])


def judge(first, second):
    print(f"\n1 {sketch(first)}\n2 {sketch(second)}")
    answer = input("Which stays higher? 1, 2, or Enter for neither: ")
    return {"1": first, "2": second}.get(answer.strip())


if __name__ == "__main__":
    selection, config = MetaModelTournament(judge=judge), ALFConfig(population_size=8)
    model = ALF("MlpPolicy", "Pendulum-v1", selection=selection, config=config, storage=None)
    print(f"\nYour favourite:\n  {sketch(model.learn(8))}")
