"""Time and peak memory of `bertoxic predict` as its input grows. Needs a POSIX system.

python benchmarks/scaling.py --model FOLDER
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from bertoxic.data.sources import everyday_comments


def write_posts(path: Path, count: int) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "text"])
        # The number makes every text different, so that no cache can flatter the figures.
        texts = islice(cycle(everyday_comments()), count)
        writer.writerows((number, f"{text} {number}") for number, text in enumerate(texts))


def measure(model: str, path: Path, count: int) -> tuple[float, float, float]:
    """Seconds from start to exit, CPU seconds, and the peak resident memory in MB."""
    command = [sys.executable, "-m", "search.cli", "predict", "--model", model, "--input", str(path)]
    start = time.perf_counter()
    with subprocess.Popen([*command, "--format", "jsonl"], stdout=subprocess.PIPE) as process:
        lines = sum(1 for _ in process.stdout or ())
        _, status, usage = os.wait4(process.pid, 0)
    if status or lines != count:
        sys.exit(f"predict ended with status {status} after {lines:,} of {count:,} posts.")
    memory = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="bertoxic")
    parser.add_argument("--posts", type=int, nargs="+", default=[1, 20_000, 200_000])
    arguments = parser.parse_args()
    print("| Posts | Seconds | CPU seconds | Peak memory, MB |\n|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for count in arguments.posts:
            write_posts(Path(folder, "posts.csv"), count)
            seconds, busy, memory = measure(arguments.model, Path(folder, "posts.csv"), count)
            print(f"| {count:,} | {seconds:.1f} | {busy:.1f} | {memory:.0f} |", flush=True)


if __name__ == "__main__":
    main()
