"""The rows of a labelled file, each with its text and a list from each annotator."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

from bertoxic.core.spans import Span
from bertoxic.data.files import tools
from bertoxic.data.files.cells import Votes, is_blank, parsed
from bertoxic.data.files.classes import count_classes, toxic_labels, toxicity, votes_in
from bertoxic.data.files.columns import Columns
from bertoxic.data.files.layout import Layout
from bertoxic.data.files.opening import FaultyRows, FileFault, Row
from bertoxic.data.files.readers import comment_of, post_rows
from bertoxic.data.files.shapes import are_flags, are_lists_of_annotators
from bertoxic.data.files.words import words_of

# What a spreadsheet leaves of a post that begins with = or -.
_SPREADSHEET_ERROR = re.compile(r"#(ERROR!|NAME\?|VALUE!|REF!)")


@dataclass(slots=True)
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
    states_spans: bool = False
    """Whether the file shows that someone looked for spans, as `[]` does and an empty cell does not."""
    shares: list[float] = field(default_factory=list)
    """Each annotator's label of the whole post."""
    kinds: set[str] = field(default_factory=set)
    """Its toxic classes, of the post or of its spans, where the file has several."""
    post: Hashable = None
    """Equal for the rows in which several annotators label one post."""
    annotator: str | None = None
    """Equal for the rows of a post that make one annotation together."""

    def __enter__(self) -> None:
        """A fault in the block becomes this row's."""

    def __exit__(self, _: object, error: BaseException | None, __: object) -> bool:
        self.fault = error if isinstance(error, FileFault) else self.fault
        return isinstance(error, FileFault)


