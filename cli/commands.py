"""The group of all commands. Their modules import little at the top, so that `--help` is fast."""

import logging
import warnings
from typing import Any

import click

from alfagent.cli.evaluate import evaluate
from alfagent.cli.export import export
from alfagent.cli.failures import describe_error
from alfagent.cli.lineage import lineage
from alfagent.cli.output import printable
from alfagent.cli.play import play
from alfagent.cli.report import report
from alfagent.cli.status import INTERRUPTED
from alfagent.cli.train import train
from alfagent.errors import AlfagentError


class _OneLineErrors(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            raise SystemExit(INTERRUPTED) from None
        except AlfagentError as error:
            raise click.ClickException(describe_error(error)) from error
        except click.exceptions.NoArgsIsHelpError:
            raise
        except click.UsageError as error:
            raise click.UsageError(printable(error.format_message())) from error


@click.group(cls=_OneLineErrors, commands=[train, play, evaluate, export, lineage, report])
@click.version_option(package_name="alfagent")
def cli() -> None:
    """Evolve neural-network agents for Gymnasium environments."""


def log_to_stderr() -> None:
    """Print the package's log messages, and all warnings, as plain lines."""
    logger = logging.getLogger("alfagent")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    warnings.showwarning = lambda message, *_: logger.warning("%s", message)
