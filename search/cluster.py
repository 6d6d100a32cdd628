"""The connection to Ray: a running cluster, or a private one on this machine."""

import logging
import os
import secrets
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bertoxic.errors import BertoxicError

_QUIET: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}


@contextmanager
def ray_session(address: str | None = None) -> Iterator[None]:
    """Use the Ray that this process has, or the one at `address` or RAY_ADDRESS, or start one."""
    address = address or os.environ.get("RAY_ADDRESS")
    # Under `uv run`, Ray would upload the working folder and start its workers through uv.
    os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
    embedded = not address or address == "local"
    if embedded and "ray" not in sys.modules:
        # Read at import: binds every port to loopback, on Linux too. Clusters must not have it.
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    import ray

    if ray.is_initialized():
        yield
        return
    with tempfile.TemporaryDirectory(prefix="bertoxic-ray-") as folder:
        try:
            _start(Path(folder)) if embedded else _join(str(address))
            yield
        finally:
            ray.shutdown()


def _start(private_home: Path) -> None:
    import ray

    # Ray asks cloud metadata addresses where it runs, unless its home has this file.
    (private_home / "ray_bootstrap_config.yaml").write_text("{}")
    real_home = str(Path.home())
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    with _environment({"HOME": str(private_home), "USERPROFILE": str(private_home)}):
        ray.init(
            address="local",
            include_dashboard=False,
            runtime_env={"env_vars": {"HOME": real_home, "USERPROFILE": real_home}},
            **_QUIET,
        )


def _join(address: str) -> None:
    import ray

    try:
        ray.init(address=address, **_QUIET)
    except (ConnectionError, ValueError, ray.exceptions.AuthenticationError) as error:
        raise BertoxicError(
            f"Cannot join the Ray cluster at {address}: {error} "
            "Run this on one of its nodes, or send the search there with `bertoxic submit`."
        ) from None


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
