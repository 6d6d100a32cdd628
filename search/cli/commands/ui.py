"""MLflow's own UI, on loopback, with the few processes that one user needs."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from urllib.parse import quote, urlencode

import psutil
import requests

from bertoxic.core.errors import BertoxicError
from bertoxic.core.settings import home
from search.cli.output.console import notice, say
from search.store.connection import connect, is_remote, is_server, registry_uri, shown_uri, tracking_uri
from search.store.tags import EXPERIMENT_PREFIX
from search.tracking.views import TRIALS_FILTER, VIEW_KEY, VIEW_TAG


def serve_ui(port: int) -> None:
    page = _newest_search_page()
    if is_server():
        is_page = tracking_uri().startswith("http")
        say(f"The UI is at {shown_uri().rstrip('/')}{page}" if is_page else "The UI is in your workspace.")
        return
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        raise BertoxicError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. Give another --port."
        ) from None
    notice("Starting the MLflow UI.")
    listening = ["--host", "127.0.0.1", "--port", str(port)]
    command = [sys.executable, "-m", "mlflow", "server", *listening, "--workers", "1"]
    settings = {"MLFLOW_BACKEND_STORE_URI": tracking_uri(), "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    if not is_remote(registry_uri()):
        settings["MLFLOW_REGISTRY_STORE_URI"] = registry_uri()
    with tempfile.TemporaryFile("w+") as log:
        server = subprocess.Popen(command, cwd=home(), env=os.environ | settings, stdout=log, stderr=log)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            while server.poll() is None and not _answers(port):
                time.sleep(0.5)
            if server.poll() is None:
                say(f"The UI is at http://127.0.0.1:{port}{page}  (Ctrl-C ends it)")
            server.wait()
        except KeyboardInterrupt:
            return
        finally:
            _end(server.pid)
        log.seek(0)
        raise BertoxicError(f"The MLflow UI ended: {' '.join(log.read().splitlines()[-3:])}")


def _newest_search_page() -> str:
    """MLflow's start page opens in its view for language-model traces, which shows no runs."""
    query = f"name LIKE '{EXPERIMENT_PREFIX}%'"
    newest = connect().search_experiments(filter_string=query, order_by=["creation_time DESC"], max_results=1)
    runs, options = f"/{newest[0].experiment_id}/runs" if newest else "", {"workflowType": "machine_learning"}
    if newest and VIEW_TAG in newest[0].tags:
        options["viewStateShareKey"] = VIEW_KEY
    elif newest:  # The first release stored no view, and no ranks.
        finished = f"{TRIALS_FILTER} and tags.state = 'complete'"
        options |= {"searchFilter": finished, "orderByKey": "metrics.`dev_span_f1`", "orderByAsc": "false"}
    return f"/#/experiments{runs}?{urlencode(options, quote_via=quote)}"


def _answers(port: int) -> bool:
    with suppress(requests.RequestException):
        return requests.get(f"http://127.0.0.1:{port}/health", timeout=2).ok
    return False


def _end(process_id: int) -> None:
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(process_id)
        for process in [*parent.children(recursive=True), parent]:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
