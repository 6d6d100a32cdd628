import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
import requests

from tests.deployment.listening import child_processes, listening_addresses
from tests.services import ray_nodes

pytestmark = pytest.mark.system

JOB = """
import json, os, pathlib, ray

@ray.remote(num_gpus=1)
def where():
    return [ray.get_runtime_context().get_node_id(), os.environ["GREETING"]]

ray.init()
answer = ray.get(where.remote())
# Still there, although another node has unpacked the same working folder.
assert pathlib.Path("job.py").exists()
print("ANSWER", json.dumps(answer))
"""


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    before = child_processes()
    nodes = [{"num_cpus": 0}, {"num_cpus": 1, "num_gpus": 1}]
    with ray_nodes(tmp_path_factory.mktemp("ray"), nodes, env={"GREETING": "hello"}) as cluster:
        yield cluster, before
        processes = child_processes() - before
    assert not processes & child_processes()


@pytest.fixture
def cluster(started):
    return started[0]


def submit(cluster, folder, env):
    (folder / "job.py").write_text(JOB)
    command = [Path(sys.executable).with_name("ray"), "job", "submit", "--address", cluster.dashboard_url]
    command += ["--working-dir", folder, "--", "python", "job.py"]
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("RAY_AUTH")}
    env = inherited | {"HOME": str(folder)} | env
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=240)


def answer(done):
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout.split("ANSWER ")[1].splitlines()[0])


def ask(cluster, path):
    headers = {"Authorization": f"Bearer {cluster.env['RAY_AUTH_TOKEN']}"}
    return requests.get(cluster.dashboard_url + path, headers=headers).json()


def node_states(cluster):
    return {
        node["node_id"]: node["state"] for node in ask(cluster, "/api/v0/nodes")["data"]["result"]["result"]
    }


def test_a_job_without_the_token_is_refused(cluster, tmp_path):
    jobs = len(ask(cluster, "/api/jobs/"))
    done = submit(cluster, tmp_path, {})
    assert done.returncode != 0
    assert "token" in done.stderr.lower()
    assert requests.post(f"{cluster.dashboard_url}/api/jobs/", json={"entrypoint": "true"}).status_code == 401
    assert len(ask(cluster, "/api/jobs/")) == jobs


def test_a_job_runs_on_the_worker_and_then_on_its_replacement(cluster, tmp_path):
    assert answer(submit(cluster, tmp_path, cluster.env)) == [cluster.node_ids[1], "hello"]

    cluster.kill_node(1)
    replacement = cluster.add_node(num_gpus=1)
    deadline = time.monotonic() + 120
    while node_states(cluster)[cluster.node_ids[1]] != "DEAD":
        assert time.monotonic() < deadline, "Ray never noticed the dead node"
        time.sleep(0.5)
    assert answer(submit(cluster, tmp_path, cluster.env)) == [cluster.node_ids[replacement], "hello"]


def test_every_port_is_on_loopback(started):
    assert listening_addresses(child_processes() - started[1]) == {"127.0.0.1"}
