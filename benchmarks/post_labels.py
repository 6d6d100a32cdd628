"""What post labels add to a few span labels: `python -m benchmarks.post_labels`.

Of SemEval's training posts, 300 keep their spans, and the others are only called toxic. The harmless posts
are Wikipedia's comments and the span-free sentences of those others. Each model is a head on MiniLM.
"""

import argparse
from dataclasses import replace
from random import Random
from statistics import fmean

from bertoxic import Recipe
from bertoxic.core.spans import PostLabel
from bertoxic.data.datasets.wikipedia import load_wikipedia
from bertoxic.data.splits import load_splits
from bertoxic.models.backbones.encoders import load_tokenizer
from bertoxic.recipe.data_settings import DataSettings
from bertoxic.recipe.schema import DecoderSettings
from bertoxic.text.sentences import SentenceSplitter
from bertoxic.training.bounds import unmarked_sentences
from bertoxic.training.corpus import Corpus
from bertoxic.training.evaluation import DecoderScorer, best_decoder
from bertoxic.training.inputs import Inputs
from bertoxic.training.loop import Callbacks
from bertoxic.training.train import train_on

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
RECIPE = Recipe.from_keys(
    {
        "model.kind": "frozen",
        "model.encoder": ENCODER,
        "head.layers": [2, 4],
        "head.learning_rate": 4e-3,
        "train.epochs": 1,
        "train.min_steps": 300,
        "train.batch_size": 32,
        "train.reports_per_epoch": 1,
        "train.patience": 0,
        "decoder.max_false_alarms": 0.03,
    }
)


def dev_f1(inputs: Inputs, seed: int) -> tuple[float, float]:
    """Under the recipe's bound, and without one."""
    corpus, found = Corpus.prepare(inputs, {ENCODER: load_tokenizer(ENCODER)}), []
    train_on(corpus, RECIPE.replace({"train.seed": seed}), Callbacks(on_evaluation=found.append))
    [bounded] = found
    scorer = DecoderScorer(bounded.dev, inputs.splits.dev)
    free = best_decoder(bounded.dev, bounded.harmless, inputs.tuning, scorer, DecoderSettings())
    return bounded.scores.f1, free.scores.f1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3, help="Each draws its own 300 posts.")
    splits, scores = load_splits(DataSettings()), {}
    for seed in range(parser.parse_args().seeds):
        posts = Random(seed).sample(splits.train, len(splits.train))
        few, others = posts[:300], posts[300:]
        texts = load_wikipedia().train[:5000] + unmarked_sentences(others, SentenceSplitter())[:4000]
        harmless, toxic = [PostLabel(text, 0) for text in texts], [PostLabel(post.text, 1) for post in others]
        for name, train, labels in (
            ("300 posts with spans", few, []),
            ("and harmless posts", few, harmless),
            ("and toxic posts", few, harmless + toxic),
            ("all spans, and harmless posts", posts, harmless),
        ):
            inputs = Inputs(replace(splits, train=train, post_labels=labels))
            scores.setdefault(name, []).append(dev_f1(inputs, seed))
    for name, runs in scores.items():
        bounded, free = (
            f"{fmean(f1):.3f} ({min(f1):.3f} to {max(f1):.3f})" for f1 in zip(*runs, strict=True)
        )
        print(f"{name:<30} dev F1 under the bound {bounded}, without {free}")


if __name__ == "__main__":
    main()
