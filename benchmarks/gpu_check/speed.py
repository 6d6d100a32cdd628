"""Speed as ratios, and peak memory: of one trial, and of several that share the device."""

import json
import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from random import Random
from threading import Barrier
from typing import Any

import psutil
import torch
import transformers

from benchmarks.gpu_check.setting import Setting, expect
from benchmarks.ratios import now, peak_memory, print_ratio, reset_peak_memory
from benchmarks.training import compare_training, synthetic_posts
from bertoxic import Detector, Post, Recipe, Span, train
from bertoxic.data.sources import load_posts
from bertoxic.metrics.record import Report
from bertoxic.models.backbones.encoders import shape_of_encoder
from bertoxic.models.hardware.devices import Device
from bertoxic.recipe.data_settings import DataSettings
from bertoxic.training.card_memory import CONTEXT_BYTES, card_bytes, keep_to_share
from bertoxic.training.inputs import possible_in

PIPELINE_BATCH = 32
# What a process that trains takes of the machine's own memory.
HOST_BYTES = 5e9
PATIENCE_SECONDS = 180


def training_benchmark(setting: Setting) -> str:
    size, config = setting.size, transformers.BertConfig(**setting.size.timed)
    posts = synthetic_posts(config.vocab_size)
    peak = compare_training(setting.device, config, posts, size.timed_steps, size.rounds)
    return f"our peak memory was {peak / 1e9:.2f} GB"


def prediction_benchmark(setting: Setting) -> str:
    device, folder = setting.device, setting.folder / "timed-detector"
    recipe = timed_recipe(setting, "transformer")
    train(recipe.replace({"train.min_steps": 4}), device=setting.place).save(folder)
    reset_peak_memory(device)
    detector, texts = Detector.load(folder, setting.place), _texts(recipe)
    detector.predict(texts)
    peak = peak_memory(device)
    pipeline = transformers.pipeline(
        "token-classification",
        recipe.model.encoder,
        device=device.place,
        dtype=device.dtype,
        batch_size=PIPELINE_BATCH,
    )
    pipeline(texts)
    seconds: list[list[float]] = [[], []]
    for _ in range(setting.size.rounds):
        for predict, taken in zip((detector.predict, pipeline), seconds, strict=True):
            started = now(device)
            expect(len(predict(texts)) == len(texts), "posts went missing")
            taken.append(now(device) - started)
    print("Posts a second, ours / theirs = median ratio (lowest to highest round)")
    rates = [[len(texts) / each for each in taken] for taken in seconds]
    print_ratio(f"the pipeline, {device.precision}, batches of {PIPELINE_BATCH}", *rates)
    return f"our peak memory was {peak / 1e9:.2f} GB"


@dataclass(frozen=True)
class Trial:
    tokens_per_second: float
    posts_per_second: float
    peak: int


