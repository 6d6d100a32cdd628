"""The parts of a recipe that are made for English, and what to set in their place."""

import json
from collections.abc import Iterator, Mapping

from bertoxic.data.splits import Splits
from bertoxic.detector import Detector
from bertoxic.recipe.data_settings import BUNDLED, WIKIPEDIA, DataSettings
from bertoxic.recipe.needs import needs_of
from bertoxic.recipe.schema import Recipe
from bertoxic.text.language import is_english, knows_only_english
from bertoxic.text.tokens import Tokenizer
from bertoxic.training.inputs import Possible

MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
NOT_ENGLISH = "The training posts do not look English"


def is_foreign(data: DataSettings, splits: Splits) -> bool:
    return not data.is_built_in and not is_english([post.text for post in splits.train])


def english_parts(
    data: DataSettings,
    splits: Splits,
    possible: Possible,
    tokenizers: Mapping[str, Tokenizer],
    teacher: Detector | None,
) -> Iterator[str]:
    """For posts in another language: each English thing that would act on them, to follow a "but"."""
    if english := [name for name, tokenizer in tokenizers.items() if knows_only_english(tokenizer)]:
        first = "Leave out data.base_model, and set" if data.base_model else "Set"
        yield (
            f"the vocabulary of {', '.join(english)} is. {first} "
            f"model.encoder to {MULTILINGUAL_ENCODER} or to an encoder for your language."
        )
    defaults = Recipe().all_keys()
    for key, needs in needs_of(Recipe):
        for value in possible(key) if {"english", "semeval"} & {*needs.facts} else []:
            if (off := needs.left_out(value, defaults[key])) != value:
                yield f"what {key} adds is. Set {key} to " + json.dumps(off).replace('"', "") + "."
                break
    if "spacy" in possible("model.kind"):
        yield "the spaCy baseline splits words by English rules. Choose another model.kind."
    if teacher and teacher.record.english:
        yield "the teacher's were. Name a model for your language in data.teacher."
    if splits.harmless_source in (WIKIPEDIA, BUNDLED):
        yield (
            "the comments are on which false alarms and their bound are counted. "
            "Set data.harmless to a file of your own harmless posts."
        )
