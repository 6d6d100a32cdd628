"""Fine-tuning `bert-base` on SemEval's posts, in real tokens a second, beside transformers' Trainer.

    python -m benchmarks.speed.training [--rounds 3] [--steps 8]

This command is for a CPU, and `benchmarks.speed.gpu` for a GPU. On a shared host, a core's speed changes from
minute to minute. So both sides run at once on one core of a Linux machine, and each meets the same speeds.
"""

import argparse
import multiprocessing
import os
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from io import StringIO
from threading import Barrier
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from transformers.trainer_pt_utils import get_length_grouped_indices

from benchmarks.speed.ratios import now, print_ratio, print_setting
from bertoxic import Recipe
from bertoxic.data.sources import load_posts
from bertoxic.models.base import TAGGER
from bertoxic.models.hardware.devices import Device
from bertoxic.training.corpus import Corpus
from bertoxic.training.data_plan import corpus_for
from bertoxic.training.learner import new_learner
from bertoxic.training.reproducible import reproducible

# Whole posts, 16 to a batch, as the Trainer reads them.
RECIPE = Recipe.from_keys({"model.context": "post", "train.harmless_sentences": 0, "train.epochs": 1})
PATIENCE_SECONDS = 600
Posts = list[NDArray[np.int64]]


def our_rate(
    recipe: Recipe, corpus: Corpus, device: Device, steps: int, on_warm: Callable[[], object] = lambda: None
) -> float:
    """The steps of a real run, with deterministic algorithms. A GPU has met each of their shapes before."""
    with reproducible(device, None):
        learner = new_learner(recipe, corpus, TAGGER, device)
        numbers = range(1, min(steps, learner.steps) + 1)
        for number in numbers if device.is_gpu else [1]:
            learner.step(number)
        on_warm()
        started = now(device)
        tokens = sum(learner.step(number)[1] for number in numbers)
        return tokens / (now(device) - started)


def trainer_rate(device: Device, steps: int, on_warm: Callable[[], object] = lambda: None) -> float:
    """Tuned: in our precision, on posts grouped by length, and on a GPU padded to multiples of 32."""
    batches, marks = _grouped_batches(steps), []
    warm_up = batches if device.is_gpu else [batches[0][:2]]
    multiple = 32 if device.is_gpu else 1

    class Stopwatch(transformers.TrainerCallback):
        def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
            if state.global_step == len(warm_up):
                on_warm()
            if state.global_step in {len(warm_up), len(warm_up + batches)}:
                marks.append(now(device))

    def pad(rows: list[dict[str, Posts]]) -> dict[str, torch.Tensor]:
        posts = rows[0]["input_ids"]
        width = -(-max(map(len, posts)) // multiple) * multiple
        ids = torch.from_numpy(np.stack([np.pad(post, (0, width - len(post))) for post in posts]))
        labels = (ids % 10 == 0).long().masked_fill(ids == 0, -100)
        return {"input_ids": ids, "attention_mask": (ids > 0).long(), "labels": labels}

    transformers.logging.set_verbosity_error()
    with tempfile.TemporaryDirectory() as scratch, redirect_stdout(StringIO()):
        transformers.Trainer(
            transformers.AutoModelForTokenClassification.from_pretrained(
                RECIPE.model.encoder, dtype="float32"
            ),
            # A row of the data set is a whole batch, as its sampler made it over the full training set.
            transformers.TrainingArguments(
                scratch,
                per_device_train_batch_size=1,
                train_sampling_strategy="sequential",
                num_train_epochs=1,
                save_strategy="no",
                report_to="none",
                disable_tqdm=True,
                use_cpu=not device.is_gpu,
                **({device.precision: True} if device.precision != "fp32" else {}),
            ),
            data_collator=pad,
            train_dataset=[{"input_ids": batch} for batch in warm_up + batches],
            callbacks=[Stopwatch()],
        ).train()
    return sum(len(post) for batch in batches for post in batch) / (marks[1] - marks[0])


def _grouped_batches(count: int) -> list[Posts]:
    """Those of one epoch at evenly spaced quantiles of padded size, so that a few stand for all."""
    tokenizer, size = (
        transformers.AutoTokenizer.from_pretrained(RECIPE.model.encoder),
        RECIPE.train.batch_size,
    )
    texts = [post.text for post in load_posts("semeval:train", RECIPE.data)]
    posts = list(map(np.array, tokenizer(texts, truncation=True)["input_ids"]))
    order = get_length_grouped_indices(list(map(len, posts)), size, generator=torch.manual_seed(0))
    epoch = [
        [posts[index] for index in order[at : at + size]] for at in range(0, len(order) - size + 1, size)
    ]
    epoch.sort(key=lambda batch: max(map(len, batch)))
    return [epoch[int((number + 0.5) * len(epoch) / count)] for number in range(count)]


def _side(is_ours: bool, device: Device, steps: int, start: Barrier) -> float:
    torch.set_num_threads(1)
    if is_ours:
        return our_rate(RECIPE, corpus_for(RECIPE), device, steps, start.wait)
    return trainer_rate(device, steps, start.wait)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=8)
    options = parser.parse_args()
    print_setting(device := Device.choose("cpu"))
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(2, context) as pool:
        start, rounds = manager.Barrier(2, timeout=PATIENCE_SECONDS), []
        for _ in range(options.rounds):
            running = [pool.submit(_side, is_ours, device, options.steps, start) for is_ours in (True, False)]
            rounds.append([side.result() for side in running])
    print("Real tokens in a CPU second, ours / theirs = median ratio (lowest to highest round)")
    print_ratio("A tuned Trainer", *zip(*rounds, strict=True))


if __name__ == "__main__":
    main()
