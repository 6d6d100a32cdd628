"""`quick` on the bundled sample, with heads and fine-tuning in one space, up to its champion."""

import json
import os
import signal
import subprocess
import sys

import mlflow
import pytest

from search import load_detector
from search.api import Launch, search_space
from search.planning.estimate import estimate
from search.planning.plan import make_plan
from search.store.connection import shown_uri
from search.store.search import Search
from search.tracking.observer import Observer
from tests.commands import COMMAND, bertoxic_in_process
from tests.search.searches import assert_mirrored, mlflow_runs

RUDE = "What an idiot you are."


@pytest.fixture(scope="module")
def settings(tiny_encoder):
    return {
        "registry_name": "heads",
        "budget.trials": 4,
        "confirm.finalists": 1,
        "confirm.seeds": 2,
        "vote": 2,
        "data.folds": 0,
        "data.holdout": 0.1,
        "objectives": ["f1", "speed"],
        "data.train": "sample:train",
        "model.encoder": tiny_encoder,
        "model.kind": {"choice": ["frozen", "transformer"]},
        "head.layers": {"choice": [[0, 1], [0, 2]]},
        "train.learning_rate": 5e-3,
        "train.min_steps": 100,
        "train.precision": "fp32",
        "eda.operations": {"subset": ["rs", "rd"]},
        "hatexplain.filter": "none",
        "decoder.max_false_alarms": None,
        "train.harmless_comments": 0,
        "train.freeze_embeddings": False,  # The tiny encoder has learned none.
    }


@pytest.fixture(scope="module")
def result(settings, shared_ray):
    """It is interrupted in its second trial, and resumed."""

    class Interrupter(Observer):
        def on_run(self, run):
            if run.id == "trial-002" and run.reports:
                signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        search_space("quick", "heads", settings, None, Launch(None, None, Interrupter()))
    return json.loads(bertoxic_in_process("resume", "heads", "--json").stdout)


@pytest.mark.system
def test_both_kinds_run_and_the_gain_is_reported(result):
    trials, search = result["trials"], Search.open("heads")
    assert [trial["state"] for trial in trials] == ["complete"] * 4
    assert {trial["recipe"]["model.kind"] for trial in trials} == {"frozen", "transformer"}
    assert {trial["recipe"]["train.learning_rate"] for trial in trials} == {5e-3}
    assert result["baseline"] == trials[0]
    assert result["gain"]["interval"][0] <= result["gain"]["f1"] <= result["gain"]["interval"][1]
    assert mlflow_runs(search)[0].data.metrics["gain_dev_span_f1"] == result["gain"]["f1"]
    assert [vote["state"] for vote in result["votes"]] == ["complete"]
    assert_mirrored(search)
    summary = bertoxic_in_process("resume", "heads").stdout
    assert f"{result['gain']['f1']:+z.3f}" in summary
    assert all(point["run_id"] in summary for point in result["front"])


@pytest.mark.system
def test_any_point_of_the_front_can_be_registered(result):
    for number, point in enumerate(result["front"], start=1):
        bertoxic_in_process("models", "register", "front", point["run_id"])
        assert load_detector(f"models:/front/{number}").record.dev.f1 == point["dev_f1"]
    assert result["front"]


@pytest.mark.system
def test_a_head_is_promoted_and_pulled_by_name_without_its_cache(result, tmp_path, monkeypatch):
    search = Search.open("heads")
    recipe = next(run.recipe for run in search.leaderboard() if run.variant.shares_encoder)
    (tmp_path / "recipe.yaml").write_text(json.dumps(recipe | {"model.ensemble": "late_fusion"}))
    bertoxic_in_process("train", tmp_path / "recipe.yaml", "--output", tmp_path / "head")
    bertoxic_in_process("models", "register", "head", tmp_path / "head")
    monkeypatch.setenv("BERTOXIC_CACHE_DIR", str(tmp_path / "cache"))
    bertoxic_in_process("models", "promote", "head", 1)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "")
    mlflow.set_tracking_uri(shown_uri())
    texts = [RUDE, *(post.text for post in search.inputs.splits.dev)]
    served = mlflow.pyfunc.load_model("models:/head@champion").predict(texts)
    assert served == [post.to_dict() for post in load_detector("head").predict(texts)]
    assert any(post["spans"] for post in served) and not (tmp_path / "cache").exists()


def test_the_estimate_counts_the_cache(settings):
    def cost(kind):
        return estimate(make_plan("quick", settings | {"model.kind": kind, "train.max_tokens": 2000}))

    assert cost("frozen").disk_bytes > cost("transformer").disk_bytes + 500_000


def test_a_missing_encoder_is_reported_before_anything_heavy_is_loaded(tmp_path):
    command = [
        sys.executable,
        "-X",
        "importtime",
        *COMMAND[1:],
        "search",
        "quick",
        "--set",
        "model.encoder=no/such",
    ]
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"BERTOXIC_HOME": str(tmp_path)}
    )
    assert done.returncode == 2 and "Cannot load the encoder 'no/such'" in done.stderr
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "optuna" in imported and not imported & {"torch", "ray", "mlflow"}


def test_a_worker_starts_without_torch_and_trains_without_mlflow():
    """Or Tune would end it for a warm one whenever trials are shorter than that start."""
    check = (
        "import sys, ray.tune, search.execution.tune.entry; assert 'torch' not in sys.modules;"
        "import search.execution.tune.trainable; assert 'mlflow' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
