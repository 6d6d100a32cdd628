"""These fail when Ray or MLflow moves a private name that we use."""

import inspect
import re
from importlib.util import find_spec
from pathlib import Path

import mlflow.pyfunc
import ray
from mlflow.models import infer_signature
from mlflow.pyfunc import scoring_server
from ray._private import ray_constants, services, worker
from ray.autoscaler._private import monitor

from search.common import internals

ROOT = Path(__file__).parents[3]


def test_ray_still_has_the_switch_that_keeps_it_on_loopback(monkeypatch):
    monkeypatch.setattr(ray_constants, "ENABLE_RAY_CLUSTER", True)
    with internals.ray_on_loopback():
        assert ray_constants.ENABLE_RAY_CLUSTER is False
    assert ray_constants.ENABLE_RAY_CLUSTER is True
    assert "ray_constants.ENABLE_RAY_CLUSTER" in inspect.getsource(services)


def test_rays_news_goes_to_standard_error(capsys):
    parameters = list(inspect.signature(worker.print_to_stdstream).parameters)
    with internals.ray_news_on_standard_error():
        assert list(inspect.signature(worker.print_to_stdstream).parameters) == parameters
        worker.print_to_stdstream({"lines": ["A node died."], "pid": "raylet", "ip": "127.0.0.1"}, False)
    printed = capsys.readouterr()
    assert "A node died." in printed.err and not printed.out


def test_the_head_and_its_folder_are_where_we_look(shared_ray):
    assert internals.HEAD in ray.cluster_resources()
    assert (internals.ray_session_folder() / "logs").is_dir()


def test_the_autoscaler_still_logs_its_command():
    assert internals.AUTOSCALER_LOG == ray_constants.MONITOR_LOG_FILE_NAME
    assert internals.AUTOSCALER_STARTED + "{sys.argv}" in inspect.getsource(monitor)
    assert "--autoscaling-config=" in inspect.getsource(services.start_monitor)


def test_mlflow_still_has_the_flag_that_leaves_input_unchecked():
    signature = infer_signature(["text"])
    assert signature._is_signature_from_type_hint is False
    internals.leave_input_unchecked(signature)
    assert signature._is_signature_from_type_hint is True
    assert "_is_signature_from_type_hint" in inspect.getsource(mlflow.pyfunc)


def test_mlflows_server_still_answers_through_the_function_that_we_wrap():
    assert list(inspect.signature(scoring_server.invocations).parameters)[:2] == ["data", "content_type"]
    assert "invocations, data, content_type" in inspect.getsource(scoring_server.init)
    assert find_spec("mlflow.pyfunc.scoring_server.app")


def test_no_other_file_imports_a_private_module():
    private = re.compile(r"^\s*(?:from|import) (?:ray|mlflow)[\w.]*(?:\._| import _)", re.MULTILINE)
    sources = [path for package in ("bertoxic", "search") for path in (ROOT / package).rglob("*.py")]
    assert [path.name for path in sources if private.search(path.read_text())] == ["internals.py"]
