"""What a user may say about a file, and how its columns are found when they say nothing."""

import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any, Literal, Self

from bertoxic.core.spans import Agreement, Counting, SpanEnds, SpanShape
from bertoxic.recipe.data_settings import DataSettings, FileFormat, layout_of

Role = Literal["text", "spans", "label", "id", "words", "sentence", "annotator"]

# In order of preference. The later ones are those of annotation tools and well-known data sets.
USUAL_NAMES: dict[Role, tuple[str, ...]] = {
    "text": ("text", "comment_text", "comment", "body", "content", "message", "post", "data"),
    "spans": (
        *("spans", "toxic_spans", "offsets", "entities", "ents", "annotations", "label", "labels"),
        *("index_spans", "ner_tags", "rationales", "tags", "tag"),
    ),
    "label": (
        *("label", "toxic", "is_toxic", "toxicity", "target", "labels", "class"),
        *("offensive", "is_offensive", "abusive", "is_abusive"),
    ),
    "id": ("id", "comment_id", "post_id"),
    "words": ("tokens", "words", "post_tokens", "token", "word"),
    "sentence": ("sentence_id", "sent_id", "sentence #", "sentence", "post_id", "comment_id", "doc_id"),
    "annotator": ("annotator", "annotator_id", "rater", "rater_id", "worker_id"),
}


@dataclass(frozen=True)
class Layout:
    """Unset: the usual column names, UTF-8, the format of the extension, and what the file shows."""

    text_column: str | None = None
    spans_column: str | tuple[str, ...] | None = None
    """Several: one for each annotator."""
    id_column: str | None = None
    encoding: str | None = None
    format: FileFormat | None = None
    span_shape: SpanShape | None = None
    counting: Counting | None = None
    span_ends: SpanEnds | None = None
    harmless_tag: str | None = None
    agreement: Agreement | None = None
    sheet: str | None = None
    quoting: bool = True
    skip_faulty_rows: bool = False
    label_column: str | None = None
    toxic: tuple[str, ...] = ()
    needs_spans: bool = False
    """Not the user's to say: whether the file is read for its labels, or only for its texts."""

    @classmethod
    def of(cls, data: DataSettings, source: str = "") -> Self:
        return cls(**data.model_dump(include={field.name for field in fields(cls)}) | dict(layout_of(source)))

    def is_header(self, names: list[str]) -> bool:
        return bool(self.holders("text", names) or self.columns("words", names))

    def columns(self, role: Role, names: Iterable[str]) -> list[str]:
        """Those of `names` that fit the role best: one, unless it is missing or stands twice."""
        return list(_best_fits(self.wanted(role), tuple(names)))

    def holders(self, role: Role, names: Iterable[str]) -> list[str]:
        """The same, or else the column at which a dotted path starts."""
        path = _plain(self.wanted(role)[0])
        return self.columns(role, names) or [name for name in names if path.startswith(f"{_plain(name)}.")]

    def all_columns(self, role: Role, names: Iterable[str]) -> list[str]:
        """All those of `names` that fit the role, the best first."""
        names = tuple(names)
        return [name for wanted in self.wanted(role) for name in _best_fits((wanted,), names)]

    def wanted(self, role: Role) -> tuple[str, ...]:
        chosen = getattr(self, f"{role}_column", None)
        return (chosen,) if chosen and isinstance(chosen, str) else chosen or USUAL_NAMES[role]

    def explain_missing(self, role: Role, names: Iterable[str]) -> str:
        setting = "" if role == "id" else f", or with data.{role}_column in a space"
        return (
            f"has no column '{self.wanted(role)[0]}' (found: {shown_paths(names)}). "
            f"Name the {role} column with --{role}-column{setting}."
        )


def columns_called(wanted: str, names: Iterable[str]) -> list[str]:
    return list(_best_fits((wanted,), tuple(names)))


def stated_as(key: str, value: str) -> str:
    """How a user states a choice, both to a command and in a space."""
    return f"--{key.replace('_', '-')} {shlex.quote(value)} (in a space, data.{key}: {shlex.quote(value)})"


def shown_paths(names: Iterable[str]) -> str:
    """The names of columns or, given a row, the dotted paths to its values."""
    paths = _paths(names, 6) if isinstance(names, dict) else names
    return ", ".join(repr(path[:60]) for path in list(paths)[:30]) or "none"


def _paths(cells: dict[str, Any], depth: int) -> Iterator[str]:
    for name, cell in cells.items():
        inner = cell[0] if isinstance(cell, list) and cell else cell
        if depth and inner and isinstance(inner, dict) and "start" not in str(list(inner)):
            yield from (f"{name}.{path}" for path in _paths(inner, depth - 1))
        else:
            yield str(name)


@lru_cache(maxsize=256)
def _best_fits(wanted: tuple[str, ...], names: tuple[str, ...]) -> tuple[str, ...]:
    for candidate in wanted:
        exact = tuple(name for name in names if name == candidate)
        if fits := exact or tuple(name for name in names if _plain(name) == _plain(candidate)):
            return fits
    return ()


def _plain(name: str) -> str:
    return re.sub(r"[\s_\-\ufeff\u200b]+", "", name).casefold()
