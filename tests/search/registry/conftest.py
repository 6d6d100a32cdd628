from unittest.mock import patch
from uuid import uuid4

import pytest

from bertoxic import Recipe, train
from bertoxic.data.splits import load_splits
from bertoxic.metrics.span_scores import f1_per_post
from search import registry


@pytest.fixture
def name():
    """A registry name of the test's own, so that tests can share one database."""
    return f"model-{uuid4().hex[:8]}"


@pytest.fixture(scope="session")
def recipe(tiny_keys):
    """A tenth of the sample would be too small a holdout for the gate."""
    return Recipe.from_keys(tiny_keys | {"data.holdout": 0.25})


@pytest.fixture(scope="session")
def detector_folder(recipe, tmp_path_factory):
    folder = tmp_path_factory.mktemp("registered") / "model #1"
    train(recipe).save(folder)
    return folder


@pytest.fixture(scope="session")
def splits(recipe):
    return load_splits(recipe.data)


@pytest.fixture
def add_version(name, detector_folder, splits):
    """Registers the tiny detector, with an F1 on toxic holdout posts that settles its rank."""

    def add(toxic_f1, **options):
        def rigged(predicted, gold):
            if gold is splits.holdout:
                return [toxic_f1 if post.spans else 1.0 for post in gold]
            return f1_per_post(predicted, gold)

        with patch("search.registry.version.measuring.f1_per_post", rigged):
            return registry.register(detector_folder, name, run_id=None, splits=splits, **options)

    return add
