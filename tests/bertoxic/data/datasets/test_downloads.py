import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from bertoxic.core.errors import MissingResourceError
from bertoxic.data.datasets import downloads
from bertoxic.data.datasets.downloads import data_file
from bertoxic.data.sources import load_posts
from bertoxic.recipe.data_settings import DataSettings

NAME = "semeval/tsd_trial.csv"
CONTENT = b'spans,text\n"[0, 1, 2, 3]",fool\n'
CHECKSUM = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A loopback server, to which every download points."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            self.send_response(server.status)
            self.end_headers()
            self.wfile.write(server.content)

        def log_message(self, *_):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.requests, server.status, server.content = [], 200, CONTENT
    for folder in downloads.FOLDERS:
        monkeypatch.setitem(downloads.FOLDERS, folder, f"http://127.0.0.1:{server.server_port}/{folder}")
    for name in downloads.DOWNLOADS:
        monkeypatch.setitem(downloads.DOWNLOADS, name, CHECKSUM)
    monkeypatch.setenv("BERTOXIC_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("BERTOXIC_OFFLINE")
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_a_split_is_downloaded_once_and_alone(server):
    for _ in range(2):
        assert [post.text for post in load_posts("semeval:dev", DataSettings())] == ["fool"]
    assert server.requests == [f"/{NAME}"]


def test_a_file_in_place_is_taken_as_it_is(server, tmp_path):
    path = tmp_path / "data" / NAME
    path.parent.mkdir(parents=True)
    path.write_text("mine")
    assert data_file(NAME).read_text() == "mine"
    assert server.requests == []


def test_fetch_gets_every_file(server, capsys):
    from search.cli.commands.data import fetch

    fetch()
    assert server.requests == [f"/{name}" for name in downloads.DOWNLOADS]
    assert len(capsys.readouterr().out.splitlines()) == len(downloads.DOWNLOADS)


def test_offline_asks_no_server(server, monkeypatch):
    monkeypatch.setenv("BERTOXIC_OFFLINE", "1")
    with pytest.raises(MissingResourceError, match=r"tsd_trial.csv is missing.*BERTOXIC_OFFLINE.*data fetch"):
        data_file(NAME)
    assert server.requests == []


@pytest.mark.parametrize(("status", "cause"), [(200, "wrong checksum"), (404, "answered 404")])
def test_a_bad_download_leaves_nothing_behind(server, tmp_path, status, cause):
    server.status, server.content = status, b"something else"
    with pytest.raises(MissingResourceError, match=cause):
        data_file(NAME)
    assert list((tmp_path / "data" / "semeval").iterdir()) == []


def test_a_silent_server_is_given_up(server, monkeypatch):
    monkeypatch.setattr(downloads, "TIMEOUT_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setitem(downloads.FOLDERS, "semeval", f"http://127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(MissingResourceError, match="cannot be reached"):
            data_file(NAME)


def test_a_folder_that_cannot_be_made_is_named(server, tmp_path):
    (tmp_path / "data").write_text("a file in the way")
    with pytest.raises(MissingResourceError, match="cannot be written"):
        data_file(NAME)
