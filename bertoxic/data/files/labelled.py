"""A user's file as labelled posts. What one row leaves open is decided once, from the whole file."""

import logging
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any, Self

from bertoxic.core.errors import BertoxicError
from bertoxic.core.soft_labels import SoftLabels, vote_shares
from bertoxic.core.spans import Post, PostLabel
from bertoxic.data.files import annotators, tools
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
_DEFAULTS = ("offsets", "pairs", "code-points", "exclusive")
# A column that nobody named is taken for toxicity if it calls this share of the posts with spans toxic.
_MIN_AGREEMENT = 0.8
# Two columns say the same if they differ in no more than this share of the marked posts.
_MAX_DISAGREEMENT = 0.02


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
    """The posts that have a label as a whole, and no spans. A text that is toxic here is never harmless."""
    label_rows: list[int] = field(default_factory=list)
    """Which comment each of those is."""
    cells: list[dict[str, Any]] = field(default_factory=list, repr=False)
    """All the columns of each comment."""
    votes: SoftLabels = field(default_factory=dict)
    """For the texts that have several annotators: the share who marked each character."""
    kinds: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The kinds of abuse in each toxic text, if the file tells them differing."""
    read_as: dict[str, str] = field(default_factory=dict)
    """What was decided or stated, by the name of its key."""
    unlabelled: int = 0
    faulty: int = 0
    notices: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, file: Entries) -> Self:
        """Still without posts. Raises the faults of the file's rows, unless they may be skipped."""
        notices = file.check_rows() + file.notices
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
    """Without `labels`, the file must have spans, and its post labels are ignored."""
    file = Entries(rows := list(rows), layout)
    file.read_spans()
    if not file.spans_columns and not (labels and file.label_column) and file.valid:
        names = {name: next(iter(file.columns.cells(name)), None) for name in file.columns.filled}
        message = layout.explain_missing("label" if layout.label_column else "spans", names)
        if labels and not layout.label_column:
            message += (
                " For labels of whole posts, name their column with --label-column, or data.label_column."
            )
        raise FileFault(message)
    if labels and file.label_column:
        file.read_labels(file.is_label_stated or not file.spans_columns)
    read_as = interpret(file) if file.spans_columns else {}
    if labels and not (file.tools_column or (layout.spans_column and file.spans_columns)):
        _check_other_columns(file, rows)
    result = replace(Labelled.of(file), read_as=read_as)
    for entry in (unread := list(annotators.unreviewed(file.valid))):
        entry.post = None
    if count := len({entry.text for entry in unread} - {entry.text for entry in file.valid}):
        result.notices.append(f"Posts that nobody seems to have reviewed since `data suggest`: {count:,}.")
    _add_posts(file, result, file.label_column if labels else None)
    if not result.posts and not result.post_labels:
        advice = result.notices or ["Give a text and its spans or label in each row."]
        raise FileFault(" ".join(["holds no labelled posts.", *advice]))
    result.notices += _notices(file, layout, result)
    return result


def _check_other_columns(file: Entries, rows: list[Row]) -> None:
    """Each that may hold spans is read too, so that none is dropped in silence, or suggested in vain."""

    def marked(entry: Entry) -> list[str]:
        return [w for own in entry.spans for s in own for w in entry.text[s.start : s.end].casefold().split()]

    def adds(ours: Entry, its: Entry) -> bool:
        """Whether the first marks a word that the other does not. A stem agrees with its word."""
        return any(a.isalnum() and not any(a in b or b in a for b in marked(its)) for a in marked(ours))

    readable = []
    for name in file.columns.span_candidates(strict=bool(file.spans_columns)):
        if name in file.spans_columns or name == file.label_column:
            continue
        try:
            other = Entries(rows, replace(file.layout, spans_column=name, span_shape=None, toxic=("all",)))
            other.read_spans()
            interpret(other)
        except FileFault:
            continue
        pairs = [(a, b) for a, b in zip(file.all, other.all, strict=True) if b.states_spans and not b.fault]
        if 2 * sum(bool(marked(b)) for _, b in pairs) <= sum(bool(entry.fault) for entry in other.all):
            continue
        readable.append(repr(name))
        differing = [a for a, b in pairs if a.spans and (adds(a, b) or adds(b, a))]
        if file.spans_columns and len(differing) > _MAX_DISAGREEMENT * sum(bool(marked(b)) for _, b in pairs):
            raise FileFault(
                f"has spans in both '{file.spans_columns[0]}' and '{name}', which disagree in "
                f"{len(differing):,} rows. Choose one with --spans-column (in a space, data.spans_column).",
                differing[0].row.place,
            )
    if readable and not file.spans_columns:
        file.notices.append(
            f"Only post labels were read. If {' or '.join(readable)} holds spans, name it with "
            "--spans-column (in a space, data.spans_column), once for each annotator's column."
        )


