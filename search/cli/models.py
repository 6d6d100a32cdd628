"""`bertoxic models`: the versions of a registered model, and the moves of its champion."""

import re
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer
from rich.table import Table

from bertoxic.core.errors import BertoxicError
from search import registry
from search.cli.output import JsonFlag, print_json, printable, results, say

commands = typer.Typer(
    help="List, register, promote and roll back versions of a model.", no_args_is_help=True
)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The registry name, such as bertoxic.")]


@commands.command("list")
def list_versions(name: Name = "bertoxic", as_json: JsonFlag = False) -> None:
    """Show the versions, and every move of the champion."""
    versions, steps = registry.versions(name), registry.history(name)
    if as_json:
        holders = {alias: version.version for version in versions for alias in version.aliases}
        print_json(
            {
                "name": name,
                "champion": holders.get("champion"),
                "challenger": holders.get("challenger"),
                "versions": [asdict(version) for version in versions],
                "history": [asdict(step) for step in steps],
            }
        )
        return
    table = Table(
        "Version", "Alias", "Dev F1", "Holdout F1", "False alarms", "Posts/s", "Test uses", box=None
    )
    for version in versions:
        table.add_row(
            str(version.version),
            printable(", ".join(version.aliases)),
            _figure(version.dev_f1, ".3f"),
            _figure(version.holdout_f1, ".3f"),
            _figure(version.false_alarms, ".1%"),
            _figure(version.posts_per_second, ",.0f"),
            str(len(version.test_uses)),
        )
    results.print(table)
    for version in versions:
        if version.edited:
            say(version.card)
    if steps:
        say("\nHistory")
    for step in steps:
        say(f"{step.number:>3}  {step.time}  {step.action}: {step.reason}")


@commands.command()
def register(
    name: Name,
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="A saved folder, or an MLflow run id.")],
    as_json: JsonFlag = False,
) -> None:
    """Add a detector as a new version. The champion stays until you promote it."""
    from search.registry.loading import is_saved_detector

    registry.check_name(name)
    if is_saved_detector(Path(source)):
        version = _register(Path(source), name, None)
    elif re.fullmatch("[0-9a-f]{32}", source):
        from search.store.search import download_run_model

        with TemporaryDirectory() as scratch:
            version = _register(download_run_model(source, Path(scratch)), name, source)
    else:
        raise BertoxicError(
            f"'{source}' is neither a saved detector nor a run id. Give the folder that `bertoxic train` "
            "wrote, or the 32-character Run ID from the run's page in `bertoxic ui`."
        )
    if as_json:
        print_json({"name": name, "version": version, "model_uri": f"models:/{name}/{version}"})
    else:
        say(f"Registered models:/{name}/{version}. To put it to the gate:")
        say(f"  bertoxic models promote {name} {version}")


@commands.command()
def promote(
    name: Name,
    version: Annotated[int, typer.Argument(metavar="VERSION", help="The version's number.")],
    confidence: Annotated[float, typer.Option(help="How sure the one-sided test must be.")] = 0.95,
    force: Annotated[
        str | None, typer.Option(metavar="REASON", help="Skip the comparison, and record this reason.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Make a version the champion if it proves better than the present one, else the challenger."""
    _show(name, registry.promote(name, version, confidence=confidence, force_reason=force), as_json)


@commands.command()
def rollback(
    name: Name,
    reason: Annotated[str | None, typer.Option(help="Why, for the history.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Return to the previous champion. Repeat to go further back."""
    _show(name, registry.rollback(name, reason), as_json)


def _register(folder: Path, name: str, run_id: str | None) -> int:
    from bertoxic.detector import Detector, splits_of

    splits = splits_of(Detector.load(folder, device="cpu"))
    return registry.register(folder, name, run_id=run_id, splits=splits)


def _show(name: str, decision: "registry.Decision", as_json: bool) -> None:
    if as_json:
        print_json({"name": name, **asdict(decision)})
    else:
        say(decision.reason)
        say(f"models:/{name}@{decision.alias} is version {decision.version}.")


def _figure(value: float | None, style: str) -> str:
    return "-" if value is None else format(value, style)
