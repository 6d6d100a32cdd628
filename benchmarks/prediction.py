"""Posts a second in prediction, beside the transformers pipeline on the same weights.

    python -m benchmarks.prediction [--model FOLDER] [--posts 96] [--rounds 3]

Without --model, bert-base-cased is first trained for a few steps. The detector gets the paper's decoder,
which is closest to the pipeline's "max" aggregation, so that their F1 can be compared too.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import transformers

from benchmarks.ratios import now, print_ratio, print_setting
from bertoxic import Detector, Post, Recipe, Span, score
from bertoxic.data.splits import load_splits
from bertoxic.decoding import Decoder
from bertoxic.devices import Device
from bertoxic.training.corpus import Corpus
from bertoxic.training.loop import Supervision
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
        detector = replace(Detector.load(folder), decoder=Decoder("paper"))
        pipeline = pipeline_of(detector, folder, device)
        gold = load_splits(detector.recipe.data).dev[: options.posts]
        texts = [post.text for post in gold]
        detector.predict(texts[:4]), pipeline(texts[:4])
        ours, theirs = [], []
        for _ in range(options.rounds):
            started = now(device)
            predicted = detector.predict(texts)
            between = now(device)
            entities = pipeline(texts)
            ours.append(len(texts) / (between - started))
            theirs.append(len(texts) / (now(device) - between))
    piped = [
        Post(text, tuple(Span(entity["start"], entity["end"]) for entity in found))
        for text, found in zip(texts, entities, strict=True)
    ]
    print("Posts a second, ours / theirs = median ratio (lowest to highest round)")
    print_ratio("the transformers pipeline", ours, theirs)
    print(f"F1 on these {len(gold)} dev posts: {score(predicted, gold).f1:.4f} / {score(piped, gold).f1:.4f}")


def briefly_trained() -> Detector:
    recipe = Recipe.from_keys(
        {"train.max_tokens": 20_000, "train.harmless_sentences": 0, "train.learning_rate": 1e-4}
    )
    corpus = Corpus.for_recipe(recipe)
    corpus.splits = replace(corpus.splits, dev=corpus.splits.dev[:16], harmless_tuning=["Thanks."])
    return train_on(corpus, recipe, Supervision())


def pipeline_of(detector: Detector, folder: Path, device: Device) -> Any:
    transformers.logging.set_verbosity_error()
    model = transformers.AutoModelForTokenClassification.from_pretrained(
        folder / "tagger", id2label={0: "O", 1: "toxic"}
    )
    model.classifier.load_state_dict(detector._model.networks["tagger"].heads["tokens"].state_dict())
    return transformers.pipeline(
        "token-classification",
        model=model,
        tokenizer=detector.recipe.model.encoder,
        aggregation_strategy="max",
        device=device.place,
    )


if __name__ == "__main__":
    main()
