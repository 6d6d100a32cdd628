"""Which family of models gets the next trial: the one whose next gain should cost least, as in FLAML."""

from collections.abc import Iterator
from statistics import fmean

from bertoxic.recipe.schema import Recipe
from search.scheduling.time_budget import LATEST_RUNS, TimeBudget
from search.selection.voting import has_vote_place
from search.space.distributions import Range
from search.space.space import Space
from search.store.run_index import TrialIndex
from search.store.runs import Run
from search.store.search import Search

# A family that is this far behind the best F1 gets half the time that it otherwise would.
HALVING_GAP = 0.01
# After this many trials without a gain, or this far behind, a family gets only what the others leave.
PATIENCE, FAR_BEHIND = 12, 0.03
# A family is given up after this many trials that ended without a model.
MAX_WASTED = 3
# A new member of the vote gains more surely than a new setting does, so only this share of its time counts.
MEMBER_SHARE = 0.1
# A fine-tuning on fewer tokens than the first would add little to a vote.
TOKEN_CAPS = [round(200 * 1.25**step) * 1000 for step in range(12)]


def next_families(search: Search, budget: TimeBudget) -> list[str]:
    """Those that may have a trial now, the most promising first."""
    overall, ranked = search.runs.index(), []
    if not search.space.families or not overall.trials:
        return list(search.space.each_family)  # The first holds the baseline.
    for name, family in search.space.families.items():
        own = search.runs.index(name)
        if not budget.has_room(name) or (not own.best and own.ended >= MAX_WASTED):
            continue
        seconds = budget.seconds_for(family.first_recipe, name)
        encoders = max(1, len(family.encoders))
        if len(own.trials) < max(encoders, len(family.start_with), _values_to_try(family)):
            # The gains lie between encoders, so each is tried before any family's second round.
            rank = 0, len(own.trials) / encoders
        else:
            gives_way = _trials_since_best(own) >= PATIENCE or _gap(own, overall.best) > FAR_BEHIND
            share = MEMBER_SHARE if has_vote_place(search.space, name, len(own.trials)) else 1
            rank = 1 + gives_way, share * _cost_of_a_gain(own, seconds, overall.best)
        ranked.append((rank, seconds, name))
    return [name for *_, name in sorted(ranked, key=lambda entry: entry[:-1])]


def shortened(space: Space, name: str, recipe: Recipe, trials: int = 0) -> Iterator[Recipe]:
    """Shorter trainings for a free place in the vote, after so many trials. The shortest comes first."""
    if has_vote_place(space, name, trials) and space.families[name].possible("train.max_tokens") == [None]:
        yield from (recipe.replace({"train.max_tokens": cap}) for cap in TOKEN_CAPS)


def _values_to_try(family: Space) -> int:
    """Of its longest choice, as a weak first trial says little about them. A time limit may not allow it."""
    counts = (len(axis.extremes()) for axis in family.axes.values() if not isinstance(axis, Range))
    return 0 if family.settings.budget.seconds else max(counts, default=0)


def _cost_of_a_gain(own: TrialIndex, seconds: float, best: Run | None) -> float:
    """`seconds` is what one more trial takes."""
    if best is None:
        return seconds
    if own.best is None:
        # Trials share the work of a frozen encoder.
        return 0 if own.trials[0].variant.shares_encoder else len(own.trials) * seconds
    since = _trials_since_best(own)
    latest = own.trials[len(own.trials) - min(since, LATEST_RUNS) :]
    spent = (
        since * fmean(min(run.seconds, seconds) if run.ended else seconds for run in latest) if since else 0
    )
    return (spent + seconds) * (1 + _gap(own, best) / HALVING_GAP)


def _gap(own: TrialIndex, best: Run | None) -> float:
    return max(0, best.objective.score - own.best.objective.score) if best and own.best else 0


def _trials_since_best(own: TrialIndex) -> int:
    return len(own.trials) - 1 - own.places[own.best.id] if own.best else 0
