"""Training tokens a second, beside transformers' Trainer and this machine's matrix-product rate.

    python -m benchmarks.training [--rounds 3] [--steps N] [--synthetic] [--tuned-only]

The encoder has the shape of bert-base-cased and random weights. With --synthetic, post lengths are drawn
to resemble the real ones, so that nothing is downloaded and only torch and transformers are needed
(with accelerate, for the Trainer).
"""

import argparse
import tempfile
from collections.abc import Callable
from contextlib import redirect_stdout
from copy import deepcopy
from io import StringIO
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from torch.nn.utils.rnn import pad_sequence
from transformers.trainer_pt_utils import get_length_grouped_indices

from benchmarks.ratios import now, peak_memory, print_ratio, print_setting, reset_peak_memory
from bertoxic.models.backbones.encoders import fast_path_options
from bertoxic.models.backbones.fine_tuned import FineTunedNetwork
from bertoxic.models.hardware.devices import Device
from bertoxic.models.methods.losses import cross_entropy
from bertoxic.training.optimizer import Optimizer
from bertoxic.training.reproducible import reproducible
from bertoxic.training.targets.batch import Batch, Example

BATCH_SIZE = 16
VOCABULARY = 28996
Posts = list[NDArray[np.int32]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--steps", type=int, help="timed steps a round (default: 4, or 150 on a GPU)")
    parser.add_argument("--synthetic", action="store_true")
    parser.add_argument("--tuned-only", action="store_true", help="leave out the slow default Trainer")
    options = parser.parse_args()
    device = Device.choose()
    if not device.is_gpu:
        torch.set_num_threads(1)
    transformers.logging.set_verbosity_error()
    print_setting(device)

    posts = synthetic_posts(VOCABULARY) if options.synthetic else real_posts()
    config = transformers.BertConfig(vocab_size=VOCABULARY)
    steps = options.steps or (150 if device.is_gpu else 4)
    peak = compare_training(device, config, posts, steps, options.rounds, options.tuned_only, frozen=(0, 6))
    print(f"Our peak memory: {peak / 1e9:.2f} GB")


def compare_training(
    device: Device,
    config: Any,
    posts: Posts,
    steps: int,
    rounds: int,
    tuned_only: bool = False,
    frozen: tuple[int, ...] = (),
) -> int:
    """Print the ratios, also for each number of `frozen` layers. Returns our first round's peak memory."""
    shuffled, grouped = shuffled_and_grouped(posts, steps)
    peers: dict[str, Callable[[], float]] = {
        "Trainer with its defaults": lambda: trainer_rate(config, shuffled, device),
        f"Trainer with length grouping, {device.precision}": lambda: trainer_rate(
            config, grouped, device, **half_precision(device)
        ),
        "the matrix-product rate": lambda: matrix_product_rate(config, device),
    }
    if tuned_only:
        del peers["Trainer with its defaults"]
    ours: list[float] = []
    partly_frozen: dict[int, list[float]] = {layers: [] for layers in frozen}
    theirs: dict[str, list[float]] = {name: [] for name in peers}
    peak = 0
    reset_peak_memory(device)
    for _ in range(rounds):
        ours.append(our_rate(config, shuffled, device))
        peak = peak or peak_memory(device)
        for layers, rates in partly_frozen.items():
            rates.append(our_rate(config, shuffled, device, frozen_layers=layers))
        for name, measure in peers.items():
            theirs[name].append(measure())
    print("Real tokens a second, ours / theirs = median ratio (lowest to highest round)")
    for name, rates in theirs.items():
        print_ratio(name, ours, rates)
    for layers, rates in partly_frozen.items():
        print_ratio(f"Embeddings and {layers} layers frozen / none", rates, ours)
    return peak


def real_posts() -> Posts:
    from bertoxic.data.sources import load_posts
    from bertoxic.recipe.data_settings import DataSettings

    tokenizer = transformers.AutoTokenizer.from_pretrained("google-bert/bert-base-cased")
    texts = [post.text for post in load_posts("semeval:train", DataSettings())]
    return [np.array(ids, np.int32) for ids in tokenizer(texts, truncation=True)["input_ids"]]


def synthetic_posts(vocabulary: int) -> Posts:
    random = np.random.default_rng(0)
    lengths = random.lognormal(np.log(36), 0.9, 8000).clip(4, 250).astype(int)
    return [random.integers(1000, vocabulary, length, np.int32) for length in lengths]


def shuffled_and_grouped(posts: Posts, count: int) -> tuple[list[Posts], list[Posts]]:
    shuffled = np.random.default_rng(0).permutation(len(posts)).tolist()
    by_length = get_length_grouped_indices(list(map(len, posts)), BATCH_SIZE, generator=torch.manual_seed(0))
    return typical_batches(posts, shuffled, count), typical_batches(posts, by_length, count)


def half_precision(device: Device) -> dict[str, Any]:
    """The Trainer's arguments for our precision."""
    return {device.precision: True} if device.precision != "fp32" else {}


def typical_batches(posts: Posts, order: list[int], count: int) -> list[Posts]:
    """Batches of one epoch at evenly spaced quantiles of padded size, so that a few stand for all."""
    starts = range(0, len(order) - BATCH_SIZE + 1, BATCH_SIZE)
    epoch = [[posts[index] for index in order[start : start + BATCH_SIZE]] for start in starts]
    epoch.sort(key=lambda batch: max(map(len, batch)))
    return [epoch[int((number + 0.5) * len(epoch) / count)] for number in range(count)]


def our_rate(
    config: Any,
    batches: list[Posts],
    device: Device,
    frozen_layers: int | None = None,
    on_warm: Callable[[], object] = lambda: None,
) -> float:
    encoder = transformers.AutoModel.from_config(deepcopy(config), **fast_path_options(config))
    settings: Any = SimpleNamespace(
        seed=0, learning_rate=5e-5, weight_decay=0.01, warmup=0.1, max_grad_norm=1
    )
    warm_up = warm_up_batches(batches, device)
    network = FineTunedNetwork(encoder, ["tokens"], 512, device)
    network.freeze(frozen_layers is not None, frozen_layers or 0)
    optimizer = Optimizer(network, settings, len(warm_up + batches), cross_entropy)
    with reproducible(device, None):
        for number, batch in enumerate(warm_up + batches):
            if number == len(warm_up):
                on_warm()
                started = now(device)
            examples = [Example(ids, np.arange(len(ids)), ids % 10 == 0) for ids in batch]
            optimizer.step(Batch("tokens", examples), number + 1)
        return count_tokens(batches) / (now(device) - started)


def trainer_rate(
    config: Any,
    batches: list[Posts],
    device: Device,
    on_warm: Callable[[], object] = lambda: None,
    **arguments: Any,
) -> float:
    warm_up, marks = warm_up_batches(batches, device), []

    class Stopwatch(transformers.TrainerCallback):
        def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
            if state.global_step == len(warm_up):
                on_warm()
            if state.global_step in {len(warm_up), len(warm_up + batches)}:
                marks.append(now(device))

    def pad(rows: list[dict[str, Posts]]) -> dict[str, torch.Tensor]:
        ids = pad_sequence([torch.from_numpy(post).long() for post in rows[0]["input_ids"]], batch_first=True)
        labels = (ids % 10 == 0).long().masked_fill(ids == 0, -100)
        return {"input_ids": ids, "attention_mask": (ids > 0).long(), "labels": labels}

    with tempfile.TemporaryDirectory() as scratch, redirect_stdout(StringIO()):
        transformers.Trainer(
            transformers.BertForTokenClassification(deepcopy(config)),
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
                **arguments,
            ),
            data_collator=pad,
            train_dataset=[{"input_ids": batch} for batch in warm_up + batches],
            callbacks=[Stopwatch()],
        ).train()
    return count_tokens(batches) / (marks[1] - marks[0])


def matrix_product_rate(config: Any, device: Device) -> float:
    """Tokens a second if training were nothing but large matrix products: six operations a weight."""
    size, repeats = (8192, 50) if device.is_gpu else (min(2048, 8 * config.hidden_size), 10)
    matrix = torch.randn(size, size, dtype=device.dtype, device=device.place)
    product = matrix @ matrix
    started = now(device)
    for _ in range(repeats):
        torch.mm(matrix, matrix, out=product)
    weights = 12 * config.num_hidden_layers * config.hidden_size**2
    return 2 * size**3 * repeats / (now(device) - started) / (6 * weights)


def warm_up_batches(batches: list[Posts], device: Device) -> list[Posts]:
    # A GPU picks its kernels shape by shape; on a CPU one small step sets up the optimizer.
    return batches if device.is_gpu else [batches[0][:2]]


def count_tokens(batches: list[Posts]) -> int:
    return sum(len(post) for batch in batches for post in batch)


if __name__ == "__main__":
    main()
