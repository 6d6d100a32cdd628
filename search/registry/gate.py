"""Whether a challenger has shown itself better than the champion. Knows nothing of where they are kept."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from bertoxic.core.spans import Post
from search.common.statistics import paired_test
from search.registry.evidence import Evidence, Result

# Per-post F1 is mostly 0 or 1, and on fewer posts the t-test's error rate is not what it states.
MIN_POSTS = 20
REPRODUCTION_TOLERANCE = 0.002


@dataclass(frozen=True)
class GateResult:
    passed: bool
    reason: str
    figures: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Candidate:
    version: int
    evidence: Evidence
    run: Callable[[Sequence[Post]], Sequence[Result]]
    """Loads the model and scores posts, which is slow."""
    edited: bool = False
    """Its files have changed, so the scores in its evidence are another model's."""

    def unseen(self, posts: Sequence[Post], *, dev_is_fair: bool) -> dict[Post, float]:
        """Its F1 on those of the posts that it has not learned from."""
        if not dev_is_fair:
            tuned_on = {result.post.text for result in self.evidence.dev}
            posts = [post for post in posts if post.text not in tuned_on]
        stored = () if self.edited else (*self.evidence.dev, *self.evidence.holdout)
        known = {result.post: result for result in stored}
        if new := [post for post in posts if post not in known]:
            known |= {result.post: result for result in self.run(new)}
        return {post: known[post].f1 for post in posts if not known[post].trained_on}


def check_false_alarms(challenger: Candidate) -> GateResult | None:
    """A refusal if the version marks more harmless posts than its own recipe allows."""
    rate, bound = challenger.evidence.false_alarms_tuning, challenger.evidence.max_false_alarms
    if bound is None or rate <= bound:
        return None
    return GateResult(
        False,
        f"Version {challenger.version} marks {rate:.1%} of harmless posts, over its bound of {bound:.1%}.",
        {"false_alarms": rate, "max_false_alarms": bound},
    )


def check_reproduction(challenger: Candidate) -> GateResult:
    recorded = challenger.evidence.dev_f1
    loaded = fmean(result.f1 for result in challenger.run([row.post for row in challenger.evidence.dev]))
    return GateResult(
        abs(loaded - recorded) <= REPRODUCTION_TOLERANCE,
        f"Version {challenger.version} scores {loaded:.4f} on dev when loaded from the registry, "
        f"against {recorded:.4f} when it was trained.",
        {"dev_f1": recorded, "reproduced_dev_f1": loaded},
    )


def compare(challenger: Candidate, champion: Candidate, confidence: float) -> GateResult:
    """Judge on the first set of posts of which enough are new to both models."""
    for label, results, biased in (
        ("holdout posts", challenger.evidence.holdout, False),
        ("posts of the champion's holdout", champion.evidence.holdout, False),
        ("dev posts", challenger.evidence.dev, True),
    ):
        if len(results) < MIN_POSTS:
            continue
        mine = challenger.unseen([result.post for result in results], dev_is_fair=biased)
        theirs = champion.unseen(list(mine), dev_is_fair=biased)
        if len(theirs) < MIN_POSTS:
            continue
        ours, others = [mine[post] for post in theirs], list(theirs.values())
        test = paired_test(ours, others)
        passed = test.shows_better(confidence)
        reason = (
            f"Version {challenger.version} {'beats' if passed else 'is not shown to beat'} "
            f"version {champion.version} at {confidence * 100:g}% confidence: F1 {fmean(ours):.3f} against "
            f"{fmean(others):.3f} on {test.pairs} {label} (p = {test.p_value:.2g})"
        )
        caveat = "; the comparison is biased, as only dev was left, which guided training" if biased else ""
        figures = {
            "judged_on": label,
            "posts": test.pairs,
            "biased": biased,
            "challenger_f1": fmean(ours),
            "champion_f1": fmean(others),
            "difference": test.difference,
            "p_value": test.p_value,
            "confidence": confidence,
        }
        return GateResult(passed, f"{reason}{caveat}.", figures)
    return GateResult(
        False,
        f"Version {challenger.version} cannot be compared with version {champion.version}, as fewer than "
        f"{MIN_POSTS} labelled posts are new to both.",
    )
