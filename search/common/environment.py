"""Settings that Ray, MLflow and Hugging Face take from the environment."""

import gc
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

NO_TELEMETRY = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # A cluster that has opted out still reports that it has, unless the address is unusable.
    "RAY_USAGE_STATS_REPORT_URL": "off",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DISABLE_SAFETENSORS_CONVERSION": "1",
}
_DEFAULTS = {
    # Under `uv run`, Ray would upload the working folder and start its workers through uv.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    # A trial's threads wait for each other. Beside another program, one that spins keeps a core from the
    # rest, and one at Ray's low priority holds up all.
    "OMP_WAIT_POLICY": "PASSIVE",
    "RAY_worker_niceness": "0",
}


def set_defaults() -> None:
    for name, value in (NO_TELEMETRY | _DEFAULTS).items():
        os.environ.setdefault(name, value)


def collect_garbage_less() -> None:
    """For a process of our own. At Python's default, a fifth of its time goes to looking for garbage."""
    gc.set_threshold(200_000)


@contextmanager
def environment(values: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables for a while."""
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
