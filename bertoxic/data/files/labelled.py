"""A user's file as labelled posts. What one row leaves open is decided once, from the whole file."""

import logging
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any, Self

from bertoxic.core.errors import BertoxicError
from bertoxic.core.soft_labels import SoftLabels
from bertoxic.core.spans import Post, PostLabel, Span, SpanShape, merge_spans
from bertoxic.data.files import annotators
from bertoxic.data.files.annotators import Annotation
from bertoxic.data.files.counting import Marked, decide_ruler, locate
from bertoxic.data.files.entries import Entries, Entry, read_entries
from bertoxic.data.files.formats import read_rows
from bertoxic.data.files.layout import Layout, stated_as
from bertoxic.data.files.opening import FaultyRows, FileFault, Row, located
from bertoxic.data.files.shapes import Sample, decide_shape, is_flat, marks_of
from bertoxic.data.files.words import harmless_tags, places_of, tagged_spans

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
# A column that nobody named is taken for toxicity if it calls this share of the posts with spans toxic.
_AGREEING = 0.8
# The spans of each of a row's annotators.
Interpret = Callable[[Entry], list[tuple[Span, ...]]]


@dataclass
class Labelled:
    ids: list[str]
    """The id of each comment that `predict` reads from the same file."""
    name: str = ""
    posts: list[Post] = field(default_factory=list)
    """Those whose spans are known. Empty for a file that has only post labels."""
    rows: list[int] = field(default_factory=list)
    """Which of those comments each post is."""
    post_labels: list[PostLabel] = field(default_factory=list)
    """The posts that have a label as a whole, and no spans. A text that is toxic here is never harmless.

    One may also stand in `posts`, without a span: if its cell says `[]`, and nobody named the label column.
    """
    label_rows: list[int] = field(default_factory=list)
    """Which comment each of those is."""
    cells: list[dict[str, Any]] = field(default_factory=list, repr=False)
    """All the columns of each comment."""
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

    def with_spans(self) -> Self:
        """For a use that labels of whole posts cannot serve."""
        if not self.posts:
            raise BertoxicError(
                f"{self.name} has labels of whole posts, in '{self.read_as.get('label_column')}', but spans "
                "are needed here. If a column holds them, name it with --spans-column, or data.spans_column "
                "in a space. Post labels serve in data.train, and in `bertoxic evaluate --input`."
            )
        return self


@dataclass
class _Rows:
    """All that a file says of one post."""

    entries: list[Entry] = field(default_factory=list)
    votes: list[Annotation] = field(default_factory=list)

    @property
    def first(self) -> Entry:
        return self.entries[0]

    @property
    def label(self) -> PostLabel | None:
        shares = [share for entry in self.entries for share in entry.shares]
        return PostLabel(self.first.text, fmean(shares)) if shares else None


def read_labelled(path: str | Path, layout: Layout = _USUAL) -> Labelled:
    with located(path):
        labelled = labelled_of(read_rows(path, layout, needs_spans=True), layout)
    labelled.name = str(path)
    return labelled


def labelled_of(rows: Iterable[Row], layout: Layout, labels: bool = True) -> Labelled:
    """Without `labels`, the file must have spans, and its post labels are passed over."""
    file = read_entries(rows, layout, labels)
    result = Labelled(file.ids, cells=[entry.cells for entry in file.entries if entry.position >= 0])
    mended: Counter[str] = Counter()
    interpret = _interpreter(file, layout, mended, result.read_as)

    faults, by_post = FaultyRows(), dict[Hashable, _Rows]()
    for entry in file.entries:
        try:
            if entry.fault:
                raise FileFault(entry.fault)
            votes = [Annotation(spans, entry.row.member) for spans in interpret(entry)]
        except FileFault as fault:
            faults.add(entry.row.place, fault.cause)
            continue
        if votes or entry.shares:
            post = by_post.setdefault(entry.post, _Rows())
            post.entries.append(entry)
            post.votes += votes
        else:
            result.unlabelled += 1
    result.notices += faults.settle(layout.skip_faulty_rows, len(file.entries) - result.unlabelled)
    result.faulty = faults.count

    result.notices += [what.format(f"{count:,}") for what, count in mended.items()]
    posts = list(by_post.values())
    _merge([post for post in posts if post.votes], layout, result)
    if file.label_column:
        _heed_labels(posts, file, result)
    if not result.posts and not result.post_labels:
        raise FileFault(
            "holds no labelled posts. Give a file with a text and its spans or label in each row."
        )
    result.notices += _notices(file, layout, result)
    return result


