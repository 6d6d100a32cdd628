"""Harmless comments from Wikipedia's talk pages, as rated for Pavlopoulos et al. (ACL 2020)."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from bertoxic.core.errors import BertoxicError
from bertoxic.data.datasets.downloads import data_file
from bertoxic.data.hashes import hash_position, text_hash

# Shares of the range of hashes. They never change, or a model would be judged on what another trained on.
TUNING_END, REPORT_END = 0.052, 0.155


class Comments(NamedTuple):
    tuning: list[str]
    report: list[str]
    train: list[str]


def load_wikipedia() -> Comments:
    paths = [data_file(f"wikitalk/{name}.csv") for name in ("gn", "gc")]
    return _read(*((path, path.stat().st_mtime_ns) for path in paths))


@lru_cache(maxsize=1)
def _read(*files: tuple[Path, int]) -> Comments:
    import pandas as pd

    columns = {"text": str, "label": int}
    try:
        table = pd.concat(
            pd.read_csv(path, usecols=list(columns), dtype=columns, keep_default_na=False)
            for path, _ in files
        )
    except ValueError as error:
        raise BertoxicError(
            f"{files[0][0].parent} does not hold Wikipedia's comments ({str(error).strip()}). "
            "Remove it and run `bertoxic data fetch`."
        ) from None
    # Most have spaces around them, by which a model could tell the site.
    texts = table.text.str.strip()
    comments = Comments([], [], [])
    for text in sorted(set(texts) - set(texts[table.label > 0]) - {""}, key=text_hash):
        position = hash_position(text)
        comments[(position >= TUNING_END) + (position >= REPORT_END)].append(text)
    return comments
