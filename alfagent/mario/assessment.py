"""The customary tests of a Mario agent: from the fixed start, perturbed, and on stock nes-py."""

from typing import Any, NamedTuple

from alfagent.alf import ALF
from alfagent.assessment import Score, play_episodes, score
from alfagent.mario.settings import Settings

PERTURBED_EPISODES, NOOP_MAX, STICKY_ACTION_PROB = 200, 30, 0.25
FIXED_START: dict[str, Any] = {"noop_max": 0, "sticky_action_prob": 0.0, "random_enemies": False}


class MarioScore(NamedTuple):
    fixed_start: Score
    perturbed: Score
    noop_max: int
    sticky_action_prob: float
    random_enemies: bool

    def lines(self) -> list[str]:
        fixed = self.fixed_start
        ending = "cleared" if fixed.successes else f"not cleared, {fixed.mean_reward:,.0f} pixels"
        conditions = f"up to {self.noop_max} idle frames, stickiness {self.sticky_action_prob:g}"
        conditions += ", random enemies" if self.random_enemies else ""
        return [
            f"Fixed start: {ending}",
            f"Perturbed ({conditions}): {self.perturbed.describe_successes()}",
        ]

    def columns(self) -> dict[str, str]:
        return {"perturbed": f"{self.perturbed.successes}/{self.perturbed.episodes}"}

    def fields(self) -> dict[str, Any]:
        conditions = {name: getattr(self, name) for name in FIXED_START}
        perturbed = conditions | self.perturbed.fields()
        return {"fixed_start": self.fixed_start.fields(), "perturbed": perturbed}


def score_mario(
    model: ALF,
    trained: Settings,
    episodes: int | None = None,
    first_seed: int = 0,
    noop_max: int | None = None,
    sticky_action_prob: float | None = None,
    random_enemies: bool | None = None,
) -> MarioScore:
    """The perturbations are those given, else those of training, else the customary ones."""
    noops, sticky = NOOP_MAX, STICKY_ACTION_PROB
    if trained.perturbed:
        noops, sticky = trained.noop_max, trained.sticky_action_prob
    noops = noops if noop_max is None else noop_max
    sticky = sticky if sticky_action_prob is None else sticky_action_prob
    enemies = trained.random_enemies if random_enemies is None else random_enemies
    episodes = episodes or PERTURBED_EPISODES
    perturbed = score(
        model,
        episodes,
        first_seed,
        noop_max=noops,
        sticky_action_prob=sticky,
        random_enemies=enemies,
    )
    return MarioScore(score(model, 1, **FIXED_START), perturbed, noops, sticky, enemies)


def clears_on_nes_py(model: ALF) -> bool:
    """Whether the first episode that the agent clears is cleared on the stock emulator too."""
    seeds = range(10)
    results = play_episodes(model, seeds)
    cleared = [seed for seed, result in zip(seeds, results, strict=True) if result.success]
    return bool(cleared) and play_episodes(model, cleared[:1], backend="nes-py")[0].success
