"""What an earlier version stored opens whole. The files in `stored/` are never rewritten: add a folder.

They come from a real search on the bundled sample, without its weights, and cut to three posts of each kind.
"""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from bertoxic import Detector, Recipe, train
from search.store.search import Search
from search.store.storage import Storage

FOLDERS = sorted((Path(__file__).parent / "stored").iterdir())
RENAMED = {"merit": "objective", "lessons": "teacher"}
WINNERS_SCORES = {"holdout_f1": "f1s", "false_alarms": "false_alarms"}
pytestmark = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)


def leaves(value, path=()):
    if isinstance(value, dict | list | tuple):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {place: leaf for key, item in items for place, leaf in leaves(item, (*path, key)).items()}
    return {path: value}


def assert_holds(opened, file):
    """Later versions may add values, but lose none, and change only what has a new name."""
    stored, found = leaves(json.loads(file.read_text())), leaves(opened)
    del stored["format",]
    stored = {tuple(RENAMED.get(name, name) for name in place): value for place, value in stored.items()}
    for place in [place for place in stored if place[0] == "winner"]:
        if place[1] in WINNERS_SCORES:
            stored["winner", "scores", WINNERS_SCORES[place[1]], *place[2:]] = stored.pop(place)
    if ("kind",) in stored:
        stored["purpose",] = stored.pop(("kind",))
    if ("verdict", "reason") in stored:  # Its wording became false once the champion was replaced.
        stored["verdict", "reason"] = "Version 1 was promoted, as there was no champion."
    assert {place: found.get(place, "missing") for place in stored} == stored


def plain(value):
    return TypeAdapter(type(value)).dump_python(value, by_alias=True)


def test_a_stored_search_opens_whole(folder):
    search = Search.read(Storage(str(folder)))
    assert_holds(plain(search.record), folder / "search.json")
    assert_holds(plain(search.inputs), folder / "inputs.json")
    for file in (folder / "runs").iterdir():
        assert_holds(plain(search.runs[file.stem]), file)
    assert search.space.axes.keys() == {"model.ensemble", "train.learning_rate"}
    assert search.leaderboard()[0].id == search.record.winner.trial


def test_a_stored_manifest_opens_whole(folder, tiny_keys, tmp_path):
    weights = Recipe.from_keys(tiny_keys | {"model.ensemble": "late_fusion", "train.epochs": 0.1})
    train(weights).save(tmp_path / "model")
    shutil.copy(folder / "detector.json", tmp_path / "model")
    detector = Detector.load(tmp_path / "model")
    opened = {
        "recipe": detector.recipe.to_keys(),
        "decoder": asdict(detector.decoder),
        "record": asdict(detector.record),
    }
    assert_holds(opened, folder / "detector.json")
