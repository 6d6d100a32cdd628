"""One search loses its raylet, and is finished in a copy of its home, which then moves."""

import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest
import requests

from bertoxic.core.errors import BertoxicError
from search import registry, resume_search, run_search
from search.common.scratch import MARK
from search.registry.names import EXPERIMENT
from search.store.connection import connect, tracking_uri
from tests.search.faults.drivers import SMALL, driving, stored, under_way
from tests.search.searches import RATES, assert_mirrored, mlflow_runs, write_space
from tests.search.store.test_homes import ODD

pytestmark = pytest.mark.system

PLAIN_MLFLOW = """
import sys, mlflow
mlflow.set_tracking_uri(sys.argv[1])
print(mlflow.pyfunc.load_model("models:/bertoxic@champion").predict(["You idiot."])[0]["text"])
"""


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def collect_garbage(experiment):
    from mlflow.cli import gc

    connect().delete_experiment(connect().get_experiment_by_name(experiment).experiment_id)
    gc.main(["--backend-store-uri", tracking_uri(), "--tracking-uri", tracking_uri()], standalone_mode=False)
    assert connect().get_experiment_by_name(experiment) is None


def assert_the_ui_shows_files(run_id):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with driving("ui", "--port", port) as ui:
        ui.wait_until(lambda: is_listening(port))
        # A page's first requests come at once.
        search = partial(requests.post, json={"experiment_ids": ["0"]}, timeout=120)
        with ThreadPoolExecutor(8) as pool:
            assert all(pool.map(search, [f"http://127.0.0.1:{port}/ajax-api/2.0/mlflow/runs/search"] * 8))
        assistant = f"http://127.0.0.1:{port}/ajax-api/3.0/mlflow/assistant"
        for method, path in [("GET", "config"), ("PUT", "config"), ("POST", "message")]:
            assert requests.request(method, f"{assistant}/{path}", json={}, timeout=120).status_code == 404
        for page in (
            f"get-artifact?run_uuid={run_id}&path=space.yaml",
            "model-versions/get-artifact?name=bertoxic&version=1&path=MLmodel",
        ):
            answer = requests.get(f"http://127.0.0.1:{port}/{page}", timeout=120)
            assert answer.ok, answer.text


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_a_search_outlasts_its_ray_its_home_and_its_runs(
    ready_home, tiny_keys, tmp_path, monkeypatch, probe_in_process
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "")  # `mlflow gc` exports its own.
    (temporary := tmp_path / ("as-long-as-on-slurm-" * 6)).mkdir()
    keys = tiny_keys | RATES | {"train.epochs": 8, "train.patience": 0}
    space = write_space(tmp_path, keys, **SMALL, budget={"trials": 2}, pruner="none", keep=1)
    folder = ready_home / "searches" / "s"

    with driving("search", space, "--name", "s", env={"TMPDIR": str(temporary)}) as driver:
        driver.wait_until(under_way(folder, "trial-002"))
        (raylet,) = (child for child in driver.process.children() if child.name() == "raylet")
        rays_folder = Path(raylet.environ()[MARK])
        driver.note_descendants()
        raylet.kill()
        said = driver.ends_with(2)
        assert not driver.survivors()
    assert "Ray has died" in said.splitlines()[-1] and "bertoxic resume s" in said.splitlines()[-1]
    assert "raylet" not in said
    parent, nested = mlflow_runs(stored(folder))
    assert [run.info.status for run in (parent, nested["trial-002"])] == ["FAILED", "KILLED"]
    assert not rays_folder.exists() and not list(temporary.glob("bertoxic*"))

    before = contents(ready_home)
    copy = shutil.copytree(ready_home, tmp_path / f"copy {ODD}")
    monkeypatch.setenv("BERTOXIC_HOME", str(copy))
    assert resume_search("s").promoted
    assert contents(ready_home) == before

    moved = copy.rename(tmp_path / f"moved {ODD}")
    monkeypatch.setenv("BERTOXIC_HOME", str(moved))
    assert_mirrored(search := stored(moved / "searches" / "s"))
    assert_the_ui_shows_files(search.record.run_id)
    loaded = subprocess.run(
        [sys.executable, "-c", PLAIN_MLFLOW, tracking_uri()], capture_output=True, text=True
    )
    assert loaded.stdout == "You idiot.\n", loaded.stderr

    collect_garbage("bertoxic/s")
    result = resume_search("s")
    assert (result.model_uri, result.promoted) == ("models:/bertoxic/1", True)
    assert len(registry.versions("bertoxic")) == len(registry.history("bertoxic")) == 1
    assert_mirrored(stored(moved / "searches" / "s"))
    assert not copy.exists()

    connect().delete_experiment(connect().get_experiment_by_name(EXPERIMENT).experiment_id)
    for refused in (lambda: run_search(space, name="t"), lambda: resume_search("s", trials=3)):
        with pytest.raises(BertoxicError, match=f"'{EXPERIMENT}' is deleted.*mlflow experiments restore"):
            refused()
    assert not (moved / "searches" / "t").exists() and stored(moved / "searches" / "s").record.is_finished
