"""Which columns hold a file's spans and its post labels. A `label` may be either, so its cells decide."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from statistics import fmean
from typing import Any, Literal

from bertoxic.data.files.cells import Votes, as_list, end_of, is_bare, is_blank, items_of, parsed
from bertoxic.data.files.classes import count_classes, named_toxic, share_of, votes_in
from bertoxic.data.files.layout import Layout, columns_called
from bertoxic.data.files.opening import FileFault
from bertoxic.data.files.shapes import TAG_OR_NUMBER, are_words, find_words, labels_of

Kind = Literal["spans", "words", "one-hot", "other"]
_SAMPLED_CELLS = 200
_OF_SPANS = re.compile(r"(?i)span|(?<![a-z])(tag|bio|iob|ner)|offset|rationale|entit|label|annot|toxic")
_OF_ANNOTATOR = re.compile(r"(?i)(rater|annotator|worker|coder|labell?er|judge)[\W_]*(\d+|[a-z])(?![a-z])")
_OF_MODEL = re.compile("(?i)pred|suggest|mapping")
_BIO_TAG = re.compile(r"""(^|['" ])B[-_'" ]""")


class Columns:
    def __init__(self, rows: Sequence[tuple[dict[str, Any], str]], layout: Layout) -> None:
        self.layout, self.kind = layout, cache(self._kind)
        self.filled = {name: list[tuple[Any, str]]() for cells, _ in rows for name in cells}
        """The filled cells of each column, each with the text of its row."""
        self.bounds: dict[str, str] = {}
        """For the columns of starts and of ends, the first of the two, which is given their spans."""
        for start in self.filled:
            if (end := end_of(start, self.filled)) and _join(rows, start, end):
                self.bounds |= {start: start, end: start}
        for cells, text in rows:
            for name, cell in cells.items():
                if not is_blank(cell):
                    self.filled[name].append((cell, text))

    def cells(self, name: str) -> list[Any]:
        return [cell for cell, _ in self.filled[name]]

    def label(self) -> str | None:
        """The stated one, or else the first usual one that holds a label, or else one that holds a class."""
        for way in dict.fromkeys([self.layout, replace(self.layout, label_column=None)]):
            fitting = [name for name in way.all_columns("label", self.filled) if self._may_label(name)]
            classes = {name: count_classes(list(map(parsed, self.cells(name)))) for name in fitting}
            named = [name for name in fitting if named_toxic(classes[name], way)]
            plain = [name for name in fitting if any(share_of(each) is not None for each in classes[name])]
            if found := named or plain or [name for name in fitting if way.label_column or classes[name]]:
                return found[0]
        return None

    def _may_label(self, name: str) -> bool:
        is_shared = any(way.columns("spans", [name]) for way in (self.layout, Layout()))
        return self.kind(name) != "one-hot" and not (is_shared and self._holds_spans(name))

    def spans(self, label: str | None) -> list[list[str]]:
        """Each annotator's columns, the best first: joined files may use another name further down."""
        usual = [name for name in self.layout.all_columns("spans", self.filled) if name != label]
        if self.layout.spans_column:
            missing = [name for name in self.layout.wanted("spans") if not columns_called(name, self.filled)]
            if missing and isinstance(self.layout.spans_column, tuple):
                raise FileFault(Layout(spans_column=missing[0]).explain_missing("spans", self.filled))
            return [[name] for name in dict.fromkeys(self.bounds.get(name, name) for name in usual)]
        # The path of the labels may start at `annotations`.
        usual = [name for name in usual if not f"{label}".startswith(f"{name}.")]
        raters = [name for name in self.filled if _OF_ANNOTATOR.search(name) and self._holds_spans(name)]
        if found := list(filter(self._holds_spans, usual)) or list(self.bounds.values())[:1]:
            return [found]
        if len(raters) > 1 and len({_OF_ANNOTATOR.sub("", name) for name in raters}) == 1:
            return [[name] for name in raters]
        # It is to get its error. But beside a label, `tags` may well be topics.
        return [usual[:1]] if usual[:1] == ["spans"] or (usual and not label) else []

    def span_candidates(self, strict: bool) -> list[str]:
        """Those that may hold spans. `strict` leaves out single annotators', which need not agree."""

        def seems(name: str) -> bool:
            if _OF_ANNOTATOR.search(name):
                return not strict
            hint = _BIO_TAG if strict else re.compile(rf"{_BIO_TAG.pattern}|^\[[\[({{]")
            is_named = _OF_SPANS.search(name) or self.bounds.get(name) == name
            return bool(is_named) or any(hint.search(str(cell)) for cell in self.cells(name)[:_SAMPLED_CELLS])

        taken = [name for role in ("text", "words") for name in self.layout.columns(role, self.filled)]
        free = (name for name in self.filled if name not in taken and not _OF_MODEL.search(name))
        return [name for name in free if seems(name) and self._holds_spans(name)]

    def items(self, name: str, cell: Any, text: str) -> list[Any]:
        """What a cell of spans lists. Words, and tags as in "O O B-TOXIC", may come without brackets."""
        has_words = self.layout.span_shape == "words" or self.kind(name) == "words"
        if has_words and is_bare(cell):
            is_missing = not (votes_in(cell) and _split(cell))  # Such as NA, unless the post says just that.
            return [] if is_missing and not find_words(cell, text) else [cell]
        if has_words and isinstance(cell, str) and not items_of(cell) and find_words(cell, text):
            return [cell]
        return _split(cell) if is_bare(cell) and self.kind(name) == "spans" else as_list(cell)

    def _holds_spans(self, name: str) -> bool:
        return self.kind(name) in ("spans", "words")

    def _kind(self, name: str) -> Kind:
        marked = [each for each in self.filled[name] if each[0] not in ([], "[]")][:_SAMPLED_CELLS]
        if not marked:
            return "spans" if self.filled[name] else "other"
        if fmean(are_words(items_of(cell) or [cell], text) for cell, text in marked) >= 0.5:
            # The class "hate" may well stand in its posts.
            is_label = Layout().columns("label", [name]) and not self.layout.spans_column
            return "other" if is_label and all(map(is_bare, self.cells(name))) else "words"
        lists = [(_split(cell) if is_bare(cell) else items_of(cell), text) for cell, text in marked]
        by_word = fmean(len(items) in (len(text), len(text.split())) for items, text in lists)
        sizes, are_lists = {len(items) for items, _ in lists}, not any(is_bare(c) for c, _ in marked)
        if are_lists and len(sizes) == 1 and min(sizes) > 1 and len(lists) > 1 and by_word < 1:
            shares = (share_of(item) for items, _ in lists for item in items)
            if len(marked) in (_SAMPLED_CELLS, len(self.filled[name])) and None not in shares:
                return "other" if isinstance(marked[0][0], Votes) else "one-hot"
        # Tags may have any name, if there is one for each word.
        are_spans = any(map(_are_offsets_or_tags, self.cells(name))) or (max(sizes) > 2 and by_word > 0.5)
        return "spans" if are_spans else "other"


def _join(rows: Sequence[tuple[dict[str, Any], str]], start: str, end: str) -> bool:
    """False if the numbers are not those of characters, as the times of a recording are not."""

    def offsets(cell: Any) -> list[str]:
        items = re.split(r"[;|\s]+|,\s", cell) if is_bare(cell) else items_of(cell) or parsed(cell)
        found = (vote[0] for item in (items if type(items) is list else [cell]) for vote in votes_in(item))
        return [each for each in found if each not in ("-1", "\u22121", "None")]

    fit = [e.isdecimal() and int(e) <= 4 * len(text) for cells, text in rows for e in offsets(cells.get(end))]
    if fit and fmean(fit) <= 0.5:
        return False
    for cells, _ in rows:
        starts, ends = offsets(cells.get(start)), offsets(cells.get(end))
        label = [name for name in labels_of(cells) if share_of(name) is None]
        if ends or not is_blank(cells.get(start)):
            cells[start] = {"start": starts, "end": ends, "label": [label] * len(starts)}
    return True


def _split(cell: str) -> list[str]:
    return [] if cell.strip() in ("null", "None") else re.findall(r"[^\s,]+", cell)


def _are_offsets_or_tags(cell: Any) -> bool:
    """As [[4, 8]], "O B-TOXIC" and "4 5 6" are, and ["news"], "0,75" and "not toxic" are not."""
    if is_bare(cell):
        is_number = share_of(cell) is not None or re.fullmatch(r"\s*-?\d+,\d+\s*", cell)
        return len(_split(cell)) > 1 and not is_number and all(map(TAG_OR_NUMBER.fullmatch, _split(cell)))
    items = items_of(cell)
    # A cell that cannot be parsed is to get its error.
    is_broken = isinstance(cell, str) and not items and any(map(str.isdigit, cell))
    return is_broken or any(not isinstance(item, str) or TAG_OR_NUMBER.fullmatch(item) for item in items)
