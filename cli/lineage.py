"""`alfagent lineage`: queries on the lineage database."""

from typing import TYPE_CHECKING

import click

from alfagent.cli.output import FORMATS, print_rows, printable

if TYPE_CHECKING:
    from alfagent.storage import LineageDB

db_option = click.option(
    "--db",
    type=click.Path(),
    default="alfagent.db",
    show_default=True,
    help="The lineage database.",
)
format_option = click.option(
    "--format",
    type=click.Choice(FORMATS),
    default="table",
    show_default=True,
    help="How to print the rows.",
)
fitter_option = click.option(
    "--fitter-only", is_flag=True, help="Follow only the fitter parent of each genome."
)


def _open(db: str) -> LineageDB:
    from alfagent.storage import LineageDB

    return LineageDB(db)


@click.group()
def lineage() -> None:
    """Query the history of runs, species and genomes."""


@lineage.command()
@db_option
@format_option
def runs(db: str, format: str) -> None:
    """List the runs, each with its emitters and its last generation's results.

    Where best_fitness is an estimate, best_episodes is its number of episodes, and best_low and
    best_high are its 95% confidence interval.
    """
    print_rows(_open(db).runs(), format)


@lineage.command()
@click.argument("run")
@db_option
@format_option
def generations(run: str, db: str, format: str) -> None:
    """List a run's generations, each with its champion."""
    print_rows(_open(db).generations(run), format)


@lineage.command()
@click.argument("run")
@db_option
@format_option
def species(run: str, db: str, format: str) -> None:
    """List a run's species, with the generations in which each arose and died out."""
    print_rows(_open(db).species(run), format)


@lineage.command()
@click.argument("run")
@db_option
@format_option
def best(run: str, db: str, format: str) -> None:
    """Show a run's champion."""
    print_rows([_open(db).best(run)], format)


@lineage.command()
@click.argument("genome_id", type=int)
@fitter_option
@db_option
@format_option
def ancestors(genome_id: int, fitter_only: bool, db: str, format: str) -> None:
    """List a genome's ancestors, youngest first."""
    print_rows(_open(db).ancestors(genome_id, fitter_only=fitter_only), format)


@lineage.command()
@click.argument("genome_id", type=int)
@fitter_option
@db_option
@format_option
def descendants(genome_id: int, fitter_only: bool, db: str, format: str) -> None:
    """List a genome's descendants, oldest first."""
    print_rows(_open(db).descendants(genome_id, fitter_only=fitter_only), format)


@lineage.command()
@click.argument("query")
@db_option
@format_option
def sql(query: str, db: str, format: str) -> None:
    """Run one read-only SQL statement.

    To see the tables: alfagent lineage sql "SELECT name, type FROM sqlite_master"
    """
    print_rows(_open(db).sql(query), format)


@lineage.command()
@click.argument("genome_id", type=int)
@click.argument("file", type=click.Path())
@db_option
def save(genome_id: int, file: str, db: str) -> None:
    """Save any stored genome as an agent."""
    from alfagent import ALF

    written = ALF.from_genome(db, genome_id).save(file)
    click.echo(printable(str(written or file)))
