"""The vote that rivals a search's winner: who may be in it, who is, and whether it wins."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bertoxic.models.vote import cascade_of, weights_of
from bertoxic.recipe.schema import Recipe, vote_of
from bertoxic.recipe.variants import variant
from bertoxic.training.evaluation import Evaluation
from search.selection.finalists import select
from search.selection.greedy import select_members
from search.selection.replay import Replay, caught, replay_of
from search.space.space import Space
from search.store.runs import Run
from search.store.search import Search, VoteGain, Winner

# More candidates would mostly give the selection more noise to fit.
CHEAP_OF_EACH_BACKBONE = 3
# Each costs a whole pass of its encoder, at serving and in finalization.
MOST_FINE_TUNINGS_OF_AN_ENCODER = 2
# A higher cut can keep the F1 too, but lets respelt abuse pass, of which the training posts hold little.
CUTS = (0.04, 0.02, 0.01, 0.005)
MOST_F1_LOSS, MOST_RECALL_LOSS = 0.001, 0.003
# Of the harmless text.
MOST_PASSED = 0.7


class VoteChoice(NamedTuple):
    voters: list[str]
    recipe: Recipe
    held_out_gain: float
    """In F1, over the first voter alone, on posts that did not choose the others."""
    kinds_gain: float
    """How much less F1 it forfeits than that voter, for the kinds of abuse that it misses."""
    added: dict[str, float]
    """As in `Run`."""


def choose_vote(search: Search) -> VoteChoice | None:
    """The winner, and the runs that add most to it. None if they make no vote."""
    most, winner = search.space.settings.vote, search.runs[select(search).weights]
    names = dict.fromkeys(run.id for run in (winner, *vote_candidates(search)) if most and _can_vote(run))
    if not (replay := replay_of(search, names)):
        return None
    first, *others = replay.stored

    def per_post(found: Evaluation) -> NDArray[np.float64]:
        return found.f1_per_post * replay.scorer.weights - replay.penalty(found)

    def score(weights: dict[str, int]) -> NDArray[np.float64] | None:
        if speed_of([search.runs[name] for name in weights]) < (winner.min_speed or 0):
            return None
        found = replay.vote(weights)
        return per_post(found) if found.objective.within_bound else None

    alone = replay.vote({first: 1})
    if not (chosen := select_members(first, others, most, score, per_post(alone))):
        return None
    weights, vote = chosen.weights, replay.vote(chosen.weights)
    family = {name: search.runs[name].family for name in weights}
    added = {
        left_out: vote.objective.score - replay.vote(rest).objective.score
        for left_out in dict.fromkeys(family.values())
        if (rest := {name: weight for name, weight in weights.items() if family[name] != left_out})
    }
    members = [Recipe.from_keys(search.runs[name].recipe) for name in weights]
    recipe = vote_of(members, _fit_cut(members, weights, replay), list(weights.values()))
    kinds_gain = replay.penalty(alone) - replay.penalty(vote)
    return VoteChoice(list(weights), recipe, chosen.held_out_gain - kinds_gain, kinds_gain, added)


def _fit_cut(members: Sequence[Recipe], voters: Mapping[str, int], replay: Replay) -> float | None:
    """The highest cut of a cascade that keeps the vote's F1 and its recall, if it spares much work."""
    # A fine-tuned encoder knows wordings that the training posts lack, so those cannot show what a cut loses.
    has_fine_tuning = any(variant(member.model.kind).fine_tunes for member in members)
    if has_fine_tuning or not (cascade := cascade_of(vote_of(members, CUTS[0]))):
        return None
    on_posts, on_tuning = zip(*(replay.stored[name] for name in voters), strict=True)
    weights, harmless = dict(enumerate(voters.values())), replay.tuning.texts

    def at(cut: float) -> Evaluation:
        join = replace(cascade, cut=cut).replay
        return replay.evaluate(join(on_posts, weights, replay.texts), join(on_tuning, weights, harmless))

    def is_as_good(found: Evaluation) -> bool:
        is_toxic = replay.scorer.is_toxic
        lost = caught(uncut)[is_toxic].sum() - caught(found)[is_toxic].sum()
        return bool(
            found.objective.score >= uncut.objective.score - MOST_F1_LOSS
            and found.objective.slack >= uncut.objective.slack
            and lost <= MOST_RECALL_LOSS * is_toxic.sum()
            and replay.penalty(found, uncut) <= replay.penalty(uncut)
        )

    uncut = at(0)
    cut = next((cut for cut in CUTS if is_as_good(at(cut))), None)
    if cut and replace(cascade, cut=cut).share_passed(on_tuning, weights, harmless) <= MOST_PASSED:
        return cut
    return None


