"""A user's program, written against the released docs."""

import json
import socket
from dataclasses import asdict
from pathlib import Path

import mlflow
import pytest
import yaml

import bertoxic
import search
from bertoxic import BertoxicError, Detector, Post, Recipe, Span
from bertoxic.core.settings import home
from search import registry
from search.registry.serving.loading import record_test_use
from tests import commands
from tests.release.using import POSTS, TEXTS, json_lines, refusal, run, run_json, write_posts

pytestmark = [pytest.mark.system, pytest.mark.long]

SCORES = "f1 precision recall posts"
RESULT = (
    "name run_id model_uri promoted reason winner holdout_f1 holdout_interval false_alarms "
    "trials confirmations ablations votes"
)
DECISION = "name version promoted alias reason evidence"
STATUS = "name state stage trials_done trials_planned best_dev_f1 model_uri run_id last_seen"
# Keeps the champion in place, and so saves the gate's slow check of a new one.
STRICT = 0.999999


def assert_keys(value, keys):
    assert set(keys.split()) <= value.keys()


@pytest.fixture(scope="module", autouse=True)
def folder(tmp_path_factory):
    """One home for the whole file. Each test that changes something has names of its own."""
    folder = tmp_path_factory.mktemp("program")
    write_posts(folder / "data" / "semeval" / "tsd_test.csv")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BERTOXIC_HOME", str(folder / "home"))
        patch.setenv("BERTOXIC_DATA_DIR", str(folder / "data"))
        patch.delenv("BERTOXIC_STORAGE", raising=False)
        yield folder


@pytest.fixture(scope="module")
def space(folder, tiny_keys):
    drawn = {"train.learning_rate": {"log_uniform": [4e-3, 8e-3]}, "train.harmless_sentences": 50}
    settings = {"resources": {"max_concurrent": 1, "cpus_per_trial": 1}, "space": tiny_keys | drawn}
    (folder / "space.yaml").write_text(yaml.safe_dump(settings))
    return folder / "space.yaml"


@pytest.fixture(scope="module")
def first(space, shared_ray):
    """A finished search. Its winner is the champion of the default name."""
    return run_json(
        "search",
        *(space, "--name", "first", "--trials", 2, "--time", "1h", "--address", "local"),
        *("--set", "confirm.seeds=1", "--set", "confirm.finalists=1", "--set", "pruner=none"),
    )


@pytest.fixture
def awkward(tmp_path):
    """A file that cannot be read without every option for files."""
    return write_posts(tmp_path / "posts.dat", ("marks", "words", "key"), "cp1252")


def test_posts_and_scores():
    post = Post(text="You fool", spans=(Span(start=4, end=8, score=0.5),))
    assert post.offsets() == {4, 5, 6, 7}
    assert post.to_dict() == {
        "text": "You fool",
        "spans": [{"start": 4, "end": 8, "text": "fool", "score": 0.5}],
    }
    scores = bertoxic.score(predicted=[Post("You fool", (Span(4, 6),))], gold=[post])
    assert (scores.f1, scores.precision, scores.recall, scores.posts) == (pytest.approx(2 / 3), 1, 0.5, 1)
    with pytest.raises(BertoxicError):
        bertoxic.score([], [post])


def test_training_saving_and_loading(tiny_keys, detector_folder, tmp_path):
    reports, teacher = [], Detector.load(detector_folder, "cpu")
    recipe = Recipe.from_keys(tiny_keys | {"data.teacher": "a-registered-name", "train.epochs": 1})
    detector = bertoxic.train(recipe, on_report=reports.append, device="cpu", teacher=teacher)
    assert reports
    detector.save(tmp_path / "model")
    assert search.load_detector(str(tmp_path / "model")).predict(TEXTS) == detector.predict(texts=TEXTS)


