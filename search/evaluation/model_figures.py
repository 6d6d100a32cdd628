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
from search.evaluation.sets import Example

THRESHOLDS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)

# Posts, each with what the model made of it.
Pairs = Sequence[tuple[Example, Post]]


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
    labelled: Pairs
    harmless: Pairs
    threshold: float
    prevalence: float | None = None

    @classmethod
    def of(
        cls,
        predict: Callable[[list[str]], list[Post]],
        sets: Sequence[Sequence[Example]],
        threshold: float,
        prevalence: float | None,
    ) -> Self:
        """`sets` are the labelled and the harmless posts."""
        labelled, harmless = (
            list(zip(own, predict([each.text for each in own]), strict=True)) for own in sets
        )
        return cls(labelled, harmless, threshold, prevalence)

    @property
    def posts(self) -> int:
        return len(self.labelled or self.harmless)

    def counted(self) -> dict[str, Pairs]:
        """The posts that each measure is a mean over."""
        return {
            "f1": [pair for pair in self.labelled if pair[0].spans is not None],
            "post_recall": _of_class(self.labelled, toxic=True),
            "false_alarms": _of_class(self.harmless, toxic=False) or _of_class(self.labelled, toxic=False),
        }

    def of_spans(self) -> SpanFigures | None:
        if not (pairs := self.counted()["f1"]):
            return None
        gold, predicted = [example.post for example, _ in pairs], [post for _, post in pairs]
        f1 = Estimate.of_f1(metrics.f1_per_post(predicted, gold), groups_of(gold))
        return SpanFigures(metrics.score(predicted, gold), f1, fmean(not post.spans for post in gold))

    def of_posts(self, threshold: float | None = None) -> PostFigures:
        """As the posts were predicted, or as they would have been at another threshold."""
        counted = self.counted()
        recall, alarms = (_rate(counted[measure], threshold) for measure in ("post_recall", "false_alarms"))
        own = _rate(_of_class(self.labelled, toxic=False), threshold)
        precision = own_precision = precision_on(recall, own) if recall and own else None
        if self.prevalence is not None:
            precision = precision_at(self.prevalence, recall, alarms) if recall and alarms else None
        return PostFigures(recall, alarms, own, own_precision, precision)

    def over_thresholds(self) -> dict[float, PostFigures]:
        # Scores are rounded, so the row of the threshold in use counts the spans themselves.
        found = {each: self.of_posts(each) for each in THRESHOLDS} | {self.threshold: self.of_posts()}
        return dict(sorted(found.items()))

    def slices(self) -> dict[str, Self]:
        """The largest first. A slice never borrows harmless posts from outside itself."""
        labelled, harmless = _by_slice(self.labelled), _by_slice(self.harmless)
        found = {
            value: replace(self, labelled=labelled[value], harmless=harmless[value])
            for value in sorted({*labelled, *harmless})
        }
        return dict(sorted(found.items(), key=lambda item: -item[1].posts))


def _of_class(pairs: Pairs, toxic: bool) -> Pairs:
    # No model marks a blank text, so it would only flatter the false-alarm rate.
    return [(example, post) for example, post in pairs if example.is_toxic == toxic and example.text.strip()]


def _rate(pairs: Pairs, threshold: float | None) -> Rate | None:
    """How many of these posts, all toxic or all harmless, are marked."""
    if not pairs:
        return None
    marked = sum(
        bool(post.spans) if threshold is None else (post.score or 0) >= threshold for _, post in pairs
    )
    first = pairs[0][0]
    return Rate(marked, len(pairs), "toxic posts" if first.is_toxic else first.harmless_name)


def _by_slice(pairs: Pairs) -> dict[str, list[tuple[Example, Post]]]:
    found = defaultdict(list)
    for example, post in pairs:
        for value in example.slices:
            found[value].append((example, post))
    return found
