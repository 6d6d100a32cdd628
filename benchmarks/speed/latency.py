"""Milliseconds for one of SemEval's dev posts through `mlflow models serve`, on one core.

    python -m benchmarks.speed.latency [MODEL ...] [--posts 100] [--rounds 3]

A MODEL is a registry name or a models:/ URI.
"""

import argparse
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
import requests

from bertoxic.data.sources import load_posts
from bertoxic.recipe.data_settings import DataSettings
from search.registry.serving.loading import detector_folder


@contextmanager
def over_http(model: Path) -> Iterator[Callable[[str], float]]:
    """Yields a function that sends one post, and gives the seconds that its client waited."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "mlflow", "models", "serve", "-m", model, "--env-manager", "local"]
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
    server = psutil.Popen([*command, "--port", str(port)], env=env, cwd=model.parent, **quiet)
    session, url = requests.Session(), f"http://127.0.0.1:{port}/invocations"

    def post(text: str) -> float:
        started = time.perf_counter()
        session.post(url, json={"inputs": [text]}, timeout=60).raise_for_status()
        return time.perf_counter() - started

    try:
        while True:
            with suppress(requests.ConnectionError):
                post("Is it up?")
                break
            if server.poll() is not None:
                sys.exit("mlflow models serve did not start.")
            time.sleep(0.5)
        yield post
    finally:
        with suppress(psutil.NoSuchProcess):
            for process in [*server.children(recursive=True), server]:
                process.kill()
        server.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="*", metavar="MODEL", default=["bertoxic"])
    parser.add_argument("--posts", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", CUDA_VISIBLE_DEVICES="", ORT_DISABLE_TELEMETRY="1")
    texts = [post.text for post in load_posts("semeval:dev", DataSettings())[: options.posts]]
    for model in options.models:
        with over_http(detector_folder(model).parents[1]) as post:
            seconds = [post(text) for text in texts * options.rounds]
        median, slowest = 1000 * np.percentile(seconds, [50, 99])
        print(f"{model}: a median of {median:.1f} ms, and a 99th percentile of {slowest:.1f} ms")


if __name__ == "__main__":
    main()
