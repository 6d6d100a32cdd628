"""The one training function: any recipe in, a detector out."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from bertoxic.core.errors import BertoxicError
from bertoxic.core.version import code_version
from bertoxic.data.hashes import key_hash
from bertoxic.detector import Detector, learned_by
from bertoxic.metrics.record import Report, TrainingRecord
from bertoxic.models.backbones.hub import encoders_at
from bertoxic.recipe.schema import Recipe, effective
from bertoxic.training.bounds import POSTS
from bertoxic.training.corpus import Corpus
from bertoxic.training.data_plan import corpus_for
from bertoxic.training.english import is_foreign
from bertoxic.training.features.cache import FeatureCache
from bertoxic.training.folds import CrossValidation, OutOfFold
from bertoxic.training.loop import Callbacks
from bertoxic.training.precision import device_for
from bertoxic.training.reproducible import reproducible
from bertoxic.training.trainer import RecipeTrainer
from bertoxic.training.warm_start import fitted_to

# How far another machine's dev F1 may lie from one that was scored in a GPU's half precision.
GPU_ROUNDING = 0.01


def train(
    recipe: Recipe,
    *,
    on_report: Callable[[Report], None] | None = None,
    device: str | None = None,
    teacher: Detector | None = None,
    base_model: Detector | None = None,
) -> Detector:
    """Train the recipe. The same seed, machine and number of threads give the same detector.

    Args:
        recipe: What to train.
        on_report: Is called with each score on the dev set.
        device: Such as `cpu` or `cuda:1`. Unset: CUDA where there is one.
        teacher: The model that `data.teacher` names, unless that is a folder.
        base_model: The model that `data.base_model` names, unless that is a folder.

    Example:
        bertoxic.train(bertoxic.Recipe.load("recipe.yaml"), on_report=print).save("my-model")
    """
    callbacks = Callbacks(on_report) if on_report else Callbacks()
    if recipe.data.base_model:
        base_model = base_model or Detector.load(recipe.data.base_model, "cpu")
        recipe = fitted_to(base_model, recipe)
    elif base_model:
        raise BertoxicError("A base model was given, but the recipe has none. Name it in data.base_model.")
    try:
        return train_on(corpus_for(recipe, teacher, base_model), recipe, callbacks, device=device)
    except FloatingPointError as error:
        raise BertoxicError(f"Training diverged: {error}.") from None


def train_on(
    corpus: Corpus,
    recipe: Recipe,
    callbacks: Callbacks,
    *,
    reusable: Sequence[Detector] = (),
    members_on_folds: Sequence[OutOfFold] = (),
    device: str | None = None,
    cache: FeatureCache | None = None,
) -> Detector:
    """Train on a prepared corpus. A network that one of `reusable` trained the same way is taken over."""
    started = time.perf_counter()
    recipe = effective(recipe)
    assert bool(recipe.data.base_model) == bool(corpus.base)
    with encoders_at(corpus.inputs.revisions):
        chosen = device_for(recipe, corpus, device)
    validation, on_folds = CrossValidation(recipe, corpus, callbacks.on_report), None
    cache = cache or FeatureCache(deadline=callbacks.deadline)
    cache.also_keep = () if corpus.base else corpus.head_layers
    with reproducible(chosen, recipe.train.threads), encoders_at(corpus.inputs.revisions):
        if recipe.data.folds:
            callbacks = replace(callbacks, on_report=lambda report: None)
            if not members_on_folds and (on_folds := validation.run(chosen, callbacks, cache)):
                # The folds' score would not be true of weights that were cut short.
                callbacks = replace(callbacks, deadline=None)
        trainer = RecipeTrainer(recipe, corpus, chosen, callbacks, cache, reusable, validation.average)
        model = trainer.train()
        best, fits = trainer.evaluate(model), trainer.fits
    if recipe.data.folds and members_on_folds:
        on_folds = validation.adopt(trainer, members_on_folds)
    if on_folds:
        best = validation.conclude(trainer, on_folds, best)
    callbacks.on_evaluation(on_folds or best)
    reports = validation.reports if recipe.data.folds else [each for run in fits for each in run.reports]
    reused = {id(other): other.record for other in trainer.taken_from}.values()
    versions = [code_version(), *(other.code_version for other in reused)]
    record = TrainingRecord(
        dev=best.scores,
        dev_f1_per_post=tuple(best.f1_per_post.round(4).tolist()),
        false_alarms_tuning=best.alarms[POSTS],
        posts_per_second=best.posts_per_second,
        data_versions=corpus.versions_for(recipe),
        train_posts=len(corpus.splits.train),
        tokens=validation.tokens + sum(run.tokens for run in fits),
        seconds=time.perf_counter() - started,
        reused_tokens=sum(other.tokens + other.reused_tokens for other in reused),
        reused_seconds=sum(other.seconds + other.reused_seconds for other in reused),
        device=str(chosen),
        code_version=", ".join(dict.fromkeys(", ".join(versions).split(", "))),
        reports=tuple(reports),
        cut_short=bool(recipe.data.folds and not on_folds) or any(run.cut_short for run in fits),
        scored_in=model.precision,
        english=not is_foreign(recipe.data, corpus.splits),
        harmless_source=corpus.splits.harmless_source,
        other_alarms_tuning={kind: share for kind, share in best.alarms.items() if kind != POSTS},
        slack=best.objective.slack,
        folds=on_folds.scores if on_folds else None,
        folds_f1_per_post=tuple(on_folds.f1_per_post.round(4).tolist()) if on_folds else (),
        rounding=GPU_ROUNDING if chosen.is_gpu and model.precision != "fp32" else 0.0,
        split_by_exact_text=corpus.splits.by_exact_text,
        split_by_template=bool(corpus.splits.templates),
        balanced_f1=(on_folds or best).balanced_f1,
    )
    inherited = {*learned_by(corpus.base), *corpus.inputs.learned_by_teacher}
    learned = set(map(key_hash, corpus.trained_on(recipe))) | inherited
    return Detector(recipe, best.decoder, record, model.with_cache(None), learned, inherited)
