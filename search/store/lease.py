"""One driver at a time runs a search. It shows that it is alive by rewriting `driver.json`."""

import secrets
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil
from pydantic import BaseModel

from bertoxic.core.errors import BertoxicError
from search.store.json_files import read_stored, write_stored
from search.store.storage import Storage

BEAT_SECONDS = 10
MISSED_BEATS = 3
# Shared folders and S3 have no common lock. Of drivers that write at once, the last one finds its own entry.
SETTLE_SECONDS = 1


class Driver(BaseModel):
    host: str
    process: int
    process_started: float
    token: str = ""
    beat: float
    seconds_used: float
    released: bool = False
    file: str = ""
    """Where this was written. A copy of a running search's folder has no driver."""


class LeaseError(BertoxicError):
    """Another driver runs this search."""


class Lease:
    def __init__(self, folder: Storage, name: str) -> None:
        self._file, self._name, self._token = folder / "driver.json", name, secrets.token_hex(8)
        self._done, self._writing = threading.Event(), threading.Lock()
        self._beating = threading.Thread(target=self._keep_beating, daemon=True)
        self._renewed = 0.0
        self.started = time.time()
        """When the search would have begun, had it run without a break."""

    def __enter__(self) -> Self:
        if before := _read(self._file):
            if not before.released and self._is_alive(before):
                raise self._taken(before)
            self.started = time.time() - before.seconds_used
        self._write()
        time.sleep(SETTLE_SECONDS)
        self._renew()
        self._beating.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._done.set()
        self._beating.join()
        with suppress(BertoxicError):
            self._renew(released=True)

    def check(self) -> None:
        """Call before writing. A driver that was suspended may have been replaced meanwhile."""
        if time.time() - self._renewed > BEAT_SECONDS * (MISSED_BEATS - 1):
            self._renew()

    def stop_clock(self, seconds: float) -> None:
        """So much of the time that has passed does not count."""
        self.started += seconds
        self._renew()

    def _keep_beating(self) -> None:
        while not self._done.wait(BEAT_SECONDS):
            with suppress(BertoxicError):  # `check` meets it again, in the thread that can stop the search.
                self._renew()

    def _renew(self, released: bool = False) -> None:
        with self._writing:
            holder = _read(self._file)
            if holder and holder.token != self._token:
                raise self._taken(holder)
            if holder or not released:
                self._write(released)

    def _write(self, released: bool = False) -> None:
        me, now = psutil.Process(), time.time()
        driver = Driver(
            host=socket.gethostname(),
            process=me.pid,
            process_started=me.create_time(),
            token=self._token,
            beat=now,
            seconds_used=now - self.started,
            released=released,
            file=self._file.uri,
        )
        write_stored(self._file, driver)
        self._renewed = now

    def _is_alive(self, driver: Driver) -> bool:
        patience = BEAT_SECONDS * MISSED_BEATS
        if driver.host == socket.gethostname():
            return runs_here(driver) and time.time() < driver.beat + patience
        given_up = min(driver.beat, time.time()) + patience
        while (latest := _read(self._file)) == driver and time.time() < given_up:
            time.sleep(BEAT_SECONDS / 10)
        return latest is not None and latest != driver and not latest.released

    def _taken(self, driver: Driver) -> LeaseError:
        return LeaseError(
            f"Search '{self._name}' is running, in process {driver.process} on {driver.host}. "
            f"Wait for it, or end it with `bertoxic stop {self._name}`."
        )


def last_driver(folder: Storage) -> Driver | None:
    return _read(folder / "driver.json")


def clock_start(folder: Storage) -> float | None:
    """`Lease.started`, for a worker."""
    driver = last_driver(folder)
    return driver.beat - driver.seconds_used if driver else None


def runs_here(driver: Driver) -> bool:
    try:
        process = psutil.Process(driver.process)
        same = driver.host == socket.gethostname() and abs(process.create_time() - driver.process_started) < 2
        return same and not driver.released and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _read(file: Storage) -> Driver | None:
    if not file.exists():
        return None
    driver = read_stored(file, Driver)
    if driver.host == socket.gethostname() and driver.file:
        with suppress(OSError):  # Unless both are folders on this machine, it may be one by two names.
            driver.released |= not Path(driver.file).parent.samefile(Path(file.uri).parent)
    return driver
