"""`bertoxic data`: get the public data, and check your own."""

from dataclasses import asdict
from typing import Annotated, Any

import typer

from bertoxic.core.errors import BertoxicError
from bertoxic.data import checks
from bertoxic.data.downloads import DOWNLOADS, data_file
from bertoxic.data.labelled import MEANINGS, Labelled
from bertoxic.data.layout import Layout
from bertoxic.data.sources import read_source
from search.cli.file_options import file_options
from search.cli.output import JsonFlag, print_json, say

commands = typer.Typer(help="Download the public data, or check your own.", no_args_is_help=True)


@commands.command()
def fetch() -> None:
    """Download the files of SemEval, its raters and HateXplain that the data folder lacks."""
    for name in DOWNLOADS:
        say(str(data_file(name)))


@commands.command()
@file_options()
def check(
    files: Annotated[list[str], typer.Argument(metavar="FILE", help="Labelled files, or semeval:train.")],
    as_json: JsonFlag = False,
    *,
    layout: Layout,
) -> None:
    """Describe labelled files, and warn of what would spoil a search."""
    if "semeval:test" in files:
        raise BertoxicError("semeval:test must not steer any choice. Only `evaluate` and `score` read it.")
    read = {file: read_source(file, layout).announced() for file in files}
    posts = {file: labelled.posts for file, labelled in read.items()}
    summaries = {file: checks.summarise(posts[file]) for file in posts}
    overlaps, warnings = checks.overlaps(posts), checks.warnings(posts)
    if as_json:
        print_json(
            {
                "files": [{"file": file, **asdict(summaries[file]), **_reading(read[file])} for file in read],
                "overlap": [{"files": pair, "texts": shared} for pair, shared in overlaps.items()],
                "warnings": warnings,
            }
        )
        return
    for file, summary in summaries.items():
        say(file)
        for label, value in _describe(summary).items():
            say(f"  {label:<21}{value}")
        for key, value in read[file].read_as.items():
            meaning = f" ({MEANINGS[value]})" if key != "spans_column" and value in MEANINGS else ""
            say(f"  {key.replace('_', ' '):<21}{value}{meaning}")
        for number, example in enumerate(checks.examples(posts[file])):
            say(f"  {'' if number else 'marked words':<21}{example}")
    for (first, second), shared in overlaps.items():
        say(f"Texts in both {first} and {second}: {shared:,}")
    for warning in warnings:
        say(f"Warning: {warning}")


def _reading(labelled: Labelled) -> dict[str, Any]:
    return {
        "unlabelled_rows": labelled.unlabelled,
        "faulty_rows": labelled.faulty,
        "read_as": labelled.read_as,
        "notices": labelled.notices,
        "examples": checks.examples(labelled.posts),
    }


def _describe(summary: checks.Summary) -> dict[str, str]:
    return {
        "posts": f"{summary.posts:,}",
        "characters a post": f"{summary.shortest:,} to {summary.longest:,}, median {summary.median_length:,}",
        "blank posts": f"{summary.blank:,}",
        "posts without spans": f"{summary.without_spans:,} ({summary.without_spans / summary.posts:.1%})",
        "duplicates": f"{summary.duplicates:,} ({summary.conflicting_duplicates:,} with other spans)",
        "spans": f"{summary.spans:,}",
        "spans that cut words": f"{summary.spans_cutting_words:,}",
    }
