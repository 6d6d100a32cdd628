"""Files change whole or not at all."""

import pytest

from bertoxic.core.errors import BertoxicError
from search.store.search import Search
from search.store.storage import Storage
from search.store.weights import StoredCheckpoints
from tests.search.searches import stored_search


def test_a_file_that_is_half_written_is_seen_by_no_one(tmp_path):
    folder = Storage(str(tmp_path / "model"))
    (folder / "weights").write(b"old")
    with pytest.raises(KeyboardInterrupt), (folder / "weights").writer() as file:
        file.write(b"new")
        assert [path.read_bytes() for path in folder.download(tmp_path / "copy").iterdir()] == [b"old"]
        raise KeyboardInterrupt
    assert [path.read_bytes() for path in (tmp_path / "model").iterdir()] == [b"old"]


@pytest.mark.parametrize("share", [0, 0.5])
def test_a_damaged_checkpoint_counts_as_none(tmp_path, share):
    checkpoints = StoredCheckpoints(Storage(str(tmp_path)), "trial-001", 0)
    checkpoints.save("tagger", {"step": 1})
    assert checkpoints.load("tagger") == {"step": 1}
    file = tmp_path / "checkpoints" / "trial-001" / "tagger"
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    assert checkpoints.load("tagger") is None


@pytest.mark.parametrize(("content", "message"), [(b"{", "is damaged"), (b'{"format": 2}', "format")])
def test_a_search_that_cannot_be_read_names_the_file(tmp_path, content, message):
    search = stored_search(tmp_path)
    (search.folder / "search.json").write(content)
    with pytest.raises(BertoxicError, match=rf"search\.json.*{message}"):
        Search.read(search.folder)
