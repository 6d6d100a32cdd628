"""A file of predictions, lined up with the gold posts: a SemEval submission, or JSON Lines."""

import io
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TextIO

from bertoxic.core.spans import Post
from bertoxic.data.files import FileFault, excerpt, located, open_text
from bertoxic.data.json_rows import json_lines_rows
from bertoxic.data.layout import Layout
from bertoxic.data.readers import posts_of
from bertoxic.data.span_cells import as_list, whole_number


def read_predictions(
    path: str | Path, gold: Sequence[Post], gold_ids: Callable[[], list[str]] = list
) -> list[set[int]]:
    """The offsets predicted for each gold post. `gold_ids` is asked only if the file's order is in doubt."""
    with located(path):
        with open_text(path, None) as file:
            content = file.read()
        source = io.StringIO(content, newline=None)
        if content.lstrip().startswith("{"):
            return _from_json_lines(source, gold)
        keys, offsets = _read_submission(source)
        _require_one_each(len(keys), gold)
        positions = [str(index) for index in range(len(gold))]
        if keys == positions or keys == (ids := gold_ids()):
            return offsets
        by_key = dict(zip(keys, offsets, strict=True))
        for order in (ids, positions):
            if len(by_key) == len(order) and by_key.keys() == set(order):
                return [by_key[key] for key in order]
        raise FileFault(
            f"its lines should start with the numbers 0 to {len(gold) - 1}, or with the gold file's ids, "
            "each of them once."
        )


def _from_json_lines(file: TextIO, gold: Sequence[Post]) -> list[set[int]]:
    posts = posts_of(json_lines_rows(file, Layout()), Layout())
    _require_one_each(len(posts), gold)
    for number, (post, right) in enumerate(zip(posts, gold, strict=True), 1):
        if post.text != right.text:
            raise FileFault(
                f"is about {excerpt(post.text)}, but the gold post is {excerpt(right.text)}. "
                "Predict on the gold file, without --mask.",
                f"row {number}",
            )
    return [post.offsets() for post in posts]


def _read_submission(file: TextIO) -> tuple[list[str], list[set[int]]]:
    keys, offsets = [], []
    for number, line in enumerate(file, 1):
        if not line.strip():
            continue
        key, tab, cell = line.partition("\t")
        try:
            if not tab:
                raise FileFault("should be a number, a tab and a list of offsets, or a JSON object.")
            # As in the official scorer, an offset outside its text is merely a wrong prediction.
            offsets.append({whole_number(item) for item in as_list(cell)})
        except FileFault as fault:
            cause = (
                f"{excerpt(cell.strip())} is not a list of offsets, such as [0, 1, 2]."
                if tab
                else fault.cause
            )
            raise FileFault(cause, f"line {number}") from None
        keys.append(key.strip())
    return keys, offsets


def _require_one_each(count: int, gold: Sequence[Post]) -> None:
    if count != len(gold):
        raise FileFault(f"holds {count:,} predictions for {len(gold):,} gold posts. Give one for each.")
