"""Gives offspring their ids, which makes them individuals of the run."""

from alfagent.records import Individual, Offspring


class Births:
    """The individuals born in one generation, parents before their offspring."""

    def __init__(self, generation: int, next_id: int) -> None:
        self.generation, self.next_id = generation, next_id
        self._born: dict[Offspring, Individual] = {}

    @property
    def individuals(self) -> list[Individual]:
        return list(self._born.values())

    def add(self, child: Offspring, operator: str) -> Individual:
        """Number a child, after any of its ancestors that have no id yet."""
        if child not in self._born:
            parents = [
                self.add(each, operator) if isinstance(each, Offspring) else each
                for each in child.parents
            ]
            self._born[child] = Individual(
                id=self.next_id,
                generation=self.generation,
                genome=child.genome,
                parents=tuple(parent.id for parent in parents),
                operators=child.operators or (operator,),
                score=child.score,
                parent_trajectory=child.parent_trajectory,
            )
            self.next_id += 1
        return self._born[child]
