"""The examples of docs/how-to/extend.md, from the user's files to a registered model."""

import json
import shutil

import pytest

from bertoxic import BertoxicError
from search import load_detector, registry
from search.planning.plan import make_plan
from search.registry.serving.loading import detector_folder
from tests.commands import bertoxic_in_process
from tests.plugins import FOCAL, GREET, TAGGER, write_examples

SAMPLE = {"data.train": "sample:train", "data.harmless": "sample:harmless"}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(write_examples(tmp_path / "project"))
    return tmp_path / "project"


@pytest.mark.system
def test_the_guides_space_gives_a_champion_that_needs_none_of_its_files(shared_ray, project, monkeypatch):
    """Ray started elsewhere, so its workers cannot import from the project."""
    keys = {
        "ngram.rows": 1024,
        "ngram.min_steps": 5,
        "train.epochs": 0.5,
        "confirm.seeds": 0,
        "pruner": "none",
    }
    settings = [part for key, value in keys.items() for part in ("--set", f"{key}={value}")]
    result = json.loads(
        bertoxic_in_process("search", "mine.yaml", "--trials", 14, "--json", *settings).stdout
    )
    recipes = [trial["recipe"] for trial in result["trials"]]
    assert {trial["state"] for trial in result["trials"]} == {"complete"}
    assert {recipe["model.kind"] for recipe in recipes} == {"wordlist", TAGGER, "ngram"}
    assert FOCAL in {recipe.get("model.ensemble") for recipe in recipes}
    assert len({recipe["options.c"] for recipe in recipes if recipe["model.kind"] == TAGGER}) > 1
    measured = {effect["key"]: effect for effect in result["effects"]}
    assert "options.c" in measured and GREET in {effect["value"] for effect in result["effects"]}

    monkeypatch.chdir(project.parent)
    shutil.rmtree(project)
    assert result["promoted"] and registry.versions("mine")[0].aliases == ["champion"]
    [post] = load_detector("mine").predict(["What an idiot you are."])
    assert [span["text"] for span in post.to_dict()["spans"]] == ["idiot"]
    assert "scikit-learn==" in (detector_folder("mine").parents[1] / "requirements.txt").read_text()
    bertoxic_in_process("report", result["name"], "--output", project.with_name("report.html"))


def test_options_are_drawn_for_their_own_kind_alone(project):
    overrides = {f"kinds.{TAGGER}.options.c": {"uniform": [1, 2]}, "data.harmless": "sample:harmless"}
    families = make_plan("mine.yaml", overrides).space.families
    drawn = {recipe.options["c"] for recipe, _ in zip(families[TAGGER].samples(), range(9), strict=False)}
    assert len(drawn) == 9 and 1 <= min(drawn) < max(drawn) <= 2
    assert not families["wordlist"].first_recipe.options


def test_a_listed_recipe_keeps_the_default_of_an_option_that_another_sets(project):
    space = {"space": SAMPLE | {"model.kind": TAGGER}, "recipes": [{"options.c": 3}, {"train.seed": 1}]}
    found = make_plan(space, {}).space
    assert [found.complete(keys).options for keys in found.start_with] == [{"c": 3}, {}]


def test_an_option_that_the_model_lacks_is_refused_before_any_trial(project):
    with pytest.raises(BertoxicError, match=r"'depth'.*options\.c"):
        make_plan(SAMPLE | {"model.kind": TAGGER, "options.depth": {"choice": [1, 2]}}, {})
