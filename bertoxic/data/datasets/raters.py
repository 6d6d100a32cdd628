"""The raters' votes (Pavlopoulos et al. 2022), which SemEval's gold was made from: soft targets and kinds."""

from collections import defaultdict
from collections.abc import Set
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bertoxic.core.errors import BertoxicError, MissingResourceError
from bertoxic.core.soft_labels import SoftLabels, spans_from_shares
from bertoxic.data.datasets.downloads import data_file

if TYPE_CHECKING:
    import pandas as pd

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


def _read_table(name: str) -> "pd.DataFrame":
    import pandas as pd

    path, columns = data_file(f"raters/{name}.csv"), _COLUMNS[name]
    try:
        return pd.read_csv(path, usecols=list(columns), dtype=columns, keep_default_na=False)
    except ValueError as error:
        raise BertoxicError(
            f"{path} is not the raters' {path.name} ({str(error).strip()}). "
            "Remove it and run `bertoxic data fetch`."
        ) from None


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
    tables = {name: _read_table(name) for name in _COLUMNS}
    comments = tables["comments"][tables["comments"].comment_text.isin(texts)]
    # One text can have several ids, whose raters are pooled.
    ratings = tables["annotations"].merge(comments).groupby("comment_text").annotation.agg(list)
    marked: dict[int, list[slice]] = {}
    for span in tables["spans"].itertuples():
        marked.setdefault(span.annotation, []).append(slice(span.start, span.end))
    votes = {}
    for text, annotations in ratings.items():
        marks = np.zeros((len(annotations), len(text)), bool)
        for row, annotation in zip(marks, annotations, strict=True):
            for characters in marked.get(annotation, []):
                row[characters] = True
        votes[text] = spans_from_shares(marks.mean(axis=0).tolist())
    return votes
