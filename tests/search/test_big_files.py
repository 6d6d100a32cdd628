"""A file beyond `data.max_posts`: the trials choose on a sample, and the winner is refitted on more."""

import pytest

from bertoxic import Post, Recipe, Span, train
from bertoxic.data.splits import load_splits
from bertoxic.recipe.data_settings import DataSettings
from search.planning.adapting import resolve
from tests.languages import write_posts
from tests.search.searches import Desk, stored_search

NGRAMS = {"model.kind": "ngram", "data.max_posts": 50, "train.dropout": {"uniform": [0, 0.5]}}


def test_a_sample_keeps_rare_toxic_posts_and_loses_no_training_post(tmp_path):
    words = ["".join(chr(97 + int(digit)) for digit in str(7919 * number)) for number in range(1, 2001)]
    posts = [Post(f"fool {word}", (Span(0, 4),)) for word in words[:40]] + list(map(Post, words[40:]))
    file = write_posts(tmp_path / "posts.jsonl", posts)
    whole, sample = (load_splits(DataSettings(train=file, max_posts=most)) for most in (None, 300))
    assert len(sample.train) == 300 and not any(post.spans for post in sample.surplus)
    assert sorted(post.text for post in sample.train + sample.surplus) == sorted(p.text for p in whole.train)
    assert {post.text for post in sample.holdout} == {post.text for post in whole.holdout}
    assert load_splits(DataSettings(train=file, max_posts=5000)) == whole


def test_a_sampled_file_chooses_on_dev():
    sample = {"data.train": "sample:train", "model.kind": "ngram"}
    assert resolve("quick", sample | {"data.max_posts": 50})[0].base.data.folds == 0
    assert resolve("quick", sample)[0].base.data.folds > 0


def test_the_surplus_trains_only_when_it_is_asked_for():
    keys = {"data.train": "sample:train", "model.kind": "ngram", "data.max_posts": 50, "ngram.min_steps": 0}
    few, more = (train(Recipe.from_keys(keys | {"train.surplus_posts": count})) for count in (0, 100))
    surplus = load_splits(few.recipe.data).surplus
    assert more.record.tokens > 2 * few.record.tokens
    assert [sum(each.trained_on(post.text) for post in surplus) for each in (few, more)] == [0, 100]


@pytest.mark.parametrize(("time", "is_all"), [(None, True), ("1h", False)])
def test_the_winner_is_refitted_on_as_much_as_fits(tmp_path, monkeypatch, time, is_all):
    monkeypatch.setattr("search.scheduling.costs.RUN_SECONDS", 0)
    keys, budget = NGRAMS | {"ngram.min_steps": 0}, {"trials": 2, "time": time}
    search = stored_search(tmp_path, keys, budget=budget, confirm={"seeds": 0})
    *_, refit = Desk(search).play(lambda job: 0.5 + job.recipe.train.surplus_posts / 1000, seconds=900)
    added, surplus = refit.recipe.train.surplus_posts, len(search.inputs.splits.surplus)
    assert added > 50 and (added == surplus) == is_all
    assert search.record.winner.weights == refit.run_id and search.runs[refit.run_id].purpose == "refit"


def test_a_faster_family_can_win_by_its_refit(tmp_path, monkeypatch):
    def encoding(costs, recipe, inputs):
        return 1000 * recipe.train.surplus_posts * (recipe.model.kind == "frozen")

    def f1(job):
        return 0.7 if job.recipe.train.surplus_posts else 0.6 if job.recipe.model.kind == "frozen" else 0.5

    monkeypatch.setattr("search.scheduling.costs.Costs.encoding", encoding)
    settings = {"kinds": {"ngram": {}, "frozen": {}}, "budget": {"time": "1h"}, "confirm": {"finalists": 1}}
    search = stored_search(tmp_path, {"data.max_posts": 50}, **settings)
    Desk(search).play(f1)
    assert list(search.runs) == ["trial-001", "trial-002", "trial-001-refit"]
    assert (search.record.winner.trial, search.record.winner.weights) == ("trial-001", "trial-001-refit")
