"""What a user may say about a file, and how its columns are found when they say nothing."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

FileFormat = Literal["csv", "tsv", "jsonl", "json", "parquet", "text"]
Role = Literal["text", "spans", "id"]

# In order of preference. The later ones are those of annotation tools and well-known data sets.
USUAL_NAMES: dict[Role, tuple[str, ...]] = {
    "text": ("text", "comment_text", "comment", "body", "content", "message", "post", "data"),
    "spans": ("spans", "toxic_spans", "offsets", "entities", "annotations", "label", "labels"),
    "id": ("id", "comment_id", "post_id"),
}


@dataclass(frozen=True)
class Layout:
    """Unset: the usual column names, UTF-8, and the format of the file's extension."""

    text_column: str | None = None
    spans_column: str | None = None
    id_column: str | None = None
    encoding: str | None = None
    format: FileFormat | None = None

    def columns(self, role: Role, names: Iterable[str]) -> list[str]:
        """Those of `names` that fit the role best: one, unless it is missing or stands twice."""
        return list(_best_fits(self.wanted(role), tuple(names)))

    def wanted(self, role: Role) -> tuple[str, ...]:
        chosen = getattr(self, f"{role}_column")
        return (chosen,) if chosen else USUAL_NAMES[role]

    def explain_missing(self, role: Role, names: Iterable[str]) -> str:
        found = ", ".join(repr(name[:40]) for name in list(names)[:20]) or "none"
        setting = "" if role == "id" else f", or with data.{role}_column in a space"
        return (
            f"has no column '{self.wanted(role)[0]}' (found: {found}). "
            f"Name the {role} column with --{role}-column{setting}."
        )


@lru_cache(maxsize=64)
def _best_fits(wanted: tuple[str, ...], names: tuple[str, ...]) -> tuple[str, ...]:
    for candidate in wanted:
        exact = tuple(name for name in names if name == candidate)
        if fits := exact or tuple(name for name in names if _plain(name) == _plain(candidate)):
            return fits
    return ()


def _plain(name: str) -> str:
    return re.sub(r"[\s_\-\ufeff\u200b]+", "", name).casefold()
