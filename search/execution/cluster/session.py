"""The connection to Ray: a running cluster, or a private one on this machine."""

import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
import ray

from bertoxic.core.errors import BertoxicError
from search.common.environment import environment
from search.common.internals import ray_news_on_standard_error, ray_on_loopback
from search.common.scratch import SHORT_PLACE, owning_processes, scratch_folder, temporary_place

_QUIET: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
# A socket's path may have 103 bytes on macOS and 107 on Linux. Our folder and Ray's take up to 92 of them.
LONGEST_PLACE = 11
_SPILLING = "RAY_object_spilling_directory"


def ray_address(given: str | None) -> str:
    return given or os.environ.get("RAY_ADDRESS") or "local"


@contextmanager
def ray_session(address: str | None = None) -> Iterator[None]:
    """Use the Ray that this process has, or the one at `address` or RAY_ADDRESS, or start one."""
    if ray.is_initialized():
        yield
        return
    address = ray_address(address)
    with ExitStack() as cleanup:
        cleanup.enter_context(ray_news_on_standard_error())
        try:
            _start(cleanup) if address == "local" else _join(address)
            yield
        finally:
            ray.shutdown()


def own_raylet() -> psutil.Process | None:
    """That of this process's node. Some seconds after it dies, Ray ends this process without a word."""
    node = f"--node_id={ray.get_runtime_context().get_node_id()}"
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.name() == "raylet" and node in process.cmdline():
                return process
    return None


def has_died(process: psutil.Process) -> bool:
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def _start(cleanup: ExitStack) -> None:
    # Binds every port to loopback, on Linux too.
    cleanup.enter_context(environment({"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}))
    cleanup.enter_context(ray_on_loopback())
    sockets_and_logs, files = _short_folder(cleanup), cleanup.enter_context(scratch_folder())
    marks = cleanup.enter_context(owning_processes(sockets_and_logs))
    # Ray asks cloud metadata addresses where it runs, unless its home has this file.
    (files / "ray_bootstrap_config.yaml").write_text("{}")
    (files / "workers").mkdir()
    real_home = str(Path.home())
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    folders: dict[str, Any] = {"HOME": files, "USERPROFILE": files, "TMPDIR": files / "workers"}
    folders |= {"RAY_TMPDIR": sockets_and_logs, _SPILLING: os.environ.get(_SPILLING) or files / "spilled"}
    with environment(marks | {name: str(folder) for name, folder in folders.items()}):
        ray.init(
            address="local",
            include_dashboard=False,
            runtime_env={"env_vars": {"HOME": real_home, "USERPROFILE": real_home}},
            **_QUIET,
        )


def _short_folder(cleanup: ExitStack) -> Path:
    asked = Path(os.environ.get("RAY_TMPDIR") or temporary_place()).absolute()
    place = asked if len(bytes(asked)) <= LONGEST_PLACE or os.name == "nt" else SHORT_PLACE
    try:
        place.mkdir(parents=True, exist_ok=True)
        return cleanup.enter_context(scratch_folder(place))
    except OSError as error:
        raise BertoxicError(
            f"Ray cannot keep its sockets in {place}: {error.strerror}. "
            f"Set RAY_TMPDIR to a folder that you can write to, with a path of at most {LONGEST_PLACE} bytes."
        ) from None


def _join(address: str) -> None:
    try:
        ray.init(address=address, **_QUIET)
    except (ConnectionError, ValueError, ray.exceptions.AuthenticationError) as error:
        raise BertoxicError(
            f"Cannot join the Ray cluster at {address}: {error} "
            "Run this on one of its nodes, or send the search there with `bertoxic submit`."
        ) from None