def speed_of(voters: Sequence[Run]) -> float:
    """Posts a second, from the members' own. Heads on one encoder cost what the slowest of them does."""
    seconds: dict[str, float] = {}
    for run in voters:
        assert run.outcome
        key = run.recipe["model.encoder"] if run.variant.shares_encoder else run.id
        seconds[key] = max(seconds.get(key, 0), 1 / run.outcome.record.posts_per_second)
    return 1 / sum(seconds.values())


def standing_vote(search: Search, choice: VoteChoice) -> Run | None:
    """The latest vote, if it is the chosen one. An extended search may have found another."""
    weights = weights_of(choice.recipe)
    for vote in search.runs_for("vote")[-1:]:
        if vote.voters == choice.voters and weights_of(Recipe.from_keys(vote.recipe)) == weights:
            return vote
    return None


def pick_winner(search: Search, choice: VoteChoice | None) -> Winner:
    """The best finalist, or its vote. A vote costs more to run, so it must lead by more than the margin."""
    winner, vote = select(search), choice and standing_vote(search, choice)
    if not choice or not vote or not vote.outcome:
        return winner
    assert winner.reason
    alone = search.runs[winner.weights]
    gain, kinds_gain = vote.objective.score - alone.objective.score, 0.0
    if choice.voters[0] == alone.id:
        gain, kinds_gain = min(gain, choice.held_out_gain), choice.kinds_gain
    winner.reason.vote = VoteGain(run=vote.id, over=alone.id, f1=gain, kinds=kinds_gain)
    pays = gain + kinds_gain > search.space.settings.confirm.margin
    if vote.objective.within_bound and (pays or not alone.objective.within_bound):
        winner.weights = vote.id
    return winner


def vote_candidates(search: Search) -> list[Run]:
    """The best runs, and the best of each backbone, in order. They keep their weights."""
    most = search.space.settings.vote
    runs = [run for run in list(search.runs.values()) if most and run.is_candidate]
    seen: Counter[tuple] = Counter()
    best: list[Run] = []
    for run in sorted(filter(_can_vote, runs), key=lambda run: run.objective, reverse=True):
        seen[backbone := (run.recipe["model.kind"], run.recipe.get("model.encoder"))] += 1
        if run.variant.fine_tunes and seen[backbone] > MOST_FINE_TUNINGS_OF_AN_ENCODER:
            continue
        if len(best) < most or seen[backbone] <= (CHEAP_OF_EACH_BACKBONE if run.variant.is_cheap else 1):
            best.append(run)
    return best


def has_vote_place(space: Space, name: str, trials: int) -> bool:
    """After so many trials. Places are kept for fine-tunings of the file's last family, the strongest."""
    if not space.settings.vote or name not in space.families or name != list(space.file.kinds)[-1]:
        return False
    family = space.families[name]
    places = MOST_FINE_TUNINGS_OF_AN_ENCODER * len(family.encoders)
    return variant(family.base.model.kind).fine_tunes and trials < places


def _can_vote(run: Run) -> bool:
    return run.completed and not run.variant.is_baseline and run.recipe.get("model.ensemble") != "vote"