def test_train(tiny_keys, tmp_path):
    (tmp_path / "recipe.yaml").write_text(yaml.safe_dump(tiny_keys))
    printed = run(
        "train", tmp_path / "recipe.yaml", "--output", tmp_path / "model", "--set", "train.epochs=1"
    )
    detector = Detector.load(tmp_path / "model")
    assert detector.recipe.train.epochs == 1
    assert f"{detector.record.dev.f1:.4f}" in printed


def test_a_mistake_exits_with_2(tmp_path):
    done = commands.bertoxic("data", "check", tmp_path / "absent.csv", expect=2)
    assert done.stderr.startswith("Error: ")
    assert not done.stdout


def test_search(first, folder):
    assert_keys(first, RESULT)
    for trial in [first["winner"], *first["trials"], *first["confirmations"]]:
        assert_keys(trial, "id state recipe dev_f1 error")
    assert [(trial["id"], trial["state"]) for trial in first["trials"]] == [
        ("trial-001", "complete"),
        ("trial-002", "complete"),
    ]
    assert (first["name"], first["model_uri"], first["promoted"]) == ("first", "models:/bertoxic/1", True)
    assert len(first["confirmations"]) == 1

    assert home() == folder / "home"
    client = mlflow.MlflowClient(f"sqlite:///{home() / 'mlflow.db'}")
    parent = client.get_run(first["run_id"])
    assert client.get_experiment(parent.info.experiment_id).name == "bertoxic/first"
    assert parent.data.metrics["holdout_span_f1"] == pytest.approx(first["holdout_f1"])
    assert {"space.yaml", "report.html"} <= {file.path for file in client.list_artifacts(first["run_id"])}


def test_dry_run(space):
    cost = run_json("search", space, "--dry-run")
    assert_keys(cost, "device seconds_per_trial seconds seconds_unpruned memory_bytes_per_trial disk_bytes")
    assert (cost["trials"], cost["retrainings"], cost["at_once"]) == (
        24,
        12,
        1,
    )  # Three finalists and the baseline.


def test_searching_on_in_another_storage(first, space, tmp_path):
    storage = tmp_path / "elsewhere"
    settings = ("--set", "confirm.seeds=0", "--set", f"gate.confidence={STRICT}")
    began = run_json("search", space, "--from", "first", "--storage", storage, "--trials", 1, *settings)
    name = began["name"]
    assert (storage / name / "search.json").is_file()
    assert began["trials"][0]["recipe"] == max(first["trials"], key=lambda trial: trial["dev_f1"])["recipe"]

    done = run_json("resume", name, "--trials", 2, "--time", "1h", "--address", "local", "--storage", storage)
    assert_keys(done, RESULT)
    assert (len(done["trials"]), done["trials"][0]) == (2, began["trials"][0])


def test_searching_from_python(first, space, tmp_path):
    result = search.run_search(
        space,
        name="python",
        trials=1,
        time="1h",
        overrides={"confirm.seeds": 0, "gate.confidence": STRICT, "train.epochs": 1},
        start_from="first",
        address="local",
        storage=str(tmp_path),
    )
    assert isinstance(result, search.SearchResult)
    assert (result.name, result.promoted, result.winner.id) == ("python", False, "trial-001")
    assert result.holdout_interval[0] <= result.holdout_f1 <= result.holdout_interval[1]
    assert search.load_detector(result.model_uri).record.dev.f1 == result.winner.dev_f1
    again = search.resume_search("python", trials=1, time="1h", address="local", storage=str(tmp_path))
    assert again.to_dict() == result.to_dict()


def test_status(first):
    status = run_json("status", "first")
    assert_keys(status, STATUS)
    assert (status["state"], status["trials_done"], status["run_id"]) == ("finished", 2, first["run_id"])
    assert status in run_json("status")
    assert "finished" in run("status")
    assert list(search.load_trials("first").state) == ["complete"] * 2


