"""A new version predicts through ONNX Runtime, and its figures are those of that form."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from statistics import fmean

import pytest
import torch

from bertoxic import Detector, Recipe, score, train
from bertoxic.export import serving
from bertoxic.metrics.rates import Rate
from bertoxic.metrics.span_scores import f1_per_post, false_alarm_rate
from bertoxic.models.backbones.frozen_encoder import FrozenEncoder
from bertoxic.models.hardware.devices import runs_int8
from bertoxic.runtime.model import OnnxModel
from search import registry
from search.registry.serving.lookup import look_up
from search.registry.version import catalog
from search.registry.version.evidence import load_evidence
from search.store.connection import connect
from tests.commands import COMMAND, bertoxic_in_process

RUDE = "What an idiot you are."


@pytest.fixture(scope="module")
def champion(detector_folder, splits):
    """In int8, which is made to err so that its figures differ from the training's."""
    quantise = serving.quantise

    def erring(model, folder):
        [network] = quantise(model, folder).layout["members"][0]["networks"]
        layout = (folder / "model.json").read_text()
        (folder / "model.json").write_text(layout.replace(f'"window": {network["window"]}', '"window": 3'))
        return OnnxModel(folder)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(serving, "MIN_SIZE", 0)
        patch.setattr(serving, "quantise", erring)
        patch.setattr(serving, "choose", lambda *_: ("int8", "The test says so."))
        registry.register(detector_folder, "served", run_id=None, splits=splits)
    connect().set_registered_model_alias("served", "champion", "1")
    return registry.load_detector("served")


def test_the_figures_are_those_of_the_served_form(champion, splits):
    dev = score(champion.predict(post.text for post in splits.dev), splits.dev).f1
    holdout = f1_per_post(champion.predict(post.text for post in splits.holdout), splits.holdout)
    alarms = false_alarm_rate(champion.predict(splits.harmless_report))
    assert champion.precision == "int8" and abs(dev - champion.record.dev.f1) > 0.002
    [version], stored = registry.versions("served"), catalog.get_version(connect(), "served", 1)
    assert (version.dev_f1, version.false_alarms) == pytest.approx((dev, alarms), abs=1e-5)
    assert f"Dev: F1 {dev:.3f}" in version.card and "edited" not in version.card
    toxic = [(post, f1) for post, f1 in zip(splits.holdout, holdout, strict=True) if post.spans]
    caught, card = Rate.of(champion.predict(post.text for post, _ in toxic)), version.scorecard
    assert (card.dev_f1, card.expected_f1, card.false_alarms) == (dev, fmean(holdout), alarms)
    assert (card.post_recall, card.toxic_posts) == (caught.share, len(toxic))
    assert card.toxic_f1 == fmean(f1 for _, f1 in toxic)
    assert load_evidence(connect(), stored).dev_f1 == dev
    assert stored.tags["served_by"] == "onnxruntime int8"


@pytest.mark.skipif(not runs_int8(torch.device("cpu")), reason="needs an x86 CPU")
@pytest.mark.parametrize(("overstated", "passes"), [(0, True), (0.5, False)])
def test_a_head_of_int8_features_is_checked_in_int8(
    overstated, passes, name, recipe, splits, tmp_path, monkeypatch
):
    """Its int8 features are distorted, so that fp32 gives another F1."""
    monkeypatch.setenv("BERTOXIC_CACHE_DIR", str(tmp_path / "cache"))
    embed = FrozenEncoder._embed
    monkeypatch.setattr(
        FrozenEncoder,
        "_embed",
        lambda *given: (own := embed(*given)) | {"inputs_embeds": -own["inputs_embeds"]},
    )
    head = train(recipe.replace({"model.kind": "frozen", "train.precision": "int8"}), device="cpu")
    dev = replace(head.record.dev, f1=head.record.dev.f1 + overstated)
    replace(head, record=replace(head.record, dev=dev)).save(tmp_path / "head")
    version = registry.register(tmp_path / "head", name, run_id=None, splits=splits)
    exact = Detector.load(tmp_path / "head", "cpu", "fp32")
    assert abs(score(exact.predict(post.text for post in splits.dev), splits.dev).f1 - dev.f1) > 0.002
    found = registry.promote(name, version, force_reason="The distortion has made it useless.").evidence
    assert (abs(found["reproduced_dev_f1"] - found["dev_f1"]) <= 0.002) is passes


