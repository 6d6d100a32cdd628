"""What a search gained: its winner against the recipe that a user would have trained without it."""

from itertools import takewhile
from typing import NamedTuple

import numpy as np

from bertoxic.metrics.estimates import Estimate
from bertoxic.metrics.span_scores import class_weights
from bertoxic.recipe.schema import Recipe, members_of
from bertoxic.recipe.variants import variant
from search.store.runs import Run, fingerprint
from search.store.search import Search


class Comparison(NamedTuple):
    winner: Run
    baseline: Run
    gain: Estimate
    seeds: int
    """The fresh seeds on which both were retrained. With none, the weights are compared as they are."""
    on_folds: Estimate | None = None
    """`gain` is on dev. This is the same on the folds, in a search that has them."""

    @property
    def is_clear(self) -> bool:
        gain = self.on_folds or self.gain
        return gain.mean > 0 and not gain.includes_zero


def baseline_trial(search: Search) -> Run | None:
    """None while it has not finished, and for a search that never tried it."""
    space = search.space
    # Without `start_with`, a search from an earlier one has that one's best to beat, its first trial.
    wanted = {} if search.record.earlier and not space.start_with else space.baseline
    own = search.runs.index(next(iter(space.each_family))).trials
    for run in takewhile(lambda run: run.requested, own):
        if fingerprint(run.recipe | wanted) == fingerprint(run.recipe):
            return run if run.outcome else None
    return None


def vote_to_compare(search: Search) -> Run | None:
    """A winning vote, to be retrained on the confirmation's seeds. A fine-tuned member costs too much."""
    winner = _winning_run(search)
    if not winner or winner.purpose != "vote" or not baseline_trial(search):
        return None
    members = members_of(Recipe.from_keys(winner.recipe))
    return winner if all(variant(member.model.kind).is_cheap for member in members) else None


def on_fresh_seed(search: Search, run: Run, number: int) -> Run | None:
    retrained = search.runs_for("confirmation", "comparison")
    return next((each for each in retrained if (each.of, each.repeat) == (run.id, number)), None)


def compare(search: Search) -> Comparison | None:
    baseline, winner = baseline_trial(search), _winning_run(search)
    if not baseline or not winner:
        return None
    seeds = range(1, search.space.settings.confirm.seeds + 1)
    retrained = [
        (on_fresh_seed(search, winner, seed), on_fresh_seed(search, baseline, seed)) for seed in seeds
    ]
    pairs = [(a, b) for a, b in retrained if a and b and a.completed and b.completed]
    compared = pairs or [(winner, baseline)]

    def gain(on_folds: bool) -> Estimate:
        rows = np.array([np.subtract(_f1s(a, on_folds), _f1s(b, on_folds)) for a, b in compared])
        if search.is_balanced:
            rows = rows * (search.weights if on_folds else class_weights(search.inputs.splits.dev))
        return Estimate.of_effect(rows) if len(rows) > 1 else Estimate.of_gap(rows[0], [0] * rows.size)

    has_folds = all(run.folds_f1 is not None for pair in compared for run in pair)
    return Comparison(
        winner, baseline, gain(on_folds=False), len(pairs), gain(on_folds=True) if has_folds else None
    )


def _winning_run(search: Search) -> Run | None:
    if not (winner := search.record.winner):
        return None
    weights = search.runs[winner.weights]
    return weights if weights.purpose == "vote" else search.runs[winner.trial]


def _f1s(run: Run, on_folds: bool) -> tuple[float, ...]:
    assert run.outcome
    return run.outcome.record.folds_f1_per_post if on_folds else run.outcome.record.dev_f1_per_post
