"""Whole searches in this process, on the real Ray and MLflow. Each is run once and shared.

No test changes the search `first`, its data or its champion.
"""

import json
import pickle
import re
import shutil
import signal
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace

import pytest
import ray
from typer.testing import CliRunner

import bertoxic
from bertoxic.core.errors import BertoxicError
from search import load_trials, registry, resume_search, run_search
from search.analysis.standings import standings
from search.api import Launch, search_space
from search.cli import app
from search.execution.tune import tuner
from search.execution.tune.dispatcher import Dispatcher
from search.report.page import render_report
from search.store.connection import connect
from search.store.search import Search
from search.store.storage import Storage
from search.store.weights import with_weights
from search.tracking.observer import Observer
from tests.commands import bertoxic_in_process
from tests.search.searches import assert_mirrored, lay_out_as_semeval, mlflow_runs, write_space

pytestmark = [pytest.mark.long, pytest.mark.system]

GOOD, POOR = 5e-3, 1e-7
REGISTRY = "searching"
SETTINGS = {"registry_name": REGISTRY, "resources": {"max_concurrent": 1, "cpus_per_trial": 1}}
UNCONFIRMED = SETTINGS | {"confirm": {"seeds": 0}}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = lay_out_as_semeval(tmp_path_factory.mktemp("data"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BERTOXIC_DATA_DIR", str(folder.parent))
        patch.setattr("search.space.space.RANDOM_DRAWS", 200)
        yield folder


@pytest.fixture(scope="module")
def space(data, tiny_keys, shared_ray, tmp_path_factory):
    keys = tiny_keys | {
        "data.train": "semeval:train",
        "train.epochs": 6,  # So that a good trial is far ahead by half-way.
        "train.learning_rate": {"choice": [GOOD, POOR]},
        "model.ensemble": {"choice": ["none", "late_fusion"]},
    }
    return write_space(
        tmp_path_factory.mktemp("space"),
        keys,
        **SETTINGS,
        budget={"trials": 3},
        confirm={"finalists": 1, "seeds": 1},
        keep=1,
        start_with=[
            {"train.learning_rate": GOOD, "model.ensemble": kind} for kind in ("none", "late_fusion")
        ],
    )


@pytest.fixture(scope="module")
def first(space):
    seen = SimpleNamespace(corpus=b"", workers=set())
    ship, on_message = tuner.ship, Dispatcher.on_message

    def watch_shipment(corpus):
        seen.corpus = pickle.dumps(corpus)
        return ship(corpus)

    def watch_message(self, message):
        seen.workers.add(message["pid"])
        return on_message(self, message)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tuner, "ship", watch_shipment)
        patch.setattr(Dispatcher, "on_message", watch_message)
        seen.result = run_search(space, name="first")
    seen.search = Search.open("first")
    return seen


@pytest.fixture(scope="module")
def twin(first, space, data, tmp_path_factory):
    """The same space with ablations but no test file, stopped by Ctrl-C and resumed. A test extends it."""

    class Interrupter(Observer):
        def on_run(self, run):
            if run.id == "trial-001" and len(run.reports) == 2:
                signal.raise_signal(signal.SIGINT)

    own_data = tmp_path_factory.mktemp("untested")
    shutil.copytree(data, own_data / data.name, ignore=shutil.ignore_patterns("tsd_test.csv"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BERTOXIC_DATA_DIR", str(own_data))
        with pytest.raises(KeyboardInterrupt):
            search_space(space, "twin", {"ablate": True}, None, Launch(None, None, Interrupter()))
        groups = {group["state"] for group in ray.util.placement_group_table().values()}
        result = resume_search("twin")
    return SimpleNamespace(result=result, search=Search.open("twin"), groups_when_stopped=groups)


def champion():
    return connect().get_model_version_by_alias(REGISTRY, "champion").version


def with_empty_weights(encoder, folder):
    """It passes the plan, and fails in a trial."""
    copy = shutil.copytree(encoder, folder / "hollow")
    (copy / "model.safetensors").write_bytes(b"")
    return str(copy)


def test_the_result_has_the_promised_shape(first):
    result = json.loads(json.dumps(first.result.to_dict()))
    assert (result["name"], result["model_uri"], result["promoted"]) == (
        "first",
        f"models:/{REGISTRY}/1",
        True,
    )
    assert [(trial["id"], trial["state"]) for trial in result["trials"]] == [
        ("trial-001", "complete"),
        ("trial-002", "complete"),
        ("trial-003", "pruned"),
    ]
    assert [trial["recipe"]["train.learning_rate"] for trial in result["trials"]] == [GOOD, GOOD, POOR]
    assert len(result["confirmations"]) == 1
    assert result["confirmations"][0]["recipe"]["train.seed"] != result["trials"][0]["recipe"]["train.seed"]
    assert result["winner"]["dev_f1"] == registry.load_detector(REGISTRY).record.dev.f1 > 0.5


def test_mlflow_has_a_parent_and_one_nested_run_for_each_run(first):
    assert_mirrored(first.search)
    parent, nested = mlflow_runs(first.search)
    assert parent.data.metrics["dev_span_f1"] == first.result.winner.dev_f1
    assert parent.data.tags["model_uri"] == first.result.model_uri
    assert {"space.yaml", "report.html"} <= {
        file.path for file in connect().list_artifacts(parent.info.run_id)
    }
    for run in first.search.runs.values():
        shown = nested[run.id].data
        assert shown.tags["mlflow.parentRunId"] == (nested[run.of] if run.of else parent).info.run_id
        assert float(shown.params["train.learning_rate"]) == run.recipe["train.learning_rate"]
        assert shown.metrics["cost_seconds"] > 0
        assert shown.tags["code_version"] and shown.tags["data_version.train"]


def test_status_and_python_list_the_trials(first):
    status = json.loads(bertoxic_in_process("status", "first", "--json").stdout)
    assert status["trials"] == first.result.to_dict()["trials"]
    files = Path(first.search.folder.uri).rglob("*")
    assert status["disk_bytes"] == sum(file.stat().st_size for file in files if file.is_file())
    trials = load_trials("first")
    assert list(trials.index) == [run.id for run in first.search.leaderboard()]
    assert trials["dev_f1"].to_dict() == {trial.id: trial.dev_f1 for trial in first.result.trials}
    assert trials.loc["trial-003", ["state", "train.learning_rate"]].tolist() == ["pruned", POOR]
    assert trials.loc["trial-003", "progress"] < 1 == trials.loc["trial-001", "progress"]


def test_a_runs_recipe_trains_to_the_same_score(first, tmp_path):
    run = mlflow_runs(first.search)[1]["trial-002"]
    recipe = bertoxic.Recipe.load(connect().download_artifacts(run.info.run_id, "recipe.yaml", str(tmp_path)))
    assert bertoxic.train(recipe, device="cpu").record.dev.f1 == run.data.metrics["dev_span_f1"]


def test_late_fusion_takes_over_the_tagger_of_an_earlier_trial(first):
    plain, fused = first.search.runs["trial-001"], first.search.runs["trial-002"]
    assert fused.span_reports == plain.span_reports
    alone = bertoxic.train(bertoxic.Recipe.from_keys(fused.recipe), device="cpu").record.tokens
    assert fused.outcome.record.tokens == alone - plain.outcome.record.tokens


def test_one_worker_stays_warm_through_the_search(first):
    assert len(first.workers) == 1


def test_only_the_best_weights_stay(first):
    search = first.search
    assert with_weights(search) == {search.leaderboard()[0].id, search.record.winner.weights}
    assert not (search.folder / "checkpoints").exists()
    session = Path(ray._private.worker.global_worker.node.get_session_dir_path())
    assert not list(session.glob("artifacts/*/first"))


def test_the_false_alarms_shown_are_those_of_the_half_that_tuned_nothing(first):
    texts = first.search.inputs.splits.harmless_report
    predicted = registry.load_detector(first.result.model_uri).predict(texts)
    assert first.result.false_alarms == sum(bool(post.spans) for post in predicted) / len(texts)
    assert not any(text.encode() in first.corpus for text in texts if len(text) > 30)


def test_each_figure_of_the_winner_is_the_same_wherever_it_is_shown(first):
    search, version = Search.open("first"), registry.versions(REGISTRY)[0]
    card = first.result.scorecard
    assert card == search.scorecard == version.scorecard
    assert card.run == search.record.winner.weights and card.training_tokens > 0
    stored = json.loads(json.dumps(asdict(card)))
    assert json.loads(bertoxic_in_process("resume", "first", "--json").stdout)["scorecard"] == stored
    listed = json.loads(bertoxic_in_process("models", "list", REGISTRY, "--json").stdout)
    assert listed["versions"][0]["scorecard"] == stored

    result, parent = first.result, mlflow_runs(search)[0].data
    assert card.metrics().items() <= parent.metrics.items()
    assert result.holdout_f1 == version.holdout_f1 == card.expected_f1
    assert result.winner.dev_f1 == version.dev_f1 == standings(search)[0].f1.mean == card.dev_f1
    assert result.false_alarms == version.false_alarms == card.false_alarms

    views = {
        "summary": bertoxic_in_process("resume", "first").stdout,
        "card": version.card,
        "parent run": parent.tags["mlflow.note.content"],
        "report": render_report(search).partition("</header>")[0].partition("<header>")[2],
        "models list": bertoxic_in_process("models", "list", REGISTRY).stdout,
    }
    figures = [f"{card.expected_f1:.3f}", f"{card.post_recall:.1%}", f"{card.false_alarms:.1%}"]
    figures += ["{:.3f} to {:.3f}".format(*card.expected_interval), f"{card.posts_per_second:,.0f}"]
    for name, text in views.items():
        assert [figure for figure in figures if figure not in text] == [], name


def test_a_run_picked_in_the_ui_can_be_registered(first):
    picked = connect().get_model_version(REGISTRY, first.result.model_uri.rpartition("/")[2]).run_id
    command = ["models", "register", "picked", picked, "--json"]
    assert CliRunner().invoke(app, command, catch_exceptions=False).exit_code == 0
    assert registry.load_detector("models:/picked/1").record.dev.f1 == first.result.winner.dev_f1
    with pytest.raises(BertoxicError, match="no run"):
        CliRunner().invoke(app, [*command[:3], "0" * 32], catch_exceptions=False)


def test_the_holdout_is_in_no_workers_corpus(first):
    splits = first.search.inputs.splits
    assert all(post.text.encode() in first.corpus for post in splits.train)
    assert splits.holdout and not any(post.text.encode() in first.corpus for post in splits.holdout)


def test_a_name_in_use_is_refused(first, space):
    before = (first.search.folder / "search.json").read()
    with pytest.raises(BertoxicError, match="'first' exists"):
        run_search(space, name="first")
    assert (first.search.folder / "search.json").read() == before


def test_resuming_a_finished_search_changes_nothing(first):
    stored, versions = Search.open("first"), registry.versions(REGISTRY)
    assert resume_search("first").winner == first.result.winner
    assert (Search.open("first"), registry.versions(REGISTRY)) == (stored, versions)


def test_the_winner_is_the_same_without_the_test_file_and_despite_ctrl_c(first, twin):
    # In a notebook Ray lives on, and a resume would wait for what the stopped search still held.
    assert twin.groups_when_stopped == {"REMOVED"}
    assert twin.result.winner == first.result.winner
    assert len(twin.result.ablations) == 6 and {run.state for run in twin.result.ablations} == {"complete"}
    assert_mirrored(Search.open("twin"))


def test_resume_extends_a_finished_search(twin):
    with pytest.raises(BertoxicError, match="already has 3 trials"):
        resume_search("twin", trials=2)
    result = resume_search("twin", trials=4)
    search = Search.open("twin")
    assert all(search.runs[run.id] == run for run in twin.search.runs.values())
    assert len({json.dumps(trial.recipe) for trial in result.trials}) == 4
    assert result.trials[3].state == "pruned"  # Against the rungs of the first three.
    assert result.model_uri == twin.result.model_uri
    assert_mirrored(search)


def test_bad_trials_fail_alone_and_a_worse_winner_does_not_displace_the_champion(
    first, tiny_keys, tmp_path, monkeypatch
):
    def broken_report(search):
        raise KeyError("no page")

    monkeypatch.setattr("search.tracking.publishing.publish_report", broken_report)
    encoders = [tiny_keys["model.encoder"], with_empty_weights(tiny_keys["model.encoder"], tmp_path)]
    keys = tiny_keys | {
        "model.encoder": {"choice": encoders},
        "train.learning_rate": {"choice": [POOR, 1e30]},
    }
    observer, notices, before = Observer(), [], champion()
    observer.on_notice = notices.append
    space = write_space(tmp_path, keys, **UNCONFIRMED, pruner="none")
    search = search_space(space, "mishaps", {}, None, Launch(None, None, observer))
    errors = [run.error or "" for run in search.runs.values()]
    assert len(errors) == 4 and errors.count("") == 1
    assert sum("the loss is nan" in error for error in errors) == 1
    assert sum("hollow" in error for error in errors) == 2
    assert not search.record.verdict.promoted and champion() == before
    assert sum("report was not published" in notice for notice in notices) == 1
    assert_mirrored(search)


def test_when_every_trial_fails_a_resume_tries_them_again(first, tiny_keys, tmp_path):
    hollow, versions = with_empty_weights(tiny_keys["model.encoder"], tmp_path), registry.versions(REGISTRY)
    keys = tiny_keys | {"model.encoder": hollow, "train.learning_rate": {"choice": [POOR, 2 * POOR]}}
    space = write_space(tmp_path, keys, **UNCONFIRMED)
    said = bertoxic_in_process("search", space, "--name", "hollow", expect=2).stderr
    assert re.search(r"Error: No trial finished.* 2 runs failed: .*hollow", said)
    assert said.count(Search.open("hollow").runs["trial-001"].error.rstrip(".")) == 1
    assert registry.versions(REGISTRY) == versions
    assert mlflow_runs(Search.open("hollow"))[0].info.status == "FAILED"

    shutil.copytree(tiny_keys["model.encoder"], hollow, dirs_exist_ok=True)
    assert [trial.error for trial in resume_search("hollow").trials] == [None, None]
    search = Search.open("hollow")
    assert_mirrored(search)
    assert not any("error" in run.data.tags for run in mlflow_runs(search)[1].values())


def test_a_search_from_an_earlier_one_that_runs_out_of_time_still_registers(first, space, probe_in_process):
    overrides = {"train.learning_rate": {"choice": [POOR, GOOD]}, "registry_name": "hurried"}
    result = run_search(space, name="hurried", time="1s", start_from="first", overrides=overrides)
    (trial,) = result.trials
    best = first.search.leaderboard()[0].recipe
    assert all(trial.recipe[key] == best[key] for key in ("train.learning_rate", "model.ensemble"))
    assert not registry.load_detector(result.model_uri).record.cut_short
    assert result.trials_left_out == 2
    assert "left out 2 of the 3 planned trials" in bertoxic_in_process("resume", "hurried").stdout

    # Its version outlives it.
    texts = [post.text for post in first.search.inputs.splits.dev]
    predicted = registry.load_detector(result.model_uri).predict(texts)
    bertoxic_in_process("delete", "hurried", "--yes")
    assert not (Storage.root() / "hurried").exists()
    assert registry.load_detector(result.model_uri).predict(texts) == predicted
    bertoxic_in_process("models", "list", "hurried")


def test_an_error_in_the_driver_stops_the_search_as_itself(space):
    class Faulty(Observer):
        def on_run(self, run):
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        search_space(space, "faulty", {}, None, Launch(None, None, Faulty()))
    assert [run.state for run in Search.open("faulty").runs.values()] == ["running"]
