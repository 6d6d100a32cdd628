"""The `bertoxic` command. Commands import heavy libraries when they run, so that `--help` is instant."""

import sys

import typer

from bertoxic.core.errors import BertoxicError
from search.cli import data, jobs, models, predicting, report, scoring, searching, table
from search.cli.output import notice

app = typer.Typer(
    help="Search for the best model that marks the toxic words in a comment.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(searching.commands)
app.add_typer(report.commands)
app.add_typer(table.commands)
app.add_typer(predicting.commands)
app.add_typer(scoring.commands)
app.add_typer(jobs.commands)
app.add_typer(models.commands, name="models")
app.add_typer(data.commands, name="data")


def main() -> None:
    try:
        app(prog_name="bertoxic")
    except BertoxicError as error:
        notice(f"Error: {error}")
        sys.exit(2)
