"""`alfagent evaluate`: score an agent on episodes that training never saw."""

from typing import TYPE_CHECKING

import click

from alfagent.cli.options import noop_option, random_enemies_option, sticky_option, takes_agent

if TYPE_CHECKING:
    from alfagent import ALF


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
@random_enemies_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def evaluate(
    model: ALF,
    episodes: int | None,
    seed: int,
    noop_max: int | None,
    sticky: float | None,
    random_enemies: bool | None,
    as_json: bool,
) -> None:
    """Score AGENT, a saved file or the id of a genome in the database."""
    import json

    from alfagent import assessment
    from alfagent.envs.plugins import plugin_for

    conditions = {
        "noop_max": noop_max,
        "sticky_action_prob": sticky,
        "random_enemies": random_enemies,
    }
    result = plugin_for(model.env_id).assess(
        model, episodes=episodes, first_seed=seed, **conditions
    )
    score = result or assessment.score(model, episodes or assessment.EPISODES, seed)
    click.echo(
        json.dumps({"env_id": model.env_id} | score.fields())
        if as_json
        else "\n".join(score.lines())
    )
