"""The rows of a labelled file, each with its text and a list from each annotator, not yet interpreted."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

from bertoxic.core.spans import Counting
from bertoxic.data.files import tools
from bertoxic.data.files.cells import as_list, cell_of, is_bare, is_blank
from bertoxic.data.files.columns import choose_columns, is_bare_list, split_bare
from bertoxic.data.files.layout import Layout
from bertoxic.data.files.opening import FileFault, Row, excerpt
from bertoxic.data.files.post_labels import check_labels, shares_in, strangers_in
from bertoxic.data.files.readers import comment_of
from bertoxic.data.files.shapes import are_flags_of_annotators
from bertoxic.data.files.words import join_word_rows, words_of


@dataclass
class Entry:
    row: Row
    cells: dict[str, Any]
    fault: str | None = None
    position: int = -1
    """Among the comments that `predict` reads from the same file."""
    text: str = ""
    words: list[str] | None = None
    lists: list[list[Any]] = field(default_factory=list)
    """Empty if nobody looked for the row's spans."""
    has_blank_cell: bool = False
    states_spans: bool = False
    """Whether the file shows that someone looked for spans, as `[]` does and an empty cell does not."""
    shares: list[float] = field(default_factory=list)
    """Each annotator's label of the whole post."""
    post: Hashable = None
    """Equal for the rows in which several annotators label one post."""


@dataclass
class Entries:
    entries: list[Entry]
    ids: list[str]
    spans_column: str | None
    has_only_words: bool
    is_doccano: bool
    usual_counting: Counting | None
    is_label_stated: bool
    passed_over: str | None
    """A column that was not read, and may hold spans."""
    label_column: str | None = None
    notices: list[str] = field(default_factory=list)


def read_entries(source: Iterable[Row], layout: Layout, labels: bool = True) -> Entries:
    rows = list(join_word_rows(source, layout))
    raw = [row.cells for row in rows]
    lifted = [tools.lift_choices(tools.lift_task_data(cells)) for cells in raw]
    names = dict.fromkeys(name for cells in lifted for name in cells)
    columns = choose_columns(raw, lifted, layout, labels)
    chosen = next(iter(columns.spans), None)
    own_column = chosen if columns.is_tools_own else None
    is_tasks = any(tools.is_task(cells, chosen or "") for cells in raw)
    has_annotation_ids = "annotation_id" in names and ("lead_time" in names or bool(own_column))
    # Tags may come without brackets, as in "O O B-TOXIC". A lone "1" is more likely the class of a post.
    are_bare = any(is_bare_list(cells.get(chosen or "")) for cells in lifted)

    entries: list[Entry] = []
    ids: list[str] = []
    turns: Counter[Hashable] = Counter()
    for row, cells in zip(rows, lifted, strict=True):
        entries.append(entry := Entry(row, cells))
        is_unlabelled = tools.is_unlabelled(cells, has_annotation_ids)
        try:
            entry.text, identifier = comment_of(row, layout)
            entry.position = len(ids)
            ids.append(str(identifier).strip())
            if is_unlabelled:
                continue
            # Prodigy and Label Studio leave the key out where nothing is marked.
            found = {name: cells[name] for name in columns.spans if name in cells}
            cell = cells.get(own_column) if own_column else cell_of("spans", found, layout)
            items = split_bare(str(cell)) if are_bare and is_bare(cell) else as_list(cell)
            entry.has_blank_cell = bool(found) and is_blank(cell)
            entry.states_spans = not is_blank(cell) or has_annotation_ids or cells.get("answer") == "accept"
            if is_tasks and all(isinstance(item, dict) for item in items):
                entry.lists = tools.annotations_of_task(items)
            elif chosen:
                entry.lists = tools.annotations_in_list(items)
            entry.words = words_of(cells, layout) if items else None
        except FileFault as fault:
            entry.fault = None if is_unlabelled and not row.fault else fault.cause
            continue
        annotator = row.member or tools.annotator_of(cells, layout)
        if has_annotation_ids and "id" in cells:
            entry.post = (str(cells["id"]), entry.text)
        elif not is_blank(annotator):
            # A text that one annotator labelled twice is two posts, as in a file without annotators.
            turns[str(annotator), entry.text] += 1
            entry.post = (turns[str(annotator), entry.text], entry.text)
        else:
            entry.post = entry.position

    if are_flags_of_annotators([items for entry in entries for items in entry.lists]):
        for entry in entries:
            entry.lists = [flags for items in entry.lists for flags in items or [[]]]
    has_only_words = layout.columns("text", names) in ([], layout.columns("words", names))
    if not (chosen or columns.label) and any(entry.post is not None for entry in entries):
        raise FileFault(
            layout.explain_unlabelled(names) if labels else layout.explain_missing("spans", names)
        )
    is_doccano = any(row.member or tools.is_doccano(row.cells) for row in rows)
    usual_counting: Counting | None = "utf-16" if is_doccano else tools.usual_counting(raw)
    is_stated = bool(layout.label_column and layout.columns("label", [columns.label or ""]))
    file = Entries(
        entries, ids, chosen, has_only_words, is_doccano, usual_counting, is_stated, columns.passed_over
    )
    if columns.label:
        _read_labels(entries, columns.label, file, layout)
    return file


def _read_labels(entries: list[Entry], column: str, file: Entries, layout: Layout) -> None:
    """Beside spans, a column that nobody named is used only if all its cells are post labels."""
    sound = [entry for entry in entries if not entry.fault and entry.post is not None]
    cells = [entry.cells.get(column) for entry in sound]
    if file.is_label_stated or not file.spans_column:
        check_labels(column, zip((entry.row.place for entry in sound), cells, strict=True), layout)
    elif strangers := [value for cell in cells for value in strangers_in(cell)]:
        if any(map(shares_in, cells)):
            file.notices.append(
                f"The column '{column}' was passed over, since {excerpt(strangers[0])} is no post label. "
                "So every post without a span counts as harmless."
            )
        return
    file.label_column = column
    for entry, cell in zip(sound, cells, strict=True):
        entry.fault = "has no post label." if strangers_in(cell) else None
        entry.shares = shares_in(cell)
