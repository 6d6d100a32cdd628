"""Harmless comments from Wikipedia's talk pages, as rated for Pavlopoulos et al. (ACL 2020)."""

from bisect import bisect
from typing import NamedTuple

from bertoxic.data.datasets.downloads import read_table
from bertoxic.data.hashes import hash_position, text_hash

# Shares of the range of hashes. They never change, or a model would be judged on what another trained on.
TUNING_END, REPORT_END = 0.052, 0.155
_FILES = ("wikitalk/gn.csv", "wikitalk/gc.csv")


class Comments(NamedTuple):
    tuning: list[str]
    report: list[str]
    train: list[str]


def load_wikipedia() -> Comments:
    import pandas as pd

    table = pd.concat(read_table(name, {"text": str, "label": int}) for name in _FILES)
    # Most have spaces around them, by which a model could tell the site.
    texts = table.text.str.strip()
    comments = Comments([], [], [])
    for text in sorted(set(texts) - set(texts[table.label > 0]) - {""}, key=text_hash):
        comments[bisect([TUNING_END, REPORT_END], hash_position(text))].append(text)
    return comments
