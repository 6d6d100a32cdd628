"""One driver at a time runs a search. It shows that it is alive by rewriting `driver.json`."""

import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import psutil
from pydantic import BaseModel

from bertoxic.errors import BertoxicError
from search.state import Search, read_stored, write_stored
from search.storage import StorageError

BEAT_SECONDS = 10
MISSED_BEATS = 3


class Driver(BaseModel):
    host: str
    process: int
    process_started: float
    beat: float
    seconds_used: float
    released: bool = False


@contextmanager
def hold(search: Search, started: float, on_beat: Callable[[], None]) -> Iterator[None]:
    """`started` is when the search would have begun, had it run without a break."""
    me, done = psutil.Process(), threading.Event()

    def write(released: bool = False) -> None:
        now = time.time()
        driver = Driver(
            host=socket.gethostname(),
            process=me.pid,
            process_started=me.create_time(),
            beat=now,
            seconds_used=now - started,
            released=released,
        )
        write_stored(search.folder / "driver.json", driver)

    def keep_beating() -> None:
        while not done.wait(BEAT_SECONDS):
            with suppress(StorageError):  # The search itself meets, and reports, a broken storage.
                write()
            on_beat()

    write()
    beating = threading.Thread(target=keep_beating, daemon=True)
    beating.start()
    try:
        yield
    finally:
        done.set()
        beating.join()
        with suppress(StorageError):
            write(released=True)


def last_driver(search: Search) -> Driver | None:
    file = search.folder / "driver.json"
    return read_stored(file, Driver) if file.exists() else None


def refuse_if_running(search: Search) -> None:
    driver = last_driver(search)
    if driver and not driver.released and _is_alive(search, driver):
        raise BertoxicError(
            f"Search '{search.name}' is running, in process {driver.process} on {driver.host}. "
            "Wait for it, or stop it."
        )


def runs_here(driver: Driver) -> bool:
    try:
        process = psutil.Process(driver.process)
        same = driver.host == socket.gethostname() and abs(process.create_time() - driver.process_started) < 2
        return same and not driver.released and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _is_alive(search: Search, driver: Driver) -> bool:
    if driver.host == socket.gethostname():
        return runs_here(driver)
    patience = BEAT_SECONDS * MISSED_BEATS
    time.sleep(min(patience, max(0, driver.beat + patience - time.time())))
    latest = last_driver(search)
    return latest is not None and latest != driver and not latest.released
