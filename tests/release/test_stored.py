"""What a release stored opens in today's code. The release's own code writes it, from git's history."""

import hashlib
import io
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import mlflow
import platformdirs
import pytest
from filelock import FileLock

import bertoxic
import search
from search import registry
from tests.release.test_interface import RELEASED
from tests.release.using import POSTS, TEXTS, assert_holds, json_lines, run, run_json
from tests.startup import sitecustomize

pytestmark = [pytest.mark.system, pytest.mark.long]

HERE = Path(__file__).parent
# For the scores of spans: the order of sums may change, but no span may.
ROUNDING = 1e-4
VARIANTS = {
    "16cd953": ["plain", "late_fusion", "multi_task", "vote", "distilled", "random", "spacy"],
    "1605acf": ["frozen", "late_fusion", "multi_task", "vote", "vote_of_heads"],
    "bdc873d": ["frozen", "vote", "cascade", "phrases", "own_posts"],
}
# For slow tests to which a second home adds nothing.
only_first = pytest.mark.parametrize("written", ["16cd953"], indirect=True)


def extract_release(release, into):
    command = ["git", "archive", release, "bertoxic", "search", "search_spaces"]
    done = subprocess.run(command, cwd=HERE.parents[1], capture_output=True)
    if done.returncode:
        pytest.fail(
            f"These tests run the released commit {release}, which git cannot find. Use a clone with its "
            f"whole history (`git fetch --unshallow`). git says: {done.stderr.decode()}",
            pytrace=False,
        )
    with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
        archive.extractall(into, filter="data")
    # Copied, so that today's source need not be on the script's path.
    (into / "tests" / "release").mkdir(parents=True)
    (into / "tests" / "__init__.py").touch()
    shutil.copy(HERE / "using.py", into / "tests" / "release")
    return shutil.copy(HERE / "write_home.py", into)


@pytest.fixture(scope="module")
def homes(tmp_path_factory, tiny_keys):
    """Each release's folder. Writing one takes a minute and always gives the same, so later runs reuse it."""
    scripts = b"".join((HERE / name).read_bytes() for name in ("write_home.py", "using.py"))
    root = (
        platformdirs.user_cache_path("bertoxic-tests") / f"homes-{hashlib.sha256(scripts).hexdigest()[:12]}"
    )
    root.mkdir(parents=True, exist_ok=True)
    with FileLock(root / "lock"):
        for release in VARIANTS:
            if not (root / release / "done").exists():
                write_home(release, tmp_path_factory.mktemp("source"), root / release, tiny_keys)
        yield root


@pytest.fixture(params=VARIANTS)
def written(homes, request):
    """A release's folder, with a copy of its home beside it."""
    return homes / request.param