def _add_posts(file: Entries, result: Labelled, column: str | None) -> None:
    """Each goes to `posts` if its spans are known, and else to `post_labels` if `column` labels it."""
    by_post: defaultdict[Hashable, list[Entry]] = defaultdict(list)
    for entry in file.valid:
        by_post[entry.post].append(entry)
    inactive = set() if file.layout.agreement else annotators.inactive_members(list(by_post.values()))
    agreement, posts = file.layout.agreement or "majority", []
    for rows in by_post.values():
        counted = [entry for entry in rows if any(entry.spans) or entry.row.member not in inactive]
        votes = annotators.votes_of(counted or rows[:1])
        shares = [share for entry in rows for share in entry.shares]
        label = PostLabel(rows[0].text, fmean(shares)) if shares else None
        posts.append((rows, votes, annotators.agreed_spans(rows[0].text, votes, agreement), label))
    agree = [label.is_toxic for _, _, spans, label in posts if spans and label]
    conflict = f"calls {agree.count(False):,} of {len(agree):,} posts with a span harmless"
    if not file.is_label_stated and sum(agree) < _MIN_AGREEMENT * len(agree):
        advice = "If it holds post labels, name the toxic one with --toxic."
        result.notices.append(f"The column '{column}' was ignored, since it {conflict}. {advice}")
        column = None
    elif not all(agree):
        result.notices.append(f"The column '{column}' {conflict}. They count as toxic.")
    result.unlabelled, unknown = len(file.all) - result.faulty - len(file.valid), 0
    for rows, votes, spans, label in posts:
        is_stated = any(entry.states_spans for entry in rows)
        kinds = {kind.lower() for entry in rows for kind in entry.kinds}
        if kinds and (spans or (column and label and label.is_toxic)):
            result.kinds[rows[0].text] = tuple(sorted(kinds))
        if column and label and not spans and (label.is_toxic or not votes):
            result.post_labels.append(label)
            result.label_rows.append(rows[0].position)
            unknown += bool(votes)
        elif votes and (label or is_stated or not column):
            result.posts.append(Post(rows[0].text, spans))
            result.rows.append(rows[0].position)
            if len(votes) > 1:
                result.votes[rows[0].text] = vote_shares(rows[0].text, votes)
        else:
            result.unlabelled += len(rows)
    if result.votes:
        result.read_as["agreement"] = agreement
    if column:
        result.read_as["label_column"] = column
    if unknown:
        result.notices.append(f"Posts that '{column}' calls toxic, whose spans are unknown: {unknown:,}.")
    if inactive:
        result.notices.append(
            f"The empty rows of {', '.join(sorted(inactive))} were not counted as votes, as most posts "
            f"that others marked are empty there. To count them, give {stated_as('agreement', 'majority')}."
        )


def _notices(file: Entries, layout: Layout, result: Labelled) -> Iterator[str]:
    for key in ("span_shape", "counting", "span_ends"):
        value = result.read_as.get(key)
        if value and value not in _DEFAULTS and not getattr(layout, key):
            yield f"Read with {key} {value}: {MEANINGS[value]}."
    if result.unlabelled:
        yield f"Left out {result.unlabelled:,} of {len(file.all):,} rows as rejected, skipped or unlabelled."
    if result.votes:
        who = "any one" if layout.agreement == "any" else "more than half"
        yield f"Posts with several annotators: {len(result.votes):,}. What {who} marked is toxic."
    has_labels = "label_column" in result.read_as
    if layout.label_column and not has_labels and not all(post.spans for post in result.posts):
        yield f"It has no labels in '{layout.label_column}', so its posts without a span count as harmless."
    empty = [not entry.states_spans for entry in file.valid if entry.lists == [[]] and not has_labels]
    is_suggested = tools.SUGGESTION in file.columns.filled
    if file.is_doccano and not is_suggested and (harmless := sum(not post.spans for post in result.posts)):
        yield (
            f"Posts without a span: {harmless:,}. They count as harmless, but doccano also exports those "
            "that nobody has read. If there are any, export only the approved documents."
        )
    elif any(empty) and not all(empty):
        yield (
            f"Rows with an empty spans cell: {sum(empty):,}. They count as harmless, as those with [] do. "
            "Remove them if nobody has labelled them."
        )
