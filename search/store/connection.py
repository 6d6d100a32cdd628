"""The connection to MLflow: the user's server, or SQLite in the home folder."""

import logging
import os
import shlex
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from urllib.parse import urlsplit

import mlflow
import requests
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from bertoxic.core.errors import BertoxicError
from bertoxic.core.settings import home
from search.common.internals import forget_artifact_places
from search.store import embedded

# MLflow would retry a dead server for about four minutes. Callers that outlast an outage retry themselves.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
# On a server, MLflow prints links when a run ends, and they would land in the output of `--json`.
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or embedded.sqlite_uri(embedded.database_file())


def registry_uri() -> str:
    return os.environ.get("MLFLOW_REGISTRY_URI") or tracking_uri()


def shown_uri(uri: str | None = None) -> str:
    """An address without its password, fit to print. By default the tracking address."""
    uri = uri or tracking_uri()
    password = urlsplit(uri).password
    return uri.replace(f":{password}@", ":***@") if password else uri


def is_server() -> bool:
    return is_remote(tracking_uri())


def is_remote(uri: str) -> bool:
    """Whether a service stands behind the address, which then also keeps the files."""
    return _is_http(uri) or uri.partition("://")[0] in {"databricks", "databricks-uc"}


def is_embedded(uri: str) -> bool:
    """Whether the address is that of the home's own database."""
    file = embedded.sqlite_file(uri)
    return file is not None and file.resolve() == embedded.database_file().resolve()


def connect() -> MlflowClient:
    """A client of a store that answers. Also points MLflow's own functions at it."""
    logging.getLogger("mlflow").setLevel(logging.ERROR)
    # It prints a traceback for each database error, and then raises that error too.
    logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)
    uri = tracking_uri()
    # set_tracking_uri exports the address, which would outlive a change of BERTOXIC_HOME.
    exported = os.environ.get("MLFLOW_TRACKING_URI")
    if uri != mlflow.get_tracking_uri():
        forget_artifact_places()
    mlflow.set_tracking_uri(uri)
    if not exported:
        os.environ.pop("MLFLOW_TRACKING_URI", None)
    return _client(uri, os.environ.get("MLFLOW_REGISTRY_URI") or None)


def connect_registry() -> MlflowClient:
    """A server of the registry's own also keeps its models and history, as it sees no other store's."""
    client, uri = connect(), registry_uri()
    return _client(uri, uri) if _is_http(uri) and uri != tracking_uri() else client


def answers() -> bool:
    try:
        for client in dict.fromkeys([connect(), connect_registry()]):
            client.search_experiments(max_results=1)
    except (BertoxicError, MlflowException):
        return False
    return True


@contextmanager
def explained() -> Iterator[None]:
    """Turn an error of MLflow into one message."""
    try:
        yield
    except MlflowException as error:
        raise BertoxicError(explain(error)) from None


def explain(error: Exception) -> str:
    where = " or ".join(map(shown_uri, dict.fromkeys([tracking_uri(), registry_uri()])))
    if _is_locked(error):
        return _locked(where)
    if is_denied(error):
        return (
            f"MLflow at {where} keeps this from you, as it is another account's. Ask its owner for a grant."
        )
    state = f"refused a request: {first_line(error)}" if answers() else "does not answer."
    return f"MLflow at {where} {state}"


def is_denied(error: Exception) -> bool:
    return getattr(error, "error_code", None) == "PERMISSION_DENIED"


def first_line(error: Exception) -> str:
    """Fit to print: MLflow's errors can hold its address with the password, and pages of SQL."""
    text = str(error)
    for uri in (tracking_uri(), registry_uri()):
        text = text.replace(uri.rstrip("/"), shown_uri(uri).rstrip("/"))
    return text.strip().partition("\n")[0][:300].rstrip(".") + "."


