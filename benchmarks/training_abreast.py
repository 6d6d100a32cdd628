"""Our fine-tuning against the tuned Trainer, both at once on one core of a Linux machine.

    python -m benchmarks.training_abreast [--rounds 3] [--steps 8] [--precision auto]

On a shared host, a core's speed changes from minute to minute. Here the two sides take turns every few
milliseconds, so each meets the same speeds. The work is that of `benchmarks.training`.
"""

import argparse
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from threading import Barrier

import torch
import transformers

from benchmarks import training
from benchmarks.ratios import print_ratio, print_setting
from bertoxic.models.hardware.devices import Device

PATIENCE_SECONDS = 600


def rate(is_ours: bool, batches: list[training.Posts], device: Device, start: Barrier) -> float:
    torch.set_num_threads(1)
    transformers.logging.set_verbosity_error()
    config = transformers.BertConfig(vocab_size=training.VOCABULARY)
    if is_ours:
        return training.our_rate(config, batches, device, on_warm=start.wait)
    return training.trainer_rate(config, batches, device, start.wait, **training.half_precision(device))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=8)
    parser.add_argument("--precision", default="auto")
    options = parser.parse_args()
    print_setting(device := Device.choose("cpu", options.precision))
    sides = training.shuffled_and_grouped(training.real_posts(), options.steps)
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    context = multiprocessing.get_context("spawn")
    with (
        context.Manager() as manager,
        ProcessPoolExecutor(1, context) as ours,
        ProcessPoolExecutor(1, context) as theirs,
    ):
        start, rounds = manager.Barrier(2, timeout=PATIENCE_SECONDS), []
        for _ in range(options.rounds):
            running = [
                pool.submit(rate, pool is ours, batches, device, start)
                for pool, batches in zip((ours, theirs), sides, strict=True)
            ]
            rounds.append([side.result() for side in running])
    print("Real tokens in a CPU second, ours / theirs = median ratio (lowest to highest round)")
    print_ratio(f"Trainer with length grouping, {device.precision}", *zip(*rounds, strict=True))


if __name__ == "__main__":
    main()
