from dataclasses import replace

import pytest

from bertoxic import Detector, Recipe, train
from bertoxic.core.version import code_version
from bertoxic.training.data_plan import corpus_for
from bertoxic.training.loop import Callbacks
from bertoxic.training.train import train_on
from search.store.storage import Storage
from search.store.weights import fetch_detector, find_reusable, store_detector


def test_networks_of_other_code_serve_only_a_vote_and_keep_their_version(detector_folder, tmp_path):
    detector = Detector.load(detector_folder)
    ours, theirs = Storage(str(tmp_path / "ours")), Storage(str(tmp_path / "theirs"))
    store_detector(ours, "trial-001", detector)
    store_detector(theirs, "trial-001", replace(detector, record=replace(detector.record, code_version="0")))
    assert len(find_reusable([ours], detector.recipe, any_code=False)) == 1
    assert find_reusable([theirs], detector.recipe, any_code=False) == []

    reusable = find_reusable([theirs], detector.recipe, any_code=True)
    taken = train_on(corpus_for(detector.recipe), detector.recipe, Callbacks(), reusable=reusable)
    assert (taken.record.tokens, taken.record.code_version) == (0, f"{code_version()}, 0")


@pytest.mark.parametrize("is_remote", [False, True])
def test_heads_share_one_stored_encoder_and_each_opens_whole(tiny_keys, tmp_path, is_remote):
    head = train(Recipe.from_keys(tiny_keys | {"model.kind": "frozen", "train.epochs": 0.2, "head.width": 2}))
    folder = Storage(f"{'file://' * is_remote}{tmp_path}/search")
    sizes = [store_detector(folder, f"trial-{number}", head) or folder.size() for number in range(3)]
    assert 0.3 * sizes[0] < (folder / "encoders").size() <= sizes[0] - (sizes[2] - sizes[1]) + 1000
    (folder / "models" / "trial-0").delete()
    texts = ["What an idiot you are."]
    assert fetch_detector(folder, "trial-2").predict(texts)[0].score == head.predict(texts)[0].score
    assert is_remote or Detector.load(tmp_path / "search" / "models" / "trial-1").size == head.size
