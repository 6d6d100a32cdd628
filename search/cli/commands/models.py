"""`bertoxic models`: the versions of a registered model, and the moves of its champion."""

import re
import shlex
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from bertoxic.core.errors import BertoxicError
from bertoxic.core.spans import Post
from bertoxic.data.files.layout import Layout
from bertoxic.data.sources import read_cases, read_gate_posts
from bertoxic.metrics.rates import Rate
from search import registry
from search.cli.file_options import file_options
from search.cli.options import NOT_PROMOTED, Check
from search.cli.output.console import JsonFlag, notice, print_json, rate_json, say, say_table
from search.cli.output.verdict import show_verdict
from search.common.names import check_name
from search.registry.names import RESTART_SERVERS
from search.space.settings import Gate

commands = typer.Typer(
    help="List, register, calibrate, promote and roll back versions of a model.", no_args_is_help=True
)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The registry name, such as bertoxic.")]
VersionNumber = Annotated[int, typer.Argument(metavar="VERSION", help="The version's number.")]
_GATE = Gate()
# What `calibrate` compares: the label, the format, and the direction of a gain.
_FIGURES = {
    "threshold": ("Threshold", "g", 0),
    "allowed": ("Allowed phrases", ",", 0),
    "denied": ("Denied phrases", ",", 0),
    "f1": ("F1", ".3f", 1),
    "post_recall": ("Abuse caught", ".1%", 1),
    "false_alarms": ("False alarms", ".1%", -1),
    "respelt_caught": ("Respelt abuse caught", ".1%", 1),
    "mentions_marked": ("Mentions marked", ".1%", -1),
}


@commands.command("list")
def list_versions(name: Name = "bertoxic", as_json: JsonFlag = False) -> None:
    """Show the versions, and every move of the champion."""
    versions, steps = registry.versions(name), registry.history(name)
    rates = {each.version: each.scorecard.false_alarm_rate for each in versions if each.scorecard}
    if as_json:
        holders = {alias: version.version for version in versions for alias in version.aliases}
        print_json(
            {
                "name": name,
                "champion": holders.get("champion"),
                "challenger": holders.get("challenger"),
                "versions": versions,
                "false_alarms": [{"version": number, **rate_json(rate)} for number, rate in rates.items()],
                "history": steps,
            }
        )
        return
    if versions:
        say_table(list(map(_version_row, versions)))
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

    check_name(name)
    if is_saved_detector(Path(source)):
        version = registry.register(source, name)
    elif re.fullmatch("[0-9a-f]{32}", source):
        from search.store.search import download_run_model

        with TemporaryDirectory() as scratch:
            version = registry.register(download_run_model(source, Path(scratch)), name, run_id=source)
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
@file_options(without=("id_column",))
def promote(
    name: Name,
    version: VersionNumber,
    file: Annotated[
        str | None,
        typer.Option("--input", metavar="FILE", help="Labelled posts to judge on, in place of the holdouts."),
    ] = None,
    confidence: Annotated[
        float, typer.Option(help="How sure the one-sided tests must be.")
    ] = _GATE.confidence,
    f1_margin: Annotated[float, typer.Option(help="How much F1 the version may lose.")] = _GATE.f1_margin,
    false_alarm_margin: Annotated[
        float | None,
        typer.Option(help="How far its false alarms may rise. Default: 0.02, and more on under 2,000 posts."),
    ] = None,
    recall_margin: Annotated[
        float | None,
        typer.Option(
            help="How far its recall may fall. Default: 0.05, and up to 0.1 on under 200 toxic posts."
        ),
    ] = None,
    speedup: Annotated[
        float, typer.Option(help="How many times as fast it must be, to win by speed.")
    ] = _GATE.speedup,
    cases: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="Labelled posts that it must get right. They stay with the name. An empty file clears them.",
        ),
    ] = None,
    force: Annotated[
        str | None, typer.Option(metavar="REASON", help="Skip the comparison, and record this reason.")
    ] = None,
    check: Check = False,
    as_json: JsonFlag = False,
    *,
    layout: Layout,
) -> None:
    """Make a version the champion if it is better in F1, false alarms or speed, and not much worse."""
    if file and force:
        raise BertoxicError("--force skips the comparison that --input is for. Leave out one of them.")
    decision = registry.promote(
        name,
        version,
        confidence=confidence,
        f1_margin=f1_margin,
        false_alarm_margin=false_alarm_margin,
        recall_margin=recall_margin,
        speedup=speedup,
        cases=_cases(cases, layout) if cases else None,
        posts=read_gate_posts(file, layout) if file else None,
        force_reason=force,
    )
    _show(name, decision, as_json)
    if check and not decision.promoted:
        raise typer.Exit(NOT_PROMOTED)


