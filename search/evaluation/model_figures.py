"""A model's figures on labelled and on harmless posts, all from one prediction of each post."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple, Self

from bertoxic.core.spans import Post
from bertoxic.data.templates import groups_of
from bertoxic.metrics import span_scores as metrics
from bertoxic.metrics.estimates import Estimate
from bertoxic.metrics.post_scores import Precision, precision_at, precision_on
from bertoxic.metrics.rates import Rate
from search.evaluation.sets import EvaluationSet, Example

THRESHOLDS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


@dataclass(frozen=True)
class Predicted:
    """Some posts, each with what the model made of it."""

    pairs: Sequence[tuple[Example, Post]] = ()
    harmless_name: str = ""

    @classmethod
    def of(cls, known: EvaluationSet | None, predict: Callable[[list[str]], list[Post]]) -> Self:
        if known is None:
            return cls()
        posts = predict([example.text for example in known.examples])
        return cls(list(zip(known.examples, posts, strict=True)), known.harmless_name)

    def of_class(self, toxic: bool) -> list[tuple[Example, Post]]:
        # No model marks a blank text, so it would only flatter the false-alarm rate.
        return [pair for pair in self.pairs if pair[0].is_toxic == toxic and pair[0].text.strip()]

    def rate(self, toxic: bool, threshold: float | None) -> Rate | None:
        """How many of its toxic, or of its harmless posts are marked. None if it has no such post."""
        posts = [post for _, post in self.of_class(toxic)]
        marked = sum(
            bool(post.spans) if threshold is None else (post.score or 0) >= threshold for post in posts
        )
        return Rate(marked, len(posts), "toxic posts" if toxic else self.harmless_name) if posts else None

    def slices(self) -> dict[str, Self]:
        found = defaultdict(list)
        for example, post in self.pairs:
            for value in example.slices:
                found[value].append((example, post))
        return {value: replace(self, pairs=pairs) for value, pairs in found.items()}


class SpanFigures(NamedTuple):
    scores: metrics.Scores
    f1: Estimate
    empty_f1: float
    """The F1 of marking nothing."""


class PostFigures(NamedTuple):
    """Each is None where the posts cannot show it."""

    recall: Rate | None
    alarms: Rate | None
    """On the set of harmless posts, or else as `own_alarms`."""
    own_alarms: Rate | None
    """On those among the labelled posts."""
    own_precision: Precision | None
    """On the labelled posts as they are. It says nothing unless they are of both kinds."""
    precision: Precision | None
    """At the stated prevalence, or else their own."""


@dataclass(frozen=True)
class Evaluation:
    labelled: Predicted
    harmless: Predicted
    prevalence: float | None = None

    @property
    def posts(self) -> int:
        return len(self.labelled.pairs or self.harmless.pairs)

    def _with_spans(self) -> tuple[list[Post], list[Post]]:
        """The predicted and the gold posts."""
        known = [(post, example.post) for example, post in self.labelled.pairs if example.spans is not None]
        return [post for post, _ in known], [gold for _, gold in known]

    def per_post(self) -> dict[str, list[tuple[Post, float]]]:
        """For each measure, the posts that it is the mean over, with the value on each."""
        predicted, gold = self._with_spans()
        toxic, harmless = self.labelled.of_class(True), self.harmless.of_class(False)
        counted = {"post_recall": toxic, "false_alarms": harmless or self.labelled.of_class(False)}
        return {"f1": list(zip(gold, metrics.f1_per_post(predicted, gold), strict=True))} | {
            measure: [(example.post, float(bool(post.spans))) for example, post in pairs]
            for measure, pairs in counted.items()
        }

    def of_spans(self) -> SpanFigures | None:
        predicted, gold = self._with_spans()
        if not gold:
            return None
        f1 = Estimate.of_f1(metrics.f1_per_post(predicted, gold), groups_of(gold))
        return SpanFigures(metrics.score(predicted, gold), f1, fmean(not post.spans for post in gold))

    def of_posts(self, threshold: float | None = None) -> PostFigures:
        """As the posts were predicted, or as they would have been at another threshold."""
        recall, own = self.labelled.rate(True, threshold), self.labelled.rate(False, threshold)
        alarms = self.harmless.rate(False, threshold) or own
        precision = own_precision = precision_on(recall, own) if recall and own else None
        if self.prevalence is not None:
            precision = precision_at(self.prevalence, recall, alarms) if recall and alarms else None
        return PostFigures(recall, alarms, own, own_precision, precision)

    def over_thresholds(self, used: float) -> dict[float, PostFigures]:
        # Scores are rounded, so the row of the threshold in use counts the spans themselves.
        return {each: self.of_posts(None if each == used else each) for each in sorted({*THRESHOLDS, used})}

    def slices(self) -> dict[str, Self]:
        """The largest first. A slice never borrows harmless posts from outside itself."""
        labelled, harmless = self.labelled.slices(), self.harmless.slices()
        found = {
            value: replace(
                self, labelled=labelled.get(value, Predicted()), harmless=harmless.get(value, Predicted())
            )
            for value in sorted({*labelled, *harmless})
        }
        return dict(sorted(found.items(), key=lambda item: -item[1].posts))
