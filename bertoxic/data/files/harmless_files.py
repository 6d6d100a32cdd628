"""A file of harmless posts, in any format that `predict` reads. If it has labels, they say which count."""

from collections import defaultdict
from pathlib import Path
from statistics import fmean

from bertoxic.core.spans import Post, PostLabel
from bertoxic.data.files import tools
from bertoxic.data.files.columns import label_column
from bertoxic.data.files.formats import read_rows
from bertoxic.data.files.labelled import Labelled
from bertoxic.data.files.layout import Layout
from bertoxic.data.files.opening import FaultyRows, FileFault, Row, located
from bertoxic.data.files.post_labels import check_labels, labels_in, shares_in, strangers_in
from bertoxic.data.files.readers import comment_of
from bertoxic.data.files.words import join_word_rows


def harmless_texts(path: str | Path, layout: Layout) -> list[str]:
    """At least one text. A notice says how many rows their labels left out."""
    return [post.text for post in read_harmless_file(path, layout).announced().posts]


def read_harmless_file(path: str | Path, layout: Layout) -> Labelled:
    result, faults = Labelled([], str(path)), FaultyRows()
    with located(path):
        rows = list(join_word_rows(read_rows(path, layout), layout))
        lifted = [tools.lift_choices(tools.lift_task_data(row.cells)) for row in rows]
        column = _column_to_heed(rows, lifted, layout, result.notices)
        texts: list[str] = []
        for row, cells in zip(rows, lifted, strict=True):
            try:
                text, identifier = comment_of(row, layout)
            except FileFault as fault:
                faults.add(row.place, fault.cause)
                continue
            if column and strangers_in(cells.get(column)):
                faults.add(row.place, "has no post label.")
                continue
            texts.append(text)
            result.ids.append(str(identifier).strip())
            result.cells.append(cells)
        result.notices += faults.settle(layout.skip_faulty_rows, len(rows))
        # No model marks a blank text, so it would only flatter the false-alarm rate.
        result.rows = [row for row, text in enumerate(texts) if text.strip()]
        if not result.rows:
            raise FileFault("holds no posts. Give a file of harmless comments, such as one a line.")
        if column:
            _keep_harmless(texts, column, result)
    result.posts = [Post(texts[row]) for row in result.rows]
    return result


def _column_to_heed(
    rows: list[Row], lifted: list[tools.Cells], layout: Layout, notices: list[str]
) -> str | None:
    if not (column := label_column(lifted, layout)):
        return None
    cells = [each.get(column) for each in lifted]
    classes = {str(label) for cell in cells for label in labels_in(cell)}
    is_stated = layout.label_column and layout.columns("label", [column])
    # Harmless posts may have classes too, such as their topics. One that is called "toxic" is no topic.
    if is_stated or any(map(shares_in, cells)) or Layout().columns("label", classes):
        check_labels(column, zip((row.place for row in rows), cells, strict=True), layout)
        return column
    if len(classes) > 1:
        notices.append(f"Every row counts as harmless, since '{column}' holds classes and not 0 and 1.")
    return None


def _keep_harmless(texts: list[str], column: str, result: Labelled) -> None:
    shares = {row: shares_in(result.cells[row].get(column)) for row in result.rows}
    # A text may stand once for each of its raters.
    by_text: defaultdict[str, list[float]] = defaultdict(list)
    for row, own in shares.items():
        by_text[texts[row]] += own
    toxic = {text for text, own in by_text.items() if own and PostLabel(text, fmean(own)).is_toxic}
    result.rows = [row for row, own in shares.items() if own and texts[row] not in toxic]
    result.unlabelled = sum(not own for own in shares.values())
    result.read_as["label_column"] = column
    if not result.rows:
        raise FileFault(
            f"has no post that its column '{column}' calls harmless, with 0, false or no. "
            "If they are all harmless, remove that column."
        )
    if left_out := len(shares) - len(result.rows):
        result.notices.append(
            f"Kept the {len(result.rows):,} of {len(shares):,} rows that '{column}' calls harmless. Left out "
            f"{left_out - result.unlabelled:,} toxic and {result.unlabelled:,} unlabelled."
        )
