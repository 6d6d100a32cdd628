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
from ray._private import ray_constants, worker

from bertoxic.errors import BertoxicError
from search.environment import environment

_QUIET: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}


@contextmanager
def ray_session(address: str | None = None) -> Iterator[None]:
    """Use the Ray that this process has, or the one at `address` or RAY_ADDRESS, or start one."""
    if ray.is_initialized():
        yield
        return
    address = address or os.environ.get("RAY_ADDRESS") or "local"
    with ExitStack() as cleanup:
        _keep_standard_output_clean(cleanup)
        try:
            _start(cleanup) if address == "local" else _join(address)
            yield
        finally:
            ray.shutdown()


def _keep_standard_output_clean(cleanup: ExitStack) -> None:
    """Ray prints its news of the cluster, such as a node's death, where `--json` prints the result."""
    show = worker.print_to_stdstream
    cleanup.callback(setattr, worker, "print_to_stdstream", show)
    worker.print_to_stdstream = lambda data, ignore_prefix: show(data | {"is_err": True}, ignore_prefix)


def _start(cleanup: ExitStack) -> None:
    # Binds every port to loopback, on Linux too. Ray has read the variable at import, hence the constant.
    cleanup.enter_context(environment({"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}))
    cleanup.callback(setattr, ray_constants, "ENABLE_RAY_CLUSTER", ray_constants.ENABLE_RAY_CLUSTER)
    ray_constants.ENABLE_RAY_CLUSTER = False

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
    node: Any = worker.global_worker.node
    cleanup.callback(shutil.rmtree, node.get_session_dir_path(), ignore_errors=True)


def _join(address: str) -> None:
    try:
        ray.init(address=address, **_QUIET)
    except (ConnectionError, ValueError, ray.exceptions.AuthenticationError) as error:
        raise BertoxicError(
            f"Cannot join the Ray cluster at {address}: {error} "
            "Run this on one of its nodes, or send the search there with `bertoxic submit`."
        ) from None
