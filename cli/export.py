"""`alfagent export`: an agent as an ONNX model."""

from typing import TYPE_CHECKING

import click

from alfagent.cli.options import takes_agent
from alfagent.cli.output import printable

if TYPE_CHECKING:
    from alfagent import ALF


@click.command()
@takes_agent
@click.argument("file", metavar="FILE.onnx")
def export(model: ALF, file: str) -> None:
    """Write AGENT, a saved file or the id of a genome, as an ONNX model."""
    from alfagent.export import export_onnx

    click.echo(printable(str(export_onnx(model, file))))
