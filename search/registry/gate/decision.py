"""Whether a challenger has shown itself better than the champion. Knows nothing of where they are kept."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import numpy as np

from bertoxic.core.spans import Post, Span
from bertoxic.data.files.opening import excerpt
from bertoxic.data.hashes import some_of
from bertoxic.data.sources import GatePosts
from bertoxic.metrics.rates import Rate
from bertoxic.metrics.span_scores import RARE, class_weights, f1_per_post, toxic_share
from bertoxic.metrics.statistics import paired_test
from search.registry.gate.candidates import Candidate, FairPosts, PairedScores, Predict, fair_scores
from search.registry.gate.comparison import F1, Comparison
from search.registry.version.evidence import Evidence, posts_of
from search.space.settings import MIN_POSTS, Gate

REPRODUCTION_TOLERANCE, REPRODUCED_POSTS = 0.002, 200
# For a first champion, as a share of the F1 that is left to gain. On many posts, a useless gain can show.
LEAST_GAIN = 0.1
# A challenger with more than this share of the champion's parameters is not worth timing.
SMALLER = 0.85
CASES_SHOWN = 10
_JUDGED_ON = {"holdout": "holdout", "folds": "cross-validated", "dev": "dev"}

# How many times as fast as the champion the challenger is on some texts.
Speedup = Callable[[Sequence[str]], float]


@dataclass(frozen=True)
class GateResult:
    passed: bool
    reason: str
    """One line. The rest is in the figures."""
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
    reason = f"Version {version} fails {len(failed):,} of the gate's {len(cases):,} cases."
    return GateResult(False, reason, {"failed_cases": list(failed)[:500], "failures": shown})


def check_first_champion(challenger: Candidate, rules: Gate, given: GatePosts | None = None) -> GateResult:
    """It must clearly beat marking nothing and marking everything, as an untrained model may do either."""
    evidence, (name, posts) = challenger.evidence, _posts_for_first_champion(challenger, given)
    if not any(post.spans for post in posts):
        return GateResult(False, f"Version {challenger.version} has no post with a span to be judged on.")
    # Where nearly all posts are harmless, marking nothing would otherwise beat every useful model.
    weights = class_weights(posts, is_balanced := toxic_share(posts) < 0.5)
    all_marked = [Post(post.text, (Span(0, len(post.text)),)) for post in posts]
    mine, nothing, everything = (
        np.multiply(f1s, weights).tolist()
        for f1s in (challenger.f1(posts), [not post.spans for post in posts], f1_per_post(all_marked, posts))
    )
    rivals = {"marking nothing": nothing, "marking everything": everything}
    rival, theirs = max(rivals.items(), key=lambda each: sum(each[1]))
    test = paired_test(mine, theirs)
    passed = test.shows_better(rules.confidence) and test.difference >= LEAST_GAIN * (1 - fmean(theirs))
    figures = {"judged_on": name, "posts": len(posts), "difference": test.difference, "p_value": test.p_value}
    measure, baseline, f1s = "balanced F1" if is_balanced else "F1", fmean(theirs), mine
    if passed and not given and evidence.word_list_f1 is not None:
        # A word list is what a user would otherwise have. It can be strong, so it bars no first champion.
        measure, baseline, rival = "F1", evidence.word_list_f1, "a word list"
        name, f1s = f"{_JUDGED_ON[evidence.judged_on]} posts", [result.f1 for result in evidence.judged]
    verdict = "is the first champion" if passed else "is too weak for a first champion"
    scores = f"{measure} {fmean(f1s):.3f} against {baseline:.3f} for {rival}, on {len(f1s):,} {name}"
    figures |= {"baseline": rival, "baseline_f1": baseline}
    return GateResult(passed, f"Version {challenger.version} {verdict}: {scores}.", figures)


def _posts_for_first_champion(challenger: Candidate, given: GatePosts | None) -> tuple[str, list[Post]]:
    evidence, unseen = challenger.evidence, FairPosts(challenger).unseen
    if given:
        return given.name, unseen(given.posts)
    if evidence.folds:
        return "cross-validated posts", posts_of(evidence.folds)
    holdout = unseen(posts_of(evidence.holdout))
    if sum(bool(post.spans) for post in holdout) >= MIN_POSTS:
        return "holdout posts", holdout
    name = "holdout and dev posts" if holdout else "dev posts"
    return name, unseen(holdout + posts_of(evidence.dev), dev_is_fair=True)


def check_reproduction(challenger: Candidate) -> GateResult:
    """If it repeats its stored score on each post of a sample, the stored scores stand for the rest."""
    dev, recorded = challenger.evidence.dev, challenger.evidence.dev_f1
    sample, loaded = some_of(dev, REPRODUCED_POSTS), fmean(result.f1 for result in dev)
    is_same = np.allclose(challenger.score(posts_of(sample)), [result.f1 for result in sample])
    if not is_same or abs(loaded - recorded) > REPRODUCTION_TOLERANCE:
        loaded = fmean(challenger.score(posts_of(dev)))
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
    time_both: Speedup | None = None,
    cases: Sequence[Post] = (),
    given: GatePosts | None = None,
) -> GateResult:
    """The challenger has passed the `cases`. `given` posts take the place of both versions' holdouts."""
    labelled, harmless = fair_scores(challenger, champion, given)
    if given and labelled:
        indices = [at for at, post in enumerate(labelled[0].posts) if not post.spans]
        own = labelled[0].part(f"harmless {given.name}", indices)
        # F1 counts them already, but a gain in recall could hide a rise in their false alarms.
        if len(indices) >= MIN_POSTS and (not harmless or own.loses(rules.confidence)):
            harmless.append(own)
    for lack, has_enough in {
        f"fewer than {MIN_POSTS} {given.name if given else 'labelled posts'}": labelled,
        f"fewer than {MIN_POSTS} harmless posts": harmless,
        "too few toxic posts": len(PairedScores.caught("", *labelled).posts) > 1,
    }.items():
        if not has_enough:
            pair = f"Version {challenger.version} cannot be compared with version {champion.version}"
            return GateResult(False, f"{pair}, as {lack} are new to both.")
    mine, theirs = challenger.evidence, champion.evidence
    return judge(
        (challenger.version, champion.version),
        labelled,
        harmless,
        rules,
        time_both if _may_be_faster(mine, theirs) else None,
        len(failed_cases(champion.predict, cases)) if cases else 0,
        Comparison.of_recall(labelled, rules, given.kinds if given else theirs.kinds | mine.kinds),
    )