def experiment_id(client: MlflowClient, name: str, tags: dict[str, str] | None = None) -> str:
    """The experiment of that name, made if need be, also when two processes ask at once."""
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        # Without a server, MLflow would put artifacts under the working folder.
        location = None if is_remote(client.tracking_uri) else embedded.artifact_location(name)
        try:
            return client.create_experiment(name, location, tags)
        except MlflowException:
            experiment = client.get_experiment_by_name(name)
            if experiment is None:
                raise
    if experiment.lifecycle_stage != "active":
        store = shlex.quote(shown_uri(client.tracking_uri))
        raise BertoxicError(
            f"The MLflow experiment '{name}' is deleted. Bring it back with "
            f"`MLFLOW_TRACKING_URI={store} mlflow experiments restore -x {experiment.experiment_id}`."
        )
    return experiment.experiment_id


@cache
def _client(tracking: str, registry: str | None) -> MlflowClient:
    """Without `registry`, MLflow chooses the one that goes with the tracking store."""
    _open(tracking, "MLFLOW_TRACKING_URI" if tracking == tracking_uri() else "MLFLOW_REGISTRY_URI")
    # A registry's server is asked when it is needed. On Databricks, the registry may be no tracking store.
    if registry and registry != tracking and not is_remote(registry):
        _open(registry, "MLFLOW_REGISTRY_URI")
    return MlflowClient(tracking, registry)


def _open(uri: str, variable: str) -> None:
    """Make sure that the store can be used. `variable` is the one that names it."""
    try:
        if _is_http(uri):
            requests.get(f"{uri.rstrip('/')}/health", timeout=5, **_tls_options())
        if is_remote(uri):
            MlflowClient(uri).search_experiments(max_results=1)
        else:
            _open_database(uri)
    except requests.RequestException as error:
        raise BertoxicError(
            f"The MLflow server at {shown_uri(uri)} does not answer ({type(error).__name__}). "
            f"Start it, or unset {variable} to track on this machine."
        ) from None
    except (MlflowException, SQLAlchemyError, sqlite3.Error, OSError) as error:
        if _is_locked(error):
            raise BertoxicError(_locked(shown_uri(uri))) from None
        if is_embedded(uri):
            step = "Check that BERTOXIC_HOME is a folder that you can write to, or restore it from a backup."
        elif uri.startswith("databricks"):
            step = "Check DATABRICKS_HOST and DATABRICKS_TOKEN, or your Databricks profile."
        else:
            step = f"Check {variable}, MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD."
        raise BertoxicError(
            f"MLflow at {shown_uri(uri)} cannot be used: {first_line(error)} {step}"
        ) from None


def _open_database(uri: str) -> None:
    file = embedded.sqlite_file(uri)
    folder = file.parent if file else home()
    folder.mkdir(parents=True, exist_ok=True)
    embedded.link_home()
    # Two processes that create the tables at once fail in MLflow's migrations.
    with FileLock(folder / "mlflow.db.lock"):
        if is_embedded(uri) and not embedded.database_file().exists():
            embedded.create_database()
        client = MlflowClient(uri, uri)
        client.search_experiments(max_results=1)
        client.search_registered_models(max_results=1)
        if is_embedded(uri):
            embedded.follow_home()


def _is_http(uri: str) -> bool:
    return uri.startswith(("http://", "https://"))


def _is_locked(error: Exception) -> bool:
    return "database is locked" in str(error)


def _locked(where: str) -> str:
    return (
        f"MLflow's database at {where} is locked. "
        "Close the program that holds it, such as a database browser or a suspended command, and try again."
    )


def _tls_options() -> dict:
    insecure = os.environ.get("MLFLOW_TRACKING_INSECURE_TLS", "").lower() in {"1", "true"}
    return {
        "verify": False if insecure else os.environ.get("MLFLOW_TRACKING_SERVER_CERT_PATH", True),
        "cert": os.environ.get("MLFLOW_TRACKING_CLIENT_CERT_PATH"),
    }
