import shutil

import numpy as np
import pytest

from bertoxic import BertoxicError, Detector, Recipe, train
from bertoxic.data.sources import load_posts
from bertoxic.data.splits import load_splits
from bertoxic.detector import splits_of
from bertoxic.recipe.data_settings import DataSettings
from bertoxic.training.warm_start import weights_version
from tests.languages import write_posts

POSTS = load_posts("sample:train", DataSettings())
TEXTS = [post.text for post in POSTS[:20]]
BRIEF = {"train.max_tokens": 300, "train.precision": "fp32"}
RATES = [f"{section}.learning_rate" for section in ("train", "head", "ngram")]
STILL = BRIEF | {"data.train": "sample:train"} | dict.fromkeys(RATES, 1e-12)


def probabilities(detector):
    return detector.model.predict_tokens(TEXTS).probabilities


@pytest.fixture(scope="module")
def frozen_folder(tiny_keys, tmp_path_factory):
    folder = tmp_path_factory.mktemp("frozen") / "model"
    shape = {"model.kind": "frozen", "head.layers": [0, "50%"], "head.width": 16, "train.seed": 5}
    train(Recipe.from_keys(tiny_keys | BRIEF | shape)).save(folder)
    return folder


@pytest.fixture(scope="module")
def ngram_folder(tiny_keys, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ngram") / "model"
    shape = {"model.kind": "ngram", "ngram.rows": 999, "ngram.blocks": 1, "train.seed": 5}
    train(Recipe.from_keys(tiny_keys | shape | {"train.max_tokens": 3000})).save(folder)
    return folder


@pytest.mark.parametrize("fixture", ["detector_folder", "frozen_folder", "ngram_folder"])
def test_training_goes_on_from_the_weights_and_leaves_them_as_they_are(fixture, request, tmp_path):
    folder = request.getfixturevalue(fixture)
    base = Detector.load(folder)
    keys = STILL | {"data.base_model": str(folder)}
    train(Recipe.from_keys(keys)).save(tmp_path / "still")
    still = Detector.load(tmp_path / "still")
    np.testing.assert_allclose(probabilities(still), probabilities(base), atol=1e-4)
    assert still.recipe.model.encoder == base.recipe.model.encoder

    moving = dict.fromkeys(RATES, 1e-2) | {"model.ensemble": "multi_task"}
    moved = train(Recipe.from_keys(keys | moving), base_model=base)
    assert not np.allclose(probabilities(moved), probabilities(still), atol=1e-4)
    assert weights_version(base) == still.record.data_versions["base_model"]


def test_no_post_that_an_ancestor_trained_on_judges(tiny_keys, tmp_path):
    def month(name, posts, **data):
        keys = {f"data.{key}": value for key, value in data.items()}
        keys["data.train"] = write_posts(tmp_path / f"{name}.jsonl", posts)
        train(Recipe.from_keys(tiny_keys | BRIEF | keys)).save(tmp_path / name)
        return str(tmp_path / name)

    first = month("first", POSTS[:100], dev="sample:dev", holdout=0)
    second = month("second", POSTS[100:200], dev="sample:dev", holdout=0, base_model=first)
    third = Detector.load(month("third", POSTS, holdout=0.3, base_model=second))
    shutil.rmtree(first), shutil.rmtree(second)

    old, plain, splits = set(POSTS[:200]), load_splits(third.recipe.data), splits_of(third)
    assert {*POSTS[:100]} & {*plain.holdout} and {*POSTS[:100]} & {*plain.dev}
    assert splits.dev == [post for post in plain.dev if post not in old]
    assert splits.holdout == [post for post in plain.holdout if post not in old]
    assert old <= set(splits.train)
    assert splits.versions().items() <= third.record.data_versions.items()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"model.encoder": "another"}, "model.encoder is another, but.*Leave out model.encoder"),
        ({"head.width": 32}, "head.width is 32, but.* has 16"),
        ({"model.kind": "random"}, "model.kind is random"),
        ({"model.ensemble": "vote", "model.members": [{}, {"head.blocks": 3}]}, "head.blocks is 3"),
    ],
)
def test_what_does_not_fit_the_base_model_is_refused(frozen_folder, keys, message):
    with pytest.raises(BertoxicError, match=message):
        train(Recipe.from_keys(STILL | {"data.base_model": str(frozen_folder)} | keys))


def test_a_dev_set_that_the_base_model_trained_on_is_refused(frozen_folder, tmp_path):
    dev = write_posts(tmp_path / "dev.jsonl", splits_of(Detector.load(frozen_folder)).train)
    with pytest.raises(BertoxicError, match="trained on all the dev posts"):
        train(Recipe.from_keys(STILL | {"data.base_model": str(frozen_folder), "data.dev": dev}))


def test_a_baseline_is_no_base_model(tiny_keys):
    base = train(Recipe.from_keys(tiny_keys | {"model.kind": "random"}))
    with pytest.raises(BertoxicError, match=r"model\.kind random.*data\.teacher"):
        train(Recipe.from_keys(STILL | {"data.base_model": "named"}), base_model=base)


def test_a_vote_hands_on_its_first_member(tiny_keys, tmp_path):
    members = [{"head.width": 8, "head.layers": [1]}, {"head.width": 16}]
    vote = {"model.kind": "frozen", "model.ensemble": "vote", "model.members": members}
    train(Recipe.from_keys(tiny_keys | BRIEF | vote)).save(tmp_path / "vote")
    still = train(Recipe.from_keys(STILL | {"data.base_model": str(tmp_path / "vote")}))
    first = Detector.load(tmp_path / "vote").model.members[0]
    np.testing.assert_allclose(probabilities(still), first.predict_tokens(TEXTS).probabilities, atol=1e-4)


def test_an_encoder_without_its_tokenizer_is_refused(tiny_keys, detector_folder, frozen_folder, tmp_path):
    bare = shutil.copytree(
        tiny_keys["model.encoder"], tmp_path / "bare", ignore=shutil.ignore_patterns("tok*")
    )
    for folder in (bare, detector_folder, detector_folder / "tagger", *frozen_folder.glob("encoders/*")):
        with pytest.raises(BertoxicError, match=r"tokenizer.*data\.base_model"):
            train(Recipe.from_keys(tiny_keys | {"model.encoder": str(folder)}))
