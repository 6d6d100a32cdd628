"""The parts of a recipe that are made for English, and what to set in their place."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from bertoxic.data.augment.eda import NEED_SYNONYMS
from bertoxic.data.splits import Splits
from bertoxic.detector import Detector
from bertoxic.recipe.data_settings import BUNDLED, WIKIPEDIA, DataSettings
from bertoxic.text.language import is_english, knows_only_english
from bertoxic.text.tokens import Tokenizer
from bertoxic.training.inputs import Possible, operations_in

MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
NOT_ENGLISH = "The training posts do not look English"


class EnglishPart(NamedTuple):
    key: str
    what: str
    off: Any
    """The value that leaves it out."""


_ADDITIONS = (
    EnglishPart("hatexplain.filter", "HateXplain's posts", "none"),
    EnglishPart("train.harmless_noise", "the noise words", 0),
    EnglishPart("train.harmless_lookalikes", "the bundled look-alikes", 0),
    EnglishPart("train.harmless_comments", "Wikipedia's comments", 0),
    EnglishPart("train.rated_posts", "the posts that SemEval left out", 0),
    EnglishPart("train.group_swaps", "the names of groups", 0),
    EnglishPart("decoder.max_mention_alarms", "the bounded mentions of groups", None),
)


def is_foreign(data: DataSettings, splits: Splits) -> bool:
    return not data.is_built_in and not is_english([post.text for post in splits.train])


def english_parts(possible: Possible) -> list[EnglishPart]:
    """What these recipes would add to the training posts in English."""
    parts = [part for part in _ADDITIONS if set(possible(part.key)) - {part.off}]
    operations = operations_in(possible)
    if set(operations) & {*NEED_SYNONYMS}:
        others = [operation for operation in operations if operation not in NEED_SYNONYMS]
        parts.append(EnglishPart("eda.operations", "the synonyms and stop words of EDA's sr and ri", others))
    return parts


def english_notices(
    data: DataSettings,
    splits: Splits,
    possible: Possible,
    tokenizers: Mapping[str, Tokenizer],
    teacher: Detector | None,
) -> list[str]:
    """For posts in another language: a line for each English thing that would act on them."""
    data = data.model_copy(update={"harmless": splits.harmless_source})
    return [f"{NOT_ENGLISH}, but {rest}" for rest in _clashes(data, possible, tokenizers, teacher)]


def _clashes(
    data: DataSettings, possible: Possible, tokenizers: Mapping[str, Tokenizer], teacher: Detector | None
) -> Iterator[str]:
    if english := [name for name, tokenizer in tokenizers.items() if knows_only_english(tokenizer)]:
        first = "Leave out data.base_model, and set" if data.base_model else "Set"
        yield (
            f"the vocabulary of {', '.join(english)} is. {first} "
            f"model.encoder to {MULTILINGUAL_ENCODER} or to an encoder for your language."
        )
    for part in english_parts(possible):
        off = f"[{', '.join(part.off)}]" if isinstance(part.off, list) else json.dumps(part.off).strip('"')
        yield f"{part.what} are. Set {part.key} to {off}."
    if "spacy" in possible("model.kind"):
        yield "the spaCy baseline splits words by English rules. Choose another model.kind."
    if teacher and teacher.record.english:
        yield "the teacher's were. Name a model for your language in data.teacher."
    if data.harmless in (WIKIPEDIA, BUNDLED):
        yield (
            "the comments are on which false alarms and their bound are counted. "
            "Set data.harmless to a file of your own harmless posts."
        )
