"""Which family of models gets the next trial: the one whose next gain should cost least, as in FLAML."""

import math
from collections.abc import Iterator, Sequence

from search.policy.clock import Clock
from search.space.space import Space
from search.store.runs import Run
from search.store.search import Search

# A family that is this far behind the best F1 gets half the time that it otherwise would.
HALVING_GAP = 0.01
# A family is given up after this many trials that ended without a model.
MOST_WASTED = 3


def next_families(search: Search, clock: Clock) -> Iterator[tuple[Space, list[Run]]]:
    """Those whose next trial would finish in time, each with its trials so far, the most promising first."""
    trials, ranked = search.of_kind("trial"), []
    best = max((run.objective.score for run in trials if run.is_whole), default=None)
    # However short the time, a search goes on until it has a model.
    must_start = best is None and all(run.ended for run in trials)
    for kind, family in (search.space.families or {"": search.space}).items():
        own = [run for run in trials if kind in ("", run.recipe["model.kind"])]
        is_hopeless = kind and not any(run.is_whole for run in own) and _ended(own) >= MOST_WASTED
        seconds = clock.seconds_for(family.first_recipe) if kind or clock.budget < math.inf else 0
        if not is_hopeless and (must_start or clock.fits(family.first_recipe, seconds)):
            ranked.append((_cost_of_a_gain(own, seconds, best), seconds, family, own))
    for *_, family, own in sorted(ranked, key=lambda entry: entry[:2]):
        yield family, own


def _cost_of_a_gain(own: Sequence[Run], seconds: float, best: float | None) -> float:
    """`seconds` is what one more trial takes."""
    scores = [run.objective.score if run.is_whole else -1 for run in own]
    if best is None:
        return seconds
    if max(scores, default=-1) < 0:
        # The gains lie between families, so each is tried. Trials share the work of a frozen encoder.
        return 0 if not own or own[0].variant.shares_encoder else len(own) * seconds
    since = own[scores.index(max(scores)) + 1 :]
    spent = sum(min(run.seconds, seconds) if run.ended else seconds for run in since)
    return (spent + seconds) * (1 + (best - max(scores)) / HALVING_GAP)


def _ended(runs: Sequence[Run]) -> int:
    return sum(run.ended is not None for run in runs)
