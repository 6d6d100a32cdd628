"""The connection to MLflow: the user's server, or SQLite in the home folder."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import mlflow
import requests
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from bertoxic.core.errors import BertoxicError
from bertoxic.core.settings import home

# MLflow would retry a dead server for about four minutes. Callers that outlast an outage retry themselves.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
# On a server, MLflow prints links when a run ends, and they would land in the output of `--json`.
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{home() / 'mlflow.db'}"


def shown_uri() -> str:
    """The tracking address without a password, fit to print."""
    uri = tracking_uri()
    password = urlsplit(uri).password
    return uri.replace(f":{password}@", ":***@") if password else uri


def is_server() -> bool:
    return tracking_uri().startswith(("http://", "https://"))


def connect() -> MlflowClient:
    """A client of a store that answers. Also points MLflow's own functions at it."""
    logging.getLogger("mlflow").setLevel(logging.ERROR)
    # It prints a traceback for each database error, and then raises that error too.
    logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)
    uri = tracking_uri()
    # set_tracking_uri exports the address, which would outlive a change of BERTOXIC_HOME.
    exported = "MLFLOW_TRACKING_URI" in os.environ
    mlflow.set_tracking_uri(uri)
    if not exported:
        os.environ.pop("MLFLOW_TRACKING_URI", None)
    return _client(uri)


def answers() -> bool:
    try:
        connect().search_experiments(max_results=1)
    except (BertoxicError, MlflowException):
        return False
    return True


@contextmanager
def explained() -> Iterator[None]:
    """Turn an error of MLflow into one message."""
    try:
        yield
    except MlflowException as error:
        state = f"refused a request: {first_line(error)}" if answers() else "does not answer."
        raise BertoxicError(f"MLflow at {shown_uri()} {state}") from None


def first_line(error: Exception) -> str:
    """Fit to print: MLflow's errors can hold its address with the password, and pages of SQL."""
    text = str(error).replace(tracking_uri().rstrip("/"), shown_uri().rstrip("/"))
    return text.strip().partition("\n")[0][:300].rstrip(".") + "."


def experiment_id(client: MlflowClient, name: str, tags: dict[str, str] | None = None) -> str:
    """The experiment of that name, made if need be, also when two processes ask at once."""
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        # Without a server, MLflow would put artifacts under the working folder.
        location = None if is_server() else (home() / "artifacts" / name).as_uri()
        try:
            return client.create_experiment(name, location, tags)
        except MlflowException:
            experiment = client.get_experiment_by_name(name)
            if experiment is None:
                raise
    if experiment.lifecycle_stage != "active":
        raise BertoxicError(
            f"The MLflow experiment '{name}' is deleted. "
            f"Bring it back with `mlflow experiments restore -x {experiment.experiment_id}`."
        )
    return experiment.experiment_id


@cache
def _client(uri: str) -> MlflowClient:
    try:
        if is_server():
            requests.get(f"{uri.rstrip('/')}/health", timeout=5, **_tls_options())
            client = MlflowClient(uri, uri)
            client.search_experiments(max_results=1)
            return client
        folder = Path(uri.removeprefix("sqlite:///")).parent if uri.startswith("sqlite:///") else home()
        folder.mkdir(parents=True, exist_ok=True)
        # Two processes that create the tables at once fail in MLflow's migrations.
        with FileLock(folder / "mlflow.db.lock"):
            client = MlflowClient(uri, uri)
            client.search_experiments(max_results=1)
            client.search_registered_models(max_results=1)
        return client
    except requests.RequestException as error:
        raise BertoxicError(
            f"The MLflow server at {shown_uri()} does not answer ({type(error).__name__}). "
            "Start it, or unset MLFLOW_TRACKING_URI to track on this machine."
        ) from None
    except MlflowException as error:
        raise BertoxicError(
            f"MLflow at {shown_uri()} cannot be used: {error.message.strip()} "
            "Check MLFLOW_TRACKING_URI, MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD."
        ) from None


def _tls_options() -> dict:
    insecure = os.environ.get("MLFLOW_TRACKING_INSECURE_TLS", "").lower() in {"1", "true"}
    return {
        "verify": False if insecure else os.environ.get("MLFLOW_TRACKING_SERVER_CERT_PATH", True),
        "cert": os.environ.get("MLFLOW_TRACKING_CLIENT_CERT_PATH"),
    }
