"""A whole short search, whose trials share the card. It needs all of the project's libraries."""

import json
import subprocess
import sys
from importlib.metadata import PackageNotFoundError, version

from benchmarks.gpu_check.setting import Setting, expect

LIBRARIES = ("ray", "mlflow", "optuna", "onnx", "onnxruntime", "plotly", "pooch", "python-calamine", "typer")
TRIALS = 4


def whole_search(setting: Setting) -> str:
    try:
        list(map(version, LIBRARIES))
    except PackageNotFoundError as error:
        return f"not run, as this machine lacks {error.name}"
    keys = {
        "model.encoder": setting.encoder("bert"),
        "train.dropout": {"uniform": [0, 0.1]},
        "train.epochs": 4,
    }
    space = {
        "budget.trials": TRIALS,
        "resources": {"gpus_per_trial": 0.5 * setting.device.is_gpu, "cpus_per_trial": 1},
        "confirm": {"finalists": 1, "seeds": 1},
        "pruner": "none",
        "vote": 3,
        "space": keys | {"data.train": "sample:train", "train.learning_rate": setting.size.learning_rate},
        "kinds": {"ngram": {}, "frozen": {}, "transformer": {}},
    }
    (file := setting.folder / "space.yaml").write_text(json.dumps(space))
    command = [sys.executable, "-m", "search.cli", "search", file, "--name", "check", "--json"]
    done = subprocess.run(command, capture_output=True, text=True)
    expect(not done.returncode, done.stderr[-3000:])
    runs = [json.loads(run.read_bytes()) for run in setting.folder.glob("**/searches/check/runs/*.json")]
    errors = [f"{run['id']}: {run['error']}" for run in runs if run["error"]]
    expect(len(runs) > TRIALS and not errors, "; ".join(errors) or "runs are missing")
    devices = {
        run["recipe"]["model.kind"]: run["outcome"]["record"]["device"] for run in runs if not run["voters"]
    }
    for kind in ("frozen", "transformer"):
        on_cpu = devices.get(kind, "cpu").startswith("cpu")
        expect(kind in devices and on_cpu != setting.device.is_gpu, f"the devices were {devices}")
    result = json.loads(done.stdout)
    expect(result["promoted"], result["reason"])
    return f"{len(runs)} runs, with the encoder on {devices['transformer']}, and a champion"