def write_home(release, source, folder, keys):
    shutil.rmtree(folder, ignore_errors=True)
    encoder = shutil.copytree(keys["model.encoder"], folder / "encoder")
    settings = {
        "PYTHONPATH": f"{source}{os.pathsep}{Path(sitecustomize.__file__).parent}",
        "BERTOXIC_HOME": folder / "home",
        "BERTOXIC_DATA_DIR": "",
        "BERTOXIC_STORAGE": "",
        "BERTOXIC_CHECKPOINT_SECONDS": "0",
    }
    # With six epochs, a good trial is far ahead by half-way, where a poor one is pruned.
    keys = keys | {"model.encoder": str(encoder), "train.harmless_sentences": 50, "train.epochs": 6}
    done = subprocess.run(
        [sys.executable, extract_release(release, source), release, source, folder, json.dumps(keys)],
        cwd=source,
        env=os.environ | settings,
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stderr
    shutil.copytree(folder / "home", folder / "untouched")
    (folder / "done").touch()


@pytest.fixture
def said(written, monkeypatch, tmp_path):
    """What the release predicted and reported. Its home is as it left it, at the paths that MLflow knows."""
    home, untouched = written / "home", written / "untouched"
    for folder in filter(Path.is_dir, list(home.iterdir())):
        shutil.rmtree(folder)
    shutil.copytree(untouched, home, ignore=shutil.ignore_patterns("mlflow.db*"), dirs_exist_ok=True)
    # Through SQLite, as MLflow keeps its connections to the file open.
    with (
        closing(sqlite3.connect(untouched / "mlflow.db")) as original,
        closing(sqlite3.connect(home / "mlflow.db")) as database,
    ):
        original.backup(database)
    monkeypatch.setenv("BERTOXIC_HOME", str(home))
    for inherited in ("BERTOXIC_DATA_DIR", "BERTOXIC_STORAGE"):
        monkeypatch.delenv(inherited, raising=False)
    monkeypatch.chdir(tmp_path)
    said = json.loads((written / "said.json").read_bytes())
    if written.name != "bdc873d":  # The release's wording became false once the champion was replaced.
        said["result"]["reason"] = "Version 1 was promoted, as there was no champion."
    # The release was wrong to let an interval reach past an F1 of 1.
    said["result"]["holdout_interval"][1] = min(1.0, said["result"]["holdout_interval"][1])
    for status in said["status"]:
        status.pop("disk_bytes", None)  # The copy above has made files of the hard links.
    return said


@pytest.fixture(scope="module")
def ray(homes, request):
    """Started after the releases' own have ended, which it would slow down."""
    request.getfixturevalue("shared_ray")


def predictions(detector):
    return [post.to_dict() for post in detector.predict(TEXTS)]


def stored_run(home, name, run_id):
    return json.loads((home / "searches" / name / "runs" / f"{run_id}.json").read_bytes())


def assert_not_trained_again(written, name, run_ids):
    for run_id in run_ids:
        before, after = (stored_run(written / home, name, run_id) for home in ("untouched", "home"))
        assert_holds(after, {key: before[key] for key in ("state", "started", "ended", "seconds")})


def mlflow_states(written, name):
    client = mlflow.MlflowClient(f"sqlite:///{written / 'home' / 'mlflow.db'}")
    runs = client.search_runs([client.get_experiment_by_name(f"bertoxic/{name}").experiment_id])
    return [each.info.status for each in runs]


def documented(recipe):
    return {key: value for key, value in recipe.items() if key in RELEASED["recipe keys"]}


@pytest.mark.parametrize(
    ("written", "variant"),
    [(release, variant) for release in VARIANTS for variant in VARIANTS[release]],
    indirect=["written"],
)
def test_saved_detectors_predict_alike(said, variant):
    released = said["detectors"][variant]
    detector = bertoxic.Detector.load(released["folder"])
    assert_holds(predictions(detector), released["predictions"], ROUNDING)
    assert_holds(predictions(search.load_detector(released["folder"])), released["predictions"], ROUNDING)
    printed = run("predict", "--model", released["folder"], "--format", "jsonl", *TEXTS)
    assert_holds(json_lines(printed), released["predictions"], ROUNDING)
    assert_holds(detector.recipe.to_keys(), documented(released["recipe"]))
    assert_holds(asdict(detector.decoder), released["decoder"])
    figures = ("dev", "dev_f1_per_post", "false_alarms_tuning", "data_versions", "train_posts", "tokens")
    assert_holds(asdict(detector.record), {key: released["record"][key] for key in figures})
    assert detector.size == released["size"]

    detector.save("again")
    assert_holds(predictions(bertoxic.Detector.load("again")), released["predictions"], ROUNDING)


@pytest.mark.parametrize("written", ["bdc873d"], indirect=True)
def test_a_model_of_a_users_file_keeps_its_splits(said):
    released = said["detectors"]["own_posts"]
    on_dev = run_json("evaluate", "--model", released["folder"], "--split", "dev")
    assert_holds(on_dev, released["record"]["dev"], 1e-9)
    assert run_json("models register", "own", released["folder"])["version"] == 1


@pytest.mark.parametrize("alias", ["/1", "@champion"])
def test_registered_versions_predict_alike(said, written, monkeypatch, alias):
    released, uri = said["versions"][alias], f"models:/old{alias}"
    assert_holds(predictions(search.load_detector(uri)), released, ROUNDING)
    assert_holds(json_lines(run("predict", "--model", uri, "--format", "jsonl", *TEXTS)), released, ROUNDING)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "")
    mlflow.set_tracking_uri(f"sqlite:///{written / 'home' / 'mlflow.db'}")
    assert_holds(mlflow.pyfunc.load_model(uri).predict(TEXTS), released, ROUNDING)


