"""The label of a whole post, as people write it: 0 or 1, true or false, yes or no, or a share of raters."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from bertoxic.data.files.layout import Layout
from bertoxic.data.files.opening import FileFault, excerpt

# A spreadsheet writes TRUE and FALSE in the language of its menus.
_YES = ("true", "t", "yes", "y", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar")
_NO = ("false", "f", "no", "n", "falsch", "faux", "falso", "onwaar")
_WORDS = dict.fromkeys(_YES, 1.0) | dict.fromkeys(_NO, 0.0)
# As R, pandas, databases and spreadsheets write a missing value.
_MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n")
_NUMBER = re.compile(r"(?P<number>[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,3})?)\s*(?P<percent>%)?")
_VALUES_SHOWN = 5


class Choices(tuple[Any, ...]):
    """A cell that holds a label from each of several annotators."""


def labels_in(cell: Any) -> list[Any]:
    """What the cell's annotators wrote: nothing, if the post is unlabelled."""
    labels = cell if isinstance(cell, Choices) else [cell]
    return [label for label in labels if str(label).strip().lower() not in _MISSING]


def share_of(label: Any) -> float | None:
    """How toxic the label says that its post is, from 0 to 1. None if it is no such label."""
    written = str(label).strip().lower()
    if not (found := _NUMBER.fullmatch(written)):
        return _WORDS.get(written)
    share = float(found["number"].replace(",", ".")) / (100 if found["percent"] else 1)
    return abs(share) if 0 <= share <= 1 else None


def shares_in(cell: Any) -> list[float]:
    return [share for label in labels_in(cell) if (share := share_of(label)) is not None]


def strangers_in(cell: Any) -> list[Any]:
    return [label for label in labels_in(cell) if share_of(label) is None]


def check_labels(column: str, cells: Iterable[tuple[str, Any]], layout: Layout) -> None:
    """One error for all the cells, each with its place, that are no labels: they have one cause."""
    cells = [(place, cell) for place, cell in cells if labels_in(cell)]
    faulty = [(place, found) for place, cell in cells if (found := strangers_in(cell))]
    can_skip = len(faulty) < len(cells)
    if not faulty or (can_skip and layout.skip_faulty_rows):
        return
    values = Counter(excerpt(value) for _, found in faulty for value in found)
    shown = ", ".join(value for value, _ in values.most_common(_VALUES_SHOWN))
    skip = " To leave those rows out, give --skip-faulty-rows (in a space, data.skip_faulty_rows: true)."
    raise FileFault(
        f"the column '{column}' holds {shown}{' and more' * (len(values) > _VALUES_SHOWN)} in "
        f"{len(faulty):,} of its {len(cells):,} labelled rows. Write 1, true or yes for a toxic post and 0, "
        "false or no for a harmless one, or the share of raters from 0 to 1. Or name another column with "
        f"--label-column (in a space, data.label_column).{skip * can_skip}",
        faulty[0][0],
    )
