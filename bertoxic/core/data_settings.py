"""The keys of a recipe that say where its posts come from."""

from typing import Annotated

from pydantic import Field

from bertoxic.core.config import Settings

# The keys that may name a file.
FILE_KEYS = ("data.train", "data.dev", "data.harmless")


class DataSettings(Settings):
    train: str = "semeval:train"
    dev: str | None = None
    """Unset: the dev set of a built-in source, or else a tenth of `train`."""
    harmless: str | None = None
    """Harmless posts to count false alarms on. Unset: the bundled everyday comments."""
    teacher: str | None = Field(None, min_length=1)
    """A model to distil: its probabilities on the training posts become targets."""
    holdout: Annotated[float, Field(ge=0, le=0.5)] = 0.1
    drop_dev_from_train: bool = True
    text_column: str | None = None
    spans_column: str | None = None
    encoding: str | None = None


def is_built_in(source: str) -> bool:
    return source.startswith(("semeval:", "sample:"))
