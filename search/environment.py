"""Settings that Ray, MLflow and Hugging Face read when they are imported."""

import os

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


def switch_off_telemetry() -> None:
    for name, value in NO_TELEMETRY.items():
        os.environ.setdefault(name, value)
