"""The keys of a recipe that say where its posts come from."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, PlainSerializer, PlainValidator, field_validator

from bertoxic.core.errors import BertoxicError
from bertoxic.core.spans import Agreement, Counting, SpanEnds, SpanShape
from bertoxic.recipe.config import Settings, refuse_unknown
from bertoxic.recipe.needs import Needs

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
FileFormat = Literal["csv", "tsv", "jsonl", "json", "parquet", "text", "excel", "conll", "zip"]


class Source(str):
    """The path of a file, with the keys of its layout that overrule the shared ones."""

    layout: Mapping[str, Any] = {}

    def __str__(self) -> str:
        return self

    def __eq__(self, other: object) -> bool:
        """Two sheets of a workbook are two sources."""
        return str.__eq__(self, other) is True and self.layout == layout_of(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__


def layout_of(source: object) -> Mapping[str, Any]:
    return source.layout if isinstance(source, Source) else {}


def _read_source(given: Any) -> str:
    if isinstance(given, str):
        return given
    if not isinstance(given, Mapping) or not isinstance(given.get("path"), str) or not given["path"]:
        raise ValueError("name a file or a built-in source, or give {path: FILE, text_column: ...}")
    stated = {key: value for key, value in given.items() if key != "path"}
    shared = DataSettings.known_keys()[DataSettings.known_keys().index("text_column") :]
    try:
        refuse_unknown(stated, [*shared, "format"], None)
        checked = DataSettings.from_keys({key: stated[key] for key in stated if key in shared})
    except BertoxicError as error:
        raise ValueError(str(error).rstrip(".")) from None
    if "format" in stated and stated["format"] not in get_args(FileFormat):
        raise ValueError(f"its format is one of {', '.join(get_args(FileFormat))}")
    if stated and (is_built_in(given["path"]) or given["path"] == UNMARKED):
        raise ValueError("only a file has a layout")
    source = Source(given["path"])
    source.layout = stated | checked.model_dump(exclude_unset=True)
    return source


def _written(source: Any) -> Any:
    if isinstance(source, tuple):
        return list(map(_written, source))
    return {"path": source[:], **layout_of(source)} if layout_of(source) else source[:]


def _read_sources(given: Any) -> str | tuple[str, ...]:
    sources = tuple(map(_read_source, given if given and isinstance(given, list | tuple) else [given]))
    if len(set(sources)) < len(sources):
        raise ValueError("it names a source twice")
    return sources[0] if len(sources) == 1 else sources


Name = Annotated[str, Field(coerce_numbers_to_str=True)]
OneSource = Annotated[str, PlainValidator(_read_source), PlainSerializer(_written)]
Sources = Annotated[str | tuple[str, ...], PlainValidator(_read_sources), PlainSerializer(_written)]


class DataSettings(Settings):
    train: Sources = "semeval:train"
    """A file, `semeval:train`, `sample:train`, or a list of these. Each has spans or post labels.

    Any file may be given as `{path: FILE, text_column: body}`, with its own values for the keys of a layout.
    """
    dev: OneSource | None = None
    """The posts on which choices are made. Unset: a built-in source's own, or else a tenth of `train`."""
    dev_share: Annotated[float, Field(gt=0, le=0.45)] | None = None
    """The share of `train` that goes to dev, beside any named one. Unset: a tenth if none is named."""
    test: OneSource | None = Field(None, min_length=1)
    """Scored only on request, after the search has chosen. Unset: SemEval's test set."""
    harmless: OneSource | None = None
    """Harmless posts to count false alarms on. Unset: your own if there are enough, else Wikipedia's."""
    teacher: str | None = Field(None, min_length=1)
    """A model to distil, as a registry name, a `models:/` URI or a folder."""
    unlabelled: OneSource | None = Field(None, min_length=1)
    """More posts to train on, which the teacher labels: a file, or `semeval:unlabelled`."""
    base_model: str | None = Field(None, min_length=1)
    """A model whose weights the training starts from, named like a teacher."""
    holdout: Annotated[float, Field(ge=0, le=0.5)] = 0.1
    """The share of the training posts that is kept back to score the winner."""
    folds: Annotated[
        int, Field(ge=0, le=20), Needs("not sampled", "not uses data.teacher", "not uses data.base_model")
    ] = 0
    """Choose by cross-validation on this many folds of the training posts. Dev is then only a check."""
    max_posts: int | None = Field(None, ge=1)
    """A larger file is sampled down to this many training posts. A search refits its winner on more."""
    drop_dev_from_train: bool = True
    """Whether posts that are also in the dev set are left out of training."""
    # From here on, the keys of a layout.
    text_column: str | None = None
    """The column of the texts, or a dotted path such as `message.body`. Unset: found by its name."""
    spans_column: Name | tuple[Name, ...] | None = None
    """The column of the spans or tags, or a list with one for each annotator. Unset: found by its name."""
    label_column: str | None = None
    """The column of the post labels. Unset: found by its name."""
    toxic: tuple[Name, ...] = ()
    """The classes, tags or span labels that are toxic, or `all`. Needed where a file has several."""
    encoding: str | None = None
    """The encoding of a text file, such as `cp1252`. Unset: UTF-8."""
    span_shape: SpanShape | None = None
    """What a flat list holds. Unset: as the file shows."""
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

    @field_validator("toxic", mode="before")
    @classmethod
    def _are_classes(cls, toxic: Any) -> Any:
        return toxic if isinstance(toxic, list | tuple) else [] if toxic is None else [toxic]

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

    def is_test_source(self, source: str) -> bool:
        """Whatever columns are read from it."""
        sheets = {layout_of(each).get("sheet", self.sheet) for each in (source, self.test_source)}
        return source[:] in ("semeval:test", self.test_source[:] if len(sheets) == 1 else None)

    def harmless_source(self, recorded: str | None) -> str:
        """What `harmless` came to mean in a training or search, which may have recorded no source."""
        is_named = self.harmless and recorded in (None, self.harmless[:])
        return str(self.harmless) if is_named else recorded or BUNDLED

    def harmless_name(self, recorded: str | None) -> str:
        """Those posts in words that follow their count."""
        source = self.harmless_source(recorded)
        return _HARMLESS_NAMES.get(source) or f"harmless posts from {PurePath(source).name}"


def is_built_in(source: str) -> bool:
    return source.startswith(("semeval:", "sample:", "wikipedia:"))
