"""One driver at a time."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from search.store import lease
from search.store.json_files import read_stored, write_stored
from search.store.lease import Driver, Lease, LeaseError
from search.store.storage import Storage


@pytest.fixture
def folder(tmp_path):
    return Storage(str(tmp_path))


def remote_driver(folder, **changes):
    driver = Driver(host="elsewhere", process=1, process_started=0, beat=time.time(), seconds_used=500)
    write_stored(folder / "driver.json", driver.model_copy(update=changes))


def test_of_drivers_that_start_together_one_gets_the_search(folder):
    with ThreadPoolExecutor(4) as pool:
        tries = [pool.submit(Lease(folder, "s").__enter__) for _ in range(4)]
    (holder,) = [done.result() for done in tries if not isinstance(done.exception(), LeaseError)]
    holder.__exit__()
    assert read_stored(folder / "driver.json", Driver).released


def test_a_silent_driver_on_another_host_is_replaced_and_its_time_counts(folder):
    remote_driver(folder, beat=time.time() - 60)
    with Lease(folder, "s") as held:
        assert time.time() - held.started >= 500


def test_a_driver_on_another_host_that_beats_is_left_alone(folder):
    remote_driver(folder)
    with ThreadPoolExecutor(1) as pool:
        attempt = pool.submit(Lease(folder, "s").__enter__)
        while not attempt.done():
            remote_driver(folder)
            time.sleep(0.1)
    with pytest.raises(LeaseError, match="on elsewhere"):
        attempt.result()


def test_a_driver_that_was_replaced_while_it_slept_stops_and_leaves_the_entry(folder, monkeypatch):
    with Lease(folder, "s") as held:
        remote_driver(folder)
        monkeypatch.setattr(lease, "MISSED_BEATS", 0)
        with pytest.raises(LeaseError):
            held.check()
    assert read_stored(folder / "driver.json", Driver).host == "elsewhere"