def test_versions_and_history_read_the_same(said):
    released = said["models list"]
    assert [step["action"] for step in released["history"]] == ["promoted", "rejected", "forced"]
    assert_holds(run_json("models list", "old"), released)
    assert_holds([asdict(version) for version in registry.versions("old")], released["versions"])
    assert_holds([asdict(step) for step in registry.history("old")], released["history"])


def test_the_champion_scores_the_same(said):
    # The release was wrong to score the posts that the model trained on.
    champion = search.load_detector("old")
    pairs = [
        (
            bertoxic.Post(
                post.text, tuple(bertoxic.Span(span["start"], span["end"]) for span in row["spans"])
            ),
            post,
        )
        for row, post in zip(said["versions"]["@champion"], POSTS, strict=False)
    ]
    assert bertoxic.score(*zip(*pairs, strict=True)).f1 == pytest.approx(said["evaluate"]["f1"])
    unseen = [pair for pair in pairs if not champion.trained_on(pair[1].text)]
    released = {key: said["evaluate"][key] for key in ("false_alarms", "harmless_posts")}
    released |= asdict(bertoxic.score(*zip(*unseen, strict=True))) | {"trained_on": len(pairs) - len(unseen)}
    assert_holds(run_json("evaluate", "--model", "old", "--split", "test"), released, 1e-9)
    assert len(registry.versions("old")[-1].test_uses) == 2


def test_the_champion_rolls_back_and_the_gate_judges_old_versions(said):
    assert registry.rollback("old", "The first was better.").version == 1
    assert_holds(predictions(search.load_detector("old")), said["versions"]["/1"], ROUNDING)
    rejection = said["models list"]["history"][1]
    assert_holds(
        registry.promote("old", said["newest"], confidence=0.999999).evidence, rejection["evidence"], 1e-9
    )

    forced = registry.promote("old", said["newest"], force_reason="On second thought.")
    assert forced.promoted
    assert forced.evidence["reproduced_dev_f1"] == pytest.approx(forced.evidence["dev_f1"], abs=0.002)
    steps = registry.history("old")
    assert_holds([asdict(step) for step in steps[:3]], said["models list"]["history"])
    assert [step.action for step in steps[3:]] == ["rolled back", "rejected", "forced"]


def test_searches_show_the_same_status_and_result(said):
    assert {each["state"] for each in said["status"]} == {"finished", "stopped"}
    assert_holds(run_json("status"), said["status"])
    result, released = run_json("resume", "finished"), dict(said["result"])
    # The same questions are answered, but anew, from all the runs and not from pairs.
    for before, now in zip(released.pop("answers", []), result["answers"], strict=False):
        assert (now["technique"], now.keys()) == (before["technique"], before.keys())
    assert len(result["answers"]) >= len(said["result"].get("answers", []))
    assert_holds(result, released, 1e-9)
    of_version = asdict(registry.versions("old")[0].scorecard)
    shared = ("expected_f1", "expected_interval", "post_recall", "false_alarms", "harmless_posts", "dev_f1")
    assert_holds(result["scorecard"], json.loads(json.dumps({key: of_version[key] for key in shared})), 1e-5)
    assert_holds(run_json("models list", "old"), said["models list"])


@pytest.mark.parametrize("name", ["finished", "interrupted"])
def test_searches_are_reported_on(said, name):
    run("report", name)
    page = Path(f"{name}.html").read_text(encoding="utf-8")
    assert "trial-001" in page
    assert ("1 vote." in page) == (name == "finished")


