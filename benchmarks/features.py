"""Peak memory and cache size of one head's training, on 8,000 posts and on 80,000. Needs a POSIX system.

    python -m benchmarks.features [--layer 1]

The posts are SemEval's training posts, each repeated with another number in front, so that all are encoded.
"""

import argparse
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

from bertoxic import Post, Recipe, Span
from bertoxic.data.splits import load_splits
from bertoxic.models.backbones.encoders import load_tokenizer
from bertoxic.training.corpus import Corpus
from bertoxic.training.inputs import Inputs
from bertoxic.training.loop import Callbacks
from bertoxic.training.train import train_on

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


def numbered(number: int, post: Post) -> Post:
    shift = len(prefix := f"{number} ")
    return Post(prefix + post.text, tuple(Span(span.start + shift, span.end + shift) for span in post.spans))


def measure(posts: int, layer: int) -> tuple[float, float, float]:
    keys = {"model.kind": "frozen", "model.encoder": ENCODER, "head.layers": [0, layer], "train.threads": 1}
    recipe = Recipe.from_keys(
        keys | {"train.epochs": 1, "train.batch_size": 64, "train.reports_per_epoch": 1}
    )
    splits = load_splits(recipe.data)
    splits = replace(
        splits, train=[numbered(*each) for each in enumerate(islice(cycle(splits.train), posts))]
    )
    with tempfile.TemporaryDirectory() as cache:
        os.environ["BERTOXIC_CACHE_DIR"] = cache
        train_on(
            Corpus.prepare(Inputs(splits), {ENCODER: load_tokenizer(ENCODER)}),
            recipe,
            Callbacks(),
            device="cpu",
        )
        disk = sum(path.stat().st_size for path in Path(cache).rglob("*"))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return peak / 1e9, disk / 1e9, time.process_time()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--layer", type=int, default=1, help="read beside the embeddings")
    layer = parser.parse_args().layer
    rows = []
    for posts in (8_000, 80_000):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            rows.append(pool.apply(measure, (posts, layer)))
        print(
            "{:>7,} posts: {:.2f} GB of memory, {:.2f} GB of cache, {:.0f} CPU seconds".format(
                posts, *rows[-1]
            ),
            flush=True,
        )
    print(
        "Ratios: {:.2f}, {:.2f}, {:.2f}".format(*(large / small for small, large in zip(*rows, strict=True)))
    )


if __name__ == "__main__":
    main()
