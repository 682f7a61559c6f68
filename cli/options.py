"""Options that several commands share."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from alfagent.cli.lineage import db_option

if TYPE_CHECKING:
    from alfagent import ALF

type Command = Callable[..., Any]

noop_option = click.option(
    "--noop-max", type=click.IntRange(min=0), help="Mario: start with up to N idle frames."
)
sticky_option = click.option(
    "--sticky",
    type=click.FloatRange(0, 1),
    help="Mario: the chance, each frame, that the last frame's buttons stay.",
)
random_enemies_option = click.option(
    "--random-enemies/--no-random-enemies",
    default=None,
    help="Mario: draw the game's random state from the episode's seed.",
)


def takes_agent(command: Command) -> Command:
    """Give a command the argument AGENT, which it receives loaded, as `model`."""

    @click.argument("agent")
    @db_option
    @click.option("--env", help="The environment's id, in place of the one it was trained on.")
    @functools.wraps(command)
    def with_model(agent: str, db: str, env: str | None, **options: Any) -> None:
        with _load(agent, db, env) as model:
            command(model, **options)

    return with_model


def _load(agent: str, db: str, env: str | None) -> ALF:
    from pathlib import Path

    from alfagent import ALF

    is_genome = agent.isdecimal() and not (Path(agent).is_file() or Path(f"{agent}.zip").is_file())
    model: ALF = ALF.from_genome(db, int(agent)) if is_genome else ALF.load(agent)
    if env is not None:
        model.set_env(env)
    return model
