"""Harmless comments from Wikipedia's talk pages, as rated for Pavlopoulos et al. (ACL 2020)."""

from functools import lru_cache
from typing import NamedTuple

from bertoxic.data.datasets.downloads import data_file, read_table
from bertoxic.data.hashes import hash_position, text_hash

# Shares of the range of hashes. They never change, or a model would be judged on what another trained on.
TUNING_END, REPORT_END = 0.052, 0.155
_FILES = ("wikitalk/gn.csv", "wikitalk/gc.csv")


class Comments(NamedTuple):
    tuning: list[str]
    report: list[str]
    train: list[str]


def load_wikipedia() -> Comments:
    return _read(*((path, path.stat().st_mtime_ns) for path in map(data_file, _FILES)))


@lru_cache(maxsize=1)
def _read(*cache_key: object) -> Comments:
    import pandas as pd

    table = pd.concat(read_table(name, {"text": str, "label": int}) for name in _FILES)
    # Most have spaces around them, by which a model could tell the site.
    texts = table.text.str.strip()
    comments = Comments([], [], [])
    for text in sorted(set(texts) - set(texts[table.label > 0]) - {""}, key=text_hash):
        position = hash_position(text)
        comments[(position >= TUNING_END) + (position >= REPORT_END)].append(text)
    return comments
