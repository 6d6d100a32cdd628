"""A CUDA error lasts until its process ends. These are planted, as no gpu is needed to handle one."""

import os
from functools import partial

import pytest

from search import run_search
from search.execution.tune.dispatcher import RESTARTS
from search.execution.tune.entry import start
from tests.search.searches import Desk, stored_search

ERROR = "CUDA error: an illegal memory access was encountered"


def start_with_a_fault(folder, config, corpus):
    """The first process to come by is broken for good."""
    from search.execution.tune import trainable

    def broken(*arguments):
        (folder / f"failed-{config['run']}").touch()
        raise RuntimeError(ERROR)

    if not list(folder.glob("broken-*")) or (folder / f"broken-{os.getpid()}").exists():
        (folder / f"broken-{os.getpid()}").touch()
        trainable.run_task = broken
    start(config, corpus)


@pytest.mark.system
def test_a_broken_worker_is_replaced_and_costs_no_trial(shared_ray, tmp_path, monkeypatch, probe_in_process):
    monkeypatch.setattr("search.execution.tune.tuner.start", partial(start_with_a_fault, tmp_path))
    space = {"data.train": "sample:train", "model.kind": "ngram", "train.dropout": {"uniform": [0, 0.3]}}
    settings = {"resources.max_concurrent": 1, "confirm.seeds": 0, "registry_name": "broken-gpu"}
    result = run_search(space | settings, trials=3)
    assert [trial.state for trial in result.trials] == ["complete"] * 3
    assert [path.name for path in tmp_path.glob("failed-*")] == ["failed-trial-001"]


@pytest.mark.parametrize("gpu_is_broken", [True, False])
def test_only_a_recipe_that_breaks_sound_gpus_again_and_again_has_failed(tmp_path, gpu_is_broken):
    desk = Desk(stored_search(tmp_path))
    desk.dispatcher._placement.recheck_gpus = lambda node: gpu_is_broken
    for _ in range(RESTARTS + 1):
        job = desk.next_job()
        assert job.run_id == "trial-001"
        assert not desk.send(job, cuda_error=ERROR, node="a")
        desk.dispatcher.on_lost_worker(job.run_id, "The actor died.")
    run = desk.search.runs["trial-001"]
    assert (run.state, ERROR in str(run.error)) == (("running", False) if gpu_is_broken else ("failed", True))


@pytest.mark.parametrize(("gpus", "shares"), [(0, True), (0.5, False)])
def test_features_pass_through_the_storage_only_between_cpus(tmp_path, gpus, shares):
    desk = Desk(stored_search(tmp_path))
    vars(desk.dispatcher._placement).update(gpus=gpus, spans_nodes=True)
    assert desk.next_job().shares_features == shares
