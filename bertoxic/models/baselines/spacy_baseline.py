"""The task's spaCy baseline: a blank English pipeline whose one kind of named entity is the toxic span."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any, Self

import numpy as np

from bertoxic.core.errors import MissingResourceError
from bertoxic.core.spans import Post
from bertoxic.models.base import Learner, Model, Trainer
from bertoxic.models.hardware.devices import Device
from bertoxic.recipe.schema import Recipe, SpacySettings
from bertoxic.text.decoding import TokenPredictions
from bertoxic.text.tokens import as_words, without_surrogates

LABEL = "TOXIC"
PIPELINE_FOLDER = "spacy"
FIRST_BATCH, BATCH_GROWTH = 4, 1.001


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

    @classmethod
    def train(cls, recipe: Recipe, trainer: Trainer) -> Self:
        with _numpy_seeded(recipe.train.seed):
            model = cls.untrained()
            examples = [model.example(post) for post in trainer.posts()]
            trainer.fit("spacy", _EntityLearner(model.pipeline, examples, recipe), model)
        return model

    def example(self, post: Post) -> Any:
        """An entity is the words that a span touches, as spaCy cannot learn one that starts on a space."""
        spacy = import_spacy()
        blank = self.pipeline.make_doc(without_surrogates(post.text))
        gold, entities = blank.copy(), []
        for span in post.spans:
            touched = gold.char_span(span.start, span.end, alignment_mode="expand") or []
            if words := [word.i for word in touched if not word.is_space]:
                entities.append(spacy.tokens.Span(gold, words[0], words[-1] + 1, LABEL))
        gold.set_ents(spacy.util.filter_spans(entities))
        return spacy.training.Example(blank, gold)

    def predict_tokens(self, texts: Sequence[str]) -> TokenPredictions:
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
        return TokenPredictions.of(words, probabilities)

    def save(self, folder: Path) -> None:
        self.pipeline.to_disk(folder / PIPELINE_FOLDER)

    @classmethod
    def load(cls, folder: Path, recipe: Recipe, device: Device) -> Self:
        return cls(import_spacy().load(folder / PIPELINE_FOLDER))

    @property
    def size(self) -> int:
        layers = (layer for layer in self.pipeline.get_pipe("ner").model.walk() if layer.name != "hashembed")
        return sum(layer.get_param(name).size for layer in layers for name in layer.param_names)


class _EntityLearner(Learner):
    """It has no checkpoints: spaCy's optimizer knows its layers by ids that another process lacks."""

    reports = 8

    def __init__(self, pipeline: Any, examples: Sequence[Any], recipe: Recipe) -> None:
        self._pipeline, self._dropout = pipeline, recipe.spacy.dropout
        self._batches = list(_growing_batches(examples, recipe.spacy, Random(recipe.train.seed)))
        self.steps = len(self._batches)

    def step(self, number: int) -> tuple[float, int]:
        batch = self._batches[number - 1]
        return self._pipeline.update(batch, drop=self._dropout)["ner"], sum(map(len, batch))

    def copy_weights(self) -> bytes:
        return self._pipeline.get_pipe("ner").model.to_bytes()

    def load_weights(self, weights: bytes) -> None:
        self._pipeline.get_pipe("ner").model.from_bytes(weights)


def _growing_batches(examples: Sequence[Any], settings: SpacySettings, random: Random) -> Iterator[list[Any]]:
    """The sizes start anew with each pass."""
    util = import_spacy().util
    for _ in range(settings.passes):
        sizes = util.compounding(min(FIRST_BATCH, settings.batch_size), settings.batch_size, BATCH_GROWTH)
        yield from util.minibatch(random.sample(examples, len(examples)), sizes)


@contextmanager
def _numpy_seeded(seed: int) -> Iterator[None]:
    """spaCy draws from NumPy's global generator."""
    state = np.random.get_state()
    np.random.seed(seed)
    try:
        yield
    finally:
        np.random.set_state(state)


def import_spacy() -> Any:
    try:
        import spacy
    except ModuleNotFoundError:
        raise MissingResourceError(
            "model.kind: spacy needs spaCy, which is an extra. Install it with `pip install spacy`."
        ) from None
    return spacy
