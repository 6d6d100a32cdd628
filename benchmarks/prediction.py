"""Posts a second and latency of a model as it is served, on one core, beside other ways to run it.

    python -m benchmarks.prediction [MODEL ...] [--posts 100] [--rounds 3] [--optimum FOLDER]

A MODEL is a registry name, a models:/ URI, a saved folder, or a shape in benchmarks/shapes.py, which is
trained briefly. The last two are registered in a temporary home. The default is the shape `base`.

The pipelines run the model's transformers export. Where it has none, they run its whole encoder (of a vote,
the first) under an untrained classifier. For --optimum, first install it beside the project:

    pip install --no-deps --target FOLDER "optimum~=2.1.0" optimum-onnx "transformers<4.58" \\
        "huggingface_hub<1" "tokenizers<0.23"
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import requests
import torch
import transformers

from benchmarks.ratios import print_ratio, print_setting
from benchmarks.shapes import SHAPES
from bertoxic import Detector, Recipe, train
from bertoxic.detector import splits_of
from bertoxic.export.checkpoint import export_checkpoint
from bertoxic.export.sample import NotExportableError
from bertoxic.models.hardware.devices import Device
from bertoxic.recipe.schema import members_of
from search import registry
from search.common.environment import environment
from search.registry.serving.loading import detector_folder, is_saved_detector

# Predicts the texts, and gives the seconds of each call that it made.
Timer = Callable[[Sequence[str]], list[float]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="*", metavar="MODEL", default=["base"])
    parser.add_argument("--posts", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--optimum", type=Path, metavar="FOLDER")
    options = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", CUDA_VISIBLE_DEVICES="", ORT_DISABLE_TELEMETRY="1")
    torch.set_num_threads(1)
    print_setting(Device.choose("cpu"))
    for model in options.models:
        with TemporaryDirectory() as scratch:
            compare(model, registered(model, Path(scratch)), Path(scratch), options)


def registered(model: str, scratch: Path) -> Path:
    """The folder of the version's detector."""
    folder = Path(model)
    if model in SHAPES:
        train(Recipe.from_keys(SHAPES[model])).save(folder := scratch / "trained")
    if not is_saved_detector(folder):
        return detector_folder(model)
    with environment({"BERTOXIC_HOME": str(scratch), "MLFLOW_TRACKING_URI": "", "MLFLOW_REGISTRY_URI": ""}):
        registry.register(folder, "timed", run_id=None, splits=splits_of(Detector.load(folder)))
        return detector_folder("models:/timed/1")


def compare(model: str, folder: Path, scratch: Path, options: argparse.Namespace) -> None:
    served, in_torch = Detector.load(folder), Detector.load(folder, "cpu")
    texts = [post.text for post in splits_of(served).dev[: options.posts]]
    checkpoint = checkpoint_of(folder, served, scratch / "checkpoint")
    with ExitStack() as stack:
        timers = {
            "ours": all_at_once(served),
            "ours, one post a call": one_by_one(served),
            "ours, through mlflow models serve": stack.enter_context(over_http(folder.parents[1])),
            f"ours in torch, {in_torch.precision}": all_at_once(in_torch),
            "the transformers pipeline": stack.enter_context(piped("transformers", checkpoint, None)),
        }
        if options.optimum:
            timers["Optimum's pipeline"] = stack.enter_context(piped("optimum", checkpoint, options.optimum))
        for timer in timers.values():
            timer(texts[:4])
        rounds = [{name: timer(texts) for name, timer in timers.items()} for _ in range(options.rounds)]

    print(f"\n{model}, served in {served.precision}, on {len(texts)} dev posts")
    print("Posts a second, ours / theirs = median ratio (lowest to highest round)")
    speeds = {name: [len(texts) / sum(each[name]) for each in rounds] for name in timers}
    for name in list(timers)[2:]:
        print_ratio(name, speeds["ours"], speeds[name])
    print("Milliseconds for one post, the 50th and 99th percentile")
    for name in timers:
        if len(seconds := [call for each in rounds for call in each[name]]) > len(rounds):
            print("{:<44} {:>11,.1f}   {:>11,.1f}".format(name, *1000 * np.percentile(seconds, [50, 99])))


def checkpoint_of(folder: Path, detector: Detector, output: Path) -> Path:
    try:
        export_checkpoint(folder, output)
    except NotExportableError:
        untrained_checkpoint(members_of(detector.recipe)[0].model.encoder, output)
    return output


def untrained_checkpoint(encoder: str, output: Path) -> Path:
    """The whole encoder under a classifier, which is as fast as a trained one."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    transformers.AutoModelForTokenClassification.from_pretrained(encoder).save_pretrained(output)
    transformers.AutoTokenizer.from_pretrained(encoder).save_pretrained(output)
    # The older transformers, which Optimum needs, knows this class.
    settings = json.loads((output / "tokenizer_config.json").read_bytes())
    settings["tokenizer_class"] = "PreTrainedTokenizerFast"
    (output / "tokenizer_config.json").write_text(json.dumps(settings))
    return output


def seconds_of(call: Callable[..., object], argument: object, clock: Callable[[], float]) -> float:
    started = clock()
    call(argument)
    return clock() - started


def all_at_once(detector: Detector) -> Timer:
    return lambda texts: [seconds_of(detector.predict, texts, time.process_time)]


def one_by_one(detector: Detector) -> Timer:
    return lambda texts: [seconds_of(detector.predict, [text], time.process_time) for text in texts]


@contextmanager
def piped(kind: str, checkpoint: Path, libraries: Path | None) -> Iterator[Timer]:
    command = [sys.executable, "-P", Path(__file__).with_name("pipelines.py"), kind, checkpoint]
    env = os.environ | ({"PYTHONPATH": str(libraries)} if libraries else {})
    with subprocess.Popen(
        command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as rival:

        def timer(texts: Sequence[str]) -> list[float]:
            print(json.dumps(texts), file=rival.stdin, flush=True)
            return json.loads(rival.stdout.readline())

        yield timer


@contextmanager
def over_http(model: Path) -> Iterator[Timer]:
    """One post a request, by the clock on the wall, as a client sees it."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "mlflow", "models", "serve", "-m", model, "--env-manager", "local"]
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
    server = psutil.Popen([*command, "--port", str(port)], env=env, cwd=model.parent, **quiet)
    session, url = requests.Session(), f"http://127.0.0.1:{port}/invocations"

    def post(text: str) -> None:
        session.post(url, json={"inputs": [text]}, timeout=60).raise_for_status()

    try:
        while True:
            with suppress(requests.ConnectionError):
                post("Is it up?")
                break
            if server.poll() is not None:
                sys.exit("mlflow models serve did not start.")
            time.sleep(0.5)
        yield lambda texts: [seconds_of(post, text, time.perf_counter) for text in texts]
    finally:
        with suppress(psutil.NoSuchProcess):
            for process in [*server.children(recursive=True), server]:
                process.kill()
        server.wait()


if __name__ == "__main__":
    main()
