"""Who wins, on made-up predictions for posts of two kinds."""

import numpy as np
import pytest

from bertoxic import Post, Recipe, Span
from bertoxic.data.splits import Splits
from bertoxic.recipe.schema import members_of
from bertoxic.text.decoding import TokenPredictions
from bertoxic.text.tokens import as_words
from bertoxic.training.inputs import Inputs
from search.report.reason import why_it_won
from search.selection.replay import excess_loss, needs_predictions
from search.selection.voting import choose_vote, standing_vote, vote_candidates
from search.store.predictions import RunPredictions, store_predictions
from search.store.search import Search, Winner
from search.store.weights import with_weights
from tests.search.searches import Desk, stored_search

INSULTS, THREATS, HARMLESS = 1940, 60, 200
DEV = [Post(f"word {number}", (Span(0, 4),)) for number in range(INSULTS + THREATS)]
KINDS = {post.text: ("insult" if number < INSULTS else "threat",) for number, post in enumerate(DEV)}
NGRAM, ENCODER = {"model.kind": "ngram"}, {"model.kind": "transformer"}


def on_first_word(probabilities):
    return TokenPredictions.of([as_words([0], [4])] * len(probabilities), np.float32(probabilities)[:, None])


def model(insults_missed, threats):
    """It is sure of all insults but a slice, and gives half of the threats these probabilities."""
    dev = np.ones(len(DEV))
    dev[insults_missed], dev[-THREATS // 2 :] = 0.3, threats
    return RunPredictions(on_first_word(dev), on_first_word([0] * HARMLESS))


def searched(folder, models, kinds=KINDS, **settings):
    """Each run scores what the mean of its members' predictions does, at a threshold of 0.5."""
    recipes = [keys for keys, _ in models]
    settings = {"confirm": {"finalists": 1, "seeds": 0}, "keep": 1} | settings
    search = stored_search(folder, {"decoder.kind": "paper"}, recipes=recipes, **settings)
    harmless = [f"word {number}" for number in range(HARMLESS)]
    search.inputs = Inputs(Splits(DEV[:1], DEV, [], harmless, [], kinds=kinds))
    desk = Desk(search)
    while job := desk.next_job():
        own = [
            next(found for keys, found in models if keys.items() <= member.to_keys().items())
            for member in members_of(job.recipe)
        ]
        if needs_predictions(search) and own[0]:
            store_predictions(search.folder, job.run_id, own[0])
        weights = job.recipe.model.weights or None
        scores = [each.dev.scores if each else np.ones(len(DEV)) for each in own]
        desk.finish(job, float((np.average(scores, axis=0, weights=weights) >= 0.5).mean()))
    return search


def won(search):
    return Recipe.from_keys(search.runs[search.record.winner.weights].recipe).model


@pytest.mark.parametrize("ngram_misses", [40, 100])
def test_an_equal_vote_that_loses_what_only_the_encoder_sees_does_not_win(tmp_path, ngram_misses):
    # Only an equal vote finds all the insults that the encoder misses, and so has the best F1.
    ngram, encoder = model(slice(ngram_misses), 0.06), model(slice(200, 280), 0.8)
    ngram.dev.probabilities[240:280] = 0.75
    models = [(NGRAM, ngram), (ENCODER, encoder)]
    assert won(searched(tmp_path / "blind", models, {}, vote=2)).weights == (1, 1)

    search = searched(tmp_path / "kinds", models, vote=2)
    vote = search.runs[search.record.winner.weights]
    weights = dict(zip(vote.voters, won(search).weights, strict=True))
    assert weights["trial-002"] > 1.4 * weights["trial-001"]
    assert Search.read(search.folder).record.winner.reason == search.record.winner.reason


def test_a_vote_that_adds_only_a_kind_wins_and_its_retraining_keeps_the_weights(tmp_path):
    head = {"model.kind": "frozen"}
    models = [(NGRAM, model(slice(0), np.linspace(0.06, 0.3, THREATS // 2))), (head, model(slice(40), 0.8))]
    confirm = {"finalists": 1, "seeds": 1, "margin": 0.02}
    blind = searched(tmp_path / "blind", models, {}, vote=2, confirm=confirm)
    assert won(blind).ensemble == "none" and 0 < blind.record.winner.reason.vote.f1 < 0.02

    search = searched(tmp_path / "kinds", models, vote=2, confirm=confirm)
    assert won(search).weights == (1, 2) and search.record.winner.reason.vote.kinds > 0.02
    [again] = [run for run in search.runs_for("comparison") if run.of == "vote-1"]
    assert again.recipe["model.weights"] == [1, 2]
    assert "1 : 2" in why_it_won(search, search.record.winner)


def test_a_cascade_s_cut_lets_through_the_kind_that_the_cheap_members_barely_see(tmp_path, monkeypatch):
    monkeypatch.setattr("search.selection.voting.MOST_F1_LOSS", 1)
    monkeypatch.setattr("search.selection.voting.MOST_RECALL_LOSS", 1)
    models = [(NGRAM, model(slice(0), 0.015)), ({"model.kind": "frozen"}, model(slice(40), 1))]
    assert won(searched(tmp_path / "blind", models, {}, vote=2)).cascade == 0.04
    assert won(searched(tmp_path / "kinds", models, vote=2)).cascade == 0.01
    fine_tuned = won(searched(tmp_path / "tuned", [models[0], (ENCODER, models[1][1])], {}, vote=2))
    assert (fine_tuned.ensemble, fine_tuned.cascade) == ("vote", None)


@pytest.mark.parametrize("seeds", [0, 1])
@pytest.mark.parametrize(
    ("encoder_misses", "kind", "chosen_for"), [(40, "transformer", "kinds"), (400, "ngram", "f1")]
)
def test_a_finalist_does_not_win_by_a_little_f1_if_it_loses_a_kind(
    tmp_path, seeds, encoder_misses, kind, chosen_for
):
    models = [(NGRAM, model(slice(0), 0)), (ENCODER, model(slice(encoder_misses), 1))]
    confirm = {"finalists": 2, "seeds": seeds}
    assert won(searched(tmp_path / "blind", models, {}, confirm=confirm)).kind == "ngram"
    search = searched(tmp_path / "kinds", models, confirm=confirm)
    assert (won(search).kind, search.record.winner.reason.chosen_for) == (kind, chosen_for)


@pytest.mark.parametrize(("margin", "registered"), [(0.01, "vote-1"), (0.03, "trial-002")])
def test_a_vote_must_lead_by_the_margin_and_takes_no_baseline(tmp_path, margin, registered):
    missed = [slice(400), slice(40), slice(40, 100)]
    recipes = [{"model.kind": "random"}, *({"model.kind": "ngram", "train.seed": seed} for seed in range(2))]
    models = [(keys, model(own, 1)) for keys, own in zip(recipes, missed, strict=True)]
    search = searched(tmp_path, models, vote=3, confirm={"finalists": 1, "seeds": 0, "margin": margin})
    assert search.runs["vote-1"].voters == ["trial-002", "trial-003"]
    assert search.record.winner.weights == registered
    assert search.record.winner.reason.vote.f1 == pytest.approx(0.02)
    assert with_weights(search) == {"trial-002", "trial-003", "vote-1"}


def test_a_stored_vote_without_weights_stands_for_the_equal_one(tmp_path):
    search = searched(tmp_path, [(NGRAM, model(slice(40), 1)), (ENCODER, model(slice(40, 100), 1))], vote=2)
    vote, choice = search.runs["vote-1"], choose_vote(search)
    assert vote.recipe.pop("model.weights") == [1, 1]
    assert standing_vote(search, choice) == vote
    vote.recipe["model.weights"] = [1, 2]
    assert standing_vote(search, choice) is None


def test_only_two_fine_tunings_of_an_encoder_may_vote(tmp_path):
    seeds = [(ENCODER | {"train.seed": seed}, model(slice(10 * seed), 1)) for seed in range(4)]
    search = searched(tmp_path, [*seeds, (NGRAM, model(slice(100), 1))], vote=5)
    assert [run.id for run in vote_candidates(search)] == ["trial-001", "trial-002", "trial-005"]


def test_runs_without_stored_predictions_make_no_vote_and_an_old_winner_keeps_its_sentence(tmp_path):
    search = searched(tmp_path, [(NGRAM, None), (ENCODER, None)], vote=2)
    assert not search.runs_for("vote") and won(search).kind == "ngram"
    assert (
        why_it_won(search, Winner(trial="trial-001", weights="trial-001", why="So it was.")) == "So it was."
    )


@pytest.mark.parametrize("posts", [10, 100, 1000])
def test_two_models_that_differ_by_chance_seldom_lose_a_kind(posts):
    caught = np.random.default_rng(0).random((500, 2, posts)) < 0.6
    assert np.mean([excess_loss(*pair) > 0 for pair in caught]) < 0.04
    assert excess_loss(np.zeros(posts, bool), np.ones(posts, bool)) > 0.3
