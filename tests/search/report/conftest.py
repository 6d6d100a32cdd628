from dataclasses import replace

import pytest

from bertoxic.core.spans import Post, Span
from bertoxic.data.datasets.hatexplain import HateXplain
from bertoxic.data.splits import load_splits
from bertoxic.recipe.data_settings import DataSettings
from bertoxic.training.inputs import Inputs
from search.store.connection import connect, experiment_id
from search.store.json_files import write_stored
from search.store.tags import STORAGE_TAG, experiment_name
from search.tracking.publishing import publish_report
from tests.search.report.searches import AXES, HOSTILE, add_trials, empty_search, finish


@pytest.fixture(scope="session")
def published(detector_folder, tmp_path_factory):
    """A finished search with users' markup wherever users' text can be. Its weights are gone by now."""
    axes = AXES | {"model.encoder": {"choice": ["<b>bold</b>", HOSTILE]}}
    search = finish(add_trials(empty_search(tmp_path_factory.mktemp("searches"), "published", axes), 24))
    splits = load_splits(DataSettings(train="sample:train"))
    # A span on a space is never found, so this post is among the worst.
    hostile = Post(f" {HOSTILE} \ud800 {'w' * 300}", (Span(0, 1),))
    search.inputs = Inputs(replace(splits, dev=[hostile, *splits.dev]), HateXplain([], 0), {})
    write_stored(search.folder / "inputs.json", search.inputs)
    (search.folder / "models" / search.record.winner.weights).upload(detector_folder, last="detector.json")
    client = connect()
    experiment = experiment_id(client, experiment_name(search.name))
    client.set_experiment_tag(experiment, STORAGE_TAG, search.folder.uri)
    search.record.run_id = client.create_run(experiment).info.run_id
    search.save()
    publish_report(search)
    (search.folder / "models").delete()
    return search
