"""Cross-validation: score a recipe on the training posts, each by a model that did not train on it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from bertoxic.core.spans import Post
from bertoxic.data.splits import selection_posts
from bertoxic.metrics.record import FOLDS, Report
from bertoxic.models.hardware.devices import Device
from bertoxic.models.network import FeatureStore
from bertoxic.models.vote import cascade_of, weights_of
from bertoxic.recipe.schema import Recipe
from bertoxic.text.decoding import TokenPredictions
from bertoxic.text.voting import average
from bertoxic.training.corpus import Corpus
from bertoxic.training.evaluation import DecoderScorer, Evaluation, best_decoder, rescore
from bertoxic.training.fold_average import FoldAverage
from bertoxic.training.loop import Callbacks
from bertoxic.training.trainer import RecipeTrainer

# A model's predictions on the training posts, fold after fold, and on the harmless tuning texts.
OutOfFold = tuple[TokenPredictions, TokenPredictions]


class CrossValidation:
    """It sends one report for each fold, and a last one for the model that trains on all the posts."""

    def __init__(self, recipe: Recipe, corpus: Corpus, on_report: Callable[[Report], None]) -> None:
        self._recipe, self._corpus, self._on_report = recipe, corpus, on_report
        self._posts: list[Post] = []
        self._predictions: list[TokenPredictions] = []
        self._harmless: list[TokenPredictions] = []
        self.reports: list[Report] = []
        self.tokens = 0
        self.average = FoldAverage()

    def run(self, device: Device, callbacks: Callbacks, cache: FeatureStore) -> Evaluation | None:
        """On all the training posts, fold after fold. None if the deadline came first."""
        found, inputs = None, self._corpus.inputs
        for number, (posts, others) in enumerate(self._corpus.folds(self._recipe.data.folds), start=1):
            own = callbacks.of_member(f"fold-{number}")
            trainer = RecipeTrainer(self._recipe, others, device, own, cache, (), self.average, is_fold=True)
            model = trainer.train()
            self.tokens += sum(run.tokens for run in trainer.fits)
            if any(run.cut_short for run in trainer.fits):
                return None
            self._posts += posts
            self._predictions.append(model.predict_tokens([post.text for post in posts]))
            self._harmless.append(model.predict_tokens(inputs.tuning.texts))
            found = self._fit_decoder(trainer, _mean(self._harmless))
            on_dev = model.predict_tokens([post.text for post in inputs.splits.dev])
            self._report(trainer, found, rescore(found, on_dev, inputs.splits.dev))
        return found

    def adopt(self, trainer: RecipeTrainer, members: Sequence[OutOfFold]) -> Evaluation:
        """A vote's folds, from those of its members."""
        self._posts = selection_posts(self._corpus.splits, self._recipe.data)
        on_posts, on_tuning = zip(*members, strict=True)
        join = cascade.replay if (cascade := cascade_of(self._recipe)) else average
        weights = weights_of(self._recipe)
        self._predictions = [join(on_posts, weights, [post.text for post in self._posts])]
        return self._fit_decoder(trainer, join(on_tuning, weights, self._corpus.inputs.tuning.texts))

    def conclude(self, trainer: RecipeTrainer, on_folds: Evaluation, on_dev: Evaluation) -> Evaluation:
        """The final model on dev, under a decoder that the folds and its own false alarms chose."""
        fitted = self._fit_decoder(trainer, on_dev.harmless)
        checked = rescore(fitted, on_dev.dev, self._corpus.splits.dev)
        self._report(trainer, on_folds, checked, is_last=True)
        return replace(checked, posts_per_second=on_dev.posts_per_second)

    def _fit_decoder(self, trainer: RecipeTrainer, harmless: TokenPredictions) -> Evaluation:
        predictions = TokenPredictions.join(self._predictions)
        splits = self._corpus.splits
        scorer = DecoderScorer(predictions, self._posts, splits.is_balanced(splits.train))
        return best_decoder(
            predictions, harmless, self._corpus.inputs.tuning, scorer, trainer.decoder_settings
        )

    def _report(
        self, trainer: RecipeTrainer, on_folds: Evaluation, on_dev: Evaluation, is_last: bool = False
    ) -> None:
        step = len(self.reports) + 1
        loss = sum(run.reports[-1].loss for run in trainer.fits if run.reports)
        progress = 1 if is_last else step / (self._recipe.data.folds + 1)
        plain = None if on_folds.balanced_f1 is None else on_folds.scores.f1
        f1s = tuple(on_folds.f1_per_post.round(4).tolist()) if step == 1 and not is_last else ()
        self.reports.append(
            Report(FOLDS, step, progress, loss, on_folds.objective, on_dev.scores, plain, f1s)
        )
        self._on_report(self.reports[-1])


def _mean(same_texts: list[TokenPredictions]) -> TokenPredictions:
    """A baseline's tokens are its own spans, which differ from fold to fold. Then the latest stands."""
    last = same_texts[-1]
    alike = [each.probabilities for each in same_texts if np.array_equal(each.starts, last.starts)]
    return replace(last, probabilities=np.mean(alike, axis=0))
