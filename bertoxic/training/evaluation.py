"""Pick a model's decoder on dev, from probabilities that are already there."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import product
from math import ceil, floor
from statistics import fmean
from time import perf_counter

import numpy as np
from numpy.typing import NDArray

from bertoxic.core.spans import Post
from bertoxic.metrics.rates import allowed_marks
from bertoxic.metrics.span_scores import Objective, Scores, class_weights
from bertoxic.recipe.schema import DecoderSettings
from bertoxic.text.decoding import Decoder, TokenPredictions
from bertoxic.text.segments import origins_of
from bertoxic.training.bounds import POSTS, TuningTexts
from bertoxic.training.inputs import Inputs

RATIOS = (0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1)
# Nearly every dev post has a span, so dev F1 alone would drive the floor to zero.
# The most cautious floor comes first, and so wins a tie.
FLOORS: tuple[float, ...] = (0.9, 0.7, 0.5, 0.4, 0.3, 0.25, 0.2, 0.15, 0.1)
# A model that saw few toxic posts is seldom sure of one, and so few cannot place a floor well. So the floor
# goes low enough to catch half of them, as far as that keeps 5% of false alarms.
RARE_FLOORS = (*FLOORS, 0.07, 0.05, 0.03, 0.02, 0.01, 0.005, 0.002)
RARE_RECALL, RARE_FALSE_ALARMS = 0.5, 0.05
TIMED_POSTS = 48


@dataclass(frozen=True)
class Evaluation:
    decoder: Decoder
    scores: Scores
    f1_per_post: NDArray[np.float64]
    alarms: dict[str, float]
    """For each kind of harmless text: the share that gets a span."""
    objective: Objective
    dev: TokenPredictions
    harmless: TokenPredictions
    posts_per_second: float = 0
    balanced_f1: float | None = None
    """The objective's score, if that is not the plain F1."""


def evaluate(
    predict: Callable[[Sequence[str]], TokenPredictions], inputs: Inputs, settings: DecoderSettings
) -> Evaluation:
    splits, tuning = inputs.splits, inputs.tuning
    started = perf_counter()
    dev = predict([post.text for post in splits.dev])
    speed = dev.posts / (perf_counter() - started)
    scorer = DecoderScorer(dev, splits.dev, splits.is_balanced(splits.dev))
    found = best_decoder(dev, predict(tuning.texts), tuning, scorer, settings)
    return replace(found, posts_per_second=speed)


def best_decoder(
    dev: TokenPredictions,
    harmless: TokenPredictions,
    tuning: TuningTexts,
    scorer: "DecoderScorer",
    settings: DecoderSettings,
) -> Evaluation:
    """`harmless` has the predictions for the tuning texts."""
    if not np.isfinite(dev.probabilities).all():
        raise FloatingPointError("the model's probabilities are NaN; lower train.learning_rate")
    by_kind = {kind: harmless.scores[place] for kind, place in tuning.kinds.items()}
    allowed = tuning.allowed(settings)
    toxic = dev.scores[scorer.is_toxic] if settings.min_recall else dev.scores[:0]
    may_miss = allowed_marks(1 - (settings.min_recall or 0), len(toxic))

    def evaluate_decoder(decoder: Decoder, per_post: NDArray[np.float64]) -> Evaluation:
        marks = {kind: int((scores >= decoder.post_threshold).sum()) for kind, scores in by_kind.items()}
        slack = sum(min(0, most - marks[kind]) / len(by_kind[kind]) for kind, most in allowed.items())
        slack += min(0, may_miss - int((toxic < decoder.post_threshold).sum())) / max(1, len(toxic))
        alarms = {kind: count / len(by_kind[kind]) for kind, count in marks.items()}
        means = _means(per_post)
        balanced = fmean((per_post[0] * scorer.weights).data) if scorer.is_balanced else None
        objective = Objective(slack, means.f1 if balanced is None else balanced)
        return Evaluation(decoder, means, per_post[0], alarms, objective, dev, harmless, 0, balanced)

    highest = highest_floor(toxic, may_miss) if len(toxic) else 1
    highest = highest or 1  # No floor gives that recall, so it bounds none.
    usual, least = FLOORS, min(FLOORS[-1], highest)
    if scorer.is_balanced and len(rare := dev.scores[scorer.is_toxic]):
        usual, least = RARE_FLOORS, RARE_FLOORS[-1]
        if POSTS not in allowed:
            for own in (dev.scores[~scorer.is_toxic], by_kind[POSTS]):
                least = max(least, lowest_floor(own, allowed_marks(RARE_FALSE_ALARMS, len(own))))
        least = min(least, highest)
        if not settings.min_recall:
            highest = highest_floor(rare, allowed_marks(1 - RARE_RECALL, len(rare)))
    lowest = max([least, *(lowest_floor(by_kind[kind], most) for kind, most in allowed.items())])
    floors = [each for each in dict.fromkeys(min(each, highest) for each in usual) if each > lowest]
    decoders = candidates(settings, [*floors, lowest])
    return max(
        map(evaluate_decoder, decoders, scorer.scores(decoders, dev)), key=lambda found: found.objective
    )


