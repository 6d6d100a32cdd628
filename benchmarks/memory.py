"""Peak memory at each report of the paper's recipe, on one CPU core. Needs a POSIX system.

    python -m benchmarks.memory [--tokens N]

The whole run takes hours without bf16. --tokens ends it early, and then looks at only some of dev's posts.
"""

import argparse
from dataclasses import replace

import psutil

from benchmarks.ratios import peak_memory
from bertoxic.metrics.record import Report
from bertoxic.models.hardware.devices import Device
from bertoxic.training.corpus import Corpus
from bertoxic.training.loop import Callbacks
from bertoxic.training.train import train_on
from search.space.space import Space

SHORT_DEV = 32


def print_memory(report: Report) -> None:
    peak = peak_memory(Device.choose("cpu"))
    now = psutil.Process().memory_info().rss
    print(f"step {report.step:>4}: {now / 1e9:.2f} GB now, {peak / 1e9:.2f} GB at the peak", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tokens", type=int)
    tokens = parser.parse_args().tokens
    [row] = Space.load("paper", {"only": "BERToxic", "train.max_tokens": tokens, "train.threads": 1}).grid
    corpus = Corpus.for_recipe(row.recipe)
    if tokens:
        splits = corpus.splits
        splits = replace(splits, dev=splits.dev[:SHORT_DEV], harmless_tuning=splits.harmless_tuning[:1])
        corpus.inputs = replace(corpus.inputs, splits=splits)
    train_on(corpus, row.recipe, Callbacks(print_memory), device="cpu")


if __name__ == "__main__":
    main()
