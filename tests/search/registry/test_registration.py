import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from importlib.metadata import packages_distributions
from pathlib import Path
from statistics import fmean

import mlflow.pyfunc
import pandas as pd
import pytest
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from bertoxic import BertoxicError, Detector
from bertoxic.metrics.rates import Rate
from bertoxic.metrics.span_scores import Scores, f1_per_post
from search import registry
from search.registry.names import SCORECARD_TAG
from search.registry.serving import loading
from search.registry.serving.loading import record_test_use
from search.registry.version import catalog, registration
from search.registry.version.listing import scorecard_of
from search.store.connection import connect, experiment_id
from tests.commands import bertoxic_in_process
from tests.search.searches import lay_out_as_semeval

TEXTS = ["What an idiot you are.", "", "NA", "Thanks 😀, that helped."]


@pytest.fixture(scope="module")
def registered(detector_folder, splits):
    """The files of version 1 of `shelf.v1`, which has no champion."""
    client = connect()
    run_id = client.create_run(experiment_id(client, "trials")).info.run_id
    registry.register(detector_folder, "shelf.v1", run_id=run_id, splits=splits)
    return catalog.local_folder(client, catalog.get_version(client, "shelf.v1", 1))


@pytest.fixture(scope="module")
def expected(registered):
    return [post.to_dict() for post in Detector.load(registered / "artifacts" / "detector").predict(TEXTS)]


def test_the_source_model_names_its_version_and_has_its_figures(registered):
    version = catalog.get_version(connect(), "shelf.v1", 1)
    model = connect().get_logged_model(version.source.removeprefix("models:/"))
    assert json.loads(model.tags["mlflow.modelVersions"]) == [{"name": "shelf.v1", "version": 1}]
    figures = {metric.key: metric.value for metric in model.metrics}
    assert figures["dev_span_f1"] == pytest.approx(float(version.tags["dev_span_f1"]), abs=1e-5)


def test_the_model_takes_lists_and_frames(registered, expected):
    model = mlflow.pyfunc.load_model("models:/shelf.v1/1")
    assert model.metadata.signature.inputs.input_types()[0].name == "string"
    assert model.predict(TEXTS) == expected
    named = [{"id": name} | post for name, post in zip("abcd", expected, strict=True)]
    assert model.predict(pd.DataFrame({"id": list("abcd"), "text": TEXTS})) == named
    assert model.predict([{"id": post["id"], "text": post["text"]} for post in named]) == named
    assert model.predict([]) == []
    empty = {"text": "", "spans": [], "score": 0}
    assert model.predict(pd.DataFrame({"text": [TEXTS[0], None]})) == [expected[0], empty]
    assert model.predict([None, {"id": 2, "text": None}]) == [empty, {"id": 2} | empty]
    assert model.metadata.signature.outputs.input_names() == list(expected[0])
    for wrong, cause in [
        (pd.DataFrame({"comment": TEXTS}), "no `text` column"),
        (["fine", 7], "number 2 is of type int"),
        ("one string", "is a str"),
        ({"id": [1], "text": TEXTS}, "differ in length"),
        (["fine", "a" * 1_000_001], "number 2 .* over the limit of 1,000,000"),
    ]:
        with pytest.raises(MlflowException, match=cause):
            model.predict(wrong)


def test_params_move_the_threshold_and_keep_the_score(registered, expected):
    model = mlflow.pyfunc.load_model(registered)
    assert model.predict(TEXTS, params={"threshold": 1}) == [post | {"spans": []} for post in expected]
    with pytest.raises(MlflowException, match="over 0 and up to 1"):
        model.predict(TEXTS, params={"threshold": 1.5})
    assert model.predict(TEXTS, params={"mask": True})[0]["text"] == "What an ***** you are."
    assert model.predict(TEXTS, params={"mask_unit": "post"})[0]["text"] == "*" * len(TEXTS[0])


