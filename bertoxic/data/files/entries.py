"""The rows of a labelled file, each with its text and a list from each annotator."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

from bertoxic.core.spans import Counting, Span
from bertoxic.data.files import tools
from bertoxic.data.files.cells import as_list, cell_of, is_bare, is_blank, items_of, parsed
from bertoxic.data.files.classes import label_reader, votes_in
from bertoxic.data.files.columns import Columns, is_bare_list, split_bare
from bertoxic.data.files.layout import Layout
from bertoxic.data.files.opening import FaultyRows, FileFault, Row
from bertoxic.data.files.readers import comment_of, post_rows
from bertoxic.data.files.shapes import are_flags, are_lists_of_annotators, find_words
from bertoxic.data.files.words import words_of

# What a spreadsheet leaves of a post that begins with = or -.
_LOST_TEXT = re.compile(r"#(ERROR!|NAME\?|VALUE!|REF!)")


@dataclass
class Entry:
    row: Row
    cells: dict[str, Any]
    fault: FileFault | None = None
    position: int = -1
    """Among the comments that `predict` reads from the same file."""
    text: str = ""
    words: list[str] | None = None
    lists: list[list[Any]] = field(default_factory=list)
    """Empty if nobody looked for the row's spans."""
    spans: list[tuple[Span, ...]] = field(default_factory=list)
    """What each of those lists means."""
    has_blank_cell: bool = False
    states_spans: bool = False
    """Whether the file shows that someone looked for spans, as `[]` does and an empty cell does not."""
    shares: list[float] = field(default_factory=list)
    """Each annotator's label of the whole post."""
    post: Hashable = None
    """Equal for the rows in which several annotators label one post."""

    def __enter__(self) -> None:
        """A fault in the block becomes this row's."""

    def __exit__(self, _: object, error: BaseException | None, __: object) -> bool:
        self.fault = error if isinstance(error, FileFault) else self.fault
        return isinstance(error, FileFault)


