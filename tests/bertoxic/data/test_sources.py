import json
import pickle
import subprocess
import sys

import pytest

from bertoxic import BertoxicError, Post, Span
from bertoxic.data.files.harmless_files import harmless_texts
from bertoxic.data.files.layout import Layout
from bertoxic.data.sources import everyday_comments, load_posts, read_source
from bertoxic.recipe.config import parse_assignments
from bertoxic.recipe.data_settings import DataSettings
from bertoxic.recipe.schema import Recipe
from bertoxic.upgrades import upgraded
from search.space.space import Space


def load_harmless(source, data):
    return harmless_texts(source, Layout.of(data, source))


def test_semeval_loads_as_released(real_data):
    train, dev = (load_posts(f"semeval:{split}", DataSettings()) for split in ("train", "dev"))
    assert (len(train), len(dev)) == (7939, 690)
    assert sum(not post.spans for post in train) == 485
    assert sum("\n" in post.text for post in train) == 1778
    assert dev[0].spans == (Span(15, 20), Span(27, 32))


def test_settings_describe_the_users_files_and_not_the_built_in_ones(tmp_path):
    path = tmp_path / "mine.csv"
    path.write_bytes('Beitrag;Stellen\n"Blöder Kerl";[[0, 6]]\n'.encode("cp1252"))
    data = DataSettings(text_column="Beitrag", spans_column="Stellen", encoding="cp1252")
    assert load_posts(str(path), data) == [Post("Blöder Kerl", (Span(0, 6),))]
    assert load_harmless(str(path), data) == ["Blöder Kerl"]
    assert load_posts("sample:dev", data) == load_posts("sample:dev", DataSettings())


def test_an_unknown_source_lists_the_known_ones():
    with pytest.raises(BertoxicError, match="semeval:dev"):
        load_posts("semeval:trial", DataSettings())


def test_blank_lines_do_not_count_as_harmless_posts(tmp_path):
    path = tmp_path / "harmless.txt"
    path.write_text("Hello\n\n  \nThanks\n")
    assert load_harmless(str(path), DataSettings()) == ["Hello", "Thanks"]
    assert len(everyday_comments()) >= 200


def test_loading_posts_imports_no_heavy_library():
    code = (
        "import sys, bertoxic.data.splits as splits;"
        "splits.load_splits(splits.DataSettings(train='sample:train'));"
        "print(sorted({'pandas', 'pyarrow', 'pooch', 'torch'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.fixture
def two_files(tmp_path):
    (tmp_path / "a.csv").write_text('body,spans\nYou fool,"[[4, 8]]"\n')
    (tmp_path / "b.dat").write_text("tweet;class\nYou clown;OFF\nHello;NOT\n")
    return "[a.csv, {path: b.dat, format: csv, text_column: tweet, toxic: OFF}]"


def test_each_source_has_its_own_layout_in_a_recipe_a_space_and_an_override(tmp_path, monkeypatch, two_files):
    data = f"data:\n  text_column: body\n  train: {two_files}\n  harmless: {two_files[8:-1]}\n"
    (tmp_path / "recipe.yaml").write_text(data)
    (tmp_path / "space.yaml").write_text(data + "space: {train.epochs: 1}")
    recipes = [Recipe.load(tmp_path / "recipe.yaml"), Space.load(tmp_path / "space.yaml").base]
    monkeypatch.chdir(tmp_path)
    stated = [f"data.train={two_files}", f"data.harmless={two_files[8:-1]}", "data.text_column=body"]
    recipes.append(Space.load({"space": {}}, parse_assignments(stated)).base)
    monkeypatch.chdir("/")
    recipes += [
        Recipe.from_keys(json.loads(json.dumps(recipes[0].to_keys()))),
        pickle.loads(pickle.dumps(recipes[0])),
    ]
    for data in (recipe.data for recipe in recipes):
        first, second = (read_source(source, data) for source in data.train_sources)
        assert first.posts == [Post("You fool", (Span(4, 8),))]
        assert second.post_labels == [("You clown", 1), ("Hello", 0)]
        assert load_harmless(data.harmless_source(str(tmp_path / "b.dat")), data) == ["Hello"]


def test_off_is_the_name_of_a_class():
    for given, toxic in [("OFF", ["OFF"]), ("[0, yes]", ["0", "yes"]), ("null", [])]:
        space = Space.load({"space": {}}, parse_assignments([f"data.toxic={given}"]))
        assert space.base.to_keys()["data.toxic"] == toxic


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ({"path": "a.csv", "text_colum": "x"}, "Did you mean 'text_column'"),
        ({"path": "a.csv", "holdout": 0}, "unknown key 'holdout'"),
        ({"path": "a.csv", "format": "doc"}, "its format is one of csv"),
        ({"path": "semeval:train", "sheet": "x"}, "only a file has a layout"),
        ([{"text_column": "x"}], "path: FILE"),
    ],
)
def test_a_fault_in_a_sources_layout(source, cause):
    with pytest.raises(BertoxicError, match=f"data.train.*{cause}"):
        Space.load({"space": {}, "data": {"train": source}})


def test_only_another_sheet_of_the_test_file_may_train():
    data = DataSettings(
        train=[{"path": "a.ods", "sheet": "train"}, {"path": "a.ods", "sheet": "test", "toxic": "T"}],
        test={"path": "a.ods", "sheet": "test"},
    )
    assert list(map(data.is_test_source, data.train_sources)) == [False, True]


def test_the_reader_version_that_a_release_stored_is_dropped():
    def keys(**more):
        file = {"path": "a.jsonl", **more} if more else "a.jsonl"
        return {"data.train": [file, "sample:train"], "data.dev": {"path": "b.ods", "sheet": "dev", **more}}

    old = keys(reader_version=1)
    run = {"format": 2, "id": "trial-001", "kind": "trial", "recipe": old}
    search = upgraded("search", {"format": 2, "space": {"space": old}, "earlier": [run]}, "search.json")
    stored = [
        upgraded("detector", {"format": 2, "recipe": old, "decoder": {}}, "detector.json")["recipe"],
        upgraded("recipe", old, "recipe.yaml"),
        upgraded("space", {"space": old}, "space.yaml")["space"],
        upgraded("run", run, "run.json")["recipe"],
        search["earlier"][0]["recipe"],
        search["space"]["space"],
    ]
    assert stored == [keys()] * len(stored)