def test_report(first, tmp_path):
    page = tmp_path / "page.html"
    assert run("report", "first", "--output", page, "--storage", home() / "searches").strip() == str(page)
    assert first["winner"]["id"] in page.read_text(encoding="utf-8")


def test_table(first):
    table = run_json("table", "first", "--against", "trial-002", "--storage", home() / "searches")
    assert (table["name"], table["against"]) == ("first", "trial-002")
    [row] = [row for row in table["rows"] if row["id"] == "trial-002"]
    assert_keys(row, "id name dev test false_alarms")
    for split in ("dev", "test"):
        assert_keys(row[split], f"{SCORES} f1_interval difference post_processing")
        assert_keys(row[split]["difference"], "mean low high")
    # One of them is a training post too.
    assert (row["test"]["posts"], row["test"]["difference"]["mean"]) == (len(POSTS) - 1, 0)
    assert run("table", "first").startswith("| Model")


def test_predict(first):
    [post] = registry.load_detector("bertoxic").predict(["What an idiot you are."])
    assert post.spans == (Span(8, 13),)
    assert run("predict", post.text) == "What an [[idiot]] you are.\n"
    assert run("predict", post.text, "--mask") == "What an ***** you are.\n"
    assert run("predict", post.text, "--format", "semeval") == "0\t[8, 9, 10, 11, 12]\n"


def test_predict_on_ray_and_score(detector_folder, awkward, tmp_path, shared_ray):
    printed = run(
        "predict",
        *("--model", detector_folder, "--input", awkward, "--format", "jsonl", "--address", "local"),
        *("--text-column", "words", "--id-column", "key", "--encoding", "cp1252", "--input-format", "csv"),
    )
    expected = Detector.load(detector_folder).predict(post.text for post in POSTS)
    rows = json_lines(printed)
    assert [(row["id"], row["text"]) for row in rows] == [
        (f"post-{number}", post.text) for number, post in enumerate(POSTS)
    ]
    (tmp_path / "predicted.jsonl").write_text(printed)
    scores = run_json(
        "score",
        *(tmp_path / "predicted.jsonl", awkward, "--text-column", "words", "--spans-column", "marks"),
        *("--id-column", "key", "--encoding", "cp1252", "--input-format", "csv"),
    )
    assert_keys(scores, SCORES)
    assert scores["f1"] == bertoxic.score(expected, POSTS).f1 > 0


def test_evaluate(detector_folder, awkward, tmp_path):
    detector = Detector.load(detector_folder)
    (tmp_path / "harmless.txt").write_text("Thank you!\nSee you at the café.\n", encoding="cp1252")
    scores = run_json(
        "evaluate",
        *("--model", detector_folder, "--input", awkward, "--harmless", tmp_path / "harmless.txt"),
        *(
            "--text-column",
            "words",
            "--spans-column",
            "marks",
            "--encoding",
            "cp1252",
            "--input-format",
            "csv",
        ),
    )
    assert_keys(scores, f"{SCORES} f1_interval false_alarms harmless_posts trained_on")
    unseen = [post for post in POSTS if not detector.trained_on(post.text)]
    assert scores["f1"] == bertoxic.score(detector.predict(post.text for post in unseen), unseen).f1
    assert scores["harmless_posts"] == 2
    on_dev = run_json("evaluate", "--model", detector_folder, "--split", "dev")
    assert on_dev["f1"] == pytest.approx(detector.record.dev.f1)


def test_data_check(awkward, tmp_path):
    twin = write_posts(tmp_path / "twin.dat", ("marks", "words", "key"), "cp1252")
    found = run_json(
        "data check",
        *(awkward, twin, "--text-column", "words", "--spans-column", "marks"),
        *("--encoding", "cp1252", "--input-format", "csv"),
    )
    assert_keys(found, "files overlap warnings")
    assert_keys(found["files"][0], "file posts spans shortest median_length longest blank without_spans")
    assert_keys(found["files"][0], "duplicates conflicting_duplicates spans_cutting_words")
    assert found["overlap"] == [{"files": [str(awkward), str(twin)], "texts": len(POSTS)}]


