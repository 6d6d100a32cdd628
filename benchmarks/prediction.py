"""Posts a second in prediction, beside the transformers pipeline on the same weights.

    python -m benchmarks.prediction [--model FOLDER] [--posts 96] [--rounds 3]

Without --model, bert-base-cased is first trained for a few steps. For the comparison of F1, the pipeline's
token probabilities go through the detector's decoder, as its own ways of merging tokens mark other words.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from benchmarks.ratios import now, print_ratio, print_setting
from bertoxic import Detector, Post, Recipe, score
from bertoxic.data.splits import load_splits
from bertoxic.models.devices import Device
from bertoxic.text.decoding import TokenPredictions
from bertoxic.training.corpus import Corpus
from bertoxic.training.loop import Callbacks
from bertoxic.training.train import train_on


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", type=Path, help="a saved detector of a BERT encoder, without an ensemble")
    parser.add_argument("--posts", type=int, default=96)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    device = Device.choose()
    if not device.is_gpu:
        torch.set_num_threads(1)
    print_setting(device)

    with tempfile.TemporaryDirectory() as scratch:
        if options.model is None:
            briefly_trained().save(scratch)
        folder = options.model or Path(scratch)
        detector = Detector.load(folder)
        pipeline = pipeline_of(detector, folder, device)
        gold = load_splits(detector.recipe.data).dev[: options.posts]
        texts = [post.text for post in gold]
        detector.predict(texts[:4]), pipeline(texts[:4])
        ours, theirs = [], []
        for _ in range(options.rounds):
            started = now(device)
            predicted = detector.predict(texts)
            between = now(device)
            pipeline(texts)
            ours.append(len(texts) / (between - started))
            theirs.append(len(texts) / (now(device) - between))
        piped = decoded(detector, texts, pipeline(texts, aggregation_strategy="none", ignore_labels=[]))
    print("Posts a second, ours / theirs = median ratio (lowest to highest round)")
    print_ratio("the transformers pipeline", ours, theirs)
    print(f"F1 on these {len(gold)} dev posts: {score(predicted, gold).f1:.4f} / {score(piped, gold).f1:.4f}")


def decoded(detector: Detector, texts: list[str], answers: list[list[dict[str, Any]]]) -> list[Post]:
    probabilities = [
        np.array([row["score"] if row["entity"] == "toxic" else 1 - row["score"] for row in rows], np.float32)
        for rows in answers
    ]
    predictions = TokenPredictions.of(detector.model.tokenizer.encode(texts), probabilities)
    return list(map(Post, texts, detector.decoder.decode(predictions)))


def briefly_trained() -> Detector:
    recipe = Recipe.from_keys(
        {"train.max_tokens": 20_000, "train.harmless_sentences": 0, "train.learning_rate": 1e-4}
    )
    corpus = Corpus.for_recipe(recipe)
    splits = replace(corpus.splits, dev=corpus.splits.dev[:16], harmless_tuning=["Thanks."])
    corpus.inputs = replace(corpus.inputs, splits=splits)
    return train_on(corpus, recipe, Callbacks())


def pipeline_of(detector: Detector, folder: Path, device: Device) -> Any:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model = transformers.AutoModelForTokenClassification.from_pretrained(
        folder / "tagger", id2label={0: "O", 1: "toxic"}
    )
    model.classifier.load_state_dict(detector.model.networks["tagger"].heads["tokens"].state_dict())
    return transformers.pipeline(
        "token-classification",
        model=model,
        tokenizer=detector.recipe.model.encoder,
        aggregation_strategy="max",
        device=device.place,
    )


if __name__ == "__main__":
    main()
