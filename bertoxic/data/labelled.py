"""A user's file as labelled posts. What one row leaves open is decided once, from the whole file."""

import logging
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from bertoxic.core.soft_labels import SoftLabels
from bertoxic.core.spans import Post, PostLabel, Span, SpanShape, merge_spans
from bertoxic.data import annotators
from bertoxic.data.annotators import Annotation
from bertoxic.data.counting import Marked, decide_ruler, locate
from bertoxic.data.entries import Entries, Entry, read_entries
from bertoxic.data.files import FaultyRows, FileFault, Row, located
from bertoxic.data.formats import read_rows
from bertoxic.data.layout import Layout, stated_as
from bertoxic.data.shapes import Sample, decide_shape, is_flat, marks_of
from bertoxic.data.words import harmless_tags, places_of, tagged_spans

_USUAL = Layout()
MEANINGS = {
    "offsets": "a list of the toxic characters",
    "pairs": "a start and an end for each span",
    "tags": "a tag or flag for each word",
    "code-points": "as Python counts",
    "utf-16": "an emoji counts as two, as in a browser",
    "utf-8": "bytes",
    "code-points-lf": "CRLF counts as one",
    "utf-16-lf": "an emoji counts as two, and CRLF as one",
    "exclusive": "the end is the first character after the span",
    "inclusive": "the end is the span's last character",
}
_UNSURPRISING = ("offsets", "pairs", "code-points", "exclusive")
# The spans of each of a row's annotators.
Interpret = Callable[[Entry], list[tuple[Span, ...]]]


@dataclass
class Labelled:
    ids: list[str]
    """The id of each comment that `predict` reads from the same file."""
    name: str = ""
    posts: list[Post] = field(default_factory=list)
    rows: list[int] = field(default_factory=list)
    """Which of those comments each post is."""
    post_labels: list[PostLabel] = field(default_factory=list)
    """The posts that have a label as a whole, and no spans."""
    votes: SoftLabels = field(default_factory=dict)
    """For the texts that have several annotators: the share who marked each character."""
    read_as: dict[str, str] = field(default_factory=dict)
    """What was decided or stated, by the name of its key."""
    unlabelled: int = 0
    faulty: int = 0
    notices: list[str] = field(default_factory=list)

    def announced(self) -> Self:
        for notice in self.notices:
            logging.getLogger(__name__).warning("%s: %s", self.name, notice)
        return self


def read_labelled(path: str | Path, layout: Layout = _USUAL) -> Labelled:
    with located(path):
        labelled = labelled_of(read_rows(path, layout, needs_spans=True), layout)
    labelled.name = str(path)
    return labelled


def labelled_of(rows: Iterable[Row], layout: Layout) -> Labelled:
    file = read_entries(rows, layout)
    result = Labelled(file.ids, read_as={"spans_column": str(file.spans_column)})
    sound = [entry for entry in file.entries if entry.lists and not entry.fault]
    shape = layout.span_shape or decide_shape(_samples(sound), file.has_only_words)
    result.read_as["span_shape"] = shape
    mended: Counter[str] = Counter()
    if shape == "tags":
        interpret = _tags(sound, layout, mended)
    else:
        interpret = _offsets(file, shape, layout, mended, result.read_as)

    faults, posts = FaultyRows(), dict[Hashable, tuple[Entry, list[Annotation]]]()
    for entry in file.entries:
        try:
            if entry.fault:
                raise FileFault(entry.fault)
            votes = [Annotation(spans, entry.row.member) for spans in interpret(entry)]
        except FileFault as fault:
            faults.add(entry.row.place, fault.cause)
            continue
        if votes:
            posts.setdefault(entry.post, (entry, []))[1].extend(votes)
        result.unlabelled += not votes
    result.notices += faults.settle(layout.skip_faulty_rows, len(file.entries) - result.unlabelled)
    result.faulty = faults.count
    if not posts:
        raise FileFault("holds no labelled posts. Give a file with a text and its spans in each row.")

    result.notices += [what.format(f"{count:,}") for what, count in mended.items()]
    _merge(list(posts.values()), layout, result)
    result.notices += _notices(file, layout, result)
    return result


