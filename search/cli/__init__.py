"""The `bertoxic` command. Commands import heavy libraries when they run, so that `--help` is instant."""

from collections import Counter
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from bertoxic.core.errors import BertoxicError
from bertoxic.core.version import __version__
from search.cli.commands import (
    audit,
    data,
    deleting,
    jobs,
    labelling,
    models,
    predicting,
    report,
    scoring,
    searching,
    table,
    trying,
    ui,
)
from search.cli.failures import one_line_errors
from search.cli.file_options import Command
from search.common.environment import collect_garbage_less

# In the order of `--help`.
_COMMANDS: dict[str, Command] = {
    "search": searching.search,
    "resume": searching.resume,
    "train": searching.train,
    "ui": ui.ui,
    "report": report.report,
    "table": table.table,
    "predict": predicting.predict,
    "export": predicting.export,
    "try": trying.try_models,
    "score": scoring.score,
    "evaluate": scoring.evaluate,
    "audit": audit.audit,
    "submit": jobs.submit,
    "status": jobs.status,
    "tracking-uri": ui.print_tracking_uri,
    "logs": jobs.logs,
    "stop": jobs.stop,
    "delete": deleting.delete,
}


class _OptionsOnce(TyperGroup):
    """Click would keep the last value of an option that is given twice."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, args)
        if command:
            parser = command.make_parser(typer.Context(command, resilient_parsing=True))
            for option, count in Counter(parser.parse_args(list(rest))[2]).items():
                is_switch = getattr(option, "is_flag", False) and not option.secondary_opts
                if count > 1 and not option.multiple and not is_switch:
                    flags = " or ".join(option.opts + option.secondary_opts)
                    raise BertoxicError(f"{flags} is given {count} times, and `{name}` takes it once.")
        return name, command, rest


app = typer.Typer(
    cls=_OptionsOnce,
    help="Search for the best model that marks the toxic words in a comment.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for name, command in _COMMANDS.items():
    app.command(name)(command)
app.add_typer(models.commands, name="models", cls=_OptionsOnce)
data.commands.command()(labelling.review)
data.commands.command()(labelling.suggest)
app.add_typer(data.commands, name="data", cls=_OptionsOnce)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"bertoxic {__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the release, and exit.")
    ] = False,
) -> None:
    # `predict` must start at once, and its temporary files are those of Ray, which has a folder of its own.
    if context.invoked_subcommand != "predict":
        from search.common.scratch import temporary_files_in_scratch

        context.with_resource(temporary_files_in_scratch())


def main() -> None:
    collect_garbage_less()
    with one_line_errors():
        app(prog_name="bertoxic")
