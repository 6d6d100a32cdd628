"""Whether a challenger has shown itself better than the champion. Knows nothing of where they are kept."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from bertoxic.metrics.rates import Rate
from search.registry.gate.candidates import MIN_POSTS, Candidate, Sample, fair_samples
from search.registry.gate.comparison import Comparison
from search.registry.version.evidence import Evidence
from search.space.settings import Gate

REPRODUCTION_TOLERANCE = 0.002
# A challenger with more than this share of the champion's parameters is not worth timing.
SMALLER = 0.85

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
    if not evidence.broke_a_bound:
        return None
    share, bound = evidence.false_alarms_tuning, evidence.max_false_alarms
    if bound is not None and share > bound:
        rate = Rate.of_share(share, len(evidence.harmless_tuning), evidence.harmless_name)
        cause = f"marks {rate}, which it was tuned on. That is over its bound of {bound:.1%}"
    else:
        cause = "did not keep all the bounds on false alarms that its recipe sets, on the text that tuned it"
    figures = {"false_alarms": share, "max_false_alarms": bound, "shortfall": evidence.shortfall}
    return GateResult(
        False,
        f"Version {challenger.version} {cause}.",
        figures | {"other_alarms": evidence.other_alarms_tuning},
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


def compare(challenger: Candidate, champion: Candidate, rules: Gate, race: Race | None = None) -> GateResult:
    labelled, harmless = fair_samples(challenger, champion)
    if not labelled or not harmless:
        return GateResult(
            False,
            f"Version {challenger.version} cannot be compared with version {champion.version}, as fewer than "
            f"{MIN_POSTS} {'harmless' if labelled else 'labelled'} posts are new to both.",
        )
    race = race if _may_be_faster(challenger.evidence, champion.evidence) else None
    return judge((challenger.version, champion.version), labelled, harmless, rules, race)


def judge(
    versions: tuple[int, int],
    labelled: Sequence[Sample],
    harmless: Sequence[Sample],
    rules: Gate,
    race: Race | None = None,
) -> GateResult:
    """A gain must show on the first sample of its kind. The margins must hold on all."""
    f1 = [Comparison.of_f1(sample, rules) for sample in labelled]
    alarms = [Comparison.of_false_alarms(sample, rules) for sample in harmless]
    gains = [first.measure for first in (f1[0], alarms[0]) if first.is_better]
    losses = [each for each in f1 + alarms if not each.is_within_margin]
    details = [str(each) for each in f1 + alarms]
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
        details = [str(each) for each in (f1[0], alarms[0]) if each.is_better] + list(map(str, losses))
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
    }
    reason = f"Version {versions[0]} {verdict}: {'; '.join(details)}."
    return GateResult(bool(gains) and not losses, reason, figures)


def _may_be_faster(mine: Evidence, theirs: Evidence) -> bool:
    if mine.size is None or theirs.size is None or mine.precision != theirs.precision:
        return True
    return mine.size < SMALLER * theirs.size
