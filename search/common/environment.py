"""Settings that Ray, MLflow and Hugging Face take from the environment."""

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


def set_defaults() -> None:
    # Under `uv run`, Ray would upload the working folder and start its workers through uv.
    for name, value in (NO_TELEMETRY | {"RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0"}).items():
        os.environ.setdefault(name, value)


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
