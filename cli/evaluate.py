"""`alfagent evaluate`: score an agent on episodes that training never saw."""

from typing import TYPE_CHECKING, Any

import click

from alfagent.cli.options import noop_option, sticky_option, takes_agent

if TYPE_CHECKING:
    from alfagent import ALF
    from alfagent.assessment import MarioScore, Score


@click.command()
@takes_agent
@click.option(
    "--episodes",
    type=click.IntRange(1, 1_000_000),
    help="How many to play.  [default: 100, or 200 perturbed ones for Mario]",
)
@click.option("--seed", type=click.IntRange(min=0), default=0, help="The first episode's seed.")
@noop_option
@sticky_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def evaluate(
    model: ALF,
    episodes: int | None,
    seed: int,
    noop_max: int | None,
    sticky: float | None,
    as_json: bool,
) -> None:
    """Score AGENT, a saved file or the id of a genome in the database."""
    import json

    from alfagent import assessment
    from alfagent.mario.env import MarioEnv

    if isinstance(model.get_env(), MarioEnv) or noop_max is not None or sticky is not None:
        episodes = episodes or assessment.PERTURBED_EPISODES
        mario = assessment.score_mario(model, episodes, seed, noop_max, sticky)
        perturbation = {"noop_max": mario.noop_max, "sticky_action_prob": mario.sticky_action_prob}
        text = describe_mario(mario)
        fields = {
            "fixed_start": _fields(mario.fixed_start),
            "perturbed": perturbation | _fields(mario.perturbed),
        }
    else:
        score = assessment.score(model, episodes or assessment.EPISODES, seed)
        text, fields = _describe(score), _fields(score)
    click.echo(json.dumps({"env_id": model.env_id} | fields) if as_json else text)


def describe_mario(score: MarioScore) -> str:
    fixed = score.fixed_start
    ending = "cleared" if fixed.successes else f"not cleared, {fixed.mean_reward:,.0f} pixels"
    return (
        f"Fixed start: {ending}\n"
        f"Perturbed (up to {score.noop_max} idle frames, stickiness {score.sticky_action_prob:g}): "
        f"{_describe_share(score.perturbed)}"
    )


def _describe(score: Score) -> str:
    text = (
        f"Mean reward {score.mean_reward:,.2f} (standard deviation {score.std_reward:,.2f}) "
        f"over {score.episodes:,} episodes"
    )
    return text if score.successes is None else f"{text}; {_describe_share(score)}"


def _describe_share(score: Score) -> str:
    (low, high), successes = score.interval, score.successes or 0
    return (
        f"{successes:,} of {score.episodes:,} cleared, {successes / score.episodes:.1%} "
        f"(95% interval {low:.1%} to {high:.1%})"
    )


def _fields(score: Score) -> dict[str, Any]:
    if score.successes is None:
        return {key: value for key, value in score._asdict().items() if value is not None}
    share = {"success_rate": score.successes / score.episodes, "interval": score.interval}
    return score._asdict() | share
