"""Solve CartPole, save the agent, and play an episode with it."""

from alfagent import ALF

with ALF("MlpPolicy", "CartPole-v1", seed=0, verbose=1) as model:
    model.learn(total_generations=50).save("cartpole")

agent = ALF.load("cartpole")
with agent.make_env() as env:
    observation, _ = env.reset(seed=0)
    total, ended = 0.0, False
    while not ended:
        action, _ = agent.predict(observation)
        observation, reward, terminated, truncated, _ = env.step(action)
        total, ended = total + float(reward), terminated or truncated
print(f"Balanced for {total:.0f} steps with {agent.policy.n_connections} connections")
