"""`bertoxic predict` on a stream that is 95% harmless, from its start to its last line, on one core.

    python -m benchmarks.speed.stream [MODEL ...] [--posts 100000] [--rounds 3]

A MODEL is a registry name or a models:/ URI. Beside it run transformers' `pipeline` on the paper's encoder,
and for a cascade the same vote without its cut. A slow side reads only the stream's first posts.
The stream repeats the Wikipedia comments that no model trains on, and SemEval's dev posts.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import psutil
import torch
import transformers

from benchmarks.speed.ratios import print_ratio
from bertoxic import Detector, Recipe, score
from bertoxic.data.datasets.wikipedia import load_wikipedia
from bertoxic.data.sources import load_posts
from bertoxic.detector import ONNX_FOLDER
from bertoxic.recipe.data_settings import DataSettings
from bertoxic.recipe.schema import members_of
from bertoxic.runtime.model import LAYOUT_FILE
from search.registry.serving.loading import detector_folder

PIPELINE_POSTS, ENCODER_POSTS = 150, 3000


def stream(count: int) -> list[str]:
    random, harmless = Random(0), load_wikipedia().report
    toxic = [post.text for post in load_posts("semeval:dev", DataSettings())]
    # The number makes every text different.
    return [f"{random.choice(harmless if n % 20 else toxic)} {n}" for n in range(count)]


def predicted(folder: Path, texts: list[str], scratch: Path) -> tuple[float, float]:
    """Posts a CPU second, and the peak memory in MB."""
    (file := scratch / "posts.jsonl").write_text("\n".join(json.dumps({"text": text}) for text in texts))
    command = [sys.executable, "-m", "search.cli", "predict", "--model", folder, "--input", file]
    with subprocess.Popen([*command, "--format", "jsonl"], stdout=subprocess.PIPE) as process:
        # The child's own record of its peak would include this process's memory.
        child, peak, lines = psutil.Process(process.pid), 0, 0
        for lines, _ in enumerate(process.stdout, start=1):
            peak = max(peak, child.memory_info().rss) if lines % 1000 == 1 else peak
        _, status, usage = os.wait4(process.pid, 0)
    if status or lines != len(texts):
        sys.exit(f"predict ended with status {status} after {lines:,} of {len(texts):,} posts.")
    return len(texts) / (usage.ru_utime + usage.ru_stime), peak / 1e6


def papers_pipeline() -> Callable[[list[str]], float]:
    """Gives its posts a CPU second, one post a call. An untrained classifier is as fast as a trained one."""
    torch.set_num_threads(1)
    transformers.logging.set_verbosity_error()
    pipeline = transformers.pipeline(
        "token-classification", Recipe().model.encoder, aggregation_strategy="simple", device="cpu"
    )

    def speed(texts: list[str]) -> float:
        started = time.process_time()
        for text in texts:
            pipeline(text)
        return len(texts) / (time.process_time() - started)

    return speed


def without_cut(folder: Path, copy: Path) -> Path | None:
    layout = json.loads((folder / ONNX_FOLDER / LAYOUT_FILE).read_bytes())
    if not layout.pop("cascade", None):
        return None
    shutil.copytree(folder, copy, dirs_exist_ok=True)
    (copy / ONNX_FOLDER / LAYOUT_FILE).write_text(json.dumps(layout))
    return copy


def dev_f1(folder: Path) -> float:
    dev = load_posts("semeval:dev", DataSettings())
    return score(Detector.load(folder).predict(post.text for post in dev), dev).f1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="*", metavar="MODEL", default=["bertoxic"])
    parser.add_argument("--posts", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", CUDA_VISIBLE_DEVICES="")
    texts, pipeline = stream(options.posts), papers_pipeline()
    pipeline(texts[:4])
    for model in options.models:
        with TemporaryDirectory() as name:
            folder, scratch = detector_folder(model), Path(name)
            is_small = all(each.model.kind == "ngram" for each in members_of(Detector.load(folder).recipe))
            vote = without_cut(folder, scratch / "vote")
            own = texts if is_small else texts[:ENCODER_POSTS]
            ours, theirs, whole = [], [], []
            for _ in range(options.rounds):
                ours.append(predicted(folder, own, scratch))
                theirs.append(pipeline(texts[:PIPELINE_POSTS]))
                if vote:
                    whole.append(predicted(vote, own, scratch)[0])
            speeds, memory = zip(*ours, strict=True)
            print(f"\n{model} on {len(own):,} posts, in {max(memory):.0f} MB. Posts a second:")
            print_ratio("against the pipeline", speeds, theirs)
            if vote:
                print_ratio("against its vote without the cut", speeds, whole)
                print(f"Dev F1 is {dev_f1(folder):.4f}, and {dev_f1(vote):.4f} without the cut.")


if __name__ == "__main__":
    main()