def test_the_table_is_the_same_from_stored_scores_and_from_the_weights(said, written, monkeypatch):
    for scores in (row[split] for row in said["table"]["rows"] for split in ("dev", "test")):
        if len(set(scores["f1_interval"])) == 1:  # The release was wrong to give an interval no width.
            del scores["f1_interval"]
    with monkeypatch.context() as patch:
        # The releases also scored the one test post that their models trained on.
        patch.setattr("search.evaluation.table.unseen", lambda test, *_: test)
        assert_holds(run_json("table", "finished"), said["table"], 1e-9)
        shutil.rmtree(written / "home" / "searches" / "finished" / "scores")
        assert_holds(run_json("table", "finished"), said["table"], 1e-9)
    assert {row["test"]["posts"] for row in run_json("table", "finished")["rows"]} == {17}


@only_first
def test_the_recipe_file_trains_the_same_model(said, written):
    assert_holds(bertoxic.Recipe.load(written / "recipe.yaml").to_keys(), documented(said["recipe"]))
    run("train", written / "recipe.yaml", "--output", "model", "--set", "train.threads=1")
    record, released = bertoxic.Detector.load("model").record, said["detectors"]["plain"]["record"]
    assert (record.data_versions, record.tokens) == (released["data_versions"], released["tokens"])
    assert record.dev.f1 == pytest.approx(released["dev"]["f1"], abs=0.02)


def test_the_interrupted_search_goes_on_from_its_checkpoint(said, written, ray):
    result = search.resume_search("interrupted")
    assert [trial.state for trial in result.trials] == ["complete"] * 3
    assert [trial.recipe["train.seed"] for trial in result.trials] == [1, 2, 3]
    assert_not_trained_again(written, "interrupted", ["trial-001"])

    record = bertoxic.Detector.load(written / "home/searches/interrupted/models/trial-002").record
    assert record.tokens == said["mark"] + said["unbroken"]["tokens"]
    losses = [report["loss"] for report in said["unbroken"]["reports"]]
    assert [report.loss for report in record.reports] == pytest.approx(losses, abs=1e-3)

    assert result.model_uri == f"models:/old/{said['newest'] + 1}"
    assert registry.history("old")[-1].version == said["newest"] + 1
    assert mlflow_states(written, "interrupted") == ["FINISHED"] * 4


def test_the_finished_search_is_extended(said, written, ray):
    released = said["result"]
    result = search.resume_search("finished", trials=4).to_dict()
    assert_holds(result["trials"][:3], released["trials"])
    assert result["trials"][3]["state"] in {"complete", "pruned"}
    assert result["trials"][3]["recipe"] not in [trial["recipe"] for trial in result["trials"][:3]]
    kept = ("run_id", "winner", "model_uri", "holdout_f1", "confirmations")
    assert_holds(result, {key: released[key] for key in kept}, 1e-9)
    # The new trial may join a new vote.
    assert_holds(result["votes"][:1], released["votes"])
    runs = [each["id"] for kind in ("trials", "confirmations", "votes") for each in released[kind]]
    assert_not_trained_again(written, "finished", runs)
    stored = len(list((written / "untouched" / "searches" / "finished" / "runs").iterdir()))
    # The parent, the new trial, and any new vote.
    assert mlflow_states(written, "finished") == ["FINISHED"] * (stored + 2 + len(result["votes"][1:]))
    assert_holds(run_json("models list", "old"), said["models list"])


@only_first
def test_a_search_of_the_space_file_starts_from_the_finished_one(said, written, ray):
    settings = ["--set", "confirm.seeds=0", "--set", "vote=0", "--set", "gate.confidence=0.999999"]
    result = run_json("search", written / "space.yaml", "--from", "finished", "--trials", 1, *settings)
    best = max(said["result"]["trials"], key=lambda trial: trial["dev_f1"])
    [trial] = result["trials"]
    assert_holds(trial, {key: best[key] for key in ("state", "recipe", "dev_f1")}, 0.02)
    record = json.loads((written / "home" / "searches" / result["name"] / "search.json").read_bytes())
    assert [each["id"] for each in record["earlier"]] == ["trial-001", "trial-002", "trial-003"]
    assert result["model_uri"] == f"models:/old/{said['newest'] + 1}"
