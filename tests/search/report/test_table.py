"""A listed search with baselines and a vote, its table, and a student of its winner, on the real Ray."""

import json
import re

import mlflow.pyfunc
import pytest
from typer.testing import CliRunner

from bertoxic import BertoxicError, score
from bertoxic.data.sources import load_posts
from bertoxic.recipe.data_settings import DataSettings
from bertoxic.training.inputs import Inputs
from search import load_detector, registry, run_search
from search.cli import app
from search.evaluation.table import score_kept_models
from search.planning.plan import make_plan
from search.store.json_files import read_stored, write_stored
from search.store.search import Search
from search.store.storage import Storage
from tests.search.searches import assert_mirrored, lay_out_as_semeval, stored_search, write_space

SETTINGS = {"confirm": {"seeds": 0, "margin": 0}, "keep": "all", "resources": {"max_concurrent": 1}}
RECIPES = [
    {"name": "Random", "model.kind": "random"},
    {"name": "spaCy", "model.kind": "spacy", "spacy.passes": 1, "train.harmless_sentences": 0},
    {"name": "a | b", "train.seed": 1},
    {"name": "Other", "train.seed": 2},
]


@pytest.fixture(scope="module")
def keys(tiny_keys, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BERTOXIC_DATA_DIR", str(lay_out_as_semeval(tmp_path_factory.mktemp("data")).parent))
        yield tiny_keys | {
            "data.train": "semeval:train",
            "decoder.kind": "paper",
            "train.threads": 1,
            "train.epochs": 8,
        }


@pytest.fixture(scope="module")
def listed(keys, shared_ray, tmp_path_factory):
    folder = tmp_path_factory.mktemp("space")
    space = write_space(folder, keys, **SETTINGS, recipes=RECIPES, vote=2, registry_name="listed")
    return run_search(space, name="listed")


def table(*arguments):
    return CliRunner().invoke(app, ["table", *arguments], catch_exceptions=False).stdout


def test_the_vote_is_made_of_kept_weights(listed):
    search = Search.open("listed")
    [vote] = listed.to_dict()["votes"]
    assert vote["state"] == "complete" and search.runs[vote["id"]].outcome.record.tokens == 0
    assert_mirrored(search)


def test_the_table_scores_every_kept_model_once(listed, monkeypatch):
    rows = json.loads(table("listed", "--against", "Random", "--json"))["rows"]
    assert [row["name"] for row in rows] == ["Random", "spaCy", "a | b", "Other", "vote-1"]
    search, test = Search.open("listed"), load_posts("semeval:test", DataSettings())
    for row in rows:
        assert row["dev"]["f1"] == pytest.approx(search.runs[row["id"]].dev_f1)
        assert row["test"]["difference"]["mean"] == pytest.approx(row["test"]["f1"] - rows[0]["test"]["f1"])
    [winner] = [row["test"] for row in rows if row["id"] == search.record.winner.weights]
    predicted = load_detector(listed.model_uri).predict(post.text for post in test)
    assert winner["f1"] == pytest.approx(score(predicted, test).f1)
    assert rows[2]["test"]["post_processing"]["both"]["f1"] == pytest.approx(rows[2]["test"]["f1"])

    monkeypatch.setattr("search.evaluation.table._score", None)
    assert "| a \\| b " in table("listed")
    with pytest.raises(BertoxicError, match=r"no run or recipe 'spacy'.*spaCy"):
        table("listed", "--against", "spacy")


def test_a_lone_row_is_compared_with_nothing(listed, monkeypatch):
    assert "Test F1 against" in table("listed")
    rows = score_kept_models(Search.open("listed"), print)
    monkeypatch.setattr("search.evaluation.table.score_kept_models", lambda *_: rows[:1])
    headings, _, row = (line.split("|") for line in table("listed", "--against", "Random").splitlines()[:3])
    assert [heading.strip() for heading in headings[-3:-1]] == ["Test F1", "False alarms"]
    assert re.fullmatch(rf"{rows[0].false_alarms:.1%} \(\S+% to \S+%\)", row[-2].strip())
    assert len(row) == len(headings)
    assert re.search(r"False alarms are on \d+ .*harmless", table("listed", "--against", "Random"))


@pytest.mark.parametrize(("new", "scored"), [(15, 15), (0, 20)])
def test_posts_that_a_model_trained_on_are_left_out_unless_none_is_left(listed, monkeypatch, new, scored):
    search, notices = Search.open("listed"), []
    posts = search.inputs.splits.train[:20] + search.inputs.splits.holdout[:new]
    monkeypatch.setattr("search.evaluation.table.load_posts", lambda *_: posts)
    assert {row.test.scores.posts for row in score_kept_models(search, notices.append)} == {scored}
    assert "trained on 20 of" in notices[0]


def test_a_search_on_other_posts_than_semevals_is_scored_on_its_holdout(listed, monkeypatch):
    monkeypatch.setattr("search.evaluation.table.has_test_set", lambda data: False)
    uses, search = registry.versions("listed")[0].test_uses, Search.open("listed")
    shown = json.loads(table("listed", "--json"))
    assert shown["test_set"] == "holdout" and "Holdout F1" in table("listed")
    assert {row["test"]["posts"] for row in shown["rows"]} == {len(search.inputs.splits.holdout)}
    assert registry.versions("listed")[0].test_uses == uses


def test_a_report_without_a_name_is_on_the_latest_search(listed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert CliRunner().invoke(app, ["report"], catch_exceptions=False).stdout == "listed.html\n"


def test_an_unfinished_search_gets_no_test_scores(tmp_path):
    stored_search(tmp_path, name="early")
    with pytest.raises(BertoxicError, match="test scores must not steer it"):
        table("early", "--storage", str(tmp_path))


@pytest.mark.parametrize("run_id", ["trial-001", "trial-002", "vote-1"])
def test_baselines_and_votes_are_registered_and_pulled_like_any_other(listed, run_id, tmp_path):
    search = Search.open("listed")
    folder, dev = search.download_model(run_id, tmp_path), search.inputs.splits.dev
    registry.register(folder, run_id, run_id=None, splits=search.inputs.splits)
    texts = [post.text for post in dev]
    predicted = load_detector(f"models:/{run_id}/1").predict(texts)
    assert score(predicted, dev).f1 == pytest.approx(search.runs[run_id].dev_f1)
    assert mlflow.pyfunc.load_model(f"models:/{run_id}/1").predict(texts) == [p.to_dict() for p in predicted]


def test_a_search_distils_the_version_that_is_champion_at_its_start(listed, keys, tmp_path):
    plan = make_plan(write_space(tmp_path, keys | {"data.teacher": "listed"}), {})
    assert plan.space.base.data.teacher == listed.model_uri
    inputs = plan.data.with_teacher_labels()
    assert inputs.teacher.keys() == {post.text for post in inputs.splits.train}
    write_stored(Storage(str(tmp_path)) / "inputs.json", inputs)
    assert read_stored(Storage(str(tmp_path)) / "inputs.json", Inputs).versions() == inputs.versions()
