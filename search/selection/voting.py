"""The vote that rivals a search's winner: who may be in it, who is, and whether it wins."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bertoxic.core.spans import Post
from bertoxic.data.splits import selection_posts
from bertoxic.models.vote import cascade_of
from bertoxic.recipe.schema import DecoderSettings, Recipe, vote_of
from bertoxic.text.voting import from_characters
from bertoxic.training.bounds import TuningTexts
from bertoxic.training.evaluation import DecoderScorer, Evaluation, best_decoder
from search.selection.finalists import select
from search.selection.greedy import Members, select_members
from search.store.predictions import RunPredictions, fetch_predictions
from search.store.runs import Run
from search.store.search import Search, Winner

# More candidates would mostly give the selection more noise to fit.
CHEAP_OF_EACH_BACKBONE = 3
# A higher cut can keep the F1 too, but lets respelt abuse pass, of which the training posts hold little.
CUTS = (0.04, 0.02, 0.01, 0.005)
MOST_F1_LOSS, MOST_RECALL_LOSS = 0.001, 0.003
# Of the harmless text.
MOST_PASSED = 0.7


class VoteChoice(NamedTuple):
    members: list[Run]
    held_out_gain: float | None = None
    """None for a search that stored no predictions. Its vote is simply that of its best runs."""
    added: dict[str, float] = {}  # noqa: RUF012
    cascade: float | None = None


def choose_vote(search: Search) -> VoteChoice | None:
    """The winner, and the runs that add most to it. None if they make no vote."""
    most, winner = search.space.settings.vote, search.runs[select(search).weights]
    runs = [winner] * bool(most and _can_vote(winner)) + [
        run for run in vote_candidates(search) if run != winner
    ]
    if len(runs) < 2:
        return None
    stored = {run.id: found for run in runs if (found := fetch_predictions(search.folder, run.id))}
    if runs[0].id not in stored:
        return VoteChoice(runs[:most])

    posts = selection_posts(search.inputs.splits, search.space.base.data)
    settings, lead = Recipe.from_keys(runs[0].recipe).decoder, stored[runs[0].id]
    texts, tuning = [post.text for post in posts], search.inputs.tuning
    scorer = DecoderScorer(lead.dev, posts, search.is_balanced)
    # Votes are compared under the winner's ratio, as trying all would take several times as long.
    ratio = best_decoder(lead.dev, lead.harmless, tuning, scorer, settings).decoder.ratio
    settings = settings.model_copy(update={"ratio": ratio})
    on_posts = {name: own.dev.character_probabilities(texts) for name, own in stored.items()}
    on_tuning = {name: own.harmless.character_probabilities(tuning.texts) for name, own in stored.items()}

    def evaluate(members: Sequence[str]) -> Evaluation:
        dev = from_characters(lead.dev, [on_posts[member] for member in members], texts)
        harmless = from_characters(lead.harmless, [on_tuning[member] for member in members], tuning.texts)
        return best_decoder(dev, harmless, tuning, scorer, settings)

    def score(members: Members) -> NDArray[np.float64] | None:
        if speed_of([search.runs[member] for member in members]) < (runs[0].min_speed or 0):
            return None
        found = evaluate(members)
        return found.f1_per_post * scorer.weights if found.objective.within_bound else None

    first, *others = stored
    if not (
        chosen := select_members(first, others, most, score, evaluate([first]).f1_per_post * scorer.weights)
    ):
        return None
    kinds = {member: search.runs[member].recipe["model.kind"] for member in chosen.members}
    rests = {kind: [member for member in kinds if kinds[member] != kind] for kind in kinds.values()}
    whole, voters = evaluate(chosen.members).objective.score, [search.runs[member] for member in kinds]
    added = {kind: whole - evaluate(rest).objective.score for kind, rest in rests.items() if rest}
    cut = _fit_cut(voters, [stored[member] for member in kinds], posts, tuning, settings, search.is_balanced)
    return VoteChoice(voters, chosen.held_out_gain, added, cut)


def _fit_cut(
    voters: Sequence[Run],
    stored: Sequence[RunPredictions],
    posts: Sequence[Post],
    tuning: TuningTexts,
    settings: DecoderSettings,
    balanced: bool,
) -> float | None:
    """The highest cut of a cascade that keeps the vote's F1 and recall of posts, if it spares much work."""
    if not (cascade := cascade_of(vote_of([Recipe.from_keys(run.recipe) for run in voters], CUTS[0]))):
        return None
    (on_posts, on_tuning), texts = zip(*stored, strict=True), [post.text for post in posts]
    scorer = DecoderScorer(on_posts[list(cascade.is_cheap).index(True)], posts, balanced)

    def figures(cut: float) -> NDArray:
        own = replace(cascade, cut=cut)
        found = best_decoder(
            own.replay(on_posts, texts), own.replay(on_tuning, tuning.texts), tuning, scorer, settings
        )
        caught = found.dev.scores[scorer.is_toxic] >= found.decoder.post_threshold
        return np.array([found.objective.score, caught.sum() / max(1, len(caught)), found.objective.slack])

    least = figures(0) - (MOST_F1_LOSS, MOST_RECALL_LOSS, 0)
    cut = next((cut for cut in CUTS if (figures(cut) >= least).all()), None)
    return (
        cut
        if cut and replace(cascade, cut=cut).share_passed(on_tuning, tuning.texts) <= MOST_PASSED
        else None
    )


