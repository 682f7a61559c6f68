"""`alfagent play`: watch one episode, in a window or as a video."""

from typing import TYPE_CHECKING

import click

from alfagent.cli.options import noop_option, random_enemies_option, sticky_option, takes_agent
from alfagent.cli.output import printable

if TYPE_CHECKING:
    from alfagent import ALF


@click.command()
@takes_agent
@click.option("--video", metavar="FILE.mp4|.gif", help="Write a video in place of a window.")
@click.option(
    "--overlay/--no-overlay",
    default=True,
    show_default=True,
    help="Mario: add the blocks that the agent sees and the buttons that it presses.",
)
@click.option("--seed", type=click.IntRange(min=0), default=0, help="The episode's seed.")
@noop_option
@sticky_option
@random_enemies_option
def play(
    model: ALF,
    video: str | None,
    overlay: bool,
    seed: int,
    noop_max: int | None,
    sticky: float | None,
    random_enemies: bool | None,
) -> None:
    """Watch AGENT, a saved file or the id of a genome in the database."""
    from alfagent import playback

    options = {"noop_max": noop_max, "sticky_action_prob": sticky, "random_enemies": random_enemies}
    given = {name: value for name, value in options.items() if value is not None}
    if outcome := playback.play(model, video, seed=seed, overlay=overlay, **given):
        ending = ", cleared" if outcome.success else ""
        click.echo(f"Reward {outcome.total_reward:,.1f} in {outcome.steps:,} steps{ending}")
    if video is not None:
        click.echo(printable(f"Video: {video}"))
