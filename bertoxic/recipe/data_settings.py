"""The keys of a recipe that say where its posts come from."""

from pathlib import PurePath
from typing import Annotated, Any

from pydantic import Field, field_validator

from bertoxic.core.spans import Agreement, Counting, SpanEnds, SpanShape
from bertoxic.recipe.config import Settings

# The keys that may name a file.
FILE_KEYS = ("data.train", "data.dev", "data.test", "data.harmless", "data.unlabelled")
# What data.harmless may be besides a file. The first stands for the harmless posts of data.train and dev.
UNMARKED = "data:unmarked"
WIKIPEDIA, BUNDLED = "wikipedia:talk", "sample:harmless"
# The posts that SemEval's raters saw, and that the task left out.
UNLABELLED = "semeval:unlabelled"
_HARMLESS_NAMES = {
    UNMARKED: "of your own harmless posts",
    WIKIPEDIA: "harmless comments from English Wikipedia",
    BUNDLED: "model-written harmless comments in English",
}


class DataSettings(Settings):
    train: str | tuple[str, ...] = "semeval:train"
    """A file, `semeval:train`, `sample:train`, or a list of these. Each has spans or post labels."""
    dev: str | None = None
    """The posts on which choices are made. Unset: a built-in source's own, or else a tenth of `train`."""
    test: str | None = Field(None, min_length=1)
    """Scored only on request, after the search has chosen. Unset: SemEval's test set."""
    harmless: str | None = None
    """Harmless posts to count false alarms on. Unset: your own if there are enough, else Wikipedia's."""
    teacher: str | None = Field(None, min_length=1)
    """A model to distil, as a registry name, a `models:/` URI or a folder."""
    unlabelled: str | None = Field(None, min_length=1)
    """More posts to train on, which the teacher labels: a file, or `semeval:unlabelled`."""
    base_model: str | None = Field(None, min_length=1)
    """A model whose weights the training starts from, named like a teacher."""
    holdout: Annotated[float, Field(ge=0, le=0.5)] = 0.1
    """The share of the training posts that is kept back to score the winner."""
    folds: Annotated[int, Field(ge=0, le=20)] = 0
    """Choose by cross-validation on this many folds of the training posts. Dev is then only a check."""
    drop_dev_from_train: bool = True
    """Whether posts that are also in the dev set are left out of training."""
    text_column: str | None = None
    """The column of the texts. Unset: found by its name."""
    spans_column: str | None = None
    """The column of the spans or tags. Unset: found by its name."""
    label_column: str | None = None
    """The column of the post labels. Unset: found by its name."""
    encoding: str | None = None
    """The encoding of a text file, such as `cp1252`. Unset: UTF-8."""
    span_shape: SpanShape | None = None
    """What a flat list of numbers holds. Unset: as the file shows."""
    counting: Counting | None = None
    """What the offsets count. Unset: as the file shows."""
    span_ends: SpanEnds | None = None
    """Whether the end of a span is a part of it. Unset: as the file shows."""
    harmless_tag: str | None = Field(None, coerce_numbers_to_str=True)
    """The tag of an unmarked word. Unset: `O` or `0`."""
    agreement: Agreement | None = None
    """How many of a post's annotators must mark a character. Unset: the majority."""
    sheet: str | None = Field(None, coerce_numbers_to_str=True)
    """The sheet of a workbook that has several."""
    quoting: bool = True
    """Off for a table in which a quote is a character like any other."""
    skip_faulty_rows: bool = False
    """Whether faulty rows are left out and counted, and do not stop the reading."""

    @field_validator("train", mode="before")
    @classmethod
    def _are_sources(cls, train: Any) -> Any:
        sources = train if isinstance(train, list | tuple) else [train]
        if not sources or not all(isinstance(source, str) for source in sources):
            raise ValueError("name a file or a built-in source, or give a list of them")
        if len(set(sources)) < len(sources):
            raise ValueError("it names a source twice")
        return sources[0] if len(sources) == 1 else sources

    @field_validator("folds")
    @classmethod
    def _leave_posts_to_train_on(cls, folds: int) -> int:
        if folds == 1:
            raise ValueError("cross-validation takes at least two folds; 0 turns it off")
        return folds

    @property
    def train_sources(self) -> tuple[str, ...]:
        return (self.train,) if isinstance(self.train, str) else self.train

    @property
    def train_name(self) -> str:
        return " + ".join(self.train_sources)

    @property
    def is_built_in(self) -> bool:
        """Whether it trains on none of the user's own posts."""
        return all(map(is_built_in, self.train_sources))

    @property
    def dev_source(self) -> str | None:
        """None if dev is taken from the training posts. The first source decides."""
        first = self.train_sources[0]
        return self.dev or (f"{first.partition(':')[0]}:dev" if is_built_in(first) else None)

    @property
    def test_source(self) -> str:
        return self.test or "semeval:test"

    def harmless_source(self, recorded: str | None) -> str:
        """What `harmless` came to mean in a training or search. The first release recorded nothing."""
        return recorded or self.harmless or BUNDLED

    def harmless_name(self, recorded: str | None) -> str:
        """Those posts in words that follow their count."""
        source = self.harmless_source(recorded)
        return _HARMLESS_NAMES.get(source) or f"harmless posts from {PurePath(source).name}"


def is_built_in(source: str) -> bool:
    return source.startswith(("semeval:", "sample:", "wikipedia:"))
