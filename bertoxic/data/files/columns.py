"""Which columns hold a file's spans and its post labels. A `label` may be either, so its cells decide."""

import re
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from bertoxic.data.files.cells import is_bare, is_blank, items_of, parsed
from bertoxic.data.files.classes import count_classes, named_toxic, share_of
from bertoxic.data.files.layout import Layout
from bertoxic.data.files.nesting import Votes
from bertoxic.data.files.shapes import TAG_OR_NUMBER, are_words

_ROWS_TO_LOOK_AT = 200


class Columns:
    """The filled cells of each column, each with the text of its row."""

    def __init__(self, rows: Sequence[tuple[dict[str, Any], str]], layout: Layout) -> None:
        self.layout, self.filled = layout, dict[str, list[tuple[Any, str]]]()
        for cells, text in rows:
            for name, cell in cells.items():
                filled = self.filled.setdefault(name, [])
                if cell != "" and not is_blank(cell):
                    filled.append((cell, text))

    def cells(self, name: str) -> list[Any]:
        return [cell for cell, _ in self.filled[name]]

    def label(self) -> str | None:
        """The stated one, or else the first usual one that holds a label, or else one that holds a class."""
        for way in dict.fromkeys([self.layout, replace(self.layout, label_column=None)]):
            fitting = [name for name in way.all_columns("label", self.filled) if not self._is_of_spans(name)]
            classes = {name: count_classes(list(map(parsed, self.cells(name)))) for name in fitting}
            named = [name for name in fitting if named_toxic(classes[name], way)]
            plain = [name for name in fitting if any(share_of(each) is not None for each in classes[name])]
            if found := named or plain or [name for name in fitting if way.label_column or classes[name]]:
                return found[0]
        return None

    def spans(self, label: str | None) -> list[str]:
        """The best first, as joined files may use another name further down. `tags` may well be topics."""
        usual = [name for name in self.layout.all_columns("spans", self.filled) if name != label]
        # The path of the labels may start at `annotations`.
        usual = [name for name in usual if self.layout.spans_column or not f"{label}".startswith(f"{name}.")]
        first = usual[:1] if not label or self.layout.spans_column or usual[:1] == ["spans"] else []
        listed = [name for name in usual if any(map(_is_list, self.cells(name))) or not self.filled[name]]
        found = [name for name in listed if name in first or self._holds_spans(name)]
        return found or [name for name in usual if self._holds_spans(name)] or first

    def like_spans(self) -> str | None:
        """A column that may hold them. A text may begin with a bracket too, but most do not."""
        for name in self.filled:
            lists = [cell for cell in self.cells(name) if _is_list(cell) and not isinstance(cell, Votes)]
            if 2 * len(lists) > len(self.filled[name]) and any(map(_are_offsets_or_tags, lists)):
                return name
        return None

    def quoting_share(self, name: str) -> float:
        """The share of its marked cells that hold words of their own texts."""
        return fmean([are_words(items_of(cell) or [cell], text) for cell, text in self._marked(name)] or [0])

    def _is_of_spans(self, name: str) -> bool:
        is_possible = any(way.columns("spans", [name]) for way in (self.layout, Layout()))
        # The class "hate" may well stand in its posts.
        is_class = not self.layout.spans_column and all(map(is_bare, self.cells(name)))
        return is_possible and self._holds_spans(name) and not (is_class and self.quoting_share(name) > 0.5)

    def _holds_spans(self, name: str) -> bool:
        if not (marked := self._marked(name)):
            return bool(self.filled[name])
        if any(map(_are_offsets_or_tags, self.cells(name))) or self.quoting_share(name) > 0.5:
            return True
        # Tags of any name, one for each word.
        counts = [
            (len(split_bare(c) if is_bare(c) else items_of(c)), len(text.split())) for c, text in marked
        ]
        return max(counts)[0] > 2 and fmean(tags == words for tags, words in counts) > 0.5

    def _marked(self, name: str) -> list[tuple[Any, str]]:
        return [each for each in self.filled[name] if each[0] not in ([], "[]")][:_ROWS_TO_LOOK_AT]


def is_bare_list(cell: Any) -> bool:
    return is_bare(cell) and len(split_bare(cell)) > 1


def split_bare(cell: str) -> list[str]:
    return [] if cell.strip() in ("null", "None") else re.findall(r"[^\s,]+", cell)


def _are_offsets_or_tags(cell: Any) -> bool:
    """As [[4, 8]], "O B-TOXIC" and "4 5 6" are, and ["news"], "0,75" and "not toxic" are not."""
    if is_bare(cell):
        is_number = share_of(cell) is not None or re.fullmatch(r"\s*-?\d+,\d+\s*", cell)
        return is_bare_list(cell) and not is_number and all(map(TAG_OR_NUMBER.fullmatch, split_bare(cell)))
    items = items_of(cell)
    # A cell that cannot be parsed is to get its error.
    is_broken = isinstance(cell, str) and not items and any(map(str.isdigit, cell))
    return is_broken or any(not isinstance(item, str) or TAG_OR_NUMBER.fullmatch(item) for item in items)


def _is_list(cell: Any) -> bool:
    return isinstance(cell, list | dict | str) and not is_bare(cell)
