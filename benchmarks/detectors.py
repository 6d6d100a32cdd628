"""Posts a second of one detector beside another, such as a student beside its teacher.

    python -m benchmarks.detectors MODEL AGAINST [--posts 690] [--rounds 3]

Each is a registry name, a models:/ URI or a saved folder.
"""

import argparse
import os

import torch

from benchmarks.ratios import now, print_ratio, print_setting
from bertoxic import Detector
from bertoxic.data.splits import load_splits
from bertoxic.models.hardware.devices import Device
from search import load_detector


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("against")
    parser.add_argument("--posts", type=int, default=690)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    device = Device.choose()
    if not device.is_gpu:
        torch.set_num_threads(1)
        os.environ["OMP_NUM_THREADS"] = "1"  # For a model that ONNX Runtime serves.
    print_setting(device)

    detector, other = load_detector(options.model), load_detector(options.against)
    texts = [post.text for post in load_splits(detector.recipe.data).dev[: options.posts]]
    detector.predict(texts[:4]), other.predict(texts[:4])
    ours, theirs = [], []
    for _ in range(options.rounds):
        ours.append(posts_a_second(detector, texts, device))
        theirs.append(posts_a_second(other, texts, device))
    print("Posts a second, the first / the second = median ratio (lowest to highest round)")
    print_ratio(f"{len(texts)} dev posts, in {detector.precision} / {other.precision}", ours, theirs)


def posts_a_second(detector: Detector, texts: list[str], device: Device) -> float:
    started = now(device)
    detector.predict(texts)
    return len(texts) / (now(device) - started)


if __name__ == "__main__":
    main()