def test_the_command_loads_no_heavy_library(champion):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "predict", "--model", "served"]
    done = subprocess.run([*command, "--format", "jsonl", RUDE], capture_output=True, text=True, check=True)
    assert json.loads(done.stdout) == champion.predict([RUDE])[0].to_dict()
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert not imported & {"torch", "transformers", "mlflow", "pandas", "ray", "scipy", "nltk", "pyarrow"}


def test_it_is_saved_and_exported_as_it_is_served(champion, tmp_path):
    replace(champion, decoder=champion.decoder.at(1)).save(tmp_path / "saved")
    [strict], [usual] = Detector.load(tmp_path / "saved").predict([RUDE]), champion.predict([RUDE])
    assert (strict.spans, strict.score) == ((), usual.score)
    bertoxic_in_process("export", "--model", "served", "--format", "onnx", "--output", tmp_path / "out")
    printed = subprocess.check_output([sys.executable, tmp_path / "out" / "predict.py", RUDE], text=True)
    assert printed == bertoxic_in_process("predict", "--model", "served", "--format", "jsonl", RUDE).stdout


def test_it_is_a_teacher_and_a_base_model(champion, recipe):
    keys = {"data.teacher": "served", "data.base_model": "served", "train.max_tokens": 100}
    student = train(recipe.replace(keys), teacher=champion, base_model=champion)
    assert student.size == champion.size and student.predict([RUDE])[0].spans
    assert champion.precision == "int8"


def test_a_gpu_or_a_stated_device_gets_torch(champion, monkeypatch):
    folder = look_up("served")
    assert (
        Detector.load(folder, "cpu").precision == Detector.load(folder, precision="fp32").precision == "fp32"
    )
    monkeypatch.setattr("bertoxic.detector.sees_gpu", lambda: True)
    assert registry.load_detector("served").precision == "fp32"
    # A host may have torch, and otherwise only the version's requirements.
    monkeypatch.setitem(sys.modules, "safetensors", None)
    assert registry.load_detector("served").predict([RUDE]) == champion.predict([RUDE])


def test_files_that_are_links_into_a_cache_load(champion, tmp_path):
    """As DVC leaves them."""
    folder = shutil.copytree(look_up("served"), tmp_path / "model")
    for number, file in enumerate([path for path in folder.rglob("*") if path.is_file()]):
        (tmp_path / str(number)).mkdir()
        file.symlink_to(file.rename(tmp_path / str(number) / "content"))
    assert Detector.load(folder).predict([RUDE]) == champion.predict([RUDE])
    assert Detector.load(folder, "cpu").predict([RUDE])[0].spans


@pytest.mark.parametrize("keys", [{"model.kind": "random"}, {"train.max_tokens": 100}])
def test_a_model_without_an_onnx_form_is_served_as_it_was_trained(
    keys, name, recipe, splits, tmp_path, monkeypatch
):
    monkeypatch.setattr("bertoxic.export.sample.TOLERANCE", -1)
    detector = train(Recipe.from_keys(recipe.to_keys() | keys))
    detector.save(tmp_path / "model")
    registry.register(tmp_path / "model", name, run_id=None, splits=splits)
    assert registry.load_detector(f"models:/{name}/1").predict([RUDE]) == detector.predict([RUDE])
    requirements = (look_up(f"models:/{name}/1").parents[1] / "requirements.txt").read_text()
    assert ("torch==" in requirements) == (detector.recipe.model.kind != "random")


def test_the_quick_lookup_follows_a_moved_home_and_leaves_the_rest_to_mlflow(champion, tmp_path, monkeypatch):
    old = os.environ["BERTOXIC_HOME"]
    inside = look_up("served").relative_to(old)
    moved = tmp_path / "new home %20?"
    shutil.copytree(f"{old}/{inside}", moved / inside)
    shutil.copy(f"{old}/mlflow.db", moved)
    monkeypatch.setenv("BERTOXIC_HOME", str(moved))
    assert look_up("served") == look_up("models:/served/1") == moved / inside
    assert [look_up(model) for model in ("other", "models:/served/2", "models:/served@none")] == [None] * 3
    for variable in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "MLFLOW_WORKSPACE"):
        with monkeypatch.context() as patch:
            patch.setenv(variable, f"sqlite:///{tmp_path}/other.db")
            assert look_up("served") is None
    (moved / inside / "onnx" / "model.json").write_text("{}")
    assert look_up("served") is None
