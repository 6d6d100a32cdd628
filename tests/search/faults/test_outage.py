"""The tracking server goes away."""

import time

import pytest

from search import registry
from search.registry.catalog import all_versions
from search.store.connection import connect
from tests.search.faults.drivers import SMALL, driving, stored, under_way
from tests.search.searches import RATES, assert_mirrored, write_space
from tests.services import plain_server

pytestmark = [pytest.mark.system, pytest.mark.long]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with plain_server(tmp_path_factory.mktemp("server")) as server:
        yield server


@pytest.fixture
def space(server, tiny_keys, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server.url)
    return write_space(tmp_path, tiny_keys | RATES, **SMALL, budget={"trials": 3})


def test_a_search_outlasts_outages_in_training_and_in_closing(server, space, home):
    server.start_tracking()
    folder = home / "searches" / "s"
    with driving("search", space, "--name", "s") as driver:
        driver.wait_until(under_way(folder, "trial-001"))
        server.stop_tracking()
        back = time.monotonic() + 60
        driver.wait_until(lambda: stored(folder).record.stage == "registering" and time.monotonic() > back)
        server.start_tracking()

        driver.wait_until(lambda: all_versions(connect(), "bertoxic"))
        server.stop_tracking()
        assert stored(folder).record.verdict is None
        time.sleep(30)  # The gate's check ends meanwhile, and finds no one to tell.
        server.start_tracking()
        assert "does not answer. The search goes on" in driver.ends_with(0)
    assert_mirrored(stored(folder))
    assert [version.aliases for version in registry.versions("bertoxic")] == [["champion"]]


def test_a_server_that_is_down_at_the_start_is_an_error_before_anything_is_made(server, space, home):
    server.stop_tracking()
    with driving("search", space, "--name", "t") as driver:
        (line,) = driver.ends_with(2).splitlines()
    assert f"{server.url} does not answer" in line
    assert not (home / "searches").exists()
