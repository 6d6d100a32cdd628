"""The connection to Ray: a running cluster, or a private one on this machine."""

import logging
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import ray

from bertoxic.core.errors import BertoxicError
from search.common.environment import environment
from search.common.internals import ray_news_on_standard_error, ray_on_loopback, ray_session_folder

_QUIET: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}


@contextmanager
def ray_session(address: str | None = None) -> Iterator[None]:
    """Use the Ray that this process has, or the one at `address` or RAY_ADDRESS, or start one."""
    if ray.is_initialized():
        yield
        return
    address = address or os.environ.get("RAY_ADDRESS") or "local"
    with ExitStack() as cleanup:
        cleanup.enter_context(ray_news_on_standard_error())
        try:
            _start(cleanup) if address == "local" else _join(address)
            yield
        finally:
            ray.shutdown()


def _start(cleanup: ExitStack) -> None:
    # Binds every port to loopback, on Linux too.
    cleanup.enter_context(environment({"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}))
    cleanup.enter_context(ray_on_loopback())
    # Ray asks cloud metadata addresses where it runs, unless its home has this file.
    private_home = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="bertoxic-ray-"))
    Path(private_home, "ray_bootstrap_config.yaml").write_text("{}")
    real_home = str(Path.home())
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    with environment({"HOME": private_home, "USERPROFILE": private_home}):
        ray.init(
            address="local",
            include_dashboard=False,
            runtime_env={"env_vars": {"HOME": real_home, "USERPROFILE": real_home}},
            **_QUIET,
        )
    # Ray leaves its logs behind, some megabytes a search.
    cleanup.callback(shutil.rmtree, ray_session_folder(), ignore_errors=True)


def _join(address: str) -> None:
    try:
        ray.init(address=address, **_QUIET)
    except (ConnectionError, ValueError, ray.exceptions.AuthenticationError) as error:
        raise BertoxicError(
            f"Cannot join the Ray cluster at {address}: {error} "
            "Run this on one of its nodes, or send the search there with `bertoxic submit`."
        ) from None
