"""One search as a job on two nodes, with the team's server, through the loss of a node and of its driver.

BERTOXIC_TEST_SPACE names a space file to use in place of the tiny one.
"""

import json
import os
import secrets
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import requests
import yaml
from mlflow import MlflowClient

from search.store.storage import Storage
from tests.commands import bertoxic, bertoxic_in_process
from tests.search.execution.waiting import end_without_starting_over, stored_run, wait_for
from tests.services import listening_addresses, ray_nodes

pytestmark = [pytest.mark.system, pytest.mark.long]

PULL = """
import json, mlflow
model = mlflow.pyfunc.load_model("models:/far-away@champion")
print(json.dumps(model.predict(["What an idiot you are."])))
"""


@pytest.fixture
def space(tiny_keys, tmp_path):
    if given := os.environ.get("BERTOXIC_TEST_SPACE"):
        return given
    keys = {
        "train.epochs": 16,
        "train.reports_per_epoch": 1,
        "train.patience": 0,
        "train.learning_rate": {"log_uniform": [3e-3, 6e-3]},
    }
    content = {"budget": {"trials": 3}, "pruner": "none", "confirm": {"seeds": 0}, "space": tiny_keys | keys}
    (tmp_path / "space.yaml").write_text(yaml.safe_dump(content))
    return tmp_path / "space.yaml"


@pytest.fixture
def server(team, monkeypatch):
    for name, value in team.env.items():
        monkeypatch.setenv(name, value)
    return team


@pytest.fixture
def cluster(server, tmp_path):
    """Its nodes have no data, and learn of the tracking server and its password from the submitter."""
    theirs = {name: value for name, value in server.env.items() if name.startswith("AWS_")}
    theirs |= {
        "BERTOXIC_HOME": str(tmp_path / "node-home"),
        "BERTOXIC_DATA_DIR": str(tmp_path / "no-data"),
        "BERTOXIC_CHECKPOINT_SECONDS": "0",
        "HF_HOME": os.environ.get("HF_HOME", str(Path.home() / ".cache" / "huggingface")),
    }
    with ray_nodes(tmp_path / "ray", [{"num_cpus": 0}, {"num_cpus": 1}], theirs) as cluster:
        yield cluster


def test_a_submitted_search_loses_a_node_and_its_driver_and_still_gives_a_champion(
    space, server, cluster, tmp_path, home
):
    folder, mlflow = Storage(server.storage) / "far", MlflowClient(server.url, server.url)
    laptop = cluster.env | {"RAY_API_SERVER_ADDRESS": cluster.dashboard_url, "HOME": str(tmp_path)}
    login = ["--env", "MLFLOW_TRACKING_USERNAME", "--env", "MLFLOW_TRACKING_PASSWORD"]
    submit = ["submit", space, "--name", "far", "--set", "registry_name=far-away", *login]
    resume = ["submit", "--resume", "far", *login]

    def run(number):
        return stored_run(folder, number)

    def status():
        return json.loads(bertoxic_in_process("status", "far", "--json").stdout)

    def driver():
        return psutil.Process(json.loads((folder / "driver.json").read())["process"])

    assert listening_addresses(cluster.processes()) == {"127.0.0.1"}
    # In processes of their own, as Ray remembers this one's token.
    wrong = {"RAY_AUTH_TOKEN": secrets.token_hex(32)}
    assert "refuses this token" in bertoxic("logs", "far", env=laptop | wrong, expect=2).stderr
    assert "needs its token" in bertoxic(*submit, env=laptop | {"RAY_AUTH_TOKEN": ""}, expect=2).stderr
    jobs = f"{cluster.dashboard_url}/api/jobs/"
    token = {"Authorization": f"Bearer {cluster.env['RAY_AUTH_TOKEN']}"}
    assert requests.post(jobs, json={"entrypoint": "true"}).status_code == 401
    assert requests.get(jobs, headers=token).json() == []
    assert "needs shared storage" in bertoxic_in_process(*submit, env=laptop, expect=2).stderr
    bertoxic_in_process("logs", "far", env=laptop, expect=1)  # Returns when the refused job has ended.

    sent = json.loads(bertoxic_in_process(*submit, "--storage", server.storage, "--json", env=laptop).stdout)
    job = requests.get(jobs + sent["job_id"], headers=token).json()
    assert "far" not in job["entrypoint"]
    assert server.env["AWS_SECRET_ACCESS_KEY"] not in json.dumps(job)

    # The only worker dies in the first trial, and another takes its place.
    wait_for(lambda: len(run(1).reports) >= 2, "the first trial's checkpoint")
    cluster.kill_node(1)
    cluster.add_node()
    first = end_without_starting_over(folder, 1)
    assert first.state == "complete"

    wait_for(lambda: run(2).reports, "the second trial")
    driver().kill()
    followed = bertoxic_in_process("logs", "far", env=laptop, expect=1)
    assert "failed" in followed.stderr
    assert "marked dead" in followed.stdout and "Traceback" not in followed.stdout

    bertoxic_in_process(*resume, env=laptop)
    stopped = bertoxic_in_process("stop", "far", "--address", cluster.dashboard_url, env=laptop)
    assert "Stopped far" in stopped.stdout
    assert status()["state"] == "stopped"

    bertoxic_in_process(*resume, env=laptop)
    log = bertoxic_in_process("logs", "far", env=laptop).stdout
    print(log)
    assert "The winner is trial-" in log
    assert run(1) == first

    ended = status()
    assert (ended["state"], ended["model_uri"]) == ("finished", "models:/far-away/1")
    assert ended["trials_done"] == ended["trials_planned"]
    assert ended["best_dev_f1"] >= first.dev_f1
    runs = mlflow.search_runs([mlflow.get_run(ended["run_id"]).info.experiment_id])
    assert {run.info.status for run in runs} == {"FINISHED"}
    assert sum(run.data.tags["kind"] == "trial" for run in runs) == ended["trials_planned"]
    assert len(mlflow.search_model_versions("name = 'far-away'")) == 1

    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    env = {name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "BERTOXIC_"))}
    env |= {"HOME": str(elsewhere), "HF_HOME": str(elsewhere), "BERTOXIC_HOME": str(elsewhere)}
    pulled = subprocess.run(
        [sys.executable, "-c", PULL], env=env, cwd=elsewhere, capture_output=True, text=True
    )
    assert pulled.returncode == 0, pulled.stderr
    assert "idiot" in [span["text"] for span in json.loads(pulled.stdout)[0]["spans"]]
