"""Whose weights a search keeps."""

from search.selection.finalists import best_weights, by_recipe, pick_finalists
from search.selection.pareto import pareto_front
from search.selection.voting import vote_candidates
from search.store.search import Search


def worth_keeping(search: Search) -> set[str]:
    settings, record = search.space.settings, search.record
    if settings.keep == "all":
        return set(search.runs)
    trials = [run for run in search.leaderboard() if run.outcome]
    kept = {run.id for run in trials[: settings.keep]}
    # A search that is extended chooses again among these.
    kept |= {best_weights(search, trial).id for trial in {*record.finalists, *pick_finalists(search)}}
    kept |= {run.id for run in vote_candidates(search) + pareto_front(search) + search.runs_for("vote")[-1:]}
    if record.is_searching:
        # Its sentence classifier serves later late-fusion trials.
        kept |= {
            run.id for run in [run for run in trials if run.recipe.get("model.ensemble") == "late_fusion"][:1]
        }
    if len(search.runs_for("trial")) < len(search.space.grid) or (search.space.grid and record.is_searching):
        # Any listed recipe may yet have the best mean.
        kept |= {runs[0].id for runs in by_recipe(trials)}
    return kept | ({record.winner.weights} if record.winner else set())


def not_worth_keeping(search: Search, with_weights: set[str]) -> set[str]:
    """A trial that has lost its weights never comes to the top again, so only the others are looked at."""
    if search.space.settings.keep == "all":
        return set()
    # A list's means need all its trials, and it has few.
    return with_weights - worth_keeping(search if search.space.grid else search.only(with_weights))