def _interpreter(file: Entries, layout: Layout, mended: Counter[str], read_as: dict[str, str]) -> Interpret:
    if not file.spans_column:
        return lambda _: []
    sound = [entry for entry in file.entries if entry.lists and not entry.fault]
    shape = layout.span_shape or decide_shape(_samples(sound), file.has_only_words)
    read_as |= {"spans_column": file.spans_column, "span_shape": shape}
    return _tags(sound, layout, mended) if shape == "tags" else _offsets(file, shape, layout, mended, read_as)


def _heed_labels(posts: list[_Rows], file: Entries, result: Labelled) -> None:
    """Give `post_labels` the posts whose spans are unknown, and take them from `posts`."""
    column, spanned = str(file.label_column), dict(zip(result.rows, result.posts, strict=True))
    marked = {row for row, post in spanned.items() if post.spans}
    agree = [label.is_toxic for post in posts if post.first.position in marked and (label := post.label)]
    if not file.is_label_stated and sum(agree) < _AGREEING * len(agree):
        result.unlabelled += sum(len(post.entries) for post in posts if not post.votes)
        result.notices.append(
            f"The column '{column}' was passed over, since it calls {agree.count(False):,} of {len(agree):,} "
            f"posts with a span harmless. To heed it, give {stated_as('label_column', column)}."
        )
        return
    result.read_as["label_column"] = column
    moved = twice = 0
    for post in posts:
        row, label = post.first.position, post.label
        if row in marked or (row in spanned and label and not label.is_toxic):
            continue
        states_spans = any(entry.states_spans and entry.lists for entry in post.entries)
        if label:
            result.post_labels.append(label)
            result.label_rows.append(row)
            # SemEval's F1 counts a toxic post in which no span was found, so only the user leaves one out.
            if states_spans and not file.is_label_stated:
                twice += 1
            elif spanned.pop(row, None):
                moved += 1
        elif file.is_label_stated and not states_spans:
            del spanned[row]
            result.unlabelled += len(post.entries)
    result.rows, result.posts = list(spanned), list(spanned.values())
    kept = {post.text for post in result.posts}
    result.votes = {text: shares for text, shares in result.votes.items() if text in kept}
    if moved:
        result.notices.append(
            f"Posts that '{column}' calls toxic, without a span: {moved:,}. They count as toxic posts whose "
            "spans are unknown."
        )
    if twice:
        result.notices.append(
            f"Posts that '{column}' calls toxic, with an empty list of spans: {twice:,}. They do not count "
            "as harmless, but F1 expects no span in them. If their spans are unknown, give "
            f"{stated_as('label_column', column)}."
        )
    if not all(agree):
        result.notices.append(
            f"Posts that '{column}' calls harmless, with a span: {agree.count(False):,}. They count as toxic."
        )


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
    yield from file.notices
    if file.passed_over:
        yield (
            f"Only its post labels were read. If '{file.passed_over}' holds spans, give "
            f"{stated_as('spans_column', file.passed_over)}."
        )
    has_labels = "label_column" in result.read_as
    if layout.label_column and not has_labels and not all(post.spans for post in result.posts):
        yield f"It has no labels in '{layout.label_column}', so its posts without a span count as harmless."
    kept = set(result.rows)
    empty = [
        entry.has_blank_cell
        for entry in file.entries
        if entry.lists == [[]] and entry.position in kept and not (has_labels and entry.shares)
    ]
    if file.is_doccano and (harmless := sum(not post.spans for post in result.posts)):
        yield (
            f"Posts without a span: {harmless:,}. They count as harmless, but doccano also exports those "
            "that nobody has read. If there are any, export only the approved documents."
        )
    elif any(empty) and (has_labels or not all(empty)):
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


def _merge(posts: list[_Rows], layout: Layout, result: Labelled) -> None:
    absent = set() if layout.agreement else annotators.absentees([post.votes for post in posts])
    agreement, merged = layout.agreement or "majority", 0
    for post in posts:
        entry = post.first
        votes = [vote for vote in post.votes if vote.spans or vote.member not in absent] or post.votes[:1]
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
