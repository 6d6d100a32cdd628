"""Which of a file's classes are toxic: of whole posts, of tagged words and of spans."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any

from bertoxic.data.files.cells import Votes
from bertoxic.data.files.layout import Layout
from bertoxic.data.files.opening import FileFault, excerpt

# A spreadsheet writes TRUE and FALSE in the language of its menus.
_YES = ("true", "t", "yes", "y", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar")
_NO = ("false", "f", "no", "n", "falsch", "faux", "falso", "onwaar")
_WORDS = dict.fromkeys(_YES, 1.0) | dict.fromkeys(_NO, 0.0)
# As R, pandas, databases and spreadsheets write a missing value.
_MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n")
_WHOLE = re.compile(r"-?\d{1,15}([.,]0*)?([eE]\+?0+)?")
_NUMBER = re.compile(r"(?P<number>[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,3})?)\s*(?P<percent>%)?")
# Never enough on its own to decide a class.
_HARMLESS_NAME = re.compile(r"(no[nt]?|neither|normal|neutral|ok|clean|harmless|none)([\W_].*|toxic)?")
_CLASSES_SHOWN = 12
_NAME_THEM = "Name each toxic one with --toxic CLASS (in a space, data.toxic: [CLASS, ...])."


def share_of(label: Any) -> float | None:
    """How toxic the label says that its post is, from 0 to 1. None if it is the name of a class."""
    written = str(label).strip().lower()
    if not (found := _NUMBER.fullmatch(written)):
        return _WORDS.get(written)
    share = float(found["number"].replace(",", ".")) / (100 if found["percent"] else 1)
    return abs(share) if 0 <= share <= 1 else None


def class_name(label: Any) -> str:
    """One spelling for 2, 2.0, 2,0 and 2E+00."""
    name = str(label).strip()
    return f"{float(name.replace(',', '.')):.15g}" if _WHOLE.fullmatch(name) else name


def votes_in(cell: Any) -> list[list[str]]:
    """The classes that each of the cell's annotators gave: no list, if the post is unlabelled."""
    return [
        list(map(class_name, vote if isinstance(vote, list) else [vote]))
        for vote in (cell if isinstance(cell, Votes) else [cell])
        if vote is not None and str(vote).strip().lower() not in _MISSING
    ]


def count_classes(cells: Iterable[Any]) -> Counter[str]:
    counts = Counter(name for cell in cells for vote in votes_in(cell) for name in vote)
    # Beside 0 and 1, "None" is a missing value. Beside "sexism", it is a class.
    if all(share_of(name) is not None or name.lower() == "none" for name in counts):
        return Counter({name: count for name, count in counts.items() if name.lower() != "none"})
    return counts


def named_toxic(classes: Collection[str], layout: Layout) -> set[str]:
    stated = {class_name(name).casefold() for name in layout.toxic}
    return {name for name in classes if name.casefold() in stated}


def has_harmless_class(classes: Collection[str]) -> bool:
    return any(share_of(name) == 0 or _HARMLESS_NAME.fullmatch(name.lower()) for name in classes)


def toxic_labels(
    column: str, counts: Counter[str], spanned: Counter[str] | None, layout: Layout, notices: list[str]
) -> set[str] | None:
    """The toxic classes of posts: none for a column of 0, 1 and shares, and None for one to ignore.

    `spanned` counts the posts with a span. It is None if the column is needed, and must not be ignored.
    """
    what = f"the classes of the column '{column}'"
    others = [name for name in counts if share_of(name) is None]
    has_fractions = any(0 < (share_of(name) or 0) < 1 for name in counts)
    toxic = set() if has_fractions else named_toxic(counts, layout)
    if not toxic and spanned is None and "all" in layout.toxic and len(others) == len(counts):
        toxic = set(counts)
    elif not toxic and spanned and others and has_harmless_class(counts):
        # Beside a harmless class, the spans show which are the toxic ones.
        toxic = {
            name for name in counts if 5 * spanned[name] >= counts[name] and not has_harmless_class([name])
        }
    if len(toxic) == len(counts) > 1 and has_harmless_class(counts):
        raise ambiguous_classes(what, counts, "They can hardly all be toxic.")
    if toxic:
        notices.append(_class_notice(what, counts, toxic))
    elif others and spanned is not None:
        if len(counts) > 1:
            ignored = f"The column '{column}' was ignored, as it holds classes: {listed(counts)}."
            notices.append(f"{ignored} Are they post labels? {_NAME_THEM}")
        return None
    elif others and not _are_typos(others, counts, layout):
        raise ambiguous_classes(what, counts)
    return toxic


def toxicity(vote: list[str], toxic: set[str]) -> float:
    label = vote[0] if len(vote) == 1 else vote
    if (found := float(not toxic.isdisjoint(vote)) if toxic else share_of(label)) is None:
        raise FileFault(f"{excerpt(label)} is no post label. Write 1 if it is toxic, and 0 if not.")
    return found


def _are_typos(others: list[str], counts: Counter[str], layout: Layout) -> bool:
    """Whether these values among 0 and 1 are faults of their rows, and not classes."""
    # Several well-known sets write -1 for a post that was not scored.
    if others == ["-1"]:
        return layout.skip_faulty_rows and {"0", "1"} <= counts.keys()
    are_typos = all(counts[name] == 1 and not _NUMBER.fullmatch(name) for name in others)
    return are_typos and 20 * len(others) <= counts.total()


def toxic_classes(
    what: str, counts: Counter[str], layout: Layout, notices: list[str], names_posts: bool
) -> set[str]:
    """Of a file's span labels or tags. With `names_posts`, `--toxic` has been used on its post labels."""
    if "all" in layout.toxic or not counts:
        return set(counts)
    if toxic := named_toxic(counts, layout):
        notices.append(_class_notice(what, counts, toxic))
        return toxic
    if len(set(map(str.casefold, counts))) == 1 and (names_posts or not layout.toxic):
        return set(counts)
    raise ambiguous_classes(what, counts, "If they all are, give --toxic all.")


def ambiguous_classes(
    what: str, counts: Counter[str], more: str = "The others will count as harmless."
) -> FileFault:
    return FileFault(f"does not show which of {what} are toxic: {listed(counts)}. {_NAME_THEM} {more}")


def _class_notice(what: str, counts: Counter[str], toxic: set[str]) -> str:
    chosen = Counter({name: count for name, count in counts.items() if name in toxic})
    return f"Of {what}, toxic: {listed(chosen)}. Not toxic: {listed(counts - chosen) or 'no other'}."


def listed(counts: Counter[str]) -> str:
    shown = ", ".join(f"{excerpt(name)} ({count:,})" for name, count in counts.most_common(_CLASSES_SHOWN))
    return f"{shown} and {len(counts) - _CLASSES_SHOWN:,} more" if len(counts) > _CLASSES_SHOWN else shown