class Entries:
    """A file's rows with their texts. The methods add their spans and labels."""

    def __init__(self, rows: Iterable[Row], layout: Layout) -> None:
        self.layout, self.ids, self.notices = layout, list[str](), list[str]()
        self.all = [
            Entry(row, tools.lift_choices(tools.lift_task_data(row.cells))) for row in post_rows(rows, layout)
        ]
        for entry in self.all:
            with entry:
                entry.text, identifier = comment_of(entry.row, layout)
                entry.post = entry.position = len(self.ids)
                self.ids.append(str(identifier).strip())
        self.columns = Columns([(entry.cells, entry.text) for entry in self.all], layout)
        self.label_column = self.columns.label()
        self.spans_column: str | None = None
        self.is_doccano = any(entry.row.member or tools.is_doccano(entry.row.cells) for entry in self.all)

    @property
    def sound(self) -> list[Entry]:
        return [entry for entry in self.all if not entry.fault and entry.post is not None]

    @property
    def is_label_stated(self) -> bool:
        return bool(self.layout.label_column and self.layout.columns("label", [self.label_column or ""]))

    @property
    def usual_counting(self) -> Counting | None:
        return "utf-16" if self.is_doccano else tools.usual_counting(entry.row.cells for entry in self.all)

    def read_spans(self) -> None:
        layout, names, raw = self.layout, self.columns.filled, [entry.row.cells for entry in self.all]
        own = tools.spans_column(raw, layout, bool(self.label_column))
        columns = [own] if own else self.columns.spans(self.label_column)
        is_export = "annotation_id" in names and ("lead_time" in names or bool(own))
        if layout.columns("label", columns[:1]) and not (names[columns[0]] or self.label_column or is_export):
            self.label_column, columns = columns[0], []
        if not columns and layout.label_column and not self.is_label_stated:
            # A misspelt name must not silently become another column.
            self.label_column = None
        chosen = self.spans_column = next(iter(columns), None)
        is_tasks = any(tools.is_task(cells, chosen or "") for cells in raw)
        are_phrases = chosen and (layout.span_shape == "words" or self.columns.quoting_share(chosen) >= 0.5)
        # Tags may come without brackets, as in "O O B-TOXIC". A lone "1" is more likely the class of a post.
        are_bare = any(is_bare_list(entry.cells.get(chosen or "")) for entry in self.all)

        def items_in(cell: Any, text: str) -> list[Any]:
            if are_phrases and isinstance(cell, str) and (is_bare(cell) or not items_of(cell)):
                is_phrase = find_words(cell, text) or (votes_in(cell) and split_bare(cell) and is_bare(cell))
                return [cell] if is_phrase else [] if is_bare(cell) else as_list(cell)
            return split_bare(cell) if are_bare and is_bare(cell) else as_list(cell)

        turns: Counter[Hashable] = Counter()
        for entry in self.all:
            cells = entry.cells
            found = {name: cells[name] for name in columns if name in cells}
            # Nobody labelled such a row, unless it says what it holds. That does not make it harmless.
            is_unread = entry.row.is_reply or (is_export and is_blank(cells.get("annotation_id")))
            if cells.get("answer") in ("reject", "ignore") or (is_unread and layout.reader_version == 1):
                entry.post, entry.fault = None, entry.fault if entry.row.fault else None
            if entry.fault or entry.post is None:
                continue
            with entry:
                # Prodigy and Label Studio leave the key out where nothing is marked.
                cell = cells.get(own) if own else cell_of("spans", found, layout)
                items = items_in(cell, entry.text)
                entry.has_blank_cell = bool(found) and is_blank(cell)
                entry.states_spans = not is_blank(cell) or is_export or cells.get("answer") == "accept"
                if items and _LOST_TEXT.fullmatch(entry.text):
                    self.notices.append(
                        f"Left out {entry.row.place}: a spreadsheet has made its text {entry.text}"
                    )
                    entry.post = None
                    continue
                if is_tasks and all(isinstance(item, dict) for item in items):
                    entry.lists = tools.annotations_of_task(items)
                elif chosen and not (is_unread and is_blank(cell)):
                    entry.lists = tools.annotations_in_list(items)
                entry.words = words_of(cells, layout) if items else None
            annotator = entry.row.member or tools.annotator_of(cells, layout)
            if is_export and not is_unread and "id" in cells:
                entry.post = (str(cells["id"]), entry.text)
            elif not is_blank(annotator):
                # A text that one annotator labelled twice is two posts, as in a file without annotators.
                turns[str(annotator), entry.text] += 1
                entry.post = (turns[str(annotator), entry.text], entry.text)
        self._part_annotators()

    def _part_annotators(self) -> None:
        """Where each cell holds a list from each annotator. HateXplain has none for a harmless post."""
        lists = [item for entry in self.all for items in entry.lists for item in items if item is not None]
        if are_lists_of_annotators(lists):
            nobody: list[Any] = [[]] if are_flags(lists) else []
            for entry in self.all:
                entry.lists = [own for items in entry.lists for own in items or nobody if own is not None]

    def read_labels(self, is_needed: bool) -> None:
        """A column of classes that is not needed, and that `--toxic` says nothing about, is passed over."""
        sound = self.sound
        cells = [parsed(entry.cells.get(self.label_column or "")) for entry in sound]
        if not (read := label_reader(str(self.label_column), cells, self.layout, self.notices, is_needed)):
            self.label_column = None
            return
        for entry, cell in zip(sound, cells, strict=True):
            with entry:
                entry.shares = read(cell)

    def settle_faults(self) -> list[str]:
        faults, sound, is_labelled = FaultyRows(), self.sound, bool(self.spans_column or self.label_column)
        for entry in self.all:
            if entry.fault:
                faults.add(entry.row.place, entry.fault)
        marked = sum(any(entry.lists) for entry in sound)
        lost = sum(any(entry.lists) for entry in self.all if entry.fault)
        labels = {share >= 0.5 for entry in sound for share in entry.shares}
        if self.layout.needs_spans and (lost > marked or (not marked and len(labels) < 2)):
            faults.no_skipping = "Without them, all or most of one kind of post would be lost."
        kept = sum(bool(entry.lists or entry.shares or not is_labelled) for entry in sound)
        return faults.settle(self.layout.skip_faulty_rows, kept + faults.count)
