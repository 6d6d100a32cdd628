"""The vote that rivals a search's winner: who may be in it, who is, and whether it wins."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bertoxic.data.splits import selection_posts
from bertoxic.models.base import model_class
from bertoxic.recipe.schema import Recipe
from bertoxic.text.predicting import from_characters
from bertoxic.training.evaluation import DecoderScorer, best_decoder
from search.policy.greedy import Members, select_members
from search.policy.selection import select
from search.store.predictions import fetch_predictions
from search.store.runs import Run
from search.store.search import Search, Winner

# More candidates would mostly give the selection more noise to fit.
CANDIDATE_HEADS, HEADS_OF_EACH_ENCODER = 12, 3
# The selection compares votes under one ratio, as trying all would take six times as long.
TYPICAL_RATIO = 0.6


class Ballot(NamedTuple):
    voters: list[Run]
    held_out_gain: float | None
    """None for a search that stored no predictions. Its vote is simply that of its best runs."""


def fine_tuned_candidates(search: Search) -> list[Run]:
    """Their weights must be kept. A head that is needed again is trained again, in seconds."""
    return _best(search, heads=False, overall=search.space.settings.vote, of_each_encoder=1)


def choose_ballot(search: Search) -> Ballot | None:
    """The winner, and the runs that add most to it. None if they make no vote."""
    most, winner = search.space.settings.vote, search.runs[select(search).weights]
    runs = fine_tuned_candidates(search) + _best(
        search, True, max(most, CANDIDATE_HEADS), HEADS_OF_EACH_ENCODER
    )
    runs.sort(key=lambda run: (run == winner, run.objective), reverse=True)
    if most and _can_vote(winner) and winner not in runs:
        runs.insert(0, winner)
    if len(runs) < 2:
        return None
    stored = {run.id: found for run in runs if (found := fetch_predictions(search.folder, run.id))}
    if runs[0].id not in stored:
        return Ballot(runs[:most], None)

    posts = selection_posts(search.inputs.splits, search.space.base.data)
    settings, lead = Recipe.from_keys(runs[0].recipe).decoder, stored[runs[0].id]
    settings = settings.model_copy(update={"ratio": settings.ratio or TYPICAL_RATIO})
    texts, tuning = [post.text for post in posts], search.inputs.tuning
    scorer = DecoderScorer(lead.dev, posts)
    on_posts = {name: own.dev.character_probabilities(texts) for name, own in stored.items()}
    on_tuning = {name: own.harmless.character_probabilities(tuning.texts) for name, own in stored.items()}

    def f1_per_post(members: Members) -> tuple[NDArray[np.float64], bool]:
        dev = from_characters(lead.dev, [on_posts[member] for member in members], texts)
        harmless = from_characters(lead.harmless, [on_tuning[member] for member in members], tuning.texts)
        found = best_decoder(dev, harmless, tuning, scorer, settings)
        return found.f1_per_post, found.objective.within_bound

    def score(members: Members) -> NDArray[np.float64] | None:
        if speed_of([search.runs[member] for member in members]) < (runs[0].min_speed or 0):
            return None
        f1, within_bound = f1_per_post(members)
        return f1 if within_bound else None

    first, *others = stored
    chosen = select_members(first, others, most, score, f1_per_post((first,))[0])
    return chosen and Ballot([search.runs[member] for member in chosen.members], chosen.held_out_gain)


def speed_of(voters: Sequence[Run]) -> float:
    """Posts a second, from the members' own. Heads on one encoder cost what the slowest of them does."""
    seconds: dict[str, float] = {}
    for run in voters:
        assert run.outcome
        key = run.recipe["model.encoder"] if run.is_head else run.id
        seconds[key] = max(seconds.get(key, 0), 1 / run.outcome.record.posts_per_second)
    return 1 / sum(seconds.values())


def standing_vote(search: Search, ballot: Ballot | None) -> Run | None:
    """The latest vote, if it is of these runs. An extended search may have found others."""
    latest = search.of_kind("vote")[-1:] if ballot else []
    return next(
        (vote for vote in latest if ballot and vote.voters == [run.id for run in ballot.voters]), None
    )


def pick_winner(search: Search, ballot: Ballot | None) -> Winner:
    """The best finalist, or its vote. A vote costs more to run, so it must lead by more than the margin."""
    winner, vote = select(search), standing_vote(search, ballot)
    if not ballot or not vote or not vote.outcome:
        return winner
    alone, margin = search.runs[winner.weights], search.space.settings.confirm.margin
    lead = vote.objective.score - alone.objective.score
    story = (
        f"{winner.why} A vote of {', '.join(vote.voters)} has {search.space.f1_name} "
        f"{vote.objective.score:.4f}, against {alone.objective.score:.4f} for {alone.id} alone"
    )
    if ballot.held_out_gain is not None and ballot.voters[0] == alone:
        lead = min(lead, ballot.held_out_gain)
        story += f" ({ballot.held_out_gain:+.4f} on posts that did not choose its members)"
    if vote.broken_bound:
        return winner.model_copy(update={"why": f"{story}, but breaks a bound: {vote.broken_bound}."})
    if alone.objective.within_bound and lead <= margin:
        return winner.model_copy(update={"why": f"{story}, which does not make up for its cost."})
    return Winner(trial=winner.trial, weights=vote.id, why=f"{story}, so the vote is registered.")


def _best(search: Search, heads: bool, overall: int, of_each_encoder: int) -> list[Run]:
    runs = search.of_kind("trial") + search.of_kind("confirmation") if search.space.settings.vote else []
    seen: Counter[str] = Counter()
    best = []
    for run in sorted(runs, key=lambda run: run.objective, reverse=True):
        if run.is_head == heads and _can_vote(run):
            seen[encoder := run.recipe["model.encoder"]] += 1
            best += [run] if seen.total() <= overall or seen[encoder] <= of_each_encoder else []
    return best


def _can_vote(run: Run) -> bool:
    return run.is_whole and bool(model_class(Recipe.from_keys(run.recipe)).parts)
