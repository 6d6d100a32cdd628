"""Nothing English acts on other posts without a word."""

import json

import pytest
from typer.testing import CliRunner

from bertoxic import BertoxicError, Recipe, train
from bertoxic.data.sources import load_posts
from bertoxic.data.splits import load_splits
from bertoxic.recipe.data_settings import DataSettings
from bertoxic.training.bounds import bounded_kinds
from bertoxic.training.english import MULTILINGUAL_ENCODER
from search.cli import app
from search.planning.adapting import resolve
from search.planning.plan import make_plan
from tests.languages import write_foreign, write_posts
from tests.search.searches import write_space


@pytest.fixture
def foreign(tmp_path):
    return write_foreign(tmp_path / "posts.jsonl", harmless=250)


@pytest.mark.parametrize("name", ["quick", "full", "best", "multilingual"])
def test_a_shipped_space_leaves_its_english_parts_out(name, foreign):
    space, changes, _ = resolve(name, {"data.train": foreign})
    assert space.possible("hatexplain.filter") == ["none"]
    assert space.possible("train.harmless_lookalikes") == [0]
    assert {each for subset in space.possible("eda.operations") for each in subset} <= {"rs", "rd"}
    assert space.possible("train.group_swaps") == space.possible("train.harmless_comments") == [0]
    assert space.possible("decoder.max_mention_alarms") == [None]
    assert any("do not look English" in change.reason for change in changes) == (name != "multilingual")

    splits = load_splits(space.base.data)
    assert set(splits.harmless_tuning) == {post.text for post in splits.dev if not post.spans}
    assert set(splits.harmless_report) == {post.text for post in splits.holdout if not post.spans}


def test_the_language_picks_the_encoder(foreign, monkeypatch):
    monkeypatch.setattr("search.planning.facts.Facts.has_encoder", lambda *_: True)
    space = resolve("quick", {"data.train": foreign})[0]
    assert space.possible("model.encoder") == [MULTILINGUAL_ENCODER, "FacebookAI/xlm-roberta-base"]
    assert list(space.families) == ["ngram", "frozen", "transformer", "base"]


def test_what_is_asked_for_by_name_stays_and_gets_a_notice(foreign, tiny_encoder):
    asked = {"data.train": foreign, "train.harmless_lookalikes": 2, "model.encoder": tiny_encoder}
    plan = make_plan("quick", asked)
    notices = list(plan.notices())
    assert plan.space.possible("train.harmless_lookalikes") == [2]
    assert any("train.harmless_lookalikes to 0" in each for each in notices)


def test_no_bound_is_fitted_on_english_comments(tmp_path):
    space, changes, _ = resolve("best", {"data.train": write_foreign(tmp_path / "toxic.jsonl")})
    assert space.possible("decoder.max_false_alarms") == [None]
    assert any("too few harmless posts" in change.reason for change in changes)


def test_only_a_few_english_comments_are_read_beside_other_posts(tmp_path, foreign):
    toxic = {"data.train": write_foreign(tmp_path / "toxic.jsonl")}
    assert resolve("quick", toxic)[0].base.data.harmless == "sample:harmless"
    assert resolve("quick", toxic | {"data.harmless": foreign})[0].base.data.harmless == foreign
    assert resolve("quick", {"data.train": foreign})[0].base.data.harmless is None


def test_english_posts_change_nothing(tmp_path):
    toxic = [post for post in load_posts("sample:train", DataSettings()) if post.spans]
    english = write_posts(tmp_path / "posts.jsonl", toxic)
    assert resolve("best", {"data.train": english})[0].possible("train.group_swaps") == [3000]


def test_unmarked_posts_need_a_holdout(foreign):
    with pytest.raises(BertoxicError, match="the holdout has no harmless post without a span"):
        load_splits(DataSettings(train=foreign, harmless="data:unmarked", holdout=0))


def test_ones_own_space_and_recipe_get_notices(foreign, tiny_keys, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr("bertoxic.training.english.knows_only_english", lambda tokenizer: True)
    keys, notices = (
        tiny_keys
        | {
            "data.train": foreign,
            "data.harmless": "sample:harmless",
            "train.harmless_noise": 0.5,
            "train.max_tokens": 300,
        },
        [],
    )
    notices += make_plan(write_space(tmp_path, {}), keys).notices()
    for notice, key in zip(notices, ["model.encoder", "train.harmless_noise", "data.harmless"], strict=True):
        assert f"et {key} to " in notice

    train(Recipe.from_keys(keys)).save(tmp_path / "model")
    assert caplog.messages == notices

    evaluate = ["evaluate", "--model", str(tmp_path / "model"), "--json", "--split"]
    assert "has no test set" in str(CliRunner().invoke(app, [*evaluate, "test"]).exception)
    on_dev = CliRunner().invoke(app, [*evaluate, "dev"])
    assert "English" in on_dev.stderr and json.loads(on_dev.stdout)["trained_on"] == 0


@pytest.mark.parametrize("harmless", [0, 250])
def test_quick_fits_no_bound_on_a_handful_of_posts(tmp_path, harmless):
    space = resolve("quick", {"data.train": write_foreign(tmp_path / "posts.jsonl", harmless=harmless)})[0]
    assert not bounded_kinds(space.possible)
