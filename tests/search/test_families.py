"""`quick` across n-grams and heads, on a small file that has only the labels of whole posts."""

import json

import pytest

from bertoxic.data.sources import everyday_comments, load_posts
from bertoxic.recipe.data_settings import DataSettings
from search import load_detector, registry
from search.store.search import Search
from tests.commands import bertoxic_in_process

pytestmark = pytest.mark.system


def test_few_labelled_posts_give_a_champion_and_a_forecast_from_the_folds(tiny_encoder, shared_ray, tmp_path):
    rows = [
        {"text": post.text, "toxic": bool(post.spans)} for post in load_posts("sample:train", DataSettings())
    ]
    rows += [{"text": text, "toxic": False} for text in everyday_comments()[:100]]
    (tmp_path / "labels.jsonl").write_text("\n".join(map(json.dumps, rows)))
    keys = {
        "registry_name": "labels",
        "data.train": tmp_path / "labels.jsonl",
        "model.encoder": tiny_encoder,
        "model.ensemble": "none",
        "hatexplain.filter": "none",
        "eda.operations": [],
        "ngram.rows": 4096,
        "ngram.min_steps": 100,
        "train.min_steps": 40,
        "confirm.seeds": 0,
    }
    settings = [part for key, value in keys.items() for part in ("--set", f"{key}={value}")]
    result = json.loads(bertoxic_in_process("search", "quick", "--trials", 4, "--json", *settings).stdout)
    search = Search.open(result["name"])
    assert {trial["recipe"]["model.kind"] for trial in result["trials"]} == {"ngram", "frozen", "transformer"}
    assert result["promoted"] and result["holdout_f1"] is None and result["post_recall"] == result["toxic_f1"]
    card, posts = result["scorecard"], search.inputs.splits.train
    assert (card["judged_on"], card["posts"]) == ("folds", len(posts))
    assert card["expected_interval"][0] < card["expected_f1"] <= card["expected_interval"][1]
    assert "cross-validated posts" in result["reason"]
    assert card["toxic_posts"] == sum(bool(post.spans) for post in posts)
    [vote] = search.runs_for("vote")
    assert len(vote.reports) == 1, "A vote takes its members' folds, and trains none."
    members = [search.runs[voter].outcome.record for voter in vote.voters]
    assert vote.outcome.record.reused_tokens == sum(each.tokens for each in members) > 0
    assert registry.versions("labels")[0].scorecard == search.scorecard
    assert load_detector("labels").predict(["What an idiot you are."])[0].spans
