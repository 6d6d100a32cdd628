"""Which family of models gets the next trial: the one whose next gain should cost least, as in FLAML."""

import math
from statistics import fmean

from search.scheduling.time_budget import LATEST_RUNS, Clock
from search.store.run_index import TrialIndex
from search.store.runs import Run
from search.store.search import Search

# A family that is this far behind the best F1 gets half the time that it otherwise would.
HALVING_GAP = 0.01
# A family is given up after this many trials that ended without a model.
MOST_WASTED = 3


def next_families(search: Search, clock: Clock) -> list[str]:
    """The kinds whose next trial would finish in time, the most promising first."""
    overall, ranked = search.runs.index(), []
    if not overall.trials:
        # The baseline's comes first, and so has no deadline.
        return list(search.space.each_family)
    # However short the time, a search goes on until it has a model.
    must_start = not overall.best and not overall.states["running"]
    for kind, family in search.space.each_family.items():
        own = search.runs.index(kind)
        is_hopeless = kind and not own.best and own.ended >= MOST_WASTED
        seconds = clock.seconds_for(family.first_recipe) if kind or clock.budget < math.inf else 0
        has_room = not kind or clock.has_room(kind)
        if has_room and not is_hopeless and (must_start or clock.fits(family.first_recipe, seconds)):
            is_asked_for = overall.best and len(own.trials) < len(family.start_with)
            ranked.append((0 if is_asked_for else _cost_of_a_gain(own, seconds, overall.best), seconds, kind))
    return [kind for *_, kind in sorted(ranked, key=lambda entry: entry[:2])]


def _cost_of_a_gain(own: TrialIndex, seconds: float, best: Run | None) -> float:
    """`seconds` is what one more trial takes."""
    if best is None:
        return seconds
    if own.best is None:
        # The gains lie between families, so each is tried. Trials share the work of a frozen encoder.
        return 0 if not own.trials or own.trials[0].variant.shares_encoder else len(own.trials) * seconds
    since = len(own.trials) - 1 - own.places[own.best.id]
    latest = own.trials[len(own.trials) - min(since, LATEST_RUNS) :]
    spent = since and since * fmean(min(run.seconds, seconds) if run.ended else seconds for run in latest)
    return (spent + seconds) * (1 + max(0, best.objective.score - own.best.objective.score) / HALVING_GAP)
