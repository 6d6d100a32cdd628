"""The training function for a Tuner of the user's own."""

from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import ray
from ray import tune

from bertoxic.recipe.config import flatten
from bertoxic.recipe.schema import Recipe, anchor_paths
from bertoxic.recipe.variants import KIND
from bertoxic.training.corpus import Corpus
from bertoxic.training.data_plan import corpus_for
from search.execution.task import Task, Workers
from search.execution.tune import trainable as worker
from search.execution.tune.domains import as_written
from search.planning.plan import make_plan
from search.registry.serving.loading import load_detector
from search.space.space import Space
from search.space.space_file import RECIPE_KEYS, Source, as_space_file

_unpacked = lru_cache(maxsize=1)(worker.unpack)


def trainable(space: Source, overrides: Mapping[str, Any] | None = None) -> Callable[[dict[str, Any]], None]:
    """The training function, for `ray.tune.Tuner`. A trial's config holds recipe keys.

    The posts are read and checked now, once, and travel to the workers through Ray. Each evaluation reports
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
    # A config repeats the fixed keys as they were written, and the plan has settled those.
    settled = {} if not isinstance(written, Mapping) else as_space_file(written).get("space", {})
    return tune.with_parameters(
        train_detector,
        space=plan.space,
        settled=settled,
        folder=Path.cwd(),
        corpus=worker.pack(plan.data.corpus()),
    )


def train_detector(config: dict[str, Any], space: Space, settled: dict, folder: Path, corpus: bytes) -> None:
    given = flatten(as_written(config), RECIPE_KEYS).items()
    keys = anchor_paths({key: value for key, value in given if (key, value) not in settled.items()}, folder)
    family = space.family_of({KIND: space.first_recipe.model.kind} | keys)
    recipe = family.complete(keys)
    gpus = tune.get_context().get_trial_resources().required_resources.get("GPU", 0)
    task = Task(recipe, "cuda" if ray.get_gpu_ids() else "cpu", Workers(1, {}, gpu_memory=gpus))
    worker.trainable(
        task, partial(_unpacked, corpus) if family.holds(recipe) else partial(_read_again, recipe)
    )


def _read_again(recipe: Recipe) -> Corpus:
    teacher, base = (
        load_detector(name) if name else None for name in (recipe.data.teacher, recipe.data.base_model)
    )
    return corpus_for(recipe, teacher, base)
