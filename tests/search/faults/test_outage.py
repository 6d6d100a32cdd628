"""The tracking server goes away."""

import socket

import pytest

from search import registry
from tests.commands import bertoxic
from tests.search.faults.drivers import SMALL, driving, stored, under_way
from tests.search.searches import RATES, assert_mirrored, write_space
from tests.services import plain_server

pytestmark = pytest.mark.system


@pytest.fixture
def server(tmp_path, blank_database, monkeypatch):
    with plain_server(tmp_path / "server", blank_database) as server:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", server.url)
        yield server


@pytest.fixture
def space(tiny_keys, tmp_path):
    return write_space(tmp_path, tiny_keys | RATES, **SMALL, budget={"trials": 3})


def test_a_search_outlasts_outages_in_training_and_in_closing(server, space, home):
    folder = home / "searches" / "s"
    # Without MLflow's own retries, which could hide so short an outage.
    with driving("search", space, "--name", "s", env={"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0"}) as driver:
        driver.wait_until(under_way(folder, "trial-001"))
        server.stop_tracking()
        driver.wait_until(lambda: stored(folder).record.stage == "registering")
        driver.wait_until(lambda: "does not answer. The search goes on" in driver.said)
        server.start_tracking()

        driver.wait_until(driver.is_checking_the_model)
        server.stop_tracking()
        driver.wait_until(lambda: not driver.is_checking_the_model())  # And finds no one to tell.
        assert stored(folder).record.verdict is None
        server.start_tracking()
        driver.ends_with(0)
    assert_mirrored(stored(folder))
    assert [version.aliases for version in registry.versions("bertoxic")] == [["champion"]]


def test_a_server_that_is_down_at_the_start_is_an_error_before_anything_is_made(space, home):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        done = bertoxic("search", space, "--name", "t", env={"MLFLOW_TRACKING_URI": url}, expect=2)
    _greeting, line = done.stderr.splitlines()
    assert f"{url} does not answer" in line
    assert not (home / "searches").exists()
