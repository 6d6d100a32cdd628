"""The task's spaCy baseline: a blank English pipeline whose one kind of named entity is the toxic span."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from bertoxic.decoding import Reading
from bertoxic.devices import Device
from bertoxic.errors import MissingResourceError
from bertoxic.models.base import Model
from bertoxic.recipe import Recipe
from bertoxic.tokens import as_words, without_surrogates

LABEL = "TOXIC"
PIPELINE_FOLDER = "spacy"


@dataclass
class SpacyBaseline(Model):
    pipeline: Any

    def __post_init__(self) -> None:
        self.pipeline.max_length = sys.maxsize

    @classmethod
    def untrained(cls) -> Self:
        pipeline = import_spacy().blank("en")
        pipeline.add_pipe("ner").add_label(LABEL)
        pipeline.initialize()
        return cls(pipeline)

    def read(self, texts: Sequence[str]) -> Reading:
        """An entity counts as one word. spaCy gives no probabilities, so they are 1 and 0."""
        words, probabilities = [], []
        for doc in self.pipeline.pipe(map(without_surrogates, texts), batch_size=64):
            rows = [(entity.start_char, entity.end_char, 1) for entity in doc.ents]
            rows += [
                (word.idx, word.idx + len(word), 0) for word in doc if not (word.ent_type or word.is_space)
            ]
            starts, ends, toxic = np.array(sorted(rows), np.int32).reshape(-1, 3).T
            words.append(as_words(starts, ends))
            probabilities.append(toxic.astype(np.float32))
        return Reading.of(words, probabilities)

    def save(self, folder: Path) -> None:
        self.pipeline.to_disk(folder / PIPELINE_FOLDER)

    @classmethod
    def load(cls, folder: Path, recipe: Recipe, device: Device) -> Self:
        return cls(import_spacy().load(folder / PIPELINE_FOLDER))

    @property
    def size(self) -> int:
        layers = (layer for layer in self.pipeline.get_pipe("ner").model.walk() if layer.name != "hashembed")
        return sum(layer.get_param(name).size for layer in layers for name in layer.param_names)


def import_spacy() -> Any:
    try:
        import spacy
    except ModuleNotFoundError:
        raise MissingResourceError(
            "model.kind: spacy needs spaCy, which is an extra. Install it with `pip install spacy`."
        ) from None
    return spacy
