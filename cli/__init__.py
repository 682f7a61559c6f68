"""The `alfagent` command. Its modules import little at the top, so that `--help` is instant."""

import logging
import signal
import warnings
from typing import Any

import click

from alfagent.cli.evaluate import evaluate
from alfagent.cli.export import export
from alfagent.cli.lineage import lineage
from alfagent.cli.output import printable
from alfagent.cli.play import play
from alfagent.cli.report import report
from alfagent.cli.train import train
from alfagent.errors import AlfagentError


class _OneLineErrors(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except AlfagentError as error:
            raise click.ClickException(printable(" ".join(str(error).split()))) from error
        except click.exceptions.NoArgsIsHelpError:
            raise
        except click.UsageError as error:
            raise click.UsageError(printable(error.format_message())) from error


@click.group(cls=_OneLineErrors, commands=[train, play, evaluate, export, lineage, report])
@click.version_option(package_name="alfagent")
def cli() -> None:
    """Evolve neural-network agents for Gymnasium environments."""


def main() -> None:
    logger = logging.getLogger("alfagent")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    warnings.showwarning = lambda message, *_: logger.warning("%s", message)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as after Ctrl-C
    cli()
