"""Every private name of Ray and MLflow that we use, as they offer no public way to do these things.

`pyproject.toml` holds both to the versions that were checked, and a test fails when a name moves.
A registered model carries a copy of this file, so it imports nothing of the project.
"""

import ast
import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

# The resource that only a cluster's head has.
HEAD = "node:__internal_head__"
AUTOSCALER_LOG, AUTOSCALER_STARTED = "monitor.log", "Monitor started with command: "


@contextmanager
def ray_on_loopback() -> Iterator[None]:
    """Ray reads RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER once, at import, which may have been before us."""
    from ray._private import ray_constants

    with _replaced(ray_constants, "ENABLE_RAY_CLUSTER", False):
        yield


@contextmanager
def ray_news_on_standard_error() -> Iterator[None]:
    """Ray prints its news of the cluster, such as a node's death, where `--json` prints the result."""
    from ray._private import worker

    show = worker.print_to_stdstream

    def show_as_error(data: dict[str, Any], ignore_prefix: bool) -> None:
        # This one is pages of Ray's log. If the raylet was ours, the search says so itself.
        if not any(line.startswith("Raylet is terminated") for line in data["lines"]):
            show(data | {"is_err": True}, ignore_prefix)

    with _replaced(worker, "print_to_stdstream", show_as_error):
        yield


def ray_session_folder() -> Path:
    """Where Ray keeps the logs and temporary files of this cluster, on this node."""
    from ray._private import worker

    node: Any = worker.global_worker.node
    return Path(node.get_session_dir_path())


def autoscaler_file() -> str | None:
    """On a head: the cluster file that its autoscaler was given, as the first lines of its log name it."""
    try:
        with (ray_session_folder() / "logs" / AUTOSCALER_LOG).open(errors="replace") as log:
            command = re.search(re.escape(AUTOSCALER_STARTED) + r"(\[.*\])", log.read(100_000))
        for word in ast.literal_eval(command[1]) if command else []:
            option, _, path = word.partition("=")
            if option == "--autoscaling-config":
                return Path(path).expanduser().read_text()
    except OSError:
        pass
    return None


def change_idle_workers(controller: Any, request: Any, by: int) -> None:
    """Let Tune keep so many more idle workers. It keeps only one, and only while no other trial starts."""
    controller._tune_controller._actor_cache.increase_max(request, by)


def forget_artifact_places() -> None:
    """MLflow remembers where a run's files are by its id alone, which the copy of a store has too."""
    from mlflow.tracking._tracking_service import utils

    utils._artifact_repos_cache.clear()


def leave_input_unchecked(signature: Any) -> None:
    """MLflow's own check of a model's input can take a list or a named column, but not both."""
    signature._is_signature_from_type_hint = True


def serve_tables_and_short_errors() -> None:
    """Change MLflow's scoring server in this process, for a model that checks its own input.

    For such a model the server reads only `inputs`, and it puts the whole batch before every error's message.
    """
    from mlflow.exceptions import MlflowException
    from mlflow.pyfunc import scoring_server

    answer = scoring_server.invocations

    def invocations(data: Any, content_type: str, *arguments: Any) -> Any:
        try:
            as_csv, as_json = scoring_server.CONTENT_TYPE_CSV, scoring_server.CONTENT_TYPE_JSON
            if (content_type or "").startswith(as_csv):
                return answer(_from_csv(data), content_type.replace(as_csv, as_json), *arguments)
            is_json = (content_type or "").startswith(as_json)
            return answer(_as_inputs(data) if is_json else data, content_type, *arguments)
        except MlflowException as error:
            error.message = error.args[0]
            raise

    scoring_server.invocations = invocations


def _from_csv(body: bytes) -> dict[str, Any]:
    """MLflow would read the posts None and NA as missing, and 007 as a number."""
    import pandas as pd
    from mlflow.exceptions import MlflowException

    try:
        # With a header, pandas would take the first cell of a row that is too long for its index.
        table = pd.read_csv(io.BytesIO(body), header=None, dtype=object, na_filter=False)
    except ValueError as error:
        raise MlflowException.invalid_parameter_value(f"The request is not CSV in UTF-8: {error}") from None
    return {"inputs": table[1:].set_axis(list(table.iloc[0]), axis=1)}


def _as_inputs(body: bytes) -> dict[str, Any]:
    """The request with its posts under `inputs`, whichever of MLflow's forms they came in."""
    import pandas as pd
    from mlflow.exceptions import MlflowException

    forms = ("inputs", "instances", "dataframe_records", "dataframe_split")
    try:
        request = json.loads(body)
    except ValueError as error:
        raise MlflowException.invalid_parameter_value(f"The request is not JSON: {error}.") from None
    sent = [form for form in forms if isinstance(request, dict) and form in request]
    if len(sent) != 1:
        raise MlflowException.invalid_parameter_value(f"Send an object with one of {', '.join(forms)}.")
    posts = request[sent[0]]
    if sent == ["dataframe_split"]:
        try:
            # As objects, or pandas would turn a missing text into a number.
            posts = pd.DataFrame(posts["data"], columns=posts.get("columns"), dtype=object)
        except (KeyError, TypeError, ValueError):
            raise MlflowException.invalid_parameter_value(
                "dataframe_split needs `columns`, and `data` with a row of that length for each post."
            ) from None
    return {"inputs": posts, "params": request.get("params")}


@contextmanager
def _replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)
