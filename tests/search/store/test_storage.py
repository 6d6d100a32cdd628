"""Files change whole or not at all."""

import signal
import threading
from types import SimpleNamespace

import pytest

from bertoxic.core.errors import BertoxicError
from search.store import storage
from search.store.search import Search
from search.store.storage import Storage
from search.store.weights import StoredCheckpoints
from tests.commands import bertoxic_in_process
from tests.search.execution.waiting import wait_for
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


@pytest.mark.parametrize(("content", "message"), [(b"{", "is damaged"), (b'{"format": 99}', "format")])
def test_a_search_that_cannot_be_read_names_the_file(tmp_path, content, message):
    search = stored_search(tmp_path)
    (search.folder / "search.json").write(content)
    with pytest.raises(BertoxicError, match=rf"search\.json.*{message}"):
        Search.read(search.folder)


def test_what_killed_writers_left_is_discarded(tmp_path):
    (Storage(str(tmp_path)) / "models" / "weights").write(b"whole")
    (tmp_path / "models" / "weights.0123abcd.draft").write_bytes(b"half")
    Storage(str(tmp_path)).discard_drafts()
    assert [path.name for path in (tmp_path / "models").iterdir()] == ["weights"]


@pytest.mark.system
def test_an_object_on_s3_is_whole_wherever_its_writer_is_interrupted(team, monkeypatch):
    for name, value in team.env.items():
        if name.startswith("AWS_"):
            monkeypatch.setenv(name, value)
    storage._file_system.cache_clear()
    file = Storage(team.storage) / "interrupted" / "state"
    file.write(b"old")
    with pytest.raises(KeyboardInterrupt), file.writer() as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    assert file.read() == b"old"
    for content in (b"", bytes(12 * 2**20)):
        with file.writer() as stream:
            stream.write(content)
        assert file.read() == content

    # The signal comes when the object is open, and nothing has been written to it.
    system, path = file._locate()

    def open_output_stream(*arguments, **options):
        stream = system.open_output_stream(*arguments, **options)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return stream

    interrupting = SimpleNamespace(type_name="s3", open_output_stream=open_output_stream)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Storage, "_locate", lambda self: (interrupting, path))
        file.write(b"new")
    assert wait_for(lambda: len(content := file.read()) < 99 and [content], "the upload") == [b"new"]


@pytest.mark.parametrize(
    ("command", "uri"),
    [
        (["search", "quick"], "s3://KEY:hush@bucket/a"),
        (["submit", "quick"], "s3://KEY:hush/+@bucket"),
        (["resume", "a"], "s3://bucket?endpoint_override=a:hush@host"),
    ],
)
def test_a_login_is_refused_and_not_shown(uri, command):
    for arguments, env in [(["--storage", uri], {}), ([], {"BERTOXIC_STORAGE": uri})]:
        said = bertoxic_in_process(*command, *arguments, env=env, expect=2).stderr
        assert "AWS_SECRET_ACCESS_KEY" in said and "hush" not in said


@pytest.mark.parametrize("uri", ["s3://bucket/ada@team", "s3://bucket/a?endpoint_override=host:8333"])
def test_an_address_without_a_login_is_taken(uri):
    assert Storage.root(uri).uri == uri
