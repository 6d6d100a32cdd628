"""Two CPU workers stand in for two GPUs. Without a dashboard, as here, Ray Train's own cleaner is blind."""

import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import psutil
import pytest
import ray
import torch
import yaml
from safetensors.torch import load_file

from bertoxic import Recipe
from bertoxic.training import parallel
from bertoxic.training.data_plan import corpus_for
from search.execution.task import Task, Workers
from search.execution.tune.data_parallel import train_together
from search.execution.tune.trainable import fetch, run_task, ship
from search.store.storage import Storage
from tests.search.execution.waiting import end_without_starting_over, stored_run, wait_for

pytestmark = [pytest.mark.system, pytest.mark.long]

TWO = Workers(2, {"CPU": 1})


@pytest.fixture(autouse=True)
def _two_free_cpus(shared_ray):
    if ray.cluster_resources()["CPU"] < 2:
        pytest.skip("needs two CPUs")
    wait_for(all_free, "the workers of earlier tests")


def all_free():
    return ray.available_resources().get("CPU") == ray.cluster_resources()["CPU"]


def test_two_workers_learn_what_one_does_and_let_go_when_their_run_is_over(tiny_keys, tmp_path):
    # The workers would draw different dropout masks, as they should.
    recipe = Recipe.from_keys(tiny_keys | {"train.epochs": 1, "train.threads": 1, "train.dropout": 0})
    corpus, over = ship(corpus_for(recipe)), tmp_path / "over"

    def train(name, workers, on_report):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("CUDA_VISIBLE_DEVICES", "0")
            run_task(
                Task(recipe, "cpu", workers, name, Storage(str(tmp_path)), None, 60),
                partial(fetch, corpus),
                on_report,
            )
            assert os.environ["CUDA_VISIBLE_DEVICES"] == ""

    def train_and_linger(on_report):
        train("two", TWO, on_report)
        on_report(None)
        time.sleep(3600)

    def on_report(report):
        if report:
            together.append(report)
            return
        # As Tune does with a pruned trial, for whose process it has no use yet.
        assert not all_free()
        over.touch()
        wait_for(all_free, "the workers to be freed", 60)
        raise SystemExit

    alone, together = [], []
    train("one", Workers(1, {}), alone.append)
    with pytest.raises(SystemExit):
        train_together(TWO, train_and_linger, on_report, over.exists)

    assert [report.step for report in together] == [report.step for report in alone]
    assert [report.loss for report in together] == pytest.approx([report.loss for report in alone], rel=1e-4)
    assert alone[-1].loss < 0.8 * alone[0].loss
    (one,), (two,) = ((tmp_path / "models" / name).rglob("heads.safetensors") for name in ("one", "two"))
    torch.testing.assert_close(load_file(two), load_file(one), rtol=0, atol=1e-4)


def test_an_error_on_one_worker_ends_the_wait_of_the_other():
    def train(on_report):
        if parallel.rank() == 1:
            return {"error": "only here"}
        return {"outcome": parallel.add_up(torch.zeros(()), [])}

    assert train_together(TWO, train, print, lambda: False) == {"error": "only here"}
    wait_for(all_free, "the workers to be freed", 60)


def test_a_search_outlives_a_worker_and_frees_those_of_a_pruned_trial_and_of_a_dead_driver(
    tiny_keys, tmp_path, ready_home
):
    keys = {"train.epochs": 16, "train.patience": 0, "train.learning_rate": {"choice": [5e-3, 1e-9, 2e-9]}}
    space = {
        "resources": {"max_concurrent": 1},
        "space": tiny_keys | keys,
        "start_with": [{"train.learning_rate": 5e-3}],
    }
    (tmp_path / "space.yaml").write_text(yaml.safe_dump(space))
    command = [sys.executable, Path(__file__).with_name("two_worker_search.py"), "search", "space.yaml"]
    command += ["--name", "pair", "--address", ray.get_runtime_context().gcs_address]
    driver = subprocess.Popen(command, cwd=tmp_path, env=os.environ | {"BERTOXIC_CHECKPOINT_SECONDS": "0"})

    folder = Storage.root() / "pair"

    def run(number):
        assert driver.poll() is None
        return stored_run(folder, number)

    def workers():
        actors = ray._private.state.actors().values()
        return [
            actor["Pid"]
            for actor in actors
            if actor["ActorClassName"] == "RayTrainWorker" and actor["State"] == "ALIVE"
        ]

    def groups():
        return [group for group in ray.util.placement_group_table().values() if group["state"] != "REMOVED"]

    try:
        wait_for(lambda: len(run(1).reports) >= 4, "some checkpoints")
        first_pair = workers()
        assert len(first_pair) == 2
        psutil.Process(first_pair[1]).kill()
        first = end_without_starting_over(folder, 1)
        assert (first.state, len(first.reports)) == ("complete", 16)
        assert first.dev_f1 > 0.5

        wait_for(lambda: run(2).ended, "the second trial")
        pruned_pair = set(workers())
        assert run(2).state == "pruned"
        wait_for(lambda: len(set(workers()) - pruned_pair) == 2, "the third trial's workers")
        assert len(workers()) == 2
        assert len(groups()) == 2  # The third trial's own, and that of its workers.
    finally:
        driver.kill()
        driver.wait()
    wait_for(lambda: all_free() and not workers() and not groups(), "the workers to be freed", 60)
