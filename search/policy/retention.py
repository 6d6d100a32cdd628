"""Whose weights a search keeps."""

from search.policy.answers import can_be_paired
from search.policy.baseline import baseline_trial
from search.policy.front import pareto_front
from search.policy.selection import best_weights, pick_finalists
from search.policy.voting import vote_candidates
from search.store.search import Search


def worth_keeping(search: Search) -> set[str]:
    settings, record = search.space.settings, search.record
    if settings.keep == "all":
        return set(search.runs)
    trials = [run for run in search.leaderboard() if run.outcome]
    kept = {run.id for run in trials[: settings.keep]}
    # A search that is extended chooses again among these.
    kept |= {best_weights(search, trial).id for trial in {*record.finalists, *pick_finalists(search)}}
    kept |= {run.id for run in vote_candidates(search) + pareto_front(search) + search.of_kind("vote")[-1:]}
    if record.is_searching:
        # Its sentence classifier serves later late-fusion trials.
        kept |= {
            run.id for run in [run for run in trials if run.recipe.get("model.ensemble") == "late_fusion"][:1]
        }
    is_pairing = record.stage in {"searching", "confirming"} and can_be_paired(search)
    if is_pairing and "late_fusion" in search.space.possible("model.ensemble"):
        # Its tagger serves the run that measures late fusion.
        kept |= {run.id for run in [baseline_trial(search)] if run}
    return kept | ({record.winner.weights} if record.winner else set())


def not_worth_keeping(search: Search, with_weights: set[str]) -> set[str]:
    """A trial that has lost its weights never comes to the top again, so only the others are looked at."""
    if search.space.settings.keep == "all":
        return set()
    baseline = [run.id for run in [baseline_trial(search)] if run]
    return with_weights - worth_keeping(search.only([*with_weights, *baseline]))
