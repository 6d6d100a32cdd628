"""What some recipes will train on, read and checked before any compute. A training and a search share it."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

from bertoxic.core.errors import BertoxicError
from bertoxic.core.settings import cache_bytes
from bertoxic.data import checks
from bertoxic.data.splits import Splits, check_folds, load_splits
from bertoxic.detector import Detector, learned_by
from bertoxic.models.backbones.encoders import load_tokenizer
from bertoxic.recipe.data_settings import DataSettings
from bertoxic.recipe.schema import Recipe, describe_unused
from bertoxic.text.tokens import Tokenizer
from bertoxic.training.bounds import bounded_kinds, notices_of_few_texts
from bertoxic.training.corpus import Corpus
from bertoxic.training.english import NOT_ENGLISH, english_parts, is_foreign
from bertoxic.training.inputs import Inputs, Possible, is_taught, possible_in
from bertoxic.training.own_code import check_plugins
from bertoxic.training.targets.distillation import taught_by
from bertoxic.training.warm_start import tokenizer_of, weights_version


@dataclass(frozen=True)
class DataPlan:
    inputs: Inputs
    """Without the teacher's labels, which take compute."""
    tokenizers: dict[str, Tokenizer]
    notices: list[str]
    teacher: Detector | None
    """Set if some recipe reads its labels."""
    possible: Possible

    @classmethod
    def make(
        cls,
        data: DataSettings,
        possible: Possible,
        teacher: Detector | None,
        base: Detector | None,
        splits: Splits | None = None,
    ) -> Self:
        """`splits` are those of `unlearned_splits`, if they have been read already."""
        cache_bytes()  # A setting that cannot be read is refused now.
        splits = splits or unlearned_splits(data, teacher, base)
        check_folds(splits, data)
        tokenizers = {
            encoder: tokenizer_of(base) if base else load_tokenizer(encoder)
            for encoder in dict.fromkeys(possible("model.encoder"))
        }
        inputs = replace(
            Inputs.read(splits, possible, data),
            base_model=(str(data.base_model), weights_version(base)) if base else None,
            learned_by_teacher=sorted(learned_by(teacher)),
        )
        check_plugins(inputs, possible)
        teacher = teacher if is_taught(possible) else None
        notices = checks.warnings({"train": splits.train, "dev": splits.dev})
        if is_foreign(data, splits):
            parts = english_parts(data, splits, possible, tokenizers, teacher)
            notices += [f"{NOT_ENGLISH}, but {part}" for part in parts]
        return cls(inputs, tokenizers, [*notices, *_notices(inputs, possible)], teacher, possible)

    def with_teacher_labels(self) -> Inputs:
        return taught_by(self.teacher, self.inputs, self.possible) if self.teacher else self.inputs

    def corpus(self) -> Corpus:
        inputs = self.with_teacher_labels().pinning(self.tokenizers)
        return Corpus.prepare(inputs, self.tokenizers, self.possible("head.layers"))


def corpus_for(recipe: Recipe, teacher: Detector | None = None, base: Detector | None = None) -> Corpus:
    """What a plan has to say of the recipe and its data goes to the log."""
    if teacher and not recipe.data.teacher:
        raise BertoxicError("A teacher was given, but the recipe has none. Name it in data.teacher.")
    teacher = teacher or (Detector.load(recipe.data.teacher) if recipe.data.teacher else None)
    plan = DataPlan.make(recipe.data, possible_in(recipe), teacher, base)
    defaults, used = Recipe().all_keys(), recipe.to_keys()
    unused = [
        key for key, value in recipe.all_keys().items() if value != defaults.get(key) and key not in used
    ]
    for notice in [*describe_unused(unused), *plan.notices]:
        logging.getLogger(__name__).warning(notice)
    return replace(plan.corpus(), base=base)


def unlearned_splits(data: DataSettings, teacher: Detector | None, base: Detector | None) -> Splits:
    """What a teacher learned from a post reaches its student, so neither model's posts can judge."""
    return load_splits(data, learned_by(teacher) | learned_by(base))


def _notices(inputs: Inputs, possible: Possible) -> Iterator[str]:
    yield from notices_of_few_texts(inputs.tuning, bounded_kinds(possible))
    if any(post.is_flagged for post in inputs.splits.dev):
        yield "The posts have labels and no spans, so F1 here is the share of posts that are judged rightly."
    if inputs.base_model or inputs.learned_by_teacher:
        yield (
            f"Only posts that the {'base model' if inputs.base_model else 'teacher'} did not train on judge: "
            f"{len(inputs.splits.dev):,} in the dev set, and {len(inputs.splits.holdout):,} in the holdout."
        )
    if skipped := inputs.hatexplain.skipped:
        yield f"Skipped {skipped} HateXplain posts whose rationales do not fit their words."
