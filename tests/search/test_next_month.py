"""A registered detector as the start of a search on new posts, and what becomes of an edited one."""

import json
import shutil

import pytest
from typer.testing import CliRunner

from bertoxic import BertoxicError, Detector, Recipe, train
from bertoxic.detector import splits_of
from bertoxic.training.inputs import Inputs
from search import load_detector, registry, resume_search, run_search
from search.cli import app
from search.execution.base_model import pack_base
from search.planning.adapting import resolve
from search.planning.plan import make_plan
from search.registry.gate.candidates import Candidate
from search.registry.version import catalog
from search.registry.version.evidence import load_evidence
from search.store.connection import connect
from search.store.json_files import read_stored, write_stored
from search.store.search import Search
from search.store.storage import Storage
from tests.languages import write_foreign
from tests.search.searches import write_space


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def mark_everything(folder):
    manifest = json.loads((folder / "detector.json").read_text())
    manifest["decoder"] |= {"kind": "paper", "threshold": 1e-9}
    (folder / "detector.json").write_text(json.dumps(manifest))


def test_a_base_model_fixes_the_shape_of_a_shipped_space(detector_folder, tiny_encoder):
    keys = {"data.train": "sample:train", "data.base_model": str(detector_folder)}
    space, changes, _ = resolve("best", keys)
    assert space.possible("model.encoder") == [tiny_encoder] and tiny_encoder in str(changes[0])
    with pytest.raises(BertoxicError, match=r"Leave out model\.encoder"):
        resolve("best", keys | {"model.encoder": "another"})
    with pytest.raises(BertoxicError, match=r"model\.kind is random"):
        resolve("paper", keys)


def test_a_base_folder_that_changed_stops_a_resume(detector_folder, tiny_keys, tmp_path):
    folder = shutil.copytree(detector_folder, tmp_path / "base")
    inputs = make_plan(write_space(tmp_path, tiny_keys), {"data.base_model": str(folder)}).data.inputs
    shutil.rmtree(folder)
    train(Recipe.from_keys(tiny_keys | {"train.max_tokens": 300})).save(folder)
    with pytest.raises(BertoxicError, match="not the one that this search began with"):
        pack_base(inputs)


