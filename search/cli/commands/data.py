"""`bertoxic data`: get the public data, and check your own."""

from collections.abc import Iterator
from typing import Annotated, Any

import typer

from bertoxic.core.errors import MissingResourceError
from bertoxic.core.spans import Post, PostLabel
from bertoxic.data import checks
from bertoxic.data.datasets.downloads import DOWNLOADS, OPTIONAL, data_file
from bertoxic.data.files.labelled import MEANINGS, Labelled
from bertoxic.data.files.layout import Layout
from bertoxic.data.sources import read_to_steer
from search.cli.file_options import file_options
from search.cli.output.console import JsonFlag, notice, print_json, say

commands = typer.Typer(help="Download the public data, or check your own.", no_args_is_help=True)


@commands.command()
def fetch() -> None:
    """Download the public data that the data folder lacks."""
    for name in DOWNLOADS:
        try:
            say(str(data_file(name)))
        except MissingResourceError as error:
            if not name.startswith(OPTIONAL):
                raise
            notice(str(error))


@commands.command()
@file_options()
def check(
    files: Annotated[list[str], typer.Argument(metavar="FILE", help="Labelled files, or semeval:train.")],
    as_json: JsonFlag = False,
    *,
    layout: Layout,
) -> None:
    """Describe labelled files, and warn of what would spoil a search."""
    read = {file: read_to_steer(file, layout) for file in files}
    named: dict[str, list[Post | PostLabel]] = {f: [*own.posts, *own.post_labels] for f, own in read.items()}
    overlaps, warnings = checks.overlaps(named), checks.warnings(named)
    if as_json:
        print_json(
            {
                "files": [{"file": file, **_as_json(labelled)} for file, labelled in read.items()],
                "overlap": [{"files": pair, "texts": shared} for pair, shared in overlaps.items()],
                "warnings": warnings,
            }
        )
        return
    for file, labelled in read.items():
        say(file)
        for label, value in _describe(labelled):
            say(f"  {label:<21}{value}")
    for (first, second), shared in overlaps.items():
        say(f"Texts in both {first} and {second}: {shared:,}")
    for warning in warnings:
        say(f"Warning: {warning}")


def _as_json(labelled: Labelled) -> dict[str, Any]:
    labels = labelled.post_labels
    return {
        **checks.summarise(labelled.posts),
        "post_labels": checks.summarise_labels(labels) if labels else None,
        "unlabelled_rows": labelled.unlabelled,
        "faulty_rows": labelled.faulty,
        "read_as": labelled.read_as,
        "notices": labelled.notices,
        "examples": checks.examples(labelled.posts),
    }


def _describe(labelled: Labelled) -> Iterator[tuple[str, str]]:
    if posts := labelled.posts:
        spans = checks.summarise(posts)
        yield "posts", f"{len(posts):,}"
        yield from _describe_texts(spans, "other spans")
        yield "posts without spans", f"{spans['without_spans']:,} ({spans['without_spans'] / len(posts):.1%})"
        yield "spans", f"{spans['spans']:,}"
        yield "spans that cut words", f"{spans['spans_cutting_words']:,}"
    if labelled.post_labels:
        labels = checks.summarise_labels(labelled.post_labels)
        yield "post labels", f"{labels['posts']:,}" + ("" if posts else " (the file has no spans)")
        yield "labelled toxic", f"{labels['toxic']:,} ({labels['toxic'] / labels['posts']:.1%})"
        if labels["shares"]:
            yield "shares of raters", f"{labels['shares']:,} (toxic from a half)"
        if not posts:
            yield from _describe_texts(labels, "the other label")
    for key, value in labelled.read_as.items():
        meaning = f" ({MEANINGS[value]})" if not key.endswith("_column") and value in MEANINGS else ""
        yield key.replace("_", " "), f"{value}{meaning}"
    examples = {f"{kind} posts": own for kind, own in checks.label_examples(labelled.post_labels).items()}
    for label, own in {"marked words": checks.examples(labelled.posts), **examples}.items():
        yield from (("" if number else label, example) for number, example in enumerate(own))


def _describe_texts(found: dict[str, int], conflict: str) -> Iterator[tuple[str, str]]:
    yield "characters a post", "{shortest:,} to {longest:,}, median {median_length:,}".format(**found)
    yield "blank posts", f"{found['blank']:,}"
    yield "duplicates", f"{found['duplicates']:,} ({found['conflicting_duplicates']:,} with {conflict})"
