"""Ray's own autoscaler, starting its workers on this machine. Their GPUs are logical: nothing computes."""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.search.execution.autoscaling import idle_cluster

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def seen(tiny_encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("autoscaling")
    with idle_cluster(folder, {"CPU": 3, "GPU": 1, "GPU_GB": 80}) as cluster:
        done = subprocess.run(
            [sys.executable, Path(__file__).with_name("placing.py"), tiny_encoder, folder / "shared"],
            env=os.environ | cluster.env | {"RAY_ADDRESS": cluster.address},
            cwd=folder,
            capture_output=True,
            text=True,
            timeout=600,
        )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_waiting_trials_start_the_gpu_workers_and_share_their_gpus(seen):
    assert (seen["nodes_at_first"], seen["gpus"]) == (1, 0.3333)
    trials_per_gpu = Counter(map(tuple, seen["taken"]))
    assert list(trials_per_gpu.values()) == [3, 3]
    assert {gpu for _, gpu in trials_per_gpu} == {"0"}
    assert seen["slots_when_grown"] == 6


def test_trials_keep_off_a_node_whose_gpu_torch_cannot_use(seen):
    assert seen["gpus_if_one_is_old"] == [[seen["good_node"], "0"]] * 3


def test_a_node_takes_over_the_features_that_another_has_encoded(seen):
    first, second = seen["heads"]
    assert first["node"] != second["node"]
    assert first["encoded"] > 0 == second["encoded"]
    assert first["shards"] == second["shards"] != []
    assert first["f1"] == second["f1"]


def test_only_a_demand_beyond_the_largest_cluster_is_refused(seen):
    assert seen["two_gpus"] == 1
    assert "room for 2 at most" in seen["three_gpus"]


def test_workers_must_share_the_storage_and_the_encoder(seen):
    assert "needs shared storage" in seen["home_storage"]
    assert seen["shared_storage"] is None
    assert "does not see the files" in seen["own_storage"]
    assert "does not see the encoder's folder own." in seen["own_encoder"]