def judge(
    versions: tuple[int, int],
    labelled: Sequence[PairedScores],
    harmless: Sequence[PairedScores],
    rules: Gate,
    time_both: Speedup | None = None,
    fixed_cases: int = 0,
    recall: Sequence[Comparison] = (),
) -> GateResult:
    """A gain must show on the first sample of its measure. The margins must hold on all."""
    f1 = [Comparison.of(F1, sample, rules.f1_margin, rules) for sample in labelled]
    alarms = [Comparison.of_false_alarms(sample, rules) for sample in harmless]
    # Where toxic posts are rare, F1 mostly counts false alarms, and cannot show a gain in recall.
    may_gain = [f1[0], alarms[0]]
    if toxic_share(labelled[0].posts) < RARE:
        may_gain += recall[:1]
    gains = {each.measure: str(each) for each in may_gain if each.is_better}
    if fixed_cases:
        gains[f"{fixed_cases:,} of the gate's cases"] = (
            f"it gets {fixed_cases:,} more of the gate's cases right"
        )
    losses = [each for each in (*f1, *alarms, *recall) if not each.is_within_margin]
    speedup = None
    # Timing is slow, so it is done only where it decides.
    if time_both and not gains and not losses:
        speedup = time_both([post.text for post in labelled[0].posts])
        if speedup >= rules.speedup:
            gains["speed"] = f"it is {speedup:.1f} times as fast on this machine"

    worst = min(losses, key=lambda each: each.test.difference + each.margin, default=None)
    if worst and (gains or worst.test.difference < -worst.margin):
        verdict = f"may be too much worse than version {versions[1]}: {worst}"
    elif gains:
        verdict = f"beats version {versions[1]}: {next(iter(gains.values()))}"
    else:
        verdict = f"is not shown to beat version {versions[1]}: {f1[0]}"
    bias = " This is biased, as dev guided training." if labelled[0].biased else ""
    figures = {
        "judged_on": labelled[0].name,
        "posts": f1[0].test.pairs,
        "biased": labelled[0].biased,
        "challenger_f1": f1[0].scores[0],
        "champion_f1": f1[0].scores[1],
        "difference": f1[0].test.difference,
        "p_value": f1[0].test.p_value,
        "confidence": rules.confidence,
        "better_in": list(gains),
        "speedup": speedup,
        "comparisons": [each.figures() for each in f1 + alarms],
        "recall": [each.figures() for each in recall],
    }
    return GateResult(bool(gains) and not losses, f"Version {versions[0]} {verdict}.{bias}", figures)


def _may_be_faster(mine: Evidence, theirs: Evidence) -> bool:
    if mine.size is None or theirs.size is None or mine.precision != theirs.precision:
        return True
    return mine.size < SMALLER * theirs.size
