"""Two models on the same posts: how far the second is ahead, and where they differ."""

from statistics import fmean
from typing import NamedTuple

from bertoxic.core.spans import Post
from bertoxic.data.templates import groups_of
from bertoxic.metrics.estimates import Estimate
from bertoxic.metrics.span_scores import f1_per_post
from search.evaluation.model_figures import Evaluation, Pairs


class Difference(NamedTuple):
    first: float
    second: float
    gain: Estimate
    """The second minus the first, paired by post."""


class Disagreement(NamedTuple):
    gold: Post
    first: Post
    second: Post
    gain: float
    """The second's F1 on the post minus the first's. A post without spans is right or wrong as a whole."""


def differences(first: Evaluation, second: Evaluation) -> dict[str, Difference]:
    """In `f1`, `post_recall` and `false_alarms`, as far as the posts can show them."""
    found, others = {}, second.counted()
    for measure, pairs in first.counted().items():
        if pairs:
            mine, theirs = _per_post(measure, pairs), _per_post(measure, others[measure])
            gains = [after - before for before, after in zip(mine, theirs, strict=True)]
            # On a scale from 0 to 1, a gain gets the interval of an F1, which counts a template once.
            groups = groups_of([example.post for example, _ in pairs])
            scaled = Estimate.of_f1([(gain + 1) / 2 for gain in gains], groups)
            gain = Estimate(fmean(gains), 2 * scaled.low - 1, 2 * scaled.high - 1, len(gains))
            found[measure] = Difference(fmean(mine), fmean(theirs), gain)
    return found


def _per_post(measure: str, pairs: Pairs) -> list[float]:
    if measure == "f1":
        return f1_per_post([post for _, post in pairs], [example.post for example, _ in pairs])
    return [float(bool(post.spans)) for _, post in pairs]


def disagreements(first: Evaluation, second: Evaluation) -> list[Disagreement]:
    """The posts that they mark differently, from the second's largest gain to its largest loss."""
    found = []
    pairs = ([*each.labelled, *each.harmless] for each in (first, second))
    for (example, mine), (_, theirs) in zip(*pairs, strict=True):
        if mine.offsets() != theirs.offsets():
            before, after = f1_per_post([mine, theirs], [example.post] * 2)
            found.append(Disagreement(example.post, mine, theirs, after - before))
    return sorted(found, key=lambda each: -each.gain)
