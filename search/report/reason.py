"""Why a search's winner won, in words."""

from search.store.search import Reason, Search, VoteGain, Winner


def why_it_won(search: Search, winner: Winner) -> str:
    if not (reason := winner.reason):
        return winner.why
    vote = f" {_of_the_vote(search, winner, reason.vote)}" if reason.vote else ""
    return _of_the_finalists(search, reason) + vote


def _of_the_finalists(search: Search, reason: Reason) -> str:
    name, confirm = search.f1_name, search.space.settings.confirm
    seeds = "1 fresh seed" if reason.seeds == 1 else f"{reason.seeds} fresh seeds"
    if reason.chosen_for == "kinds":
        return f"Its {name} is near the best finalist's, and it catches far more of one kind of abuse."
    if reason.chosen_for == "cost":
        return (
            f"On {seeds}, its recipe's mean {name} is within {confirm.margin:g} of the best finalist's, "
            "and it is cheaper to run."
        )
    if not reason.seeds:
        cause = "no retraining on a fresh seed finished" if confirm.seeds else "confirmation is off"
        return f"Its recipe had the best {name}, which may be luck: {cause}."
    if reason.finalists == 1:
        return f"Its recipe was the only finalist, and was retrained on {seeds}."
    return f"Of {reason.finalists} finalists its recipe had the best mean {name} on {seeds}."


def _of_the_vote(search: Search, winner: Winner, gain: VoteGain) -> str:
    vote = search.runs[gain.run]
    weights = vote.recipe.get("model.weights", [])
    ratio = f" ({' : '.join(f'{each:g}' for each in weights)})" if len(set(weights)) > 1 else ""
    voters = ", ".join(vote.voters) + ratio
    said = f"A vote of {voters} adds {gain.f1:+.4f} to the {search.f1_name} of {gain.over}"
    if gain.kinds > search.space.settings.confirm.margin:
        said += ", and catches far more of one kind of abuse"
    elif gain.kinds < 0:
        said += ", and catches less of one kind of abuse"
    if vote.broken_bound:
        return f"{said}, but breaks a bound: {vote.broken_bound}."
    if winner.weights == vote.id:
        return f"{said}, so the vote is registered."
    return f"{said}, which does not make up for its cost."
