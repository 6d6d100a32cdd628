from dataclasses import replace

from bertoxic import Detector
from bertoxic.core.version import code_version
from bertoxic.training.corpus import Corpus
from bertoxic.training.loop import Callbacks
from bertoxic.training.train import train_on
from search.store.storage import Storage
from search.store.weights import find_reusable, store_detector


def test_networks_of_other_code_serve_only_a_vote_and_keep_their_version(detector_folder, tmp_path):
    detector = Detector.load(detector_folder)
    ours, theirs = Storage(str(tmp_path / "ours")), Storage(str(tmp_path / "theirs"))
    store_detector(ours, "trial-001", detector)
    store_detector(theirs, "trial-001", replace(detector, record=replace(detector.record, code_version="0")))
    assert len(find_reusable([ours], detector.recipe, any_code=False)) == 1
    assert find_reusable([theirs], detector.recipe, any_code=False) == []

    reusable = find_reusable([theirs], detector.recipe, any_code=True)
    taken = train_on(Corpus.for_recipe(detector.recipe), detector.recipe, Callbacks(), reusable=reusable)
    assert (taken.record.tokens, taken.record.code_version) == (0, f"{code_version()}, 0")
