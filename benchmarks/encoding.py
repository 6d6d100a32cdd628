"""How fast a frozen encoder reads SemEval's dev posts in each precision, and how far its features move.

python -m benchmarks.encoding [--encoder NAME] [--layer 4] [--posts 200] [--rounds 3]
"""

import argparse
import time

import numpy as np
import torch

from benchmarks.ratios import print_ratio, print_setting
from bertoxic.data.sources import load_posts
from bertoxic.models.backbones.encoders import load_encoder, load_tokenizer
from bertoxic.models.backbones.frozen_encoder import FrozenEncoder
from bertoxic.models.hardware.devices import Device, cpu_has_bf16, runs_int8
from bertoxic.recipe.data_settings import DataSettings
from bertoxic.text.predicting import windows_of


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--layer", type=int, default=4)
    parser.add_argument("--posts", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--no-bf16", action="store_true", help="for a CPU that is held to older instructions")
    options = parser.parse_args()
    torch.set_num_threads(1)
    print_setting(cpu := Device.choose("cpu"))

    encoder, tokenizer = FrozenEncoder(load_encoder(options.encoder)), load_tokenizer(options.encoder)
    texts = [post.text for post in load_posts("semeval:dev", DataSettings())[: options.posts]]
    read = windows_of(texts, tokenizer.encode(texts), tokenizer, 512, "post")
    sequences = read.each(read.ids)
    runs = {"fp32": True, "bf16": cpu_has_bf16() and not options.no_bf16, "int8": runs_int8(cpu.place)}
    rates: dict[str, list[float]] = {precision: [] for precision in runs if runs[precision]}
    features = {}
    for _ in range(options.rounds):
        for precision, own in rates.items():
            device = Device.choose("cpu", precision)
            encoder.encode(sequences[:1], [options.layer], device)
            started = time.process_time()
            found = encoder.encode(sequences, [options.layer], device)
            own.append(sum(map(len, sequences)) / (time.process_time() - started))
            features[precision] = torch.from_numpy(np.hstack(found)[0]).view(torch.bfloat16).float()

    print("Tokens a second, against fp32 = median ratio (lowest to highest round)")
    exact = features.pop("fp32")
    for precision, rounded in features.items():
        # As a head reads them: each feature against its own deviation.
        error = ((rounded - exact).std(0) / exact.std(0)).mean()
        print_ratio(f"{precision}, whose features move by {error:.1%}", rates[precision], rates["fp32"])


if __name__ == "__main__":
    main()