def rescore(found: Evaluation, predictions: TokenPredictions, gold: Sequence[Post]) -> Evaluation:
    """Its decoder on other posts. They choose nothing, so the objective stays."""
    per_post = DecoderScorer(predictions, gold).score(found.decoder)
    return replace(found, scores=_means(per_post), f1_per_post=per_post[0], dev=predictions)


def _means(per_post: NDArray[np.float64]) -> Scores:
    # numpy's mean rounds otherwise than the metric's, and the same model would then have two F1s.
    f1, precision, recall = (fmean(row.data) for row in per_post)
    return Scores(f1, precision, recall, per_post.shape[1])


def sample_speed(
    predict: Callable[[Sequence[str]], object], posts: Sequence[Post], most: int = TIMED_POSTS
) -> float:
    """Posts a second, from a few that span all their lengths."""
    texts = sorted((post.text for post in posts), key=len)
    step = ceil(len(texts) / most)
    sample = texts[step // 2 :: step]
    predict(sample[:1])  # The first call sets up the encoder.
    started = perf_counter()
    predict(sample)
    return len(sample) / (perf_counter() - started)


def lowest_floor(scores: NDArray[np.float32], allowed: int) -> float:
    """The lowest that lets no more than `allowed` of the posts with these scores through."""
    first_refused = float(np.sort(scores)[::-1][allowed]) if allowed < len(scores) else 0
    # Rounded up with a margin, so that another machine's rounding does not let that post through.
    return min(1, ceil(1000 * first_refused + 0.1) / 1000)


def highest_floor(scores: NDArray[np.float32], missed: int) -> float:
    """The highest that misses no more than `missed` of the posts with these scores, or 0 if none does."""
    return max(0, floor(1000 * float(np.sort(scores)[missed]) - 0.1) / 1000)


def candidates(settings: DecoderSettings, floors: Sequence[float]) -> list[Decoder]:
    decoders = []
    if settings.kind != "relative":
        decoders.append(
            Decoder(
                "paper", settings.threshold, fill_gaps=settings.fill_gaps, whole_words=settings.whole_words
            )
        )
    if settings.kind != "paper":
        floors = (settings.floor,) if settings.floor else floors
        ratios = (settings.ratio,) if settings.ratio else RATIOS
        decoders += [
            Decoder("relative", ratio=ratio, floor=each, fill_gaps=settings.fill_gaps)
            for each, ratio in product(floors, ratios)
        ]
    return decoders


class DecoderScorer:
    """The official metric from character counts per token, so that trying a decoder builds no spans."""

    def __init__(self, predictions: TokenPredictions, gold: Sequence[Post], balanced: bool = False) -> None:
        self._predictions, self.is_balanced = predictions, balanced
        self.weights = np.array(class_weights(gold, balanced))
        texts = [post.text for post in gold]
        origins, self._opens = origins_of(texts), cache(partial(predictions.opens, texts=texts))
        is_gold = np.zeros(origins[-1], bool)
        for origin, post in zip(origins, gold, strict=False):
            for span in post.spans:
                is_gold[origin + span.start : origin + span.end] = True
        gold_before = np.concatenate([[0], np.cumsum(is_gold)])
        starts, ends = (
            predictions.starts + origins[predictions.post],
            predictions.ends + origins[predictions.post],
        )
        previous_ends = np.roll(ends, 1)
        self._gold = np.diff(gold_before[origins])
        self.is_toxic = np.array([bool(post.spans) for post in gold])
        self._is_flagged = np.array([post.is_flagged for post in gold])
        self._token = np.stack([ends - starts, gold_before[ends] - gold_before[starts]])
        self._gap = np.stack([starts - previous_ends, gold_before[starts] - gold_before[previous_ends]])

    def score(self, decoder: Decoder, rescored: TokenPredictions | None = None) -> NDArray[np.float64]:
        """Three rows with a column per post: F1, precision, recall. `rescored` has the same tokens."""
        return next(self.scores([decoder], rescored or self._predictions))

    def scores(
        self, decoders: Sequence[Decoder], predictions: TokenPredictions
    ) -> Iterator[NDArray[np.float64]]:
        """A floor only leaves out whole scopes, so all floors share one pass over the tokens."""
        lowest = min(decoder.floor for decoder in decoders)

        @cache
        def by_scope(decoder: Decoder) -> tuple[NDArray, NDArray, list[NDArray]]:
            scopes = self._opens(decoder.scope)
            marked, joined = decoder.mark(predictions, scopes)
            toxic = np.flatnonzero(marked)
            firsts = np.flatnonzero(
                np.diff(np.searchsorted(np.flatnonzero(scopes), toxic, "right"), prepend=0)
            )
            counts = self._token[:, toxic] + self._gap[:, toxic] * joined[toxic]
            tops = np.maximum.reduceat(predictions.probabilities[toxic], firsts)
            return predictions.post[toxic[firsts]], tops, [np.add.reduceat(row, firsts) for row in counts]

        for decoder in decoders:
            posts, tops, counts = by_scope(replace(decoder, floor=lowest))
            kept = decoder.kind == "paper" or tops >= decoder.floor
            predicted, hits = (np.bincount(posts, row * kept, predictions.posts) for row in counts)
            totals = np.stack([(predicted + self._gold) / 2, predicted, self._gold])
            of_spans = np.where(predicted + self._gold == 0, 1.0, hits / np.maximum(totals, 0.5))
            yield np.where(self._is_flagged, predicted > 0, of_spans)
