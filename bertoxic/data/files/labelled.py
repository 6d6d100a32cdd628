"""A user's file as labelled posts. What one row leaves open is decided once, from the whole file."""

import logging
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any, Self

from bertoxic.core.errors import BertoxicError
from bertoxic.core.soft_labels import SoftLabels
from bertoxic.core.spans import Post, PostLabel
from bertoxic.data.files import annotators
from bertoxic.data.files.annotators import Annotation
from bertoxic.data.files.entries import Entries, Entry
from bertoxic.data.files.formats import read_rows
from bertoxic.data.files.interpreting import interpret
from bertoxic.data.files.layout import Layout, stated_as
from bertoxic.data.files.opening import FileFault, Row, located

_USUAL = Layout()
MEANINGS = {
    "offsets": "a list of the toxic characters",
    "pairs": "a start and an end for each span",
    "tags": "a tag or flag for each word",
    "words": "the toxic words themselves, wherever they stand in the text",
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

    @classmethod
    def of(cls, file: Entries) -> Self:
        """Still without posts. Raises the faults of the file's rows, unless they may be skipped."""
        notices = file.settle_faults() + file.notices
        cells = [entry.cells for entry in file.all if entry.position >= 0]
        return cls(
            file.ids, cells=cells, faulty=sum(bool(entry.fault) for entry in file.all), notices=notices
        )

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


def read_labelled(path: str | Path, layout: Layout = _USUAL) -> Labelled:
    layout = replace(layout, needs_spans=True)
    with located(path):
        return replace(labelled_of(read_rows(path, layout), layout), name=str(path))


def labelled_of(rows: Iterable[Row], layout: Layout, labels: bool = True) -> Labelled:
    """Without `labels`, the file must have spans, and its post labels are passed over."""
    file = Entries(rows, layout)
    file.read_spans()
    if not file.spans_column and not (labels and file.label_column) and file.sound:
        names = {name: next(iter(file.columns.cells(name)), None) for name in file.columns.filled}
        other = " For labels of whole posts, name their column with --label-column, or data.label_column."
        missing = layout.explain_missing("label" if layout.label_column else "spans", names)
        raise FileFault(missing + other * (labels and not layout.label_column))
    if labels and file.label_column:
        file.read_labels(file.is_label_stated or not file.spans_column)
    read_as = interpret(file) if file.spans_column else {}
    result = replace(Labelled.of(file), read_as=read_as)

    by_post: defaultdict[Hashable, list[Entry]] = defaultdict(list)
    for entry in file.sound:
        if entry.spans or entry.shares:
            by_post[entry.post].append(entry)
    result.unlabelled = len(file.all) - result.faulty - sum(map(len, by_post.values()))
    posts = list(by_post.values())
    _merge(posts, layout, result)
    if labels and file.label_column:
        _apply_labels(posts, file, result)
    if not result.posts and not result.post_labels:
        raise FileFault("holds no labelled posts. Give a text and its spans or label in each row.")
    result.notices += _notices(file, layout, result)
    return result


def _apply_labels(posts: list[list[Entry]], file: Entries, result: Labelled) -> None:
    """Give `post_labels` the posts whose spans are unknown, and take them from `posts`."""
    column, spanned = str(file.label_column), dict(zip(result.rows, result.posts, strict=True))
    marked = {row for row, post in spanned.items() if post.spans}
    shares = ((post[0], [share for entry in post for share in entry.shares]) for post in posts)
    labels = {first.position: PostLabel(first.text, fmean(own)) for first, own in shares if own}
    agree = [labels[row].is_toxic for row in marked & labels.keys()]
    if not file.is_label_stated and sum(agree) < _AGREEING * len(agree):
        result.unlabelled += sum(len(post) for post in posts if post[0].position not in spanned)
        result.notices.append(
            f"The column '{column}' was passed over, since it calls {agree.count(False):,} of {len(agree):,} "
            f"posts with a span harmless. To use it, give {stated_as('label_column', column)}."
        )
        return
    result.read_as["label_column"] = column
    moved = twice = 0
    for post in posts:
        label = labels.get(row := post[0].position)
        if row in marked or (row in spanned and label and not label.is_toxic):
            continue
        states_spans = any(entry.states_spans and entry.lists for entry in post)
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
            result.unlabelled += len(post)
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
        yield f"Left out {result.unlabelled:,} of {len(file.all):,} rows as rejected, skipped or unlabelled."
    if not file.spans_column and (name := file.columns.like_spans()):
        yield f"Only post labels were read. If '{name}' holds spans, give {stated_as('spans_column', name)}."
    has_labels = "label_column" in result.read_as
    if layout.label_column and not has_labels and not all(post.spans for post in result.posts):
        yield f"It has no labels in '{layout.label_column}', so its posts without a span count as harmless."
    kept = set(result.rows)
    empty = [
        entry.has_blank_cell
        for entry in file.all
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


def _merge(posts: list[list[Entry]], layout: Layout, result: Labelled) -> None:
    """Give `posts` those for which someone looked for spans."""
    marked = [(post[0], [Annotation(own, e.row.member) for e in post for own in e.spans]) for post in posts]
    absent = set() if layout.agreement else annotators.absentees([votes for _, votes in marked])
    agreement, merged = layout.agreement or "majority", 0
    for entry, votes in marked:
        if votes := [vote for vote in votes if vote.spans or vote.member not in absent] or votes[:1]:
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
        who = "more than half" if agreement == "majority" else "any one"
        result.notices.append(f"Posts with several annotators: {merged:,}. What {who} marked is toxic.")
