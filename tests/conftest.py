"""Fixtures for all tests: a private home, a tiny encoder that needs no download, and Ray."""

import os
import secrets
import shutil
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import search  # noqa: F401  (switches telemetry off before Ray or MLflow is imported)
from bertoxic import Recipe
from tests.startup import sitecustomize

os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
os.environ["BERTOXIC_OFFLINE"] = "1"
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["OMP_NUM_THREADS"] = "1"
# Ray remembers the first token that a process reads, so one serves all the clusters of a run.
os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, [str(Path(sitecustomize.__file__).parent), os.environ.get("PYTHONPATH")])
)
for inherited in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "RAY_ADDRESS", "BERTOXIC_STORAGE"):
    os.environ.pop(inherited, None)
# A background run starts with Ctrl-C ignored, and would pass that on to the searches we interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _session_home(tmp_path_factory):
    os.environ["BERTOXIC_HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture(autouse=True)
def _own_import_path(monkeypatch):
    """MLflow puts a model's copy of the code on the path, where Ray's later workers would find it."""
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty BERTOXIC_HOME. Without this fixture, tests share one, which saves making a database."""
    monkeypatch.setenv("BERTOXIC_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def blank_database(tmp_path_factory):
    """An `mlflow.db` to copy, as making its tables takes seconds."""
    from search.store.connection import connect

    folder = tmp_path_factory.mktemp("blank")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BERTOXIC_HOME", str(folder))
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        connect()
    return folder / "mlflow.db"


@pytest.fixture
def ready_home(home, blank_database):
    """As `home`, with a blank database in it."""
    home.mkdir()
    shutil.copy(blank_database, home)
    return home


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("BERTOXIC_DATA_DIR", "nowhere")).resolve()
    if not (folder / "semeval" / "tsd_train.csv").exists():
        pytest.skip("needs the public data: run `bertoxic data fetch` with BERTOXIC_DATA_DIR set")
    return folder


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    from tests.encoders import make_encoder

    return str(make_encoder("bert", tmp_path_factory.mktemp("bert")))


@pytest.fixture(scope="session")
def tiny_keys(tiny_encoder):
    """Recipe keys that learn the bundled sample in a second or two."""
    return {
        "data.train": "sample:train",
        "model.encoder": tiny_encoder,
        "train.learning_rate": 5e-3,
        "train.epochs": 4,
        "train.reports_per_epoch": 1,
        "train.precision": "fp32",
    }


@pytest.fixture(scope="session")
def detector_folder(tiny_keys, tmp_path_factory):
    from bertoxic import train

    folder = tmp_path_factory.mktemp("detector") / "model"
    train(Recipe.from_keys(tiny_keys)).save(folder)
    return folder


@pytest.fixture(scope="module")
def shared_ray():
    """It ends with the file that uses it, as an idle Ray takes a tenth of a core."""
    from search.execution.cluster.session import ray_session

    with ray_session():
        yield


@pytest.fixture(scope="session")
def team(tmp_path_factory):
    """The team's server, with PostgreSQL and S3. Tests share it, so each has names of its own."""
    from tests.services import team_server

    with team_server(tmp_path_factory.mktemp("team")) as server:
        yield server


@pytest.fixture
def probe_in_process(monkeypatch):
    """The gate scores a stored detector in this process, which saves the start of a new one."""
    from bertoxic import Detector

    def probe(folder, texts, label):
        return Detector.load(folder / "artifacts" / "detector").predict(texts)

    monkeypatch.setattr("search.registry.gate.promotion.probe", probe)


def pytest_collection_modifyitems(items):
    for item in items:
        # Tests that share a start-up stay in one process: those of a file, and those of the team's server.
        group = "team" if "team" in item.fixturenames else item.nodeid.partition("::")[0]
        item.add_marker(pytest.mark.xdist_group(group))
    items.sort(key=lambda item: not item.get_closest_marker("long"))


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and os.environ.get("BERTOXIC_NO_SKIPS") and not item.get_closest_marker("gpu"):
        report.outcome = "failed"
        report.longrepr = f"Skipped, although BERTOXIC_NO_SKIPS is set: {report.longrepr}"
    return report
