"""The one training function: any recipe in, a detector out."""

import time
from collections.abc import Callable, Sequence

from bertoxic.data.splits import text_hash
from bertoxic.detector import Detector
from bertoxic.devices import Device
from bertoxic.errors import BertoxicError
from bertoxic.models.base import Model
from bertoxic.models.random_baseline import RandomBaseline
from bertoxic.models.spacy_baseline import SpacyBaseline
from bertoxic.models.variants import BASELINES, variant_of
from bertoxic.models.vote import Vote
from bertoxic.recipe import Recipe
from bertoxic.record import Report, TrainingRecord
from bertoxic.training.assessment import assess
from bertoxic.training.baselines import train_random, train_spacy
from bertoxic.training.corpus import Corpus
from bertoxic.training.loop import Supervision
from bertoxic.training.networks import train_transformer, train_vote
from bertoxic.training.reproducible import reproducible
from bertoxic.training.workshop import Trained, Workshop
from bertoxic.version import code_version

# Every other variant is a transformer.
_TRAINERS: dict[type[Model], Callable[[Recipe, Workshop], Trained]] = {
    RandomBaseline: train_random,
    SpacyBaseline: train_spacy,
    Vote: train_vote,
}


def train(
    recipe: Recipe,
    *,
    on_report: Callable[[Report], None] | None = None,
    device: str | None = None,
    teacher: Detector | None = None,
) -> Detector:
    """Train the recipe, on CUDA where there is one. The same seed and machine give the same detector.

    `teacher` is the model that `data.teacher` names. It is needed only when that is not a folder.
    """
    supervision = Supervision(on_report) if on_report else Supervision()
    try:
        return train_on(Corpus.for_recipe(recipe, teacher), recipe, supervision, device=device)
    except FloatingPointError as error:
        raise BertoxicError(f"Training diverged: {error}.") from None


def train_on(
    corpus: Corpus,
    recipe: Recipe,
    supervision: Supervision,
    *,
    donors: Sequence[Detector] = (),
    device: str | None = None,
) -> Detector:
    """Train on a prepared corpus. A network that one of `donors` trained the same way is taken over."""
    started = time.perf_counter()
    recipe = recipe.replace({})  # A key that does not matter must not act either.
    is_baseline = recipe.model.kind in BASELINES
    chosen = Device.choose("cpu", "fp32") if is_baseline else Device.choose(device, recipe.train.precision)
    trainer = _TRAINERS.get(variant_of(recipe), train_transformer)
    with reproducible(chosen, recipe.train.threads):
        model, fits, assessment = trainer(recipe, Workshop(corpus, chosen, supervision, donors))
        best = assessment or assess(model.read, corpus.splits, recipe.decoder)
    record = TrainingRecord(
        dev=best.scores,
        dev_f1_per_post=tuple(best.f1_per_post.round(4).tolist()),
        false_alarms_tuning=best.false_alarms,
        posts_per_second=best.posts_per_second,
        data_versions=corpus.versions_for(recipe),
        train_posts=len(corpus.splits.train),
        tokens=sum(run.tokens for run in fits),
        seconds=time.perf_counter() - started,
        device=str(chosen),
        code_version=code_version(),
        reports=tuple(report for run in fits for report in run.reports),
        cut_short=any(run.cut_short for run in fits),
        scored_in=model.precision,
    )
    return Detector(
        recipe, best.decoder, record, model, {text_hash(post.text) for post in corpus.splits.train}
    )
