"""Choose a search's winner, on dev or on folds of the training posts."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from search.store.runs import Run, fingerprint
from search.store.search import Search, Winner


@dataclass(frozen=True)
class Finalist:
    trial: str
    f1s: Sequence[float]
    """On fresh seeds. The trial's own score is left out: it was picked for being high."""
    size: int


def choose_winner(finalists: Sequence[Finalist], margin: float) -> Finalist:
    """The cheapest to run of those whose mean is within `margin` of the best; of equal cost, the best."""
    best = max(fmean(finalist.f1s) for finalist in finalists)
    close = [finalist for finalist in finalists if fmean(finalist.f1s) >= best - margin]
    return min(close, key=lambda finalist: (finalist.size, -fmean(finalist.f1s)))


def by_recipe(ranked: Iterable[Run]) -> list[list[Run]]:
    """The runs of each recipe on all its seeds, in the order in which they come."""
    found = defaultdict(list)
    for run in ranked:
        found[fingerprint(run.recipe, "train.seed")].append(run)
    return list(found.values())


def listed_by_mean(search: Search) -> list[list[Run]]:
    """Each listed recipe's complete trials. The best mean comes first, and of its trials the best."""
    complete = by_recipe(run for run in search.leaderboard() if run.outcome)
    return sorted(
        complete,
        key=lambda runs: list(map(fmean, zip(*(run.objective for run in runs), strict=True))),
        reverse=True,
    )


def pick_finalists(search: Search) -> list[str]:
    """The best of each family, then the next best. Those that break a bound count only if all are."""
    complete = [run for run in search.leaderboard() if run.outcome]
    complete = [runs[0] for runs in listed_by_mean(search)] if search.space.grid else complete
    ranked = [run for run in complete if run.objective.within_bound] or complete
    # A cheaper family can win only if it has a finalist.
    firsts = {run.recipe["model.kind"]: run.id for run in reversed(ranked) if search.space.families}
    recipes = by_recipe(sorted(ranked, key=lambda run: run.id not in firsts.values()))
    return [runs[0].id for runs in recipes[: search.space.settings.confirm.finalists]]


def confirmations(search: Search, trial: str) -> list[Run]:
    return [run for run in search.runs_for("confirmation") if run.of == trial and run.completed]


def confirmed_finalists(search: Search) -> list[Finalist]:
    """The finalists that were retrained, each scored on the seeds that all of them finished."""
    scores = {
        trial: {run.recipe["train.seed"]: run.outcome.record.selection_f1 for run in runs if run.outcome}
        for trial in search.record.finalists
        if (runs := confirmations(search, trial))
    }
    shared = sorted(set.intersection(*map(set, scores.values()))) if scores else []
    return [
        Finalist(trial, [by_seed[seed] for seed in shared], outcome.size)
        for trial, by_seed in scores.items()
        if shared and (outcome := search.runs[trial].outcome)
    ]


def best_weights(search: Search, trial: str) -> Run:
    return max([search.runs[trial], *confirmations(search, trial)], key=lambda run: run.objective)


def select(search: Search) -> Winner:
    finalists, confirm = confirmed_finalists(search), search.space.settings.confirm
    name = search.f1_name
    if not finalists:
        trial = search.record.finalists[0]
        cause = "confirmation is off" if not confirm.seeds else "no retraining on a fresh seed finished"
        is_repeated = search.space.grid and len(listed_by_mean(search)[0]) > 1
        who = "Its recipe, as a mean over seeds," if is_repeated else "Its trial"
        why = f"{who} had the best {name}, which may be luck: {cause}."
        return Winner(trial=trial, weights=best_weights(search, trial).id, why=why)
    winner = choose_winner(finalists, confirm.margin)
    mean, best = fmean(winner.f1s), max(fmean(finalist.f1s) for finalist in finalists)
    seeds = f"{len(winner.f1s)} fresh seed{'s' * (len(winner.f1s) > 1)}"
    if len(finalists) == 1:
        why = f"Its recipe was the only finalist, and was retrained on {seeds}."
    elif mean == best:
        why = f"Of {len(finalists)} finalists its recipe had the best mean {name} on {seeds}."
    else:
        why = (
            f"On {seeds}, its recipe's mean {name} is within {confirm.margin:g} of the best finalist's, "
            "and it is cheaper to run."
        )
    return Winner(trial=winner.trial, weights=best_weights(search, winner.trial).id, why=why)
