import pytest

from bertoxic.core.writing import written_whole


def write_folder(draft):
    draft.mkdir()
    (draft / "a").write_text("new")


@pytest.mark.parametrize("write", [write_folder, lambda draft: draft.write_text("new")])
def test_an_interrupted_write_leaves_nothing(write, tmp_path):
    with pytest.raises(KeyboardInterrupt), written_whole(tmp_path / "out") as draft:
        write(draft)
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == []


def test_a_file_is_replaced_and_an_empty_folder_is_filled(tmp_path):
    file, folder = tmp_path / "file", tmp_path / "folder"
    file.write_text("old")
    folder.mkdir()
    before = folder.stat().st_ino
    with written_whole(file) as first, written_whole(folder) as second:
        first.write_text("new")
        write_folder(second)
        assert file.read_text() == "old"
    assert (file.read_text(), (folder / "a").read_text(), folder.stat().st_ino) == ("new", "new", before)
    assert sorted(tmp_path.iterdir()) == [file, folder]
