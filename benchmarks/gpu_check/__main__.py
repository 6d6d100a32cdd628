"""Test training and prediction on this machine's GPU against its CPU, and measure their speed.

    python -m benchmarks.gpu_check [--device cuda|cpu] [--size full|small]

It needs no network and no data. Where Ray and MLflow are installed, it also runs a short search. It exits
with 1 if a check fails.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path


def main() -> int:
    started = time.monotonic()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--size", choices=["full", "small"], help="default: full on a GPU, small on a CPU")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="bertoxic-check-") as scratch:
        # Before torch and transformers load, as they read these once.
        os.environ.update(
            BERTOXIC_HOME=scratch,
            BERTOXIC_CACHE_DIR=str(Path(scratch, "cache")),
            BERTOXIC_CACHE_GB="20",
            BERTOXIC_OFFLINE="1",
            HF_HUB_OFFLINE="1",
            HF_HUB_DISABLE_TELEMETRY="1",
            HF_HUB_DISABLE_PROGRESS_BARS="1",
            TRANSFORMERS_VERBOSITY="error",
            # One card, as transformers' Trainer would spread over all.
            CUDA_VISIBLE_DEVICES=os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0],
        )
        for name in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "BERTOXIC_STORAGE", "RAY_ADDRESS"):
            os.environ.pop(name, None)  # The search must not reach the user's own registry.
        from benchmarks.gpu_check.checks import run_checks

        size = options.size or ("full" if options.device == "cuda" else "small")
        return run_checks(options.device, size, Path(scratch), started)


if __name__ == "__main__":
    sys.exit(main())
