"""A search of one trial on all cores, alone and then beside a program that keeps one core busy.

python -m benchmarks.busy
"""

import subprocess
import sys
import time
from tempfile import TemporaryDirectory

from search.common.environment import environment

SPACE = {
    "data.train": "sample:train",
    "model.encoder": "sentence-transformers/all-MiniLM-L6-v2",
    "train.epochs": 10,
    "confirm.seeds": 0,
}


def seconds_of_a_search() -> float:
    code, started = f"import search; search.run_search({SPACE}, trials=1)", time.monotonic()
    with TemporaryDirectory() as home, environment({"BERTOXIC_HOME": home, "MLFLOW_TRACKING_URI": ""}):
        subprocess.run([sys.executable, "-c", code], check=True)
    return time.monotonic() - started


def main() -> None:
    alone = seconds_of_a_search()
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other:
        try:
            beside = seconds_of_a_search()
        finally:
            other.kill()
    print(f"{alone:.0f} s alone, and {beside:.0f} s beside a busy program ({beside / alone:.2f} times).")


if __name__ == "__main__":
    main()
