import json
import socket
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from bertoxic.core.errors import BertoxicError
from bertoxic.training.data_plan import DataPlan
from search.cli import app
from search.cli.commands.jobs import _await_start
from search.execution.cluster.orders import Order, Resume, Start, shared_addresses
from search.space.space import Space
from search.store import tags
from search.store.connection import connect, experiment_id
from search.store.search import Search, SearchRecord
from search.store.storage import Storage

HOLD_LEASE = """
import sys, time
from search.store.lease import Lease
from search.store.storage import Storage
with Lease(Storage(sys.argv[1]), "here"):
    print(flush=True)
    time.sleep(600)
"""


@pytest.fixture(autouse=True)
def no_cluster(monkeypatch):
    """The default address is a port of this test's own, on which nothing listens."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("RAY_API_SERVER_ADDRESS", f"http://127.0.0.1:{closed.getsockname()[1]}")
        yield


def run(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["submit"], "either a SPACE"),
        (["submit", "quick", "--resume", "a"], "either a SPACE"),
        (["submit", "--resume", "a", "--set", "seed=1"], "keeps its name and space"),
        (["submit", "--resume", "a", "--time", "5"], "with its unit"),
        (["submit", "quick", "--name", "a; reboot"], "cannot be a search name"),
        (["submit", "quick", "--set", "train.epoch=1"], "train.epochs"),
        (["submit", "quick", "--storage", "here"], "all of its path"),
        (["submit", "quick", "--env", "SECRET=hunter2"], r"Export SECRET\.$"),
        (["submit", "quick", "--address", "auto"], "names the Jobs API"),
        (["submit", "quick"], "Jobs API at .* cannot be used"),
        (["logs", "a"], "Jobs API at .* cannot be used"),
        (["stop", "a"], "No search 'a' runs on this machine"),
        (["status", "a' OR ''='"], "knows no search"),
    ],
)
def test_a_mistake_gets_one_message(arguments, cause):
    with pytest.raises(BertoxicError, match=cause):
        run(*arguments)


def test_a_refusal_is_reported_only_when_its_job_has_ended():
    log = iter(["Error: it needs shared storage.", "Ray shuts down."])
    with pytest.raises(BertoxicError, match="On the cluster: it needs shared storage"):
        _await_start(SimpleNamespace(follow=lambda job_id: log), "job")
    assert not list(log)


def test_an_order_carries_the_data(tmp_path):
    space = Space.load({"space": {"data.train": "sample:train", "model.kind": "ngram"}})
    start = Start(
        space=space.content,
        inputs=DataPlan.make(space.base.data, space.possible, None, None).inputs,
        earlier_name=None,
    )
    for task in (start, Resume(trials=5, time_budget=None)):
        order = Order(name="a", task=task, storage=None, defaults={})
        order.write(tmp_path)
        assert Order.read(tmp_path) == order


def test_only_shared_addresses_travel_and_no_login(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "https://ann:p@ss@mlflow.example.com/team")
    monkeypatch.setenv("BERTOXIC_STORAGE", "/home/ann/searches")
    assert shared_addresses() == {"MLFLOW_TRACKING_URI": "https://mlflow.example.com/team"}


def test_status_tells_a_silent_driver_from_a_live_one():
    client = connect()
    cases = {
        "running": (5, None),
        "lost": (500, None),
        "stopped": (500, "KILLED"),
        "finished": (9, "FINISHED"),
    }
    for state, (silence, ending) in cases.items():
        name = f"is-{state}"
        marks = {
            tags.SEARCH_TAG: name,
            tags.KIND_TAG: "search",
            tags.PLANNED_TRIALS_TAG: "8",
            tags.HEARTBEAT_TAG: str(round(time.time() - silence)),
        }
        experiment = experiment_id(client, tags.experiment_name(name))
        parent = client.create_run(experiment, tags=marks).info.run_id
        client.create_run(experiment, tags=marks | {tags.KIND_TAG: "trial"})
        client.log_metric(parent, "trials_done", 3)
        client.log_metric(parent, "best_dev_span_f1", 0.625)
        if ending:
            client.set_terminated(parent, ending)

    listed = [
        entry for entry in json.loads(run("status", "--json").stdout) if entry["name"].startswith("is-")
    ]
    assert [entry["state"] for entry in listed] == list(reversed(cases))
    shown = run("status", "is-lost")
    assert shown.stdout.splitlines()[1].split()[:5] == ["is-lost", "lost", "searching", "3/8", "0.6250"]
    assert "bertoxic resume is-lost" in shown.stderr
    client.set_tag(parent, tags.SEARCH_TAG, "multilingual-" * 4)
    assert f"\n{'multilingual-' * 4} " in run("status").stdout


def test_stop_ends_the_driver_on_this_machine():
    folder = Storage.root() / "here"
    Search(folder, SearchRecord(name="here", space={}, run_id="", created=0)).save()
    with subprocess.Popen([sys.executable, "-c", HOLD_LEASE, folder.uri], stdout=subprocess.PIPE) as driver:
        try:
            driver.stdout.readline()
            assert "Stopped here" in run("stop", "here").stdout
            assert driver.wait(timeout=10) == -15
        finally:
            driver.kill()
    with pytest.raises(BertoxicError, match="No search 'here' runs on this machine"):
        run("stop", "here")