def test_data_fetch_takes_files_that_are_in_place(tmp_path, monkeypatch):
    monkeypatch.setenv("BERTOXIC_DATA_DIR", str(tmp_path))
    assert "BERTOXIC_OFFLINE" in refusal("data fetch")
    names = [f"semeval/tsd_{split}.csv" for split in ("train", "trial", "test")]
    names += [f"raters/{name}.csv" for name in ("comments", "annotations", "spans")]
    files = {tmp_path / name for name in [*names, "hatexplain/dataset.json"]}
    for file in files:
        file.parent.mkdir(exist_ok=True)
        file.touch()
    assert set(map(Path, run("data fetch").splitlines())) == files


def test_the_life_of_a_registered_model(first, detector_folder):
    name = "mine"
    added = run_json("models register", name, first["run_id"])
    assert {"name": name, "version": 1, "model_uri": "models:/mine/1"}.items() <= added.items()
    assert "models:/mine/2" in run("models register", name, detector_folder)
    # By hand, which saves one of the gate's slow checks.
    uri = f"sqlite:///{home() / 'mlflow.db'}"
    mlflow.MlflowClient(uri, uri).set_registered_model_alias(name, "champion", "1")

    rejected = run_json("models promote", name, 2, "--confidence", STRICT)
    assert_keys(rejected, DECISION)
    assert_keys(rejected["evidence"], "judged_on posts biased challenger_f1 champion_f1 difference p_value")
    assert (rejected["alias"], rejected["evidence"]["confidence"]) == ("challenger", STRICT)
    assert run_json("models promote", name, 2, "--force", "It reads better.")["alias"] == "champion"
    back = run_json("models rollback", name, "--reason", "It did not.")
    assert_keys(back, DECISION)
    assert back["version"] == 1
    assert "It did not." in back["reason"]

    decision = registry.promote(name, 2, confidence=0.5, force_reason="Again.", once=True)
    assert isinstance(decision, registry.Decision)
    assert (decision.promoted, decision.reason) == (False, rejected["reason"])
    with pytest.raises(BertoxicError, match="no earlier champion"):
        registry.rollback(name, reason="Further still.")

    record_test_use("models:/mine/2", bertoxic.score(POSTS, POSTS))
    versions, steps = registry.versions(name), registry.history(name)
    assert all(isinstance(version, registry.Version) for version in versions)
    assert [(version.aliases, len(version.test_uses)) for version in versions] == [(["champion"], 0), ([], 1)]
    assert [step.action for step in steps] == ["moved by hand", "rejected", "forced", "rolled back"]
    assert [step.champion for step in steps] == [1, 1, 2, 1]

    listed = run_json("models list", name)
    assert (listed["name"], listed["champion"], listed["challenger"]) == (name, 1, None)
    assert listed["versions"] == json.loads(json.dumps([asdict(version) for version in versions]))
    assert listed["history"] == [asdict(step) for step in steps]
    assert "champion" in run("models list")


def test_commands_for_a_cluster_take_their_flags(space, tmp_path):
    """The tests of submitted searches run them on a cluster. This address is refused without a connection."""
    refusals = [
        refusal(
            "submit",
            *(space, "--name", "sent", "--trials", 2, "--time", "1h", "--set", "seed=1", "--from", "first"),
            *("--storage", tmp_path, "--env", "BERTOXIC_HOME", "--json", "--address", "nowhere"),
        ),
        refusal("submit", "--resume", "sent", "--address", "nowhere"),
        refusal("logs", "sent", "--address", "nowhere"),
        refusal("stop", "sent", "--address", "nowhere"),
    ]
    assert all("--address" in message and "'nowhere'" in message for message in refusals), refusals


def test_ui_takes_its_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}" in refusal("ui", "--port", port)
