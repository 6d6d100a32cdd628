"""The training function for a Tuner of the user's own."""

import tempfile
from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import ray
from ray import tune

from bertoxic.metrics.record import Report
from bertoxic.recipe.config import flatten
from bertoxic.recipe.schema import Recipe, anchor_paths
from bertoxic.recipe.variants import KIND
from bertoxic.training.corpus import Corpus
from bertoxic.training.gpu_memory import keep_to_share
from bertoxic.training.loop import Callbacks
from bertoxic.training.train import train_on
from search.execution.tune.domains import as_written
from search.execution.tune.trainable import pack, unpack
from search.planning.plan import make_plan
from search.registry.serving.loading import load_detector
from search.space.space import RECIPE_KEYS, Source, Space, as_space_file

_unpacked = lru_cache(maxsize=1)(unpack)


def trainable(space: Source, overrides: Mapping[str, Any] | None = None) -> Callable[[dict[str, Any]], None]:
    """The training function, for `ray.tune.Tuner`. A trial's config holds recipe keys.

    The posts are read and checked now, once, and travel to the workers through Ray. Each look at dev reports
    `f1`, `dev_span_f1`, `loss`, `progress` and `within_bounds`. The last report has the saved detector as
    its checkpoint.

    Args:
        space: The Tuner's `param_space`, or any space that `run_search` takes. It gives the keys that a
            config leaves out. A trial whose config lies outside it reads the posts again, on its worker.
        overrides: Dotted keys and their values, as in `--set`.

    Example:
        space = {"data.train": "comments.csv", "model.kind": "ngram", "train.dropout": tune.uniform(0, 0.5)}
        tune.Tuner(search.trainable(space), param_space=space).fit()
    """
    written = as_written(space) if isinstance(space, Mapping) else space
    plan = make_plan(written, as_written(overrides or {}))
    inputs = plan.data.with_teacher_labels().pinning(plan.data.tokenizers)
    corpus = Corpus.prepare(inputs, plan.data.tokenizers, plan.space.possible("head.layers"))
    # A config repeats the fixed keys as they were written, and the plan has settled those.
    settled = {} if not isinstance(written, Mapping) else as_space_file(written).get("space", {})
    return tune.with_parameters(
        train_detector, space=plan.space, settled=settled, folder=Path.cwd(), corpus=pack(corpus)
    )


def train_detector(config: dict[str, Any], space: Space, settled: dict, folder: Path, corpus: bytes) -> None:
    given = flatten(as_written(config), RECIPE_KEYS).items()
    keys = anchor_paths({key: value for key, value in given if (key, value) not in settled.items()}, folder)
    family = space.family_of({KIND: space.first_recipe.model.kind} | keys)
    recipe = family.complete(keys)
    gpus = tune.get_context().get_trial_resources().required_resources.get("GPU", 0)
    keep_to_share(gpus)

    def report(heard: Report) -> None:
        # A scheduler that stopped a trial at its last look would throw the finished model away.
        if heard.dev and heard.progress < 1:
            tune.report(_metrics(heard.objective.score, heard.dev.f1, heard, heard.objective.within_bound))

    prepared = _unpacked(corpus) if family.holds(recipe) else _read_again(recipe)
    detector = train_on(prepared, recipe, Callbacks(report), device="cuda" if ray.get_gpu_ids() else "cpu")
    record = detector.record
    last = _metrics(
        record.selection_f1, record.dev.f1, next(reversed(record.reports), None), record.slack >= 0
    )
    with tempfile.TemporaryDirectory() as scratch:
        detector.save(scratch)
        tune.report(last | {"progress": 1.0}, checkpoint=tune.Checkpoint.from_directory(scratch))


def _metrics(f1: float, dev_f1: float, report: Report | None, within_bounds: bool) -> dict[str, Any]:
    loss, progress = (report.loss, report.progress) if report else (0, 1)
    return {
        "f1": f1,
        "dev_span_f1": dev_f1,
        "loss": loss,
        "progress": progress,
        "within_bounds": within_bounds,
    }


def _read_again(recipe: Recipe) -> Corpus:
    teacher, base = (
        load_detector(name) if name else None for name in (recipe.data.teacher, recipe.data.base_model)
    )
    return Corpus.for_recipe(recipe, teacher, base)
