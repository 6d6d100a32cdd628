"""`table`."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bertoxic.core.errors import BertoxicError, did_you_mean
from search.cli import options
from search.cli.output import JsonFlag, notice, print_json, say
from search.cli.scoring import note_foreign_test_set

if TYPE_CHECKING:
    from search.report.table import SplitScores
    from search.store.search import Search

commands = typer.Typer()
SPLITS = ("dev", "test")


@commands.command()
def table(
    name: options.SearchName,
    against: Annotated[
        str | None,
        typer.Option(metavar="ROW", help="The run or listed recipe to compare with. Default: the winner."),
    ] = None,
    storage: options.StorageOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Score all of a finished search's kept models on its dev and test sets, and print the table."""
    from search.report.table import score_kept_models
    from search.store.search import Search

    search = Search.open(name, storage)
    names = {run.id: search.space.name_of(run.recipe) or run.id for run in search.runs.values()}
    reference = _reference(search, names, against)
    data = search.space.base.data
    note_foreign_test_set(data)
    rows = score_kept_models(search, notice)
    base = next((row for row in rows if row.run == reference), None)
    if base is None:
        raise BertoxicError(f"The weights of {reference} were not kept. Give another row with --against.")
    described = [
        {
            "id": row.run,
            "name": names[row.run],
            "dev": _figures(row.dev, base.dev),
            "test": _figures(row.test, base.test),
            "false_alarms": row.false_alarms,
        }
        for row in rows
    ]
    if seen := max(row.trained_on for row in rows):
        notice(f"These models trained on {seen:,} of the test posts, which flatters their scores.")
    if as_json:
        print_json(
            {"name": search.name, "against": base.run, "test_set": data.test_source, "rows": described}
        )
    else:
        _show(described, base.run, names[base.run])
        say(f"The test set is {data.test_source}.")


def _reference(search: "Search", names: dict[str, str], against: str | None) -> str | None:
    if against is None:
        return search.record.winner.weights if search.record.winner else None
    for run_id, name in names.items():
        if against in {run_id, name}:
            return run_id
    hint = did_you_mean(against, [*names, *names.values()])
    raise BertoxicError(f"Search '{search.name}' has no run or recipe '{against}'.{hint}")


def _figures(own: "SplitScores", base: "SplitScores") -> dict[str, Any]:
    from search.common.estimates import Estimate

    f1 = Estimate.of_f1(own.f1_per_post)
    return asdict(own.scores) | {
        "f1_interval": [f1.low, f1.high],
        "difference": asdict(Estimate.of_gap(own.f1_per_post, base.f1_per_post)),
        "post_processing": {
            step: {"f1": Estimate.of_f1(f1s).mean, "gain": asdict(Estimate.of_gap(f1s, own.steps["neither"]))}
            for step, f1s in own.steps.items()
        },
    }


def _show(rows: Sequence[dict[str, Any]], base_id: str, base_name: str) -> None:
    def scores(split: dict[str, Any]) -> list[str]:
        low, high = split["f1_interval"]
        f1 = f"{split['f1']:.3f} ({low:.3f} to {high:.3f})"
        return [f"{split['precision']:.3f}", f"{split['recall']:.3f}", f1]

    headings = [f"{split.title()} {figure}" for split in SPLITS for figure in ("P", "R", "F1")]
    lines = [["Model", *headings, f"Test F1 against {base_name}", "False alarms"]]
    for row in rows:
        gap = "" if row["id"] == base_id else _signed(row["test"]["difference"])
        lines.append(
            [row["name"], *scores(row["dev"]), *scores(row["test"]), gap, f"{row['false_alarms']:.1%}"]
        )
    if len(rows) == 1:  # There is nothing to compare it with.
        for line in lines:
            del line[-2]
    _print_markdown(lines)

    lines = [["Model", "Split", "F1 without post-processing", "Gap filling", "Whole words", "Both"]]
    for row in rows:
        for split in SPLITS:
            if steps := list(row[split]["post_processing"].values()):
                gains = [_signed(step["gain"]) for step in steps[1:]]
                lines.append([row["name"], split, f"{steps[0]['f1']:.3f}", *gains])
    if lines[1:]:
        _print_markdown(lines)
    say("In brackets: 95% intervals over posts, paired for differences. Noise between seeds is not in them.")


def _signed(estimate: dict[str, float]) -> str:
    return f"{estimate['mean']:+z.3f} ({estimate['low']:+z.3f} to {estimate['high']:+z.3f})"


def _print_markdown(lines: list[list[str]]) -> None:
    """Never folded to the terminal's width, so that it can be pasted."""
    lines = [[" ".join(cell.split()).replace("|", "\\|") for cell in line] for line in lines]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in [lines[0], ["-" * width for width in widths], *lines[1:]]:
        say(f"| {' | '.join(map(str.ljust, line, widths))} |")
    say()
