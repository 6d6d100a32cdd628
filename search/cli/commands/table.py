"""`table`."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bertoxic.core.errors import BertoxicError, did_you_mean
from bertoxic.metrics.rates import in_percent
from search.cli import options
from search.cli.output.console import JsonFlag, notice, print_json, say

if TYPE_CHECKING:
    from search.evaluation.table import SplitScores
    from search.store.search import Search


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
    from search.evaluation.table import HOLDOUT, score_kept_models, source_of_test_set
    from search.store.search import Search

    search = Search.open(name, storage)
    names = {run.id: search.space.name_of(run.recipe) or run.id for run in search.runs.values()}
    reference = _reference(search, names, against)
    if not (test_set := source_of_test_set(search)):
        notice("There are no test scores, as the search has neither a data.test nor a holdout.")
    rows = score_kept_models(search, notice)
    base = next((row for row in rows if row.run == reference), None)
    if base is None:
        raise BertoxicError(f"The weights of {reference} were not kept. Give another row with --against.")
    described = [
        {
            "id": row.run,
            "name": names[row.run],
            "dev": _figures(row.dev, base.dev),
            "test": _figures(row.test, base.test) if row.test and base.test else None,
            "false_alarms": row.false_alarms,
            "false_alarms_interval": list(search.report_rate(row.false_alarms).interval),
        }
        for row in rows
    ]
    rate = search.report_rate(base.false_alarms)
    harmless = f"{rate.posts:,} {rate.name}"
    if as_json:
        about = {"name": search.name, "against": base.run, "test_set": test_set}
        print_json(about | {"false_alarms_posts": harmless, "rows": described})
    else:
        titles = {"dev": "Dev"}
        if test_set:
            titles["test"] = "Holdout" if test_set == HOLDOUT else "Test"
        _show(described, titles, base.run, names[base.run])
        say(f"False alarms are on {harmless}, none of which tuned a model.")
        if titles.get("test") == "Test":
            say(f"The test set is {test_set}.")


def _reference(search: "Search", names: dict[str, str], against: str | None) -> str | None:
    if against is None:
        return search.record.winner.weights if search.record.winner else None
    for run_id, name in names.items():
        if against in {run_id, name}:
            return run_id
    hint = did_you_mean(against, [*names, *names.values()])
    raise BertoxicError(f"Search '{search.name}' has no run or recipe '{against}'.{hint}")


def _figures(own: "SplitScores", base: "SplitScores") -> dict[str, Any]:
    from bertoxic.metrics.estimates import Estimate

    f1 = Estimate.of_f1(own.f1_per_post)
    return asdict(own.scores) | {
        "f1_interval": [f1.low, f1.high],
        "difference": Estimate.of_gap(own.f1_per_post, base.f1_per_post),
        "post_processing": {
            step: {"f1": Estimate.of_f1(f1s).mean, "gain": Estimate.of_gap(f1s, own.steps["neither"])}
            for step, f1s in own.steps.items()
        },
    }


def _show(rows: Sequence[dict[str, Any]], titles: dict[str, str], base_id: str, base_name: str) -> None:
    from bertoxic.metrics.estimates import Estimate

    def signed(gain: Estimate) -> str:
        return f"{gain.mean:+z.3f} ({gain.ends('+z.3f')})"

    scores, steps = [], []
    for row in rows:
        line = {"Model": row["name"]}
        for split, title in titles.items():
            own = row[split]
            f1 = Estimate(own["f1"], own["f1_interval"][0], own["f1_interval"][1], own["posts"])
            line[f"{title} P"], line[f"{title} R"] = f"{own['precision']:.3f}", f"{own['recall']:.3f}"
            line[f"{title} F1"] = f"{f1.mean:.3f} ({f1.ends()})"
            if found := dict(own["post_processing"]):
                plain = {"F1 without post-processing": f"{found.pop('neither')['f1']:.3f}"}
                gains = {step.capitalize(): signed(each["gain"]) for step, each in found.items()}
                steps.append({"Model": row["name"], "Split": split} | plain | gains)
        if len(rows) > 1:  # On the last of the splits.
            line[f"{title} F1 against {base_name}"] = (
                "" if row["id"] == base_id else signed(own["difference"])
            )
        line["False alarms"] = f"{row['false_alarms']:.1%} ({in_percent(row['false_alarms_interval'])})"
        scores.append(line)
    for table in filter(None, (scores, steps)):
        _print_markdown([list(table[0]), *(list(line.values()) for line in table)])
    say("In brackets: 95% intervals over posts, paired for differences. Noise between seeds is not in them.")


def _print_markdown(lines: list[list[str]]) -> None:
    """Never folded to the terminal's width, so that it can be pasted."""
    lines = [[" ".join(cell.split()).replace("|", "\\|") for cell in line] for line in lines]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in [lines[0], ["-" * width for width in widths], *lines[1:]]:
        say(f"| {' | '.join(map(str.ljust, line, widths))} |")
    say()
