"""`bertoxic models`: the versions of a registered model, and the moves of its champion."""

import re
import shlex
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer
from rich.table import Table

from bertoxic.core.errors import BertoxicError
from bertoxic.data.files.layout import Layout
from search import registry
from search.cli.file_options import ABOUT_SPANS, file_options
from search.cli.output.console import JsonFlag, notice, print_json, printable, results, say
from search.cli.output.rates import rate_json
from search.space.settings import Gate

commands = typer.Typer(
    help="List, register, calibrate, promote and roll back versions of a model.", no_args_is_help=True
)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The registry name, such as bertoxic.")]
VersionNumber = Annotated[int, typer.Argument(metavar="VERSION", help="The version's number.")]
_GATE = Gate()


@commands.command("list")
def list_versions(name: Name = "bertoxic", as_json: JsonFlag = False) -> None:
    """Show the versions, and every move of the champion."""
    from search.registry.version.figures import false_alarms_of

    versions, steps = registry.versions(name), registry.history(name)
    rates = false_alarms_of(name, versions)
    if as_json:
        holders = {alias: version.version for version in versions for alias in version.aliases}
        print_json(
            {
                "name": name,
                "champion": holders.get("champion"),
                "challenger": holders.get("challenger"),
                "versions": [asdict(version) for version in versions],
                "false_alarms": [{"version": number, **rate_json(rate)} for number, rate in rates.items()],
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
    if rates:
        say("\nFalse alarms")
    for number, rate in rates.items():
        say(f"{number:>3}  {rate}")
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
    from search.registry.serving.loading import is_saved_detector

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
    version: VersionNumber,
    confidence: Annotated[
        float, typer.Option(help="How sure the one-sided tests must be.")
    ] = _GATE.confidence,
    f1_margin: Annotated[float, typer.Option(help="How much F1 the version may lose.")] = _GATE.f1_margin,
    false_alarm_margin: Annotated[
        float | None,
        typer.Option(help="How far its false alarms may rise. Default: 0.02, and more on under 2,000 posts."),
    ] = None,
    speedup: Annotated[
        float, typer.Option(help="How many times as fast it must be, to win by speed.")
    ] = _GATE.speedup,
    force: Annotated[
        str | None, typer.Option(metavar="REASON", help="Skip the comparison, and record this reason.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Make a version the champion if it is better in F1, false alarms or speed, and not much worse."""
    decision = registry.promote(
        name,
        version,
        confidence=confidence,
        f1_margin=f1_margin,
        false_alarm_margin=false_alarm_margin,
        speedup=speedup,
        force_reason=force,
    )
    _show(name, decision, as_json)


@commands.command()
@file_options(without=("id_column", "spans_column", *ABOUT_SPANS))
def calibrate(
    name: Name,
    version: VersionNumber,
    harmless: Annotated[
        str, typer.Option(metavar="FILE", help="Your harmless posts. Half fit the threshold, half report.")
    ],
    max_false_alarms: Annotated[
        float, typer.Option(metavar="RATE", help="The share of such posts that may get a span, such as 0.02.")
    ],
    as_json: JsonFlag = False,
    *,
    layout: Layout,
) -> None:
    """Refit a version's threshold on your harmless posts, and register the result as a new version."""
    from search.registry.version.calibration import calibrate

    done = calibrate(name, version, harmless, max_false_alarms, layout)
    before, after, uri = done.before, done.after, f"models:/{name}/{done.version}"
    command = shlex.join(["bertoxic", "models", "promote", name, str(done.version), *done.promote_options])
    for line in done.notices:
        notice(line)
    if as_json:
        sides = {
            side: asdict(point) | {"false_alarms": rate_json(point.false_alarms)}
            for side, point in (("before", before), ("after", after))
        }
        print_json({"name": name, "version": done.version, "model_uri": uri, **sides, "promote": command})
        return
    say(f"Registered {uri}. Its threshold is {after.threshold:g}, and was {before.threshold:g}.")
    say(f"False alarms now:    {after.false_alarms}")
    say(f"False alarms before: {before.false_alarms}")
    if after.false_alarms.share > max_false_alarms:
        say(f"The rate now is over {max_false_alarms:.1%}. More posts would fit the threshold better.")
    say(f"F1 is {after.f1:.3f} on {after.f1_posts}, and was {before.f1:.3f}.")
    say(f"\n{done.outlook}\n  {command}")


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
