"""`bertoxic try`, with a test client in place of its server. tests/search/report has it in a browser."""

import html
import json
import re
import shutil
import socket
from types import SimpleNamespace

import pytest
from starlette.testclient import TestClient

from bertoxic import Detector
from search.cli.commands.trying import _named
from search.ui.try_page import MAX_CHARACTERS
from tests.commands import bertoxic_in_process

TOXIC = "😀 What an <q>idiot</q> you are, you stupid fool."
POSTS = ["Thanks, that helped.", *(f"{TOXIC} {number}" for number in range(101))]


@pytest.fixture(scope="module")
def client(detector_folder, tmp_path_factory):
    """Of the tiny detector beside a copy that marks nothing."""
    folder, apps = tmp_path_factory.mktemp("try"), []
    manifest = shutil.copytree(detector_folder, folder / "mute") / "detector.json"
    stored = json.loads(manifest.read_text())
    stored["decoder"] |= {"threshold": 1, "floor": 1}
    manifest.write_text(json.dumps(stored))
    (folder / "posts.jsonl").write_text("\n".join(json.dumps({"text": post}) for post in POSTS))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("search.ui.loopback.listen", lambda port: socket.socket())
        patch.setattr("search.ui.loopback.serve", lambda app, listener: apps.append(app))
        models = ["--model", detector_folder, "--model", folder / "mute"]
        done = bertoxic_in_process("try", *models, "--input", folder / "posts.jsonl")
    assert "http://127.0.0.1:5050/" in done.stdout
    return TestClient(apps[0], "http://127.0.0.1:5050")


def ask(client, text=TOXIC, thresholds=(None, None), **options):
    return client.post("/marks", json={"text": text, "thresholds": thresholds}, **options)


def marked(part):
    return "".join(html.unescape("".join(re.findall("<mark>(.*?)</mark>", part))).split())


@pytest.mark.parametrize("threshold", [None, 0.01])
def test_the_marks_and_probabilities_are_the_detectors(client, detector_folder, threshold):
    detector = Detector.load(detector_folder)
    [post], [words] = detector.predict([TOXIC], threshold), detector.words([TOXIC])
    own, mute = ask(client, thresholds=[threshold, None]).json()
    assert marked(own) == "".join("".join(TOXIC[span.start : span.end] for span in post.spans).split()) != ""
    assert re.findall(r">([\d.]+)</small>", own) == [f"{word.score:.2f}" for word in words.spans]
    assert marked(mute) == ""
    assert "&lt;" in own and "<q>idiot" not in own


def test_every_post_on_which_the_models_differ_is_listed(client, detector_folder):
    differing = [post.text for post in Detector.load(detector_folder).predict(POSTS) if post.spans]
    pages = [client.get("/", params={"page": number}).text for number in (1, 2)]
    assert f"They differ on {len(differing)} of the 102 posts in posts.jsonl" in pages[0]
    assert ["More posts" in page for page in pages] == [True, False]
    quotes = re.findall(r'<blockquote dir="auto">(.*?)</blockquote>', "".join(pages))
    assert [html.unescape(quote) for quote in quotes[1::2]] == differing


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "elsewhere.example:5050"},
        {"origin": "http://elsewhere.example"},
        {"origin": "http://127.0.0.1:8888"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site", "sec-fetch-dest": "iframe"},
    ],
)
def test_other_sites_pages_are_refused(client, headers):
    assert ask(client, headers=headers).status_code == client.get("/", headers=headers).status_code == 403


def test_a_link_from_elsewhere_opens_the_page(client):
    assert client.get("/", headers={"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}).is_success


def test_bad_input_is_refused_with_its_cause(client):
    assert ask(client, "a" * MAX_CHARACTERS).is_success and ask(client, "").is_success
    for length in (MAX_CHARACTERS + 1, 100 * MAX_CHARACTERS):
        answer = ask(client, "a" * length)
        assert answer.status_code == 413 and "20,000 characters" in answer.text
    for wrong in ({"text": 1}, {"thresholds": [0, None]}, {"thresholds": [None]}):
        assert ask(client, **wrong).status_code == 400


@pytest.mark.parametrize(
    ("models", "aliases", "shown"),
    [
        (["m"], ["champion", "challenger"], ["1 champion", "2 challenger"]),
        (["m"], ["champion"], ["1 champion"]),
        (["m", "models:/m/2"], ["champion", "challenger"], ["1 champion", "2"]),
    ],
)
def test_a_name_alone_shows_its_champion_and_its_challenger(monkeypatch, models, aliases, shown):
    monkeypatch.setattr("search.registry.versions", lambda name: [SimpleNamespace(aliases=aliases)])
    monkeypatch.setattr(
        "search.registry.serving.loading.pinned",
        lambda model: f"models:/m/{2 if model.endswith(('challenger', '2')) else 1}",
    )
    assert [" ".join([name[-1], *remark.split()[1:2]]) for name, remark in _named(models)] == shown
