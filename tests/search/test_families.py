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
    assert {trial["recipe"]["model.kind"] for trial in result["trials"]} == {"ngram", "frozen"}
    assert result["promoted"] and result["holdout_f1"] is None and result["post_recall"] == result["toxic_f1"]
    assert len(search.record.winner.folds_f1) == len(search.inputs.splits.train)
    assert "cross-validated posts" in result["reason"]
    assert search.record.winner.caught.posts == sum(bool(post.spans) for post in search.inputs.splits.train)
    [vote] = search.runs_for("vote")
    assert len(vote.reports) == 1, "A vote takes its members' folds, and trains none."
    assert "by the folds that chose it" in bertoxic_in_process("resume", search.name).stdout
    assert "Cross-validated: **F1" in registry.versions("labels")[0].card
    assert load_detector("labels").predict(["What an idiot you are."])[0].spans
