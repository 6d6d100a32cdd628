"""The task's spaCy baseline: a blank English pipeline whose one kind of named entity is the toxic span."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import Any, Self

from bertoxic.core.errors import MissingResourceError
from bertoxic.core.spans import Post, Span
from bertoxic.models.base import Learner
from bertoxic.models.word_model import WordModel
from bertoxic.recipe.schema import SpacySettings
from bertoxic.text.tokens import without_surrogates

try:
    import spacy
except ModuleNotFoundError:
    raise MissingResourceError(
        "model.kind: spacy needs spaCy, which is an extra. Install it with `pip install spacy`."
    ) from None

LABEL = "TOXIC"
FIRST_BATCH, BATCH_GROWTH = 4, 1.001


class SpacyBaseline(WordModel, Learner):
    """It has no checkpoints: spaCy's optimizer knows its layers by ids that another process lacks."""

    reports = 8

    def __init__(self, pipeline: Any = None, **settings: Any) -> None:
        self._settings = SpacySettings(**settings)
        self.pipeline = pipeline or _untrained()
        self.pipeline.max_length = sys.maxsize
        self._weights = self.pipeline.get_pipe("ner").model
        layers = (layer for layer in self._weights.walk() if layer.name != "hashembed")
        self.size = sum(layer.get_param(name).size for layer in layers for name in layer.param_names)

    def fit(self, posts: list[Post]) -> Learner:
        """The batches grow, and start small again with each pass."""
        examples, random, most = list(map(self.example, posts)), Random(self.seed), self._settings.batch_size
        self._batches: list[list[Any]] = []
        for _ in range(self._settings.passes):
            sizes = spacy.util.compounding(min(FIRST_BATCH, most), most, BATCH_GROWTH)
            self._batches += spacy.util.minibatch(random.sample(examples, len(examples)), sizes)
        self.steps = len(self._batches)
        return self

    def example(self, post: Post) -> Any:
        """An entity is the words that a span touches, as spaCy cannot learn one that starts on a space."""
        blank = self.pipeline.make_doc(without_surrogates(post.text))
        gold, entities = blank.copy(), []
        for span in post.spans:
            touched = gold.char_span(span.start, span.end, alignment_mode="expand") or []
            if words := [word.i for word in touched if not word.is_space]:
                entities.append(spacy.tokens.Span(gold, words[0], words[-1] + 1, LABEL))
        gold.set_ents(spacy.util.filter_spans(entities))
        return spacy.training.Example(blank, gold)

    def step(self, number: int) -> tuple[float, int]:
        batch = self._batches[number - 1]
        return self.pipeline.update(batch, drop=self._settings.dropout)["ner"], sum(map(len, batch))

    def copy_weights(self) -> bytes:
        return self._weights.to_bytes()

    def load_weights(self, weights: bytes) -> None:
        self._weights.from_bytes(weights)

    def score_words(self, texts: Sequence[str]) -> Iterator[list[Span]]:
        """An entity counts as one word. spaCy gives no probabilities, so they are 1 and 0."""
        for doc in self.pipeline.pipe(map(without_surrogates, texts), batch_size=64):
            others = (word for word in doc if not (word.ent_type or word.is_space))
            toxic = [Span(entity.start_char, entity.end_char, 1) for entity in doc.ents]
            yield sorted(toxic + [Span(word.idx, word.idx + len(word), 0) for word in others])

    def save(self, folder: Path) -> None:
        self.pipeline.to_disk(folder)

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(spacy.load(folder))


def _untrained() -> Any:
    pipeline: Any = spacy.blank("en")
    recogniser: Any = pipeline.add_pipe("ner")
    recogniser.add_label(LABEL)
    pipeline.initialize()
    return pipeline