@commands.command()
@file_options(without=("id_column",))
def calibrate(
    name: Name,
    version: VersionNumber,
    threshold: Annotated[
        float | None, typer.Option(metavar="T", help="The score from which a post gets a span.")
    ] = None,
    min_recall: Annotated[
        float | None,
        typer.Option(metavar="RATE", help="Or the share of toxic posts that must get one, such as 0.9."),
    ] = None,
    labelled: Annotated[
        str | None, typer.Option("--input", metavar="FILE", help="Labelled posts to fit that recall on.")
    ] = None,
    max_false_alarms: Annotated[
        float | None,
        typer.Option(metavar="RATE", help="Or the share of harmless posts that may get one, such as 0.02."),
    ] = None,
    harmless: Annotated[
        str | None, typer.Option(metavar="FILE", help="Harmless posts. Half fit that rate, and half report.")
    ] = None,
    allow: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="Phrases that are never marked, one a line. Default: the version's own."
        ),
    ] = None,
    deny: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="Phrases that are always marked, one a line. Default: the version's own."
        ),
    ] = None,
    as_json: JsonFlag = False,
    *,
    layout: Layout,
) -> None:
    """Give a version your own threshold and phrases, and register the result as a new version."""
    from search.registry.version.calibration import Request, calibrate

    request = Request(threshold, min_recall, labelled, max_false_alarms, harmless, allow, deny)
    done = calibrate(name, version, request, layout, notice)
    number = done.version if done else version
    found = {"name": name, "version": number, "model_uri": f"models:/{name}/{number}", "changed": bool(done)}
    if done is None:
        if as_json:
            print_json(found)
        else:
            say(f"Version {version} already has this threshold and these phrases, so nothing was registered.")
        return
    command = shlex.join(["bertoxic", "models", "promote", name, str(number), *done.promote_options])
    if max_false_alarms and done.after["false_alarms"].share > max_false_alarms:
        notice(f"The rate now is over {max_false_alarms:.1%}. More posts would fit the threshold better.")
    if as_json:
        print_json(found | {"before": done.before, "after": done.after, "promote": command})
        return
    say(f"Registered {found['model_uri']}.\n")
    rows = []
    for key, (label, style, direction) in _FIGURES.items():
        before, after = done.before[key], done.after[key]
        if before is None or after is None:
            continue
        posts = done.after["f1_posts"] if key == "f1" else ""
        if isinstance(after, Rate):
            posts = f"{after.posts:,} {after.name}"
        old, new = (each.share if isinstance(each, Rate) else each for each in (before, after))
        cells = {f"Version {version}": format(old, style), f"Version {number}": format(new, style)}
        change = ""
        if direction and format(old, style) != format(new, style):
            change = "gained" if direction * (new - old) > 0 else "LOST"
        rows.append({"": label, **cells, "Change": change, "Measured on": posts})
    say_table(rows)
    say(f"\n{done.outlook}\n  {command}")


@commands.command()
def rollback(
    name: Name,
    reason: Annotated[str | None, typer.Option(help="Why, for the history.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Return to the previous champion. Repeat to go further back."""
    _show(name, registry.rollback(name, reason), as_json)


def _cases(source: str, layout: Layout) -> list[Post]:
    is_empty = Path(source).is_file() and not Path(source).stat().st_size
    return [] if is_empty else read_cases(source, layout)


def _show(name: str, decision: "registry.Decision", as_json: bool) -> None:
    if as_json:
        print_json({"name": name, **asdict(decision)})
    else:
        show_verdict(decision.reason, decision.evidence)
        say(f"models:/{name}@{decision.alias} is version {decision.version}.")
    if decision.promoted:
        notice(RESTART_SERVERS)


def _version_row(version: "registry.Version") -> dict[str, str]:
    row = {"Version": str(version.version), "Alias": ", ".join(version.aliases)}
    row |= dict.fromkeys(("F1 to expect", "Caught", "Alarms", "Posts/s"), "")
    if card := version.scorecard:
        detail = "on dev" if card.judged_on == "dev" else card.expected.ends()
        row["F1 to expect"], row["Alarms"] = f"{card.expected_f1:.3f} ({detail})", f"{card.false_alarms:.1%}"
        row["Caught"] = "" if card.post_recall is None else f"{card.post_recall:.1%}"
        row["Posts/s"] = f"{card.posts_per_second:,.0f}" if card.posts_per_second else ""
    return row | {"Tests": str(len(version.test_uses))}
