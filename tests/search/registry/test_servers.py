"""The registry behind real servers, and the champion as one."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Barrier

import psutil
import pytest
import requests

from search import registry
from search.registry.gate.ledger import open_ledger
from search.registry.gate.steps import Step
from search.registry.serving.lookup import look_up
from search.store.connection import connect, tracking_uri
from tests.commands import bertoxic_in_process
from tests.services import plain_server

pytestmark = pytest.mark.system


@pytest.fixture
def check_sharing(name, add_version, home, tmp_path, capsys, monkeypatch, probe_in_process):
    def check(server):
        for variable, value in server.env.items():
            monkeypatch.setenv(variable, value)
        assert_one_racer_gets_each_step()
        registry.promote(name, add_version(0.5, key="first"))
        assert add_version(0.5, key="first") == 1
        assert not capsys.readouterr().out
        other_host = {"BERTOXIC_HOME": str(tmp_path / "other")}
        done = bertoxic_in_process("models", "promote", name, add_version(0.6), "--json", env=other_host)
        decision = json.loads(done.stdout)
        assert (decision["promoted"], decision["evidence"]["judged_on"]) == (True, "holdout posts")
        assert registry.rollback(name).version == 1
        assert registry.load_detector(name).predict(["What an idiot you are."])[0].spans
        assert len(list(home.glob("cache/models/*/MLmodel"))) == 1
        assert look_up(name) == next(home.glob("cache/models/*/artifacts/detector"))
        assert look_up(f"models:/{name}/2") is look_up(f"models:/{name}@nobody") is None

    return check


def assert_one_racer_gets_each_step():
    racers = 6
    start = Barrier(racers)

    def race(racer):
        start.wait()
        ledger = open_ledger(client, "raced")
        claims = [ledger.claim(Step(number, "rejected", None, str(racer), {}, {})) for number in range(1, 11)]
        return ledger.run_id, claims

    client = connect()
    with ThreadPoolExecutor(racers) as pool:
        run_ids, claims = zip(*pool.map(race, range(racers)), strict=True)
    assert len(set(run_ids)) == 1
    assert [sum(turn) for turn in zip(*claims, strict=True)] == [1] * 10


def test_hosts_share_a_registry_through_a_plain_server(
    check_sharing, name, detector_folder, splits, blank_database, tmp_path, monkeypatch
):
    with plain_server(tmp_path / "server", blank_database) as server:
        check_sharing(server)

        # A third host tracks its runs itself, and uses only the server's registry.
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{shutil.copy(blank_database, tmp_path)}")
        monkeypatch.setenv("MLFLOW_REGISTRY_URI", server.url)
        run_id = connect().create_run("0").info.run_id
        version = registry.register(detector_folder, name, run_id=run_id, splits=splits)
        assert registry.promote(name, version, force_reason="To try it.").promoted
        assert registry.history(name)[-1].version == version == 3
        assert registry.load_detector(name).predict(["What an idiot you are."])[0].spans
        assert connect().get_experiment_by_name("bertoxic-registry") is None


def test_hosts_share_a_registry_through_the_teams_server(check_sharing, team):
    check_sharing(team)


def test_mlflow_serves_the_champion(name, add_version, tmp_path, probe_in_process):
    decision = registry.promote(name, add_version(0.5))
    assert decision.promoted, decision.reason
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "mlflow", "models", "serve", "-m", f"models:/{name}@champion"]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    serving = psutil.Popen(
        [*command, "--env-manager", "local", "--port", str(port)],
        cwd=tmp_path,
        env=os.environ | {"MLFLOW_TRACKING_URI": tracking_uri(), "PATH": path},
        stdin=subprocess.DEVNULL,
    )
    try:
        deadline = time.monotonic() + 240
        while not _answers(f"http://127.0.0.1:{port}/ping"):
            assert serving.poll() is None and time.monotonic() < deadline
            time.sleep(0.5)
        url, texts = f"http://127.0.0.1:{port}/invocations", ["What an idiot you are.", "", "123"]
        posts = [post.to_dict() for post in registry.load_detector(name).predict(texts)]
        for body in forms_of(texts):
            expected = [({"id": n} if "'id'" in str(body) else {}) | post for n, post in enumerate(posts)]
            masked = requests.post(url, json=body | {"params": {"mask": True}}, timeout=60).json()
            assert masked["predictions"][0]["text"] == "What an ***** you are."
            assert requests.post(url, json=body, timeout=60).json() == {"predictions": expected}
            strict = requests.post(url, json=body | {"params": {"threshold": 1}}, timeout=60).json()
            assert strict == {"predictions": [post | {"spans": []} for post in expected]}
        as_csv = {"Content-Type": "text/csv"}
        table = "id,text\n1,None\n2,NA\n3,007\n4,\n"
        answers = requests.post(url, table, headers=as_csv, timeout=60).json()["predictions"]
        assert [post["text"] for post in answers] == ["None", "NA", "007", ""]
        assert requests.post(url, "id,text\n1,a,b\n", headers=as_csv, timeout=60).status_code == 400
        for body in forms_of(["You idiot", None])[:3]:
            assert requests.post(url, json=body, timeout=60).json()["predictions"][1]["spans"] == []
        for wrong in (3, ["secret"], "a" * 1_000_001):
            for body in forms_of(["secret", wrong])[:3]:
                refusal = requests.post(url, json=body, timeout=60)
                assert refusal.status_code == 400
                assert "number 2" in refusal.text and "secret" not in refusal.text
        for body in ['{"inputs": ["secret"', '["secret"]', '{"dataframe_split": ["secret"]}']:
            refusal = requests.post(url, body, headers={"Content-Type": "application/json"}, timeout=60)
            assert refusal.status_code == 400 and "secret" not in refusal.text
    finally:
        with suppress(psutil.NoSuchProcess):
            for process in [*serving.children(recursive=True), serving]:
                process.kill()
        serving.wait()


def forms_of(texts):
    rows = [[number, text] for number, text in enumerate(texts)]
    return [
        {"inputs": texts},
        {"dataframe_split": {"columns": ["id", "text"], "data": rows}},
        {"dataframe_records": [{"id": number, "text": text} for number, text in rows]},
        {
            "dataframe_split": {
                "columns": [0],
                "index": list(range(len(texts))),
                "data": [[text] for text in texts],
            }
        },
        {"inputs": {"text": texts}},
        {"instances": texts},
    ]


def _answers(url):
    try:
        return requests.get(url, timeout=5).ok
    except requests.ConnectionError:
        return False