LOAD = """
import json, sys
import mlflow.pyfunc
posts = mlflow.pyfunc.load_model("model").predict(json.loads(sys.argv[1]))
code = [module.__file__ for name, module in sys.modules.items() if name.startswith("bertoxic")]
print(json.dumps([posts, list(sys.modules), code]))
"""


def test_a_copy_runs_offline_in_a_fresh_process_on_its_own_code(registered, expected, tmp_path):
    shutil.copytree(registered, tmp_path / "model")
    done = subprocess.run(
        [sys.executable, "-c", LOAD, json.dumps(TEXTS)],
        cwd=tmp_path,
        env=os.environ | {"HF_HOME": str(tmp_path / "empty"), "BERTOXIC_HOME": str(tmp_path / "empty")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    posts, modules, code = json.loads(done.stdout)
    assert posts == expected
    assert any(post["spans"] for post in posts)
    assert not {"ray", "optuna", "search", "pooch", "typer", "torch", "transformers"} & set(modules)
    assert code and all(file.startswith(str(tmp_path.resolve())) for file in code)

    source = "".join(Path(file).read_text(encoding="utf-8") for file in code)
    imported = set(re.findall(r"^(?:from|import) (\w+)", source, re.MULTILINE))
    libraries = packages_distributions()
    needed = {libraries[top][0].lower() for top in imported - sys.stdlib_module_names - {"bertoxic"}}
    assert needed <= set(re.findall(r"(.+)==", (registered / "requirements.txt").read_text()))


def test_requirements_are_pinned_and_installable(registered):
    pins = dict(line.split("==") for line in (registered / "requirements.txt").read_text().split())
    assert {"mlflow", "onnxruntime"} <= set(pins)
    assert not {"ray", "optuna", "torch", "transformers"} & set(pins)
    assert not any("+" in version for version in pins.values())


def test_the_card_and_the_list_give_the_holdout_score(registered, detector_folder, splits):
    predicted = Detector.load(detector_folder).predict(post.text for post in splits.holdout)
    f1 = fmean(f1_per_post(predicted, splits.holdout))
    (version,) = registry.versions("shelf.v1")
    assert version.holdout_f1 == pytest.approx(f1, abs=1e-5)
    assert version.run_id
    assert version.card.startswith(f"Expect F1 {f1:.3f}")
    card, harmless = version.scorecard, Detector.load(detector_folder).predict(splits.harmless_report)
    assert (card.judged_on, card.posts) == ("holdout", len(splits.holdout))
    assert card.empty_f1 == pytest.approx(fmean(not post.spans for post in splits.holdout))
    assert card.false_alarm_rate == Rate.of(harmless, "model-written harmless comments in English")
    for part in (f"{card.empty_f1:.3f}", f"{card.false_alarms:.1%}", "data.train: sample:train"):
        assert part in version.card


@pytest.mark.parametrize("typed", ["", "good one", "[1]", "{}"])
def test_a_scorecard_that_was_edited_in_the_ui_is_rebuilt_from_the_evidence(registered, typed):
    version = catalog.get_version(connect(), "shelf.v1", 1)
    stored = scorecard_of(connect(), version)
    version.tags[SCORECARD_TAG] = typed
    assert scorecard_of(connect(), version).metrics() == stored.metrics()


def test_the_users_posts_stay_out_of_the_model(registered, splits):
    files = [path for path in registered.rglob("*") if path.is_file() and "bundled" not in path.parts]
    text = next(post.text for post in splits.dev if post.text.isascii() and '"' not in post.text)
    assert not any(text.encode() in path.read_bytes() for path in files)


def test_a_key_gives_one_version_wherever_the_first_call_died(name, add_version, monkeypatch):
    def die(*arguments, **options):
        raise KeyboardInterrupt

    for step in ("create_registered_model", "log_model_artifacts", "create_model_version"):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(MlflowClient, step, die)
            add_version(0.5, key="it's a key")
    assert [add_version(0.5, key="it's a key") for _ in range(2)] == [1, 1]
    assert [version.version for version in registry.versions(name)] == [1]
    assert add_version(0.5, key="another") == 2


def test_an_interrupted_registration_leaves_no_files(name, add_version, monkeypatch):
    def stored():
        folder = Path(os.environ["BERTOXIC_HOME"], "artifacts", "bertoxic-registry")
        return {*folder.glob("models/*"), *folder.glob("*/artifacts/evidence/*")}

    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    def left_by_an_interrupt(**patches):
        before = stored()
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(MlflowClient, "create_model_version", interrupt)
            for target, value in patches.items():
                patch.setattr(registration, target, value)
            add_version(0.5)
        return stored() - before

    assert not left_by_an_interrupt()
    # A kill leaves no time to tidy up. The files stay as long as their process lives.
    left = left_by_an_interrupt(_discard=lambda *_: None)
    assert add_version(0.5) == 1 and len(left & stored()) == 2
    monkeypatch.setattr("psutil.pid_exists", lambda pid: False)
    assert add_version(0.5) == 2 and not left & stored()
    assert registry.load_detector(f"models:/{name}/1").predict(["What an idiot you are."])[0].spans


def test_other_posts_than_those_trained_with_are_refused(name, detector_folder, splits):
    with pytest.raises(BertoxicError, match="The dev posts differ"):
        registry.register(detector_folder, name, run_id=None, splits=replace(splits, dev=splits.dev[1:]))
    assert catalog.find_model(connect(), name) is None


@pytest.mark.parametrize("bad", ["", "a b", "x' or name like '%", "../up", "-a", "a\n", "a" * 65])
def test_bad_names_are_refused(bad):
    with pytest.raises(BertoxicError, match="cannot be a registry name"):
        registry.versions(bad)


def test_models_load_by_uri_and_by_folder(registered, detector_folder, expected):
    logged = connect().get_model_version("shelf.v1", "1").source
    for model in ("models:/shelf.v1/1", "models:/shelf.v1/latest", logged):
        assert [post.to_dict() for post in registry.load_detector(model).predict(TEXTS)] == expected
    in_torch = registry.load_detector(str(detector_folder))
    assert in_torch.predict(TEXTS) == registry.load_detector(logged).predict(TEXTS)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("shelf", r"No model 'shelf' is registered.*\(shelf\.v1"),
        ("shelf.v1", "has no champion"),
        ("models:/shelf.v1/7", "has no version 7"),
        ("models:/shelf.v1", "should read"),
    ],
)
def test_what_cannot_be_loaded_is_explained(registered, model, message):
    with pytest.raises(BertoxicError, match=message):
        registry.load_detector(model)


def test_a_test_use_is_recorded_on_the_version_that_was_loaded(name, add_version, tmp_path, monkeypatch):
    (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path)
    connect().set_registered_model_alias(name, "champion", str(add_version(0.5)))
    newer, load = add_version(0.6), loading.load_detector

    def load_and_move(model):
        detector = load(model)
        connect().set_registered_model_alias(name, "champion", str(newer))
        return detector

    record_test_use(name, Scores(0.25, 0.5, 0.2, 2000))
    monkeypatch.setattr(loading, "load_detector", load_and_move)
    monkeypatch.setenv("BERTOXIC_DATA_DIR", str(lay_out_as_semeval(tmp_path).parent))
    bertoxic_in_process("evaluate", "--model", name, "--split", "test")
    first, second = registry.versions(name)
    assert (len(first.test_uses), second.test_uses) == (2, [])
    assert any("F1 0.2500" in use for use in first.test_uses)


def test_a_folder_needs_no_mlflow(detector_folder):
    program = (
        "import sys; from search import registry; registry.load_detector(sys.argv[1]);"
        "from search.registry.serving.loading import record_test_use;"
        "record_test_use(sys.argv[1], None); sys.exit('mlflow' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program, detector_folder]).returncode == 0
