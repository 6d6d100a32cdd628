"""Which process and which logical GPU each run of a real search gets."""

import os
from collections import Counter
from functools import partial
from types import SimpleNamespace

import pytest
from ray import tune

from bertoxic import BertoxicError
from search import run_search
from search.execution.tune.entry import start
from tests.search.execution.waiting import wait_for

pytestmark = pytest.mark.system
DROPOUT = {"data.train": "sample:train", "train.dropout": {"uniform": [0, 0.3]}}


def sign_and_fail(folder, count, config, corpus):
    (folder / config["run"]).write_text(os.environ["CUDA_VISIBLE_DEVICES"])
    wait_for(lambda: len(list(folder.glob("trial-*"))) == count, "all the trials at once", 60)
    tune.report({"run": config["run"], "error": "Nothing computes here", "traceback": "", "done": True})


def test_trials_spread_over_all_gpus_before_two_share_one(tiny_encoder, tmp_path, monkeypatch):
    found = SimpleNamespace(names=("GPU",) * 3, free_gb=80, problem=None)
    monkeypatch.setenv("RAY_OVERRIDE_RESOURCES", '{"CPU": 6, "GPU": 3}')
    monkeypatch.setattr("search.execution.cluster.gpus.inspect_gpus", lambda: found)
    monkeypatch.setattr("search.execution.tune.tuner.start", partial(sign_and_fail, tmp_path, 4))
    with pytest.raises(BertoxicError, match="Nothing computes here"):
        run_search(DROPOUT | {"model.encoder": tiny_encoder}, trials=4)
    gpus = [path.read_text() for path in sorted(tmp_path.glob("trial-*"))]
    assert sorted(gpus[:3]) == ["0", "1", "2"] and sorted(Counter(gpus).values()) == [1, 1, 2]


def sign_and_start(folder, config, corpus):
    (folder / config["run"]).write_text(str(os.getpid()))
    wanted = 4 if "seed" in config["run"] else 2
    wait_for(lambda: len(list(folder.glob("trial-*"))) >= wanted, "a run beside this one", 90)
    start(config, corpus)


def test_workers_stay_for_the_next_stage(shared_ray, tmp_path, monkeypatch, probe_in_process):
    monkeypatch.setattr("search.execution.tune.tuner.start", partial(sign_and_start, tmp_path))
    settings = {"resources.cpus_per_trial": 1, "confirm.finalists": 2, "confirm.seeds": 1, "pruner": "none"}
    run_search(DROPOUT | settings | {"model.kind": "ngram", "registry_name": "warm-workers"}, trials=2)
    assert sorted(Counter(path.read_text() for path in tmp_path.glob("trial-*")).values()) == [2, 2]
