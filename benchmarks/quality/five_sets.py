"""`quick` on five sets, beside what a user would have without it.

    python -m benchmarks.quality.five_sets FOLDER [--sets NAME ...] [--sides NAME ...] [--time TIME]

Each side trains on the same file and is scored once, on a test part that steers nothing. FOLDER keeps each
finished score, so a run that was stopped goes on. The data folder must also hold vihos/train.csv and dev.csv
(ViHOS), reviews/CR_full_span_dataset.csv (ToxiSpanSE) and olid-br/majority_vote.csv (OLID-BR).
The side `best` runs only if it is named. The side FLAML needs `pip install "flaml[automl]"`.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import psutil
import torch

from benchmarks.quality import peers
from benchmarks.quality.peers import Predict
from bertoxic import Post, Span, train
from bertoxic.core.settings import data_dir
from bertoxic.data.datasets.hatexplain import load_hatexplain
from bertoxic.data.hashes import key_hash
from bertoxic.data.placing import Placer
from bertoxic.data.sources import load_posts
from bertoxic.data.splits import load_splits
from bertoxic.metrics.estimates import Estimate
from bertoxic.metrics.span_scores import f1_per_post
from bertoxic.recipe.data_settings import DataSettings
from bertoxic.recipe.schema import HateXplainSettings
from search.planning.adapting import resolve

SETS = ("SemEval", "ViHOS", "Code reviews", "OLID-BR", "HateXplain")
FOREIGN = ("ViHOS", "OLID-BR")
ENCODERS = {
    False: "sentence-transformers/all-MiniLM-L6-v2",
    True: "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}


def train_and_test(name: str, folder: Path) -> tuple[str, list[Post]]:
    """A source to train on, and the test posts. A set without a second file gives a quarter of its posts."""

    def read(file: str) -> list[Post]:
        return load_posts(str(data_dir() / file), DataSettings(skip_faulty_rows=True))

    if name == "SemEval":
        return "semeval:train", load_posts("semeval:test", DataSettings())
    placer = Placer()
    if name == "ViHOS":
        posts = read("vihos/train.csv")
        test = placer.without(read("vihos/dev.csv"), placer.keys(posts))
    else:
        files = {"Code reviews": "reviews/CR_full_span_dataset.csv", "OLID-BR": "olid-br/majority_vote.csv"}
        settings = HateXplainSettings(filter="all", agreement="majority", unmark_stop_words=False)
        posts = read(files[name]) if name in files else load_hatexplain().posts(settings)
        # Other bits of the hash than those that the splits and the folds use.
        test = [post for post in posts if key_hash(post.text) >> 20 & 3 == 0]
        posts = placer.without(posts, placer.keys(test))
    rows = (json.dumps({"text": post.text, "spans": sorted(post.offsets())}) for post in posts)
    (folder / "train.jsonl").write_text("\n".join(rows))
    return str(folder / "train.jsonl"), placer.once(test)


def baseline(source: str) -> Iterator[Predict]:
    """The first trial of `quick`."""
    yield train(resolve("quick", {"data.train": source})[0].first_recipe).predict


def searched(name: str, source: str, folder: Path, arguments: list[str]) -> Iterator[Predict]:
    """A search from an empty home."""
    variables = {
        name: value for name, value in os.environ.items() if not name.startswith(("MLFLOW_TR", "OMP"))
    }
    variables |= {"BERTOXIC_HOME": str(folder / "home"), "BERTOXIC_DATA_DIR": str(data_dir())}
    command = [sys.executable, "-P", "-m", "search.cli"]
    options = ["--set", f"data.train={source}", "--set", "registry_name=bertoxic", "--json"]
    # That public set would otherwise bring the test part in.
    options += ["--set", "hatexplain.filter=none"] * (name == "HateXplain")
    result = subprocess.check_output([*command, "search", *arguments, *options], env=variables, cwd=folder)
    (folder / "result.json").write_bytes(result)

    def predict(texts: list[str]) -> list[Post]:
        (file := folder / "test.jsonl").write_text("\n".join(json.dumps({"text": text}) for text in texts))
        options = ["--model", json.loads(result)["model_uri"], "--input", file, "--format", "jsonl"]
        lines = subprocess.check_output(
            [*command, "predict", *options], env=variables, cwd=folder
        ).splitlines()
        spans = ([Span(span["start"], span["end"]) for span in json.loads(line)["spans"]] for line in lines)
        return [Post(text, tuple(own)) for text, own in zip(texts, spans, strict=True)]

    yield predict


PEERS = {"A word list": peers.word_list, "spaCy": peers.spacy, "Trainer": peers.trainer, "FLAML": peers.flaml}
SPACES, SIDES = ["quick", "best"], ["quick", "Its baseline", *PEERS]


def measure(name: str, side: str, folder: Path, budget: str | None) -> dict:
    """A search is charged the clock's time on all cores, and any other side the time of its one thread."""
    if (file := folder / "scores.json").exists():
        return json.loads(file.read_bytes())
    folder.mkdir(parents=True, exist_ok=True)
    source, test = train_and_test(name, folder)
    now = (lambda: time.monotonic() * psutil.cpu_count()) if side in SPACES else time.process_time
    started, f1s = now(), []

    def clock() -> float:
        return now() - started

    if side in SPACES:
        models = searched(name, source, folder, [side, *(["--time", budget] if budget else [])])
    elif side in PEERS:
        models = PEERS[side](load_splits(DataSettings(train=source)), ENCODERS[name in FOREIGN], clock)
    else:
        models = baseline(source)
    for predict in models:
        seconds = clock()
        f1s = f1_per_post(predict([post.text for post in test]), test)
        started = now() - seconds  # Scoring the test part is no cost of the side's.
    found = {"core_seconds": clock(), "f1": f1s, "nothing": fmean(not p.spans for p in test)}
    file.write_text(json.dumps(found))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--sides", nargs="+", choices=[*SIDES, "best"], default=list(SIDES))
    parser.add_argument("--time", help="The searches' time budget, in place of their own.")
    options = parser.parse_args()
    torch.set_num_threads(1)
    print(f"| Set | Posts | Marking nothing | Side | Core seconds | Test F1 | Against {options.sides[0]} |")
    for name in options.sets:
        first = None
        for side in options.sides:
            found = measure(name, side, options.folder.resolve() / name / side, options.time)
            first, f1 = first or found, fmean(found["f1"])
            gap = Estimate.of_gap(found["f1"], first["f1"])
            cells = [name, len(found["f1"]), f"{found['nothing']:.3f}", side, f"{found['core_seconds']:.0f}"]
            print("|", " | ".join(map(str, cells)), f"| {f1:.3f} | {gap.mean:+.3f} ({gap.ends('+.3f')}) |")


if __name__ == "__main__":
    main()
