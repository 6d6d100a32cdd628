"""`bertoxic try`, with a test client in place of its server."""

import html
import json
import random
import re
import socket

import pytest
import regex
from starlette.testclient import TestClient

from bertoxic import Detector, Post, Span
from search.store.connection import connect_registry
from search.ui.lineup import resolve
from search.ui.try_page import MAX_CHARACTERS, _pieces
from tests.commands import bertoxic_in_process

TOXIC = "😀 What an <q>idiot</q> you are,\n\n  you stupid fool."
POSTS = ["Thanks, that helped.", *(f"{TOXIC} {number}" for number in range(101))]


@pytest.fixture
def tried(monkeypatch):
    def run(*arguments):
        apps = []
        monkeypatch.setattr("search.ui.loopback.listen", lambda port: socket.socket())
        monkeypatch.setattr("search.ui.loopback.serve", lambda app, listener: apps.append(app))
        assert "http://127.0.0.1:5050/" in bertoxic_in_process("try", *arguments).stdout
        return TestClient(apps[0], "http://127.0.0.1:5050")

    return run


@pytest.fixture
def client(tried, detector_folder):
    return tried("--model", detector_folder)


@pytest.fixture
def posts_file(tmp_path):
    (file := tmp_path / "posts.jsonl").write_text("\n".join(json.dumps({"text": post}) for post in POSTS))
    return file


def ask(client, text=TOXIC, thresholds=None, **options):
    return client.post("/marks", json={"text": text, "thresholds": thresholds or {}}, **options)


def text_of(pattern, part):
    return [html.unescape(re.sub("<.*?>", "", found)) for found in re.findall(pattern, part, re.DOTALL)]


@pytest.mark.parametrize("threshold", [None, 0.01])
def test_the_marks_and_probabilities_are_the_detectors(client, detector_folder, threshold):
    detector, name = Detector.load(detector_folder), str(detector_folder)
    [post], [words] = detector.predict([TOXIC], threshold), detector.words([TOXIC])
    shown = ask(client, thresholds=threshold and {name: threshold}).json()[name]
    marked = "".join(TOXIC[span.start : span.end] for span in post.spans)
    assert "".join(text_of("<mark>(.*?)</mark>", shown)) == marked != ""
    assert text_of('data-score="(.*?)"', shown) == [f"{word.score:.2f}" for word in words.spans]
    assert text_of('<div class="words">(.*)</div>', shown) == [TOXIC]
    assert "<q>" not in shown


@pytest.mark.parametrize("seed", range(20))
def test_pieces_hold_the_whole_text_and_cut_no_joined_character(seed):
    draw = random.Random(seed)
    text = "".join(draw.choices(["a", " ", "\r\n", "e\u0301", "👨\u200d👩\u200d👧", "🇮🇱", "👍🏽", "ש"], k=30))
    cuts = sorted(draw.sample(range(len(text) + 1), 12))
    words = tuple(Span(start, end, draw.random()) for start, end in zip(cuts[::2], cuts[1::2], strict=True))
    parts = [part for _, own in _pieces(Post(text, words[::2]), words) for part, _ in own]
    assert [cluster for part in parts for cluster in regex.findall(r"\X", part)] == regex.findall(r"\X", text)


def test_a_phrase_that_decided_is_named(tried, name):
    client = tried("--model", name, "--model", f"models:/{name}/3")
    plain, phrased = ask(client, "An IDIOT ate a banana.").json().values()
    assert "<bdi>" not in plain
    assert text_of('note allowed">.*?<bdi>(.*?)</bdi>', phrased) == ["IDIOT"]
    assert text_of('note denied">.*?<bdi>(.*?)</bdi>', phrased) == ["banana"]


def test_every_post_on_which_the_models_differ_is_listed(tried, name, detector_folder, posts_file):
    client = tried("--model", name, "--model", f"models:/{name}/2", "--input", posts_file)
    differing = [post.text for post in Detector.load(detector_folder).predict(POSTS) if post.spans]
    pages = [client.get("/", params={"page": number}).text for number in (1, 2, 3)]
    assert [text_of('href="(\\?.*?)"', page) for page in pages] == [["?page=2"], ["?page=1"], ["?page=1"]]
    assert text_of("<blockquote.*?>(.*?)</blockquote>", pages[0] + pages[1])[1::2] == differing


def test_one_model_cannot_be_compared_on_a_file(detector_folder, posts_file, monkeypatch):
    monkeypatch.setattr("search.ui.loopback.listen", lambda port: socket.socket())
    done = bertoxic_in_process("try", "--model", detector_folder, "--input", posts_file, expect=2)
    assert "--model" in done.stderr


def test_the_page_follows_the_aliases_and_outlasts_the_registry(tried, name):
    client, registry = tried("--model", name), connect_registry()

    def shown():
        names = text_of('data-name="(.*?)"', page := client.get("/").text)
        assert names == list(ask(client).json())
        return [int(each.rpartition("/")[2]) for each in names], 'class="stale"' in page

    assert shown() == ([1, 3], False)
    registry.set_registered_model_alias(name, "challenger", 2)
    assert shown() == ([1, 2, 3], False)
    registry.set_registered_model_alias(name, "champion", 3)
    assert shown() == ([3, 2], False)
    registry.delete_registered_model(name)
    assert shown() == ([3, 2], True)


def test_only_a_name_alone_brings_other_versions(name):
    connect_registry().set_registered_model_alias(name, "challenger", 2)
    first, second, third = (f"models:/{name}/{number}" for number in (1, 2, 3))
    assert resolve([name]) == {first: "champion", second: "challenger", third: "latest version"}
    assert resolve([name, third, first]) == {first: "champion", third: ""}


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
        assert answer.status_code == 413 and "20,000" in answer.text
    for wrong in ({"text": 1}, {"thresholds": {"any": 0}}, {"thresholds": [0.5]}):
        assert ask(client, **wrong).status_code == 400
