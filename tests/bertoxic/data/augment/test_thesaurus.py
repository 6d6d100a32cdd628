"""A damaged WordNet is one clear error."""

import zipfile

import pytest

from bertoxic.core.errors import MissingResourceError
from bertoxic.data.augment.thesaurus import build_thesaurus, find_wordnet


@pytest.fixture
def archive(home, tmp_path, monkeypatch):
    monkeypatch.setattr("nltk.data.path", [str(tmp_path)])
    monkeypatch.setenv("WNSEARCHDIR", str(tmp_path))
    (tmp_path / "corpora").mkdir()
    with zipfile.ZipFile(tmp_path / "corpora" / "wordnet.zip", "w") as file:
        file.writestr("wordnet/", "")
        file.writestr("wordnet/index.adj", "a line of the index\n")
    return tmp_path / "corpora" / "wordnet.zip"


@pytest.mark.parametrize(
    "damage",
    [lambda whole: b"", lambda whole: whole[:99], lambda whole: whole.replace(b"a line", b"a lion")],
    ids=["empty", "cut off", "changed"],
)
def test_a_damaged_zip_says_how_to_fetch_it_again(archive, damage):
    archive.write_bytes(damage(archive.read_bytes()))
    with pytest.raises(MissingResourceError, match=r"^[^\n]*wordnet\.zip.* is damaged.*--force wordnet.*$"):
        build_thesaurus(["idiot"])


def test_the_systems_wordnet_stands_in_for_a_zip_that_was_cut_off(archive, tmp_path):
    archive.write_bytes(archive.read_bytes()[:99])
    (tmp_path / "data.noun").touch()
    assert find_wordnet() == tmp_path
