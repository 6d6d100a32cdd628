"""Choose a search's winner, on dev or on folds of the training posts."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from search.selection.replay import replay_of
from search.store.runs import Run, fingerprint
from search.store.search import Reason, Search, Winner


@dataclass(frozen=True)
class Finalist:
    trial: str
    f1s: Sequence[float]
    """On fresh seeds. The trial's own score is left out: it was picked for being high."""
    size: int


def choose_winner(
    finalists: Sequence[Finalist], margin: float, penalties: Mapping[str, float] = {}
) -> Finalist:
    """The cheapest to run of those whose mean is within `margin` of the best; of equal cost, the best."""
    scores = {each.trial: fmean(each.f1s) - penalties.get(each.trial, 0) for each in finalists}
    close = [each for each in finalists if scores[each.trial] >= max(scores.values()) - margin]
    return min(close, key=lambda each: (each.size, -scores[each.trial]))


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
    firsts = {run.family: run.id for run in reversed(ranked) if search.space.families}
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
    refits = [run for run in search.runs_for("refit") if run.of == trial and run.completed]
    return max([search.runs[trial], *confirmations(search, trial), *refits], key=lambda run: run.objective)


def select(search: Search) -> Winner:
    finalists, penalties = confirmed_finalists(search), _penalties(search)
    if finalists:
        margin = search.space.settings.confirm.margin
        trial = choose_winner(finalists, margin, penalties).trial
        by_f1, by_cost = choose_winner(finalists, 0).trial, choose_winner(finalists, margin).trial
        reason = Reason(finalists=len(finalists), seeds=len(finalists[0].f1s))
    else:
        trial = by_f1 = by_cost = search.record.finalists[0]
        if penalties.get(trial) and search.runs[trial].objective.within_bound:
            trial = max(penalties, key=lambda each: search.runs[each].objective.score - penalties[each])
        reason = Reason()
    if trial != by_f1:
        reason.chosen_for = "cost" if trial == by_cost else "kinds"
    return Winner(trial=trial, weights=best_weights(search, trial).id, reason=reason)


def _penalties(search: Search) -> dict[str, float]:
    """The F1 that each finalist forfeits for a kind of abuse of which another catches far more."""
    if len(search.record.finalists) < 2 or not search.inputs.splits.kinds:
        return {}
    learned = (trial for trial in search.record.finalists if not search.runs[trial].variant.is_baseline)
    trials = {best_weights(search, trial).id: trial for trial in learned}
    if not (replay := replay_of(search, trials)):
        return {}
    return {trials[run]: replay.penalty(replay.vote({run: 1})) for run in replay.stored}


def with_refits(search: Search) -> list[str]:
    """The finalists and the refitted trials, by their best weights."""
    refitted = [str(run.of) for run in search.runs_for("refit") if run.completed]
    if not refitted:
        return search.record.finalists
    trials = dict.fromkeys(search.record.finalists + refitted)
    return sorted(trials, key=lambda trial: best_weights(search, trial).objective, reverse=True)