def _notices(file: Entries, layout: Layout, result: Labelled) -> Iterator[str]:
    for key in ("span_shape", "counting", "span_ends"):
        value = result.read_as.get(key)
        if value and value not in _UNSURPRISING and not getattr(layout, key):
            yield f"Read with {key} {value}: {MEANINGS[value]}."
    if result.unlabelled:
        yield (
            f"Left out {result.unlabelled:,} of {len(file.entries):,} rows: "
            "they were rejected, skipped or not yet labelled."
        )
    empty = [entry.has_blank_cell for entry in file.entries if entry.lists == [[]]]
    if file.is_doccano and (harmless := sum(not post.spans for post in result.posts)):
        yield (
            f"Posts without a span: {harmless:,}. They count as harmless, but doccano also exports those "
            "that nobody has read. If there are any, export only the approved documents."
        )
    elif any(empty) and not all(empty):
        yield (
            f"Rows with an empty spans cell: {sum(empty):,}. They count as harmless, as those with [] do. "
            "Remove them if nobody has labelled them."
        )


def _samples(entries: list[Entry]) -> list[Sample]:
    return [
        Sample(entry.row.place, items, len(entry.words or entry.text.split()), len(entry.text))
        for entry in entries
        for items in entry.lists
    ]


def _tags(entries: list[Entry], layout: Layout, mended: Counter[str]) -> Interpret:
    tagged = [sample for sample in _samples(entries) if is_flat(sample.items)]
    by_character = sum(len(each.items) == each.characters for each in tagged) > sum(
        len(each.items) == each.words for each in tagged
    )
    fitting = [each.items for each in tagged if len(each.items) in (each.words, each.characters)]
    harmless = harmless_tags(fitting, layout)

    def interpret(entry: Entry) -> list[tuple[Span, ...]]:
        if any(items and not is_flat(items) for items in entry.lists):
            raise FileFault("holds spans, but the other rows hold tags. Give a tag for each word.")
        if by_character:
            places = [Span(offset, offset + 1) for offset in range(len(entry.text))]
        elif (found := places_of(entry.words, entry.text)) is not None:
            places = found
        else:
            entry.text = " ".join(filter(None, entry.words or ()))
            places = places_of(entry.words, entry.text) or []
            mended["Rows whose words are not those of their text: {}. The words were joined instead."] += 1
        return [tagged_spans(places, tags, harmless) for tags in entry.lists]

    return interpret


def _offsets(
    file: Entries, shape: SpanShape, layout: Layout, mended: Counter[str], read_as: dict[str, str]
) -> Interpret:
    marks = {}
    for entry in file.entries:
        try:
            marks[entry.position] = [] if entry.fault else [marks_of(items, shape) for items in entry.lists]
        except FileFault as fault:
            entry.fault = fault.cause
    marked = [
        Marked(entry.row.place, entry.text, mark)
        for entry in file.entries
        for own in marks.get(entry.position, ())
        for mark in own
    ]
    ruler = decide_ruler(marked, layout, file.usual_counting)
    read_as["counting"] = ruler.counting
    if shape == "pairs":
        read_as["span_ends"] = ruler.ends

    def interpret(entry: Entry) -> list[tuple[Span, ...]]:
        found = [
            [locate(mark, entry.text, ruler, may_recount=not layout.counting) for mark in own]
            for own in marks[entry.position]
        ]
        mended.update(f"Spans that {what}: {{}}." for own in found for _, what in own if what)
        return [merge_spans(span for span, _ in own) for own in found]

    return interpret


def _merge(posts: list[tuple[Entry, list[Annotation]]], layout: Layout, result: Labelled) -> None:
    absent = set() if layout.agreement else annotators.absentees([votes for _, votes in posts])
    agreement, merged = layout.agreement or "majority", 0
    for entry, votes in posts:
        votes = [vote for vote in votes if vote.spans or vote.member not in absent] or votes[:1]
        result.posts.append(Post(entry.text, annotators.agreed_spans(votes, agreement)))
        result.rows.append(entry.position)
        if len(votes) > 1:
            result.votes[entry.text] = annotators.shares(votes)
            merged += 1
    if absent:
        result.notices.append(
            f"The empty rows of {', '.join(sorted(absent))} were not counted as votes, since most posts that "
            f"others marked are empty there. To count them, give {stated_as('agreement', 'majority')}."
        )
    if merged:
        result.read_as["agreement"] = agreement
        who = "more than half" if agreement == "majority" else "any"
        result.notices.append(
            f"Posts with several annotators: {merged:,}. What {who} of them marked is toxic."
        )