class Entries:
    """A file's rows with their texts. The methods add their spans and labels."""

    def __init__(self, rows: Iterable[Row], layout: Layout) -> None:
        self.layout, self.ids, self.notices = layout, list[str](), list[str]()
        self.all = [Entry(row, dict(row.cells)) for row in post_rows(rows, layout)]
        for entry in self.all:
            with entry:
                entry.text, identifier = comment_of(entry.row, layout)
                entry.post = entry.position = len(self.ids)
                self.ids.append(str(identifier).strip())
                entry.cells = tools.plain_cells(entry.cells)
            if entry.cells.get("answer") in ("reject", "ignore"):
                entry.post, entry.fault = None, None
        self.columns = Columns([(entry.cells, entry.text) for entry in self.all], layout)
        self.label_column = self.columns.label()
        self._of_tool = [] if layout.spans_column else tools.spans_columns([e.cells for e in self.all])
        self.tools_column = self._of_tool[0] if len(self._of_tool) == 1 else None
        self.spans_columns: list[str] = []
        """Several, if each annotator has one."""
        self.is_doccano = any(entry.row.member or tools.is_doccano(entry.cells) for entry in self.all)

    @property
    def valid(self) -> list[Entry]:
        return [entry for entry in self.all if not entry.fault and entry.post is not None]

    @property
    def is_label_stated(self) -> bool:
        return bool(self.layout.label_column and self.layout.columns("label", [self.label_column or ""]))

    def read_spans(self) -> None:
        layout, columns = self.layout, self.columns
        groups = [[self.tools_column]] if self.tools_column else columns.spans(self.label_column)
        is_export = "annotation_id" in columns.filled and ("lead_time" in columns.filled or self._of_tool)
        is_named = layout.spans_column or self.label_column or "label" in columns.filled
        if is_export and not (self._of_tool or is_named):
            advice = "If another column holds the spans, name it with --spans-column."
            raise FileFault(f"is an export of Label Studio in which no annotator has marked a span. {advice}")
        if groups and layout.columns("label", groups[0]) and not (columns.filled[groups[0][0]] or is_export):
            self.label_column, groups = self.label_column or groups[0][0], []
        if not groups and layout.label_column and not self.is_label_stated:
            # A misspelt name must not silently become another column.
            self.label_column = None
        self.spans_columns = [names[0] for names in groups]
        for name in self.spans_columns:
            if columns.kind(name) == "one-hot" and not layout.span_shape:
                raise FileFault(
                    f"has as many flags for each post in '{name}', so they label whole posts, and are no "
                    "spans. Give a column with 1 for a toxic post and 0 for the others."
                )
        # Where [] says that an annotator marked nothing, an empty cell says that they were not asked.
        optional = {
            name for name in self.spans_columns if groups[1:] and [] in map(parsed, columns.cells(name))
        }
        turns = Counter[Hashable]()
        for entry in self.valid:
            cells = entry.cells
            # Nobody labelled such a row, unless it says what it holds. That does not make it harmless.
            is_unread = entry.row.is_reply or (is_export and is_blank(cells.get("annotation_id")))
            entry.states_spans = bool(is_export) or cells.get("answer") == "accept"
            with entry:
                for names in groups:
                    # Prodigy and Label Studio leave the key out where nothing is marked.
                    name = next((name for name in names if not is_blank(cells.get(name))), "")
                    if name or not (is_unread or names[0] in optional):
                        entry.states_spans |= bool(name)
                        entry.lists += tools.by_user(
                            columns.items(name, cells[name], entry.text) if name else []
                        )
                entry.words = words_of(cells, layout) if any(entry.lists) else None
            # Prodigy named only the session before it named the annotator.
            names = [*layout.columns("annotator", cells), "_session_id"]
            who = (str(cells[name]) for name in names if not is_blank(cells.get(name)))
            annotator = entry.row.member or next(who, "")
            if is_export and not is_unread and "id" in cells:
                entry.post = (str(cells["id"]), entry.text)
            elif columns.bounds.keys() & self.spans_columns:
                # Each row has one span, so a post with several stands several times.
                entry.post, entry.annotator = entry.text, annotator
            elif annotator:
                # A text that one annotator labelled twice is two posts, as in a file without annotators.
                turns[annotator, entry.text] += 1
                entry.post = (turns[annotator, entry.text], entry.text)
            if any(entry.lists) and _SPREADSHEET_ERROR.fullmatch(entry.text):
                self.notices.append(
                    f"Left out {entry.row.place}: a spreadsheet has made its text {entry.text}"
                )
                entry.post, entry.lists = None, []
        self._split_by_annotator()

    def _split_by_annotator(self) -> None:
        """Where each cell holds a list from each annotator. HateXplain has none for a harmless post."""
        lists = [item for entry in self.all for items in entry.lists for item in items if item is not None]
        is_task = any(isinstance(entry.cells.get(self.tools_column or ""), Votes) for entry in self.all)
        if are_lists_of_annotators(lists) or (is_task and not lists):
            nobody: list[Any] = [[]] if are_flags(lists) else []
            for entry in self.all:
                entry.lists = [own for items in entry.lists for own in items or nobody if own is not None]

    def read_labels(self, is_needed: bool) -> None:
        """A column of classes that is not needed, and that `--toxic` says nothing about, is ignored."""
        rows = [(entry, parsed(entry.cells.get(self.label_column or ""))) for entry in self.valid]
        counts = count_classes(cell for _, cell in rows)
        spanned = None if is_needed else count_classes(cell for entry, cell in rows if any(entry.lists))
        toxic = toxic_labels(str(self.label_column), counts, spanned, self.layout, self.notices)
        if toxic is None:
            self.label_column = None
            return
        for entry, cell in rows:
            with entry:
                entry.shares = [toxicity(vote, toxic) for vote in votes_in(cell) if counts.keys() >= {*vote}]
            if len(toxic) > 1:
                entry.kinds |= toxic.intersection(name for vote in votes_in(cell) for name in vote)

    def check_rows(self) -> list[str]:
        """Raise the faults of the rows, or give the notice that they were skipped."""
        faults, valid = FaultyRows(), self.valid
        for entry in self.all:
            if entry.fault:
                faults.add(entry.row.place, entry.fault)
        if not faults.count:
            return []
        marked = sum(any(entry.lists) for entry in valid)
        lost = sum(any(entry.lists) for entry in self.all if entry.fault)
        labels = {share >= 0.5 for entry in valid for share in entry.shares}
        if self.layout.needs_spans and (lost > marked or (not marked and len(labels) < 2)):
            faults.no_skipping = "Without them, all or most of one kind of post would be lost."
        is_labelled = self.spans_columns or self.label_column
        kept = sum(bool(entry.lists or entry.shares or not is_labelled) for entry in valid)
        return faults.check(self.layout.skip_faulty_rows, kept + faults.count)
