"""A file of harmless posts, in any format that `predict` reads. If it has labels, they say which count."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from bertoxic.core.spans import Post, PostLabel
from bertoxic.data.files.classes import count_classes, has_harmless_class, share_of
from bertoxic.data.files.entries import Entries
from bertoxic.data.files.formats import read_rows
from bertoxic.data.files.labelled import Labelled
from bertoxic.data.files.layout import Layout
from bertoxic.data.files.opening import FileFault, located


def harmless_texts(path: str | Path, layout: Layout) -> list[str]:
    """At least one text. A notice says how many rows their labels left out."""
    return [post.text for post in read_harmless_file(path, layout).announced().posts]


def read_harmless_file(path: str | Path, layout: Layout) -> Labelled:
    with located(path):
        file = Entries(read_rows(path, layout), layout)
        if file.label_column:
            # Harmless posts may have classes too, such as their topics. "toxic" and "not" are no topics.
            classes = count_classes(file.columns.cells(file.label_column))
            are_labels = any(share_of(n) is not None or Layout().columns("label", [n]) for n in classes)
            are_mixed = len(classes) > 1 and has_harmless_class(classes)
            file.read_labels(file.is_label_stated or are_labels or are_mixed)
        result = replace(Labelled.of(file), name=str(path))
        # No model marks a blank text, so it would only flatter the false-alarm rate.
        kept = filled = [entry for entry in file.valid if entry.text.strip()]
        if not filled:
            raise FileFault("holds no posts. Give a file of harmless comments, such as one a line.")
        if column := file.label_column:
            # A text may stand once for each of its raters.
            shares: defaultdict[str, list[float]] = defaultdict(list)
            for entry in filled:
                shares[entry.text] += entry.shares
            kept = [e for e in filled if e.shares and not PostLabel(e.text, fmean(shares[e.text])).is_toxic]
            result.unlabelled, result.read_as["label_column"] = sum(not e.shares for e in filled), column
        if not kept:
            raise FileFault(f"has no post that '{column}' calls harmless. If all are, remove that column.")
    if left_out := len(filled) - len(kept):
        result.notices.append(
            f"Kept the {len(kept):,} of {len(filled):,} rows that '{column}' calls harmless. Left out "
            f"{left_out - result.unlabelled:,} toxic and {result.unlabelled:,} unlabelled."
        )
    result.rows, result.posts = [entry.position for entry in kept], [Post(entry.text) for entry in kept]
    return result
