"""The keys of a recipe that say where its posts come from."""

from pathlib import PurePath
from typing import Annotated

from pydantic import Field

from bertoxic.core.config import Settings
from bertoxic.core.spans import Agreement, Counting, SpanEnds, SpanShape

# The keys that may name a file.
FILE_KEYS = ("data.train", "data.dev", "data.test", "data.harmless")
# As data.harmless: the dev posts without a span tune, and those of the holdout report.
UNMARKED = "data:unmarked"
WIKIPEDIA, BUNDLED = "wikipedia:talk", "sample:harmless"
_HARMLESS_NAMES = {
    UNMARKED: "of your own harmless posts",
    WIKIPEDIA: "harmless comments from English Wikipedia",
    BUNDLED: "model-written harmless comments in English",
}


class DataSettings(Settings):
    train: str = "semeval:train"
    dev: str | None = None
    """Unset: the dev set of a built-in source, or else a tenth of `train`."""
    test: str | None = Field(None, min_length=1)
    """Scored only on request, after the search has chosen. Unset: SemEval's test set."""
    harmless: str | None = None
    """Harmless posts to count false alarms on. Unset: your own if there are enough, else Wikipedia's."""
    teacher: str | None = Field(None, min_length=1)
    """A model to distil: its probabilities on the training posts become targets."""
    base_model: str | None = Field(None, min_length=1)
    """A detector whose weights the training starts from. What it trained on judges nothing."""
    holdout: Annotated[float, Field(ge=0, le=0.5)] = 0.1
    drop_dev_from_train: bool = True
    text_column: str | None = None
    spans_column: str | None = None
    label_column: str | None = None
    encoding: str | None = None
    # Where one of the next keys is unset, the file decides.
    span_shape: SpanShape | None = None
    counting: Counting | None = None
    span_ends: SpanEnds | None = None
    harmless_tag: str | None = Field(None, coerce_numbers_to_str=True)
    agreement: Agreement | None = None
    sheet: str | None = Field(None, coerce_numbers_to_str=True)
    quoting: bool = True
    """Off for a table in which a quote is a character like any other."""
    skip_faulty_rows: bool = False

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
