"""Soft targets from the raters' votes (Pavlopoulos et al. 2022), which SemEval's gold was made from."""

from collections.abc import Set
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bertoxic.core.errors import BertoxicError
from bertoxic.core.soft_labels import SoftLabels, spans_from_shares
from bertoxic.data.datasets.downloads import data_file
from bertoxic.data.splits import Splits

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS: dict[str, dict[str, type]] = {
    "comments": {"comment_id": int, "comment_text": str},
    "annotations": {"annotation": int, "comment_id": int},
    "spans": {"annotation": int, "start": int, "end": int},
}


def load_votes(splits: Splits) -> SoftLabels:
    """For each rated training post, the share of all its raters who marked each character.

    A training file with several annotators brings its own votes. SemEval's files hold every dev and test
    post as well, so only the votes on training texts leave this function.
    """
    if splits.votes:
        return splits.votes
    set_aside = {post.text for post in splits.dev + splits.holdout}
    votes = read_votes({post.text for post in splits.train} - set_aside)
    if not votes:
        raise BertoxicError(
            "train.soft_targets takes the votes of SemEval's raters, who rated none of these training posts. "
            "Set it to false, or train on semeval:train or on a file with several annotators for a post."
        )
    return votes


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