def sharing_benchmark(setting: Setting) -> str:
    """Whole trials in processes of their own, each held to the share that a search would give it."""
    device, most = setting.device, setting.size.most_sharing
    reset_peak_memory(device)
    recipes = {kind: timed_recipe(setting, kind) for kind in ("transformer", "frozen")}
    shapes = [shape_of_encoder(recipes["frozen"].model.encoder)]
    allowed = {kind: card_bytes(shapes, possible_in(recipe)) for kind, recipe in recipes.items()}
    free = torch.cuda.mem_get_info()[0] if device.is_gpu else psutil.virtual_memory().available
    fed = max(2, min(most, os.cpu_count() or 1, int(psutil.virtual_memory().available // HOST_BYTES)))
    spawn, found = multiprocessing.get_context("spawn"), []
    with spawn.Manager() as manager, ProcessPoolExecutor(fed, spawn) as pool:

        def side_by_side(recipe: Recipe, count: int, share: float) -> list[Trial]:
            barrier = manager.Barrier(count, timeout=PATIENCE_SECONDS)
            runs = [pool.submit(run_trial, recipe, device, share, barrier) for _ in range(count)]
            errors = [error for run in runs if (error := run.exception())]
            if errors:
                # The others only tell of the barrier that it broke.
                raise max(errors, key=lambda error: len(str(error)))
            return [run.result() for run in runs]

        for kind, recipe in recipes.items():
            fit = max(1, int(free // allowed[kind]))
            count = min(fit, fed)
            # Together first, which leaves every process warm for the trial on its own.
            together, [alone] = side_by_side(recipe, count, 1 / fit), side_by_side(recipe, 1, 1)
            print(f"{kind}: {count} trials in all / one alone = ratio")
            for name in ("tokens_per_second", "posts_per_second"):
                total = sum(getattr(trial, name) for trial in together)
                verb = "training tokens" if name == "tokens_per_second" else "predicted posts"
                print_ratio(f"{verb} a second", [total], [getattr(alone, name)])
            peak = max(trial.peak for trial in together)
            found.append(f"{kind}: peaks of {alone.peak / 1e9:.2f} GB alone and {peak / 1e9:.2f} GB each")
            if device.is_gpu:
                found[-1] += f", of {(allowed[kind] - CONTEXT_BYTES) / 1e9:.2f} GB allowed, so {fit} fit"
                expect(alone.peak <= allowed[kind] - CONTEXT_BYTES, found[-1])
    return "; ".join(found)


def run_trial(recipe: Recipe, device: Device, share: float, barrier: Barrier) -> Trial:
    """By the wall's clock, from the first report to the last, and then in predicting its posts."""
    marks: list[tuple[int, float]] = []

    def on_report(report: Report) -> None:
        if not marks:
            barrier.wait()
        marks.append((report.step, time.perf_counter()))

    try:
        if device.is_gpu:
            torch.cuda.set_per_process_memory_fraction(1.0)
            keep_to_share(share)
        torch.set_num_threads(1)
        reset_peak_memory(device)
        detector, texts = train(recipe, on_report=on_report, device=device.place.type), _texts(recipe)
        for network in detector.model.all_networks():
            network.device = device  # Training leaves it in fp32, for its scores.
        detector.predict(texts)
        barrier.wait()
    except BaseException:
        barrier.abort()
        raise
    started = time.perf_counter()
    detector.predict(texts)
    predicting = time.perf_counter() - started
    (first, begun), (last, ended) = marks[0], marks[-1]
    tokens = detector.record.tokens * (last - first) / last
    trial = Trial(tokens / (ended - begun), len(texts) / predicting, peak_memory(device))
    del detector, network
    reset_peak_memory(device)
    return trial


def timed_recipe(setting: Setting, kind: str) -> Recipe:
    files = {name: setting.folder / f"timed-{name}.jsonl" for name in ("train", "dev")}
    for name, count in {"train": setting.size.timed_posts, "dev": setting.size.timed_posts // 10}.items():
        _write_long_posts(files[name], f"sample:{name}", count)
    keys: dict[str, Any] = {
        "data.train": str(files["train"]),
        "data.dev": str(files["dev"]),
        "data.harmless": "sample:harmless",
        "model.kind": kind,
        "model.encoder": setting.encoder("bert", timed=True),
        # A head's steps are far shorter.
        "train.min_steps": (12 if kind == "frozen" else 4) * setting.size.timed_steps,
        "train.batch_size": 16,
        "train.precision": setting.device.precision,
        "train.learning_rate": 5e-5,
        "head.learning_rate": 2e-3,
    }
    return setting.recipe(keys)


def _write_long_posts(file: Path, source: str, count: int) -> None:
    """The bundled posts are short, so they are strung together to about the lengths of SemEval's."""
    random, short = Random(0), load_posts(source, DataSettings())
    with file.open("w", encoding="utf-8") as lines:
        for _ in range(count):
            post = _joined(random.sample(short, min(10, 1 + int(random.lognormvariate(0.3, 0.9)))))
            spans = [[span.start, span.end] for span in post.spans]
            print(json.dumps({"text": post.text, "spans": spans}), file=lines)


def _joined(posts: list[Post]) -> Post:
    text, spans = "", []
    for post in posts:
        spans += [Span(len(text) + span.start, len(text) + span.end) for span in post.spans]
        text += post.text + " "
    return Post(text, tuple(spans))


def _texts(recipe: Recipe) -> list[str]:
    return [post.text for post in load_posts(recipe.data.train, recipe.data)]
