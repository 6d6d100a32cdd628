from uuid import uuid4

import pytest

from bertoxic import Recipe, train
from bertoxic.data.splits import load_splits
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
    """Registers the tiny detector, with holdout scores that settle how the gate ranks it."""

    def add(holdout_f1, **options):
        scores = [holdout_f1 + 0.01 * (number % 3) for number in range(len(splits.holdout))]
        return registry.register(
            detector_folder, name, run_id=None, splits=splits, holdout_f1=scores, **options
        )

    return add
