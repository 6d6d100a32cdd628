"""Ray's own autoscaler, starting its workers on this machine. Their GPUs are logical: nothing computes."""

import json
import os
import socket
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import yaml
from ray.autoscaler._private.fake_multi_node.node_provider import FAKE_HEAD_NODE_ID, FAKE_HEAD_NODE_TYPE

from tests.services import ray_nodes

pytestmark = pytest.mark.system

COMMANDS = ["initialization", "setup", "head_setup", "worker_setup", "head_start_ray", "worker_start_ray"]


@pytest.fixture(scope="module")
def seen(tiny_encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("autoscaling")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    worker = {"CPU": 3, "GPU": 1, "GPU_GB": 80, "object_store_memory": 10**8}
    cluster_file = {
        "cluster_name": "test",
        "max_workers": 2,
        "provider": {
            # The type fake_multinode needs a file that Ray's wheel leaves out.
            "type": "external",
            "module": "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider",
            "gcs_address": f"127.0.0.1:{port}",
            "launch_multiple": True,
            "use_node_id_as_ip": True,
            "disable_node_updaters": True,
            "disable_launch_config_check": True,
        },
        "auth": {},
        "file_mounts": {},
        "cluster_synced_files": [],
        **{f"{kind}_commands": [] for kind in COMMANDS},
        "head_node_type": FAKE_HEAD_NODE_TYPE,
        "available_node_types": {
            FAKE_HEAD_NODE_TYPE: {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
            "gpu": {"resources": worker, "node_config": {}, "max_workers": 5},
        },
    }
    (folder / "cluster.yaml").write_text(yaml.safe_dump(cluster_file))
    head = {"num_cpus": 0, "gcs_server_port": port, "autoscaling_config": str(folder / "cluster.yaml")}
    env = {
        "RAY_FAKE_CLUSTER": "1",
        "AUTOSCALER_UPDATE_INTERVAL_S": "1",
        "RAY_enable_autoscaler_v2": "1",
        "RAY_CLOUD_INSTANCE_ID": FAKE_HEAD_NODE_ID,
        "RAY_OVERRIDE_NODE_ID_FOR_TESTING": FAKE_HEAD_NODE_ID,
    }
    with ray_nodes(folder / "ray", [head], env) as cluster:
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


def test_waiting_trials_start_the_gpu_workers_and_share_their_cards(seen):
    assert (seen["nodes_at_first"], seen["gpus"]) == (1, 0.3333)
    trials_per_card = Counter(map(tuple, seen["cards"]))
    assert list(trials_per_card.values()) == [3, 3]
    assert {card for _, card in trials_per_card} == {"0"}
    assert seen["slots_when_grown"] == 6


def test_trials_keep_off_a_node_whose_card_torch_cannot_use(seen):
    assert seen["cards_if_one_is_old"] == [[seen["good_node"], "0"]] * 3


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
