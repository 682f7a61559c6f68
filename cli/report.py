"""`alfagent report`: a run as one HTML page."""

import click

from alfagent.cli.lineage import db_option
from alfagent.cli.output import printable


@click.command()
@click.argument("run")
@db_option
@click.option(
    "--out", type=click.Path(), default="report.html", show_default=True, help="The page to write."
)
def report(run: str, db: str, out: str) -> None:
    """Write a self-contained HTML page on a run."""
    from alfagent.report import write_report

    click.echo(printable(str(write_report(db, run, out))))
