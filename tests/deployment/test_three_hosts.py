"""The manual's cluster on your own machines, with its own commands."""

import json
import re
import shutil
from pathlib import Path

import pytest

from search.store.storage import Storage
from tests.deployment.hosts import hosts
from tests.search.execution.waiting import stored_run, wait_for

pytestmark = [pytest.mark.system, pytest.mark.long]

MANUAL = (Path(__file__).parents[2] / "docs" / "how-to" / "cluster.md").read_text()
SPACE = {
    "budget": {"trials": 2},
    "confirm": {"seeds": 0},
    "pruner": "none",
    "space": {
        "data.train": "sample:train",
        "model.kind": "ngram",
        "ngram.min_steps": 2000,
        "ngram.batch_size": 8,
        "train.dropout": {"uniform": [0.1, 0.3]},
    },
}
# Ray would take a minute to give up on a silent node.
HASTE = {"initial_delay_ms": 1000, "period_ms": 500, "timeout_ms": 2000, "failure_threshold": 3}


def test_a_search_outlasts_the_loss_of_its_workers_and_another_host_pulls_its_champion(
    tmp_path, blank_database
):
    start_head, join = re.findall(r"^ray start .*", MANUAL, re.MULTILINE)
    join, folder = join.replace("HEAD", "head") + " --num-cpus=1", Storage(str(tmp_path / "shared" / "far"))
    with hosts(tmp_path, "head", "one", "two") as (head, one, two):
        for host in (head, one, two):
            host.env |= {"BERTOXIC_STORAGE": str(tmp_path / "shared"), "BERTOXIC_CHECKPOINT_SECONDS": "0"}
        head.env |= {f"RAY_health_check_{name}": str(value) for name, value in HASTE.items()}
        head.env |= {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_ENABLE_AI_GATEWAY": "false"}
        shutil.copy(blank_database, head.home)
        serve = f"mlflow server --backend-store-uri sqlite:///mlflow.db --host {head.address} --workers 1"
        head.start(serve, "mlflow.log")
        server = head.env["MLFLOW_TRACKING_URI"] = f"http://{head.address}:5000"

        head.run(f"echo '{{}}' > ray_bootstrap_config.yaml; ray get-auth-token --generate; {start_head}")
        for worker in (one, two):
            shutil.copytree(head.home / ".ray", worker.home / ".ray")
            worker.run(join)
        wait_for(lambda: "startup complete" in (head.home / "mlflow.log").read_text(), "MLflow")
        (head.home / "space.yaml").write_text(json.dumps(SPACE))
        head.run("bertoxic submit space.yaml --name far")

        wait_for(lambda: stored_run(folder, 1).reports and stored_run(folder, 2).reports, "both trials")
        head.run("ip link set to-one down; ip link set to-two down")
        assert not stored_run(folder, 2).ended or not stored_run(folder, 1).ended
        log = head.start("bertoxic logs far", "job.log")
        wait_for(lambda: head.run("ray list nodes").count(" DEAD ") == 2, "Ray to miss both", 60)
        head.run("ip link set to-one up")
        # Ray ends a node that it has given up, so the manual says to start it again.
        wait_for(lambda: {"name": "raylet", "status": "sleeping"} not in one.process_names(), "its end", 100)
        one.run(join)

        assert log.wait(150) == 0, (head.home / "job.log").read_text()
        assert [stored_run(folder, number).state for number in (1, 2)] == ["complete"] * 2
        head.run("ip link set to-two up")
        pull = f"MLFLOW_TRACKING_URI={server} BERTOXIC_STORAGE= bertoxic predict 'What an idiot you are.'"
        assert "[[idiot]]" in two.run(pull)