def test_the_gates_cases_are_read_before_the_search_and_stored_with_it(tiny_keys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cases.csv").write_text("text,label\nThe garbage collector,0\nYou n00b,1\n")
    space = write_space(tmp_path, tiny_keys)
    harmless, toxic = make_plan(space, {"gate.cases": "cases.csv"}).data.inputs.cases
    assert (harmless.spans, toxic.text, toxic.is_flagged) == ((), "You n00b", True)
    with pytest.raises(BertoxicError, match=r"absent\.csv: cannot be read"):
        make_plan(space, {"gate.cases": "absent.csv"})


def test_the_gates_posts_are_checked_before_the_search_and_stored_with_it(tiny_keys, tmp_path):
    space = write_space(tmp_path, tiny_keys, gate={"posts": "fresh.csv"})
    (tmp_path / "fresh.csv").write_text("text,label\n" + "".join(f"Post {n},{n % 2}\n" for n in range(30)))
    inputs = make_plan(space, {}).data.inputs
    write_stored(Storage(str(tmp_path)) / "inputs.json", inputs)
    stored = read_stored(Storage(str(tmp_path)) / "inputs.json", Inputs).gate_posts
    assert stored == inputs.gate_posts and sum(post.is_flagged for post in stored.posts) == 15
    with pytest.raises(BertoxicError, match=r"gate\.posts has 0"):
        make_plan(space, {"gate.posts": "sample:dev"})
    with pytest.raises(BertoxicError, match=r"gate\.posts has 0"):
        make_plan(space, {"gate.posts": "sample:train", "data.max_posts": 50, "data.holdout": 0})
    with pytest.raises(BertoxicError, match="test set"):
        make_plan(space, {"data.test": str(tmp_path / "fresh.csv")})


def test_a_recipe_says_how_register_reads_the_users_files(tiny_keys, detector_folder, tmp_path):
    rows = [
        f'Café {number} idiot;"[[{6 + len(str(number))}, {11 + len(str(number))}]]"' for number in range(60)
    ]
    for name in ("mine.csv", "test.csv"):
        (tmp_path / name).write_text("\n".join(["Beitrag;Stellen", *rows]), encoding="cp1252")
    data = {
        "train": str(tmp_path / "mine.csv"),
        "test": str(tmp_path / "test.csv"),
        "base_model": str(shutil.copytree(detector_folder, tmp_path / "base")),
        "text_column": "Beitrag",
        "spans_column": "Stellen",
        "encoding": "cp1252",
    }
    keys = {f"data.{key}": value for key, value in data.items()}
    train(Recipe.from_keys(tiny_keys | keys | {"train.epochs": 1})).save(tmp_path / "model")
    (tmp_path / "test.csv").unlink()
    shutil.rmtree(tmp_path / "base")
    assert "Registered models:/mine/1" in command("models", "register", "mine", tmp_path / "model")


def test_edited_files_keep_no_figures(detector_folder, tmp_path):
    edited = shutil.copytree(detector_folder, tmp_path / "edited")
    mark_everything(edited)
    for folder in (edited, detector_folder):
        command("models", "register", "edited", folder)
    before, intact = registry.versions("edited")
    assert before.dev_f1 < intact.dev_f1 == pytest.approx(Detector.load(edited).record.dev.f1, abs=1e-5)
    assert before.false_alarms == 1 and "may have been edited" in before.card
    assert "edited" not in intact.card.partition("### Serving")[0]

    client = connect()
    version = catalog.get_version(client, "edited", 2)
    stored = catalog.local_folder(client, version) / "artifacts" / "detector"
    (stored / "detector.json").touch()
    assert registry.versions("edited")[1] == intact
    mark_everything(stored)
    after = registry.versions("edited")[1]
    assert after.edited and (after.dev_f1, after.holdout_f1, after.false_alarms) == (None, None, None)
    assert "were edited" in command("models", "list", "edited")
    assert "were edited" in registry.promote("edited", 2).reason

    evidence, asked = load_evidence(client, version), []
    posts = [result.post for result in evidence.holdout]
    Candidate(2, evidence, lambda texts: asked.extend(texts) or posts, None, edited=True).f1(posts)
    assert asked == [post.text for post in posts]


@pytest.mark.system
def test_a_search_starts_from_the_champion_and_stays_with_it(tiny_keys, shared_ray, tmp_path):
    first = tiny_keys | {"data.train": write_foreign(tmp_path / "may.jsonl"), "data.holdout": 0}
    base = train(Recipe.from_keys(first | {"train.threads": 1}))
    base.save(tmp_path / "may")
    command("models", "register", "monthly", tmp_path / "may")
    connect().set_registered_model_alias("monthly", "champion", "1")

    keys = {
        "data.train": write_foreign(tmp_path / "june.jsonl", harmless=100),
        "data.base_model": "monthly",
        "train.learning_rate": {"log_uniform": [1e-12, 1e-11]},
        "train.max_tokens": 300,
        "train.precision": "fp32",
    }
    settings = {"confirm": {"seeds": 0}, "resources": {"max_concurrent": 1}, "keep": "all", "pruner": "none"}
    run_search(write_space(tmp_path, keys, **settings, registry_name="monthly"), name="june", trials=1)
    connect().delete_registered_model_alias("monthly", "champion")
    resume_search("june", trials=2)

    search = Search.open("june")
    splits = search.inputs.splits
    assert search.space.base.data.base_model == "models:/monthly/1"
    assert splits.holdout and not any(base.trained_on(post.text) for post in splits.dev + splits.holdout)
    texts = [post.text for post in splits.dev]
    assert len(search.runs_for("trial")) == 2
    for run in search.runs_for("trial"):
        trained = Detector.load(search.download_model(run.id, tmp_path / run.id))
        expected = base.model.predict_tokens(texts).probabilities
        assert trained.model.predict_tokens(texts).probabilities == pytest.approx(expected, abs=1e-4)
    assert splits_of(load_detector("models:/monthly/2")).versions() == splits.versions()

    # These posts are not English, so SemEval's test set is not theirs.
    table = json.loads(command("table", "june", "--json"))
    assert table["test_set"] == "holdout"
    assert [row["test"]["posts"] for row in table["rows"]] == [len(splits.holdout)] * 2
    assert not any(version.test_uses for version in registry.versions("monthly"))
