"""Which MLflow is used, and what is said when it cannot be."""

import shutil
import socket
import sqlite3
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from unittest.mock import MagicMock

import pytest
from mlflow import MlflowClient

from bertoxic.core.errors import BertoxicError
from search import registry
from search.execution.cluster.orders import shared_addresses
from search.registry.gate.ledger import open_ledger
from search.store import connection
from search.store.connection import connect, experiment_id, is_server
from tests.commands import bertoxic_in_process


def test_the_registry_is_where_its_variable_says(ready_home, blank_database, tmp_path, monkeypatch):
    uri = f"sqlite:///{shutil.copy(blank_database, tmp_path)}"
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", uri)
    open_ledger(connect(), "m")
    assert registry.versions("m") == []
    assert [model.name for model in MlflowClient(uri, uri).search_registered_models()] == ["m"]
    with pytest.raises(BertoxicError, match=f"No model 'other' is registered in {uri}"):
        registry.versions("other")
    monkeypatch.delenv("MLFLOW_REGISTRY_URI")
    assert connect().search_registered_models() == []


@pytest.mark.parametrize("uri", ["databricks", "databricks://profile"])
def test_databricks_is_remote(home, monkeypatch, uri):
    """Its SDK would look for logins on the network, so the client is a stand-in and no socket opens."""
    client = MagicMock(tracking_uri=uri)
    client.get_experiment_by_name.return_value = None
    monkeypatch.setattr(connection, "MlflowClient", lambda *addresses: client)
    monkeypatch.setattr(connection, "_client", connection._client.__wrapped__)
    monkeypatch.setattr("mlflow.set_tracking_uri", lambda uri: None)
    monkeypatch.setattr(socket, "socket", lambda *kind, **options: pytest.fail("A socket was opened."))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", "databricks-uc")
    experiment_id(connect(), "e")
    client.create_experiment.assert_called_once_with("e", None, None)
    assert is_server() and not home.exists()
    assert shared_addresses() == {"MLFLOW_TRACKING_URI": uri, "MLFLOW_REGISTRY_URI": "databricks-uc"}


def test_a_locked_database_is_one_line_and_works_once_it_is_free(ready_home, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{ready_home / 'mlflow.db'}?timeout=0.1")
    with closing(sqlite3.connect(ready_home / "mlflow.db")) as browser:
        browser.execute("BEGIN EXCLUSIVE")
        (line,) = bertoxic_in_process("status", expect=2).stderr.splitlines()
    assert "mlflow.db" in line and "is locked. Close the program" in line
    assert "knows no search" in bertoxic_in_process("status").stderr


def test_the_printed_address_leads_to_the_home_whatever_its_path_holds(blank_database, tmp_path, monkeypatch):
    (home := tmp_path / "100%41?x").mkdir()
    shutil.copy(blank_database, home)
    monkeypatch.setenv("BERTOXIC_HOME", str(home))
    uri = bertoxic_in_process("tracking-uri").stdout.strip()
    experiment = experiment_id(connect(), "mine")
    assert MlflowClient(uri).get_experiment(experiment).name == "mine"
    assert list(tmp_path.iterdir()) == [home]


def test_an_mlflow_2_server_is_refused_at_the_start(home, monkeypatch):
    class Old(BaseHTTPRequestHandler):
        """It has the routes of runs and of the registry, and a page of HTML for those of logged models."""

        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if "logged-models" in self.path:
                self.send_error(404)
                return
            missing = "registered-models" in self.path or "get-by-name" in self.path
            self.send_response(404 if missing else 200)
            self.end_headers()
            self.wfile.write(b'{"error_code": "RESOURCE_DOES_NOT_EXIST"}' if missing else b"{}")

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Old) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{server.server_port}")
        try:
            assert "runs MLflow 2" in bertoxic_in_process("search", "quick", expect=2).stderr
        finally:
            server.shutdown()
