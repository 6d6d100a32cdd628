"""The raters' votes (Pavlopoulos et al. 2022), which SemEval's gold was made from: soft targets and kinds."""

from collections import defaultdict
from collections.abc import Set
from pathlib import Path
from typing import Any

from bertoxic.core.errors import MissingResourceError
from bertoxic.core.soft_labels import SoftLabels, vote_shares
from bertoxic.core.spans import Span
from bertoxic.data.datasets.downloads import data_file, read_table

_COLUMNS: dict[str, dict[str, type]] = {
    "comments": {"comment_id": int, "comment_text": str},
    "annotations": {"annotation": int, "comment_id": int},
    "spans": {"annotation": int, "start": int, "end": int, "type": str},
}
_KINDS = {
    "Insult": "insult",
    "Threat": "threat",
    "Identity based Attack": "identity attack",
    "Profane/Obscene": "profanity",
    "Other Toxicity": "other",
}


def raters_files() -> list[Path]:
    return [data_file(f"raters/{name}.csv") for name in _COLUMNS]


def rated_texts() -> list[str]:
    """All of them, so also SemEval's dev and test posts."""
    return _read_table("comments").comment_text.tolist()


def _read_table(name: str) -> Any:
    return read_table(f"raters/{name}.csv", _COLUMNS[name])


def read_kinds(texts: Set[str]) -> dict[str, tuple[str, ...]]:
    """What any rater saw in each post. Empty if their files cannot be had.

    Seven in eight posts hold an insult, for which any model marks them. Those count as insults alone.
    """
    try:
        comments, annotations, spans = map(_read_table, _COLUMNS)
    except MissingResourceError:
        return {}
    rated = comments[comments.comment_text.isin(texts)].merge(annotations).merge(spans)
    seen = defaultdict(set)
    for text, name in zip(rated.comment_text, rated["type"], strict=True):
        if name in _KINDS:
            seen[text].add(_KINDS[name])
    return {text: ("insult",) if "insult" in kinds else tuple(sorted(kinds)) for text, kinds in seen.items()}


def read_votes(texts: Set[str]) -> SoftLabels:
    comments, annotations, spans = map(_read_table, _COLUMNS)
    marked = defaultdict(list)
    for span in spans.itertuples():
        marked[span.annotation].append(Span(span.start, span.end))
    # One text can have several ids, whose raters are pooled.
    rated = annotations.merge(comments[comments.comment_text.isin(texts)])
    ratings = rated.groupby("comment_text").annotation.agg(list)
    return {text: vote_shares(text, [marked[each] for each in own]) for text, own in ratings.items()}