def speed_of(voters: Sequence[Run]) -> float:
    """Posts a second, from the members' own. Heads on one encoder cost what the slowest of them does."""
    seconds: dict[str, float] = {}
    for run in voters:
        assert run.outcome
        key = run.recipe["model.encoder"] if run.variant.shares_encoder else run.id
        seconds[key] = max(seconds.get(key, 0), 1 / run.outcome.record.posts_per_second)
    return 1 / sum(seconds.values())


def standing_vote(search: Search, choice: VoteChoice | None) -> Run | None:
    """The latest vote, if it is of these runs. An extended search may have found others."""
    latest = search.runs_for("vote")[-1:] if choice else []
    return next(
        (vote for vote in latest if choice and vote.voters == [run.id for run in choice.members]), None
    )


def pick_winner(search: Search, choice: VoteChoice | None) -> Winner:
    """The best finalist, or its vote. A vote costs more to run, so it must lead by more than the margin."""
    winner, vote = select(search), standing_vote(search, choice)
    if not choice or not vote or not vote.outcome:
        return winner
    alone, margin = search.runs[winner.weights], search.space.settings.confirm.margin
    lead = vote.objective.score - alone.objective.score
    story = (
        f"{winner.why} A vote of {', '.join(vote.voters)} has {search.f1_name} "
        f"{vote.objective.score:.4f}, against {alone.objective.score:.4f} for {alone.id} alone"
    )
    if choice.held_out_gain is not None and choice.members[0] == alone:
        lead = min(lead, choice.held_out_gain)
        story += f" ({choice.held_out_gain:+.4f} on posts that did not choose its members)"
    if vote.broken_bound:
        return winner.model_copy(update={"why": f"{story}, but breaks a bound: {vote.broken_bound}."})
    if alone.objective.within_bound and lead <= margin:
        return winner.model_copy(update={"why": f"{story}, which does not make up for its cost."})
    return Winner(trial=winner.trial, weights=vote.id, why=f"{story}, so the vote is registered.")


def vote_candidates(search: Search) -> list[Run]:
    """The best runs, and the best of each backbone, in order. They keep their weights."""
    most = search.space.settings.vote
    runs = [run for run in list(search.runs.values()) if most and run.is_candidate]
    seen: Counter[tuple] = Counter()
    best = []
    for run in sorted(filter(_can_vote, runs), key=lambda run: run.objective, reverse=True):
        seen[backbone := (run.recipe["model.kind"], run.recipe.get("model.encoder"))] += 1
        if seen.total() <= most or seen[backbone] <= (CHEAP_OF_EACH_BACKBONE if run.variant.is_cheap else 1):
            best.append(run)
    return best


def _can_vote(run: Run) -> bool:
    return run.completed and bool(run.variant.network) and run.recipe.get("model.ensemble") != "vote"
