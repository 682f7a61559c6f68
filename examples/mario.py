"""Clear the first stage, and trace the winner's line of descent."""

from alfagent import ALF
from alfagent.storage import LineageDB

with ALF("MlpPolicy", "SuperMarioBros-1-1-v0", seed=0) as model:
    model.learn(total_generations=500, progress_bar=True).save("mario")

lineage = LineageDB(model.storage)
winner = lineage.best(model.run_name)
for genome in [winner, *lineage.ancestors(winner.id, fitter_only=True)]:
    print(f"Generation {genome.generation}: {genome.fitness} by {', '.join(genome.operators)}")
print("Watch it with: alfagent play mario.zip")
