"""Whether a challenger has shown itself better than the champion. Knows nothing of where they are kept."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import numpy as np

from bertoxic.core.spans import Post, Span
from bertoxic.data.files.opening import excerpt
from bertoxic.metrics.rates import Rate
from bertoxic.metrics.span_scores import RARE, class_weights, f1_per_post, toxic_share
from bertoxic.metrics.statistics import paired_test
from search.registry.gate.candidates import (
    MIN_POSTS,
    Candidate,
    FairPosts,
    PairedScores,
    Predict,
    fair_scores,
)
from search.registry.gate.comparison import Comparison
from search.registry.version.evidence import Evidence, posts_of
from search.space.settings import Gate

REPRODUCTION_TOLERANCE = 0.002
# For a first champion, as a share of the F1 that is left to gain. On many posts, a useless gain can show.
LEAST_GAIN = 0.1
# A challenger with more than this share of the champion's parameters is not worth timing.
SMALLER = 0.85
CASES_SHOWN = 10

# How many times as fast as the champion the challenger is on some texts.
Race = Callable[[Sequence[str]], float]


@dataclass(frozen=True)
class GateResult:
    passed: bool
    reason: str
    figures: dict[str, Any] = field(default_factory=dict)


def check_bounds(challenger: Candidate) -> GateResult | None:
    """A refusal if the version marks more harmless text, of any kind, than its own recipe allows."""
    evidence = challenger.evidence
    share, bound = evidence.false_alarms_tuning, evidence.max_false_alarms
    if bound is not None and share > bound:
        rate = Rate.of_share(share, len(evidence.harmless_tuning), evidence.harmless_name)
        cause = f"marks {rate}, which it was tuned on. That is over its bound of {bound:.1%}"
    elif not evidence.kept_bounds:
        cause = "did not keep all the bounds that its recipe sets, on the text that tuned it"
    else:
        return None
    figures = {"false_alarms": share, "max_false_alarms": bound, "other_alarms": evidence.other_alarms_tuning}
    return GateResult(False, f"Version {challenger.version} {cause}.", figures)


def failed_cases(predict: Predict, cases: Sequence[Post]) -> dict[int, str]:
    """What it gets wrong, by the case's number. Its spans and the case's need only overlap."""
    failed = {}
    for number, (case, post) in enumerate(zip(cases, predict([each.text for each in cases]), strict=True), 1):
        if case.spans and not post.spans:
            failed[number] = "marks nothing"
        elif not case.is_flagged:
            for verb, spans, others in (
                ("marks", post.spans, case.offsets()),
                ("misses", case.spans, post.offsets()),
            ):
                for span in (each for each in spans if others.isdisjoint(range(each.start, each.end))):
                    failed[number] = f"{verb} {excerpt(case.text[span.start : span.end])}"
    return failed


def check_cases(version: int, predict: Predict, cases: Sequence[Post]) -> GateResult | None:
    if not (failed := cases and failed_cases(predict, cases)):
        return None
    shown = [f"it {how} in {excerpt(cases[number - 1].text)}" for number, how in failed.items()][:CASES_SHOWN]
    rest = f"; and {len(failed) - len(shown):,} more" * (len(failed) > len(shown))
    reason = f"Version {version} fails {len(failed):,} of the gate's {len(cases):,} cases"
    return GateResult(False, f"{reason}: {'; '.join(shown)}{rest}.", {"failed_cases": list(failed)[:500]})


def check_first_champion(challenger: Candidate, rules: Gate) -> GateResult:
    """It must clearly beat marking nothing and marking everything, as an untrained model may do either."""
    evidence, fair = challenger.evidence, FairPosts(challenger)
    name, posts = "holdout", fair.unseen(posts_of(evidence.holdout))
    if evidence.folds:
        name, posts = "cross-validated", posts_of(evidence.folds)
    elif sum(bool(post.spans) for post in posts) < MIN_POSTS:
        name = "holdout and dev" if posts else "dev"
        posts = fair.unseen(posts + posts_of(evidence.dev), dev_is_fair=True)
    if not any(post.spans for post in posts):
        return GateResult(False, f"Version {challenger.version} has no post with a span to be judged on.")
    # Where nearly all posts are harmless, marking nothing would otherwise beat every useful model.
    weights = class_weights(posts, is_balanced := toxic_share(posts) < 0.5)
    all_marked = [Post(post.text, (Span(0, len(post.text)),)) for post in posts]
    mine, nothing, everything = (
        np.multiply(f1s, weights).tolist()
        for f1s in (challenger.f1(posts), [not post.spans for post in posts], f1_per_post(all_marked, posts))
    )
    rival, theirs = max(("nothing", nothing), ("everything", everything), key=lambda each: sum(each[1]))
    test = paired_test(mine, theirs)
    least = LEAST_GAIN * (1 - fmean(theirs))
    passed = test.shows_better(rules.confidence) and test.difference >= least
    verdict = (
        f"was promoted, as there was no champion and it beat marking {rival}"
        if passed
        else f"is not shown to beat marking {rival} at {rules.confidence * 100:g}% confidence, "
        f"and by {least:.3f} or more"
    )
    return GateResult(
        passed,
        f"Version {challenger.version} {verdict}: F1 {fmean(mine):.3f} against {fmean(theirs):.3f} on "
        f"{len(posts):,} {name} posts{', with toxic and harmless ones weighted equally' * is_balanced}.",
        {
            "judged_on": f"{name} posts",
            "posts": len(posts),
            "difference": test.difference,
            "p_value": test.p_value,
        },
    )


def check_reproduction(challenger: Candidate) -> GateResult:
    recorded = challenger.evidence.dev_f1
    loaded = fmean(challenger.score(posts_of(challenger.evidence.dev)))
    return GateResult(
        abs(loaded - recorded) <= REPRODUCTION_TOLERANCE,
        f"Version {challenger.version} scores {loaded:.4f} on dev when loaded from the registry, "
        f"against {recorded:.4f} when it was trained.",
        {"dev_f1": recorded, "reproduced_dev_f1": loaded},
    )


def compare(
    challenger: Candidate,
    champion: Candidate,
    rules: Gate,
    race: Race | None = None,
    cases: Sequence[Post] = (),
) -> GateResult:
    """The challenger has passed the `cases`."""
    labelled, harmless = fair_scores(challenger, champion)
    for lack, has_enough in {
        f"fewer than {MIN_POSTS} labelled posts": labelled,
        f"fewer than {MIN_POSTS} harmless posts": harmless,
        "too few toxic posts": len(PairedScores.caught("", *labelled).posts) > 1,
    }.items():
        if not has_enough:
            pair = f"Version {challenger.version} cannot be compared with version {champion.version}"
            return GateResult(False, f"{pair}, as {lack} are new to both.")
    race = race if _may_be_faster(challenger.evidence, champion.evidence) else None
    mended = len(failed_cases(champion.predict, cases)) if cases else 0
    recall = Comparison.of_recall(labelled, rules)
    return judge((challenger.version, champion.version), labelled, harmless, rules, race, mended, recall)


def judge(
    versions: tuple[int, int],
    labelled: Sequence[PairedScores],
    harmless: Sequence[PairedScores],
    rules: Gate,
    race: Race | None = None,
    mended_cases: int = 0,
    recall: Sequence[Comparison] = (),
) -> GateResult:
    """A gain must show on the first sample of its kind. The margins must hold on all."""
    f1 = [Comparison.of_f1(sample, rules) for sample in labelled]
    alarms = [Comparison.of_false_alarms(sample, rules) for sample in harmless]
    # Where toxic posts are rare, F1 mostly counts false alarms, and cannot show a gain in recall.
    may_gain = [f1[0], alarms[0], *recall[: toxic_share(labelled[0].posts) < RARE]]
    gains = [each.measure for each in may_gain if each.is_better]
    gains += [f"{mended_cases:,} of the gate's cases"] if mended_cases else []
    losses = [each for each in (*f1, *alarms, *recall) if not each.is_within_margin]
    details = [str(each) for each in (*f1, *alarms, *recall)]
    # Timing is slow, so it is done only where it decides.
    speedup = race([post.text for post in labelled[0].posts]) if race and not gains and not losses else None
    if speedup is not None and speedup >= rules.speedup:
        gains = ["speed"]
        details.insert(0, f"{speedup:.1f} times as fast on this machine")

    champion, sure = f"version {versions[1]}", f"at {rules.confidence * 100:g}% confidence"
    if losses:
        worse = " and ".join(dict.fromkeys(each.measure for each in losses))
        standing = (
            f"beats {champion} in {' and '.join(gains)}, but"
            if gains
            else (f"is not shown to beat {champion} in F1 or false alarms, and")
        )
        verdict = f"{standing} may be too much worse in {worse}, {sure}"
        details = [str(each) for each in may_gain if each.is_better] + list(map(str, losses))
    elif gains:
        verdict = f"beats {champion} in {' and '.join(gains)}, and keeps the margins, {sure}"
    else:
        verdict = (
            f"is not shown to beat {champion} in F1 or false alarms {sure}, "
            f"nor to be {rules.speedup:g} times as fast"
        )
    if labelled[0].biased:
        details.append("the comparison is biased, as only dev was left, which guided training")
    figures = {
        "judged_on": labelled[0].name,
        "posts": f1[0].test.pairs,
        "biased": labelled[0].biased,
        "challenger_f1": f1[0].scores[0],
        "champion_f1": f1[0].scores[1],
        "difference": f1[0].test.difference,
        "p_value": f1[0].test.p_value,
        "confidence": rules.confidence,
        "better_in": gains,
        "speedup": speedup,
        "comparisons": [each.figures() for each in f1 + alarms],
        "recall": [each.figures() for each in recall],
    }
    reason = f"Version {versions[0]} {verdict}: {'; '.join(details)}."
    return GateResult(bool(gains) and not losses, reason, figures)


def _may_be_faster(mine: Evidence, theirs: Evidence) -> bool:
    if mine.size is None or theirs.size is None or mine.precision != theirs.precision:
        return True
    return mine.size < SMALLER * theirs.size
