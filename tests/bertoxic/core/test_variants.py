"""A variant from another package, exactly as the docs write it."""

import re
import tomllib
from pathlib import Path

import pytest

from bertoxic import BertoxicError, Detector, Recipe, train
from bertoxic.recipe import variants
from bertoxic.training.corpus import Corpus
from bertoxic.training.loop import Callbacks
from bertoxic.training.train import train_on

PAGE = (Path(__file__).parents[3] / "docs" / "how-to" / "extend.md").read_text()


def example(language):
    return re.search(f"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


@pytest.fixture
def installed(tmp_path, monkeypatch):
    (tmp_path / "focal_tagger.py").write_text(example("python"))
    [(group, entries)] = tomllib.loads(example("toml"))["project"]["entry-points"].items()
    metadata = tmp_path / "focal_tagger-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: focal-tagger\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(f"[{group}]\nfocal = {entries['focal']}\n")
    monkeypatch.syspath_prepend(tmp_path)
    variants._installed.cache_clear()
    yield
    variants._installed.cache_clear()


def test_it_trains_with_its_own_loss_and_is_saved_and_loaded(installed, tiny_keys, detector_folder, tmp_path):
    focal = train(Recipe.from_keys(tiny_keys | {"model.kind": "focal"}))
    plain = Detector.load(detector_folder)
    assert focal.record.reports[0].loss < 0.75 * plain.record.reports[0].loss
    focal.save(tmp_path / "model")
    [post] = Detector.load(tmp_path / "model").predict(["What an idiot you are."])
    assert [span["text"] for span in post.to_dict()["spans"]] == ["idiot"]
    assert variants.variant("focal").package == "focal-tagger"


@pytest.mark.parametrize("kind", variants.BACKBONES)
def test_its_loss_trains_any_backbone_and_takes_over_no_plain_tagger(installed, tiny_keys, kind):
    recipe = Recipe.from_keys(tiny_keys | {"model.kind": kind, "train.max_tokens": 500})
    corpus = Corpus.for_recipe(recipe)
    plain = train_on(corpus, recipe, Callbacks())
    focal = train_on(corpus, recipe.replace({"model.ensemble": "focal"}), Callbacks(), reusable=[plain])
    assert focal.record.reports[0].loss < 0.75 * plain.record.reports[0].loss


def test_without_its_package_the_name_is_refused():
    with pytest.raises(BertoxicError, match="install a package"):
        Recipe.from_keys({"model.kind": "focal"})
