"""Gives a `WordModel` the shape of every other model, and says so where one has the wrong shape."""

import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from inspect import signature
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bertoxic.core.errors import BertoxicError
from bertoxic.core.spans import Span
from bertoxic.models.base import Model
from bertoxic.models.word_model import WordModel, word_pattern
from bertoxic.recipe.plugins import Plugin
from bertoxic.recipe.schema import Recipe
from bertoxic.recipe.variants import WORD_MODELS, variant
from bertoxic.text.decoding import TokenPredictions
from bertoxic.text.tokens import as_words

METHODS = {
    "fit": ("self", "posts"),
    "score_words": ("self", "texts"),
    "save": ("self", "folder"),
    "load": ("folder",),
}
SEE_GUIDE = "See docs/how-to/extend.md."
PROBES = ["What an idiot you are.", "Thanks, that helped.", ""]


@dataclass
class WordAdapter(Model):
    recipe: Recipe
    plugin: Plugin
    model: WordModel
    source: Path | None = None
    """Where it was loaded from."""

    def predict_tokens(self, texts: Sequence[str]) -> TokenPredictions:
        with self.plugin.imported():
            answers = self.model.score_words(list(texts))
            try:
                return as_predictions(texts, answers)
            except _WrongAnswerError as error:
                raise BertoxicError(f"score_words of {self.recipe.model.kind} {error}. {SEE_GUIDE}") from None

    def save(self, folder: Path) -> None:
        own = folder / _folder_name(self.recipe)
        self.plugin.save(folder)
        if self.source and self.source.is_dir():
            shutil.copytree(self.source, own)
            return
        own.mkdir()
        with self.plugin.imported():
            self.model.save(own)
        # Otherwise a faulty `load` would show only when the search is over.
        saved, mine = (
            each.predict_tokens(PROBES).probabilities for each in (self.load(folder, self.recipe), self)
        )
        if saved.shape != mine.shape or not np.allclose(saved, mine, atol=1e-3):
            raise BertoxicError(
                f"{self.recipe.model.kind} gives other probabilities after `save` and `load` than before. "
                "Save all that `score_words` reads, also the constructor's arguments."
            )

    @classmethod
    def load(cls, folder: Path, recipe: Recipe, device: Any = None) -> Self:
        plugin, own = (
            Plugin.load(str(variant(recipe.model.kind).model), folder),
            folder / _folder_name(recipe),
        )
        with plugin.imported() as model_class:
            model = model_class.load(own)
        if not isinstance(model, WordModel):
            raise BertoxicError(
                f"load of {recipe.model.kind} gave {model!r:.60}. Return the model. {SEE_GUIDE}"
            )
        model.seed = recipe.train.seed
        return cls(recipe, plugin, model, own)

    @property
    def size(self) -> int:
        return self.model.size


def _folder_name(recipe: Recipe) -> str:
    return recipe.model.kind if recipe.model.kind in WORD_MODELS else "word_model"


def check_word_model(plugin: Plugin, options: dict[str, Any] | None = None) -> None:
    """With `options`, also that its constructor takes them."""
    with plugin.imported() as found:
        abstract = getattr(found, "__abstractmethods__", ())
    lacks = (
        []
        if isinstance(found, type) and issubclass(found, WordModel)
        else ["the base class bertoxic.WordModel"]
    )
    for name, arguments in METHODS.items():
        if name in abstract or misfit(getattr(found, name, None), *arguments):
            lacks.append(f"the {'classmethod' if name == 'load' else 'method'} {name}({arguments[-1]})")
    if lacks:
        raise BertoxicError(f"{plugin.name} is no model, as it lacks {' and '.join(lacks)}. {SEE_GUIDE}")
    if options is not None and (problem := misfit(found, **options)):
        keys = ", ".join(f"options.{name}" for name in signature(found).parameters) or "none"
        raise BertoxicError(f"The options do not fit {plugin.name} ({problem}). Its keys are: {keys}.")


def misfit(function: Any, /, *arguments: Any, **keywords: Any) -> str | None:
    """Why it cannot be called with these, if it cannot."""
    try:
        signature(function).bind(*arguments, **keywords)
    except TypeError as error:
        return str(error)
    return None


class _WrongAnswerError(Exception):
    """The message goes on from `score_words`."""


def as_predictions(texts: Sequence[str], answers: Iterable[Iterable[Any]]) -> TokenPredictions:
    answers = list(answers) if isinstance(answers, Iterable) else []
    if len(answers) != len(texts):
        raise _WrongAnswerError(f"gave {len(answers)} answers for {len(texts)} texts, not one for each")
    tables = list(map(_table, texts, answers))
    return TokenPredictions.of(
        [as_words(table[:, 0], table[:, 1]) for table in tables],
        [table[:, 2].astype(np.float32) for table in tables],
    )


def _table(text: str, answer: Iterable[Any]) -> NDArray[np.float64]:
    """A row for each word: its start, its end and its probability."""
    try:
        table = np.array([(w.start, w.end, w.score) if isinstance(w, Span) else w for w in answer], float)
    except (TypeError, ValueError):
        raise _WrongAnswerError(f"gave {answer!r:.60} for a text, not a list of probabilities") from None
    if table.ndim == 1 and len(table):
        words = [word.span() for word in word_pattern().finditer(text)]
        if len(words) != len(table):
            raise _WrongAnswerError(f"gave {len(table)} probabilities for a text with {len(words)} `words`")
        table = np.column_stack([words, table])
    if len(table) and table.shape[1:] != (3,):
        raise _WrongAnswerError(f"gave {table[0].size} numbers for a word, not only the probability of toxic")
    table = table.reshape(-1, 3)
    if not (np.diff([0, *table[:, :2].flat, len(text)]) >= 0).all():
        raise _WrongAnswerError("gave spans that overlap, are out of order or lie outside their text")
    if not ((table[:, 2] >= 0) & (table[:, 2] <= 1)).all():
        raise _WrongAnswerError("gave a probability that is not between 0 and 1")
    return table
