"""A vote of a search's best models, built from their kept weights."""

from bertoxic.core.recipe import Recipe
from bertoxic.models.base import model_class
from search.policy.selection import select
from search.store.runs import Run
from search.store.search import Search, Winner


def best_voters(search: Search) -> list[Run]:
    """The best whole transformers so far, among the trials and their confirmations."""
    runs = sorted(
        search.of_kind("trial") + search.of_kind("confirmation"), key=lambda run: run.objective, reverse=True
    )
    voters: list[Run] = []
    for run in runs:
        if len(voters) == search.space.settings.vote:
            break
        if _can_vote(run):
            voters.append(run)
    return voters


def voters_with(search: Search, winner: Winner) -> list[Run]:
    """The winner and the best others, or nobody if they make no vote."""
    first = [run for run in [search.runs[winner.weights]] if _can_vote(run)]
    voters = (first + [run for run in best_voters(search) if run not in first])[: search.space.settings.vote]
    return voters if len(voters) > 1 else []


def standing_vote(search: Search, voters: list[Run]) -> Run | None:
    """The latest vote, if it is of these runs. An extended search may have found others."""
    latest = search.of_kind("vote")[-1:]
    return next((vote for vote in latest if vote.voters == [run.id for run in voters]), None)


def pick_winner(search: Search) -> Winner:
    """The best finalist, or its vote. A vote costs more to run, so it must lead by more than the margin."""
    winner = select(search)
    vote = standing_vote(search, voters_with(search, winner))
    if not vote or not vote.outcome:
        return winner
    alone, margin = search.runs[winner.weights], search.space.settings.confirm.margin
    story = (
        f"{winner.why} A vote of {', '.join(vote.voters)} has dev F1 {vote.dev_f1:.4f}, "
        f"against {alone.dev_f1:.4f} for {alone.id} alone"
    )
    if not vote.objective.within_bound:
        return winner.model_copy(update={"why": f"{story}, but has too many false alarms."})
    if alone.objective.within_bound and vote.objective.score <= alone.objective.score + margin:
        return winner.model_copy(update={"why": f"{story}, which does not make up for its cost."})
    return Winner(trial=winner.trial, weights=vote.id, why=f"{story}, so the vote is registered.")


def _can_vote(run: Run) -> bool:
    return run.is_whole and bool(model_class(Recipe.from_keys(run.recipe)).parts)
