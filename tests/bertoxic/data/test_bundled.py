import json
import re
from collections import Counter
from difflib import SequenceMatcher
from importlib.resources import files
from itertools import combinations

import pytest

SAMPLES = ["sample_train.jsonl", "sample_dev.jsonl"]
FILES = [*SAMPLES, "everyday.txt", "lookalikes.txt"]


def lines(name):
    return (files("bertoxic.data") / "bundled" / name).read_text(encoding="utf-8").splitlines()


def posts(name):
    return [json.loads(line) for line in lines(name)]


def texts(name):
    """Case and spacing are dropped, so that they cannot hide a repeat."""
    written = [post["text"] for post in posts(name)] if name in SAMPLES else lines(name)
    return [" ".join(text.casefold().split()) for text in written]


@pytest.mark.parametrize("name", SAMPLES)
def test_spans_lie_in_order_inside_their_text_on_word_boundaries(name):
    for post in posts(name):
        words = list(re.finditer(r"\w+", post["text"]))
        previous_end = 0
        for start, end in post["spans"]:
            assert previous_end <= start < end, post
            assert start in {word.start() for word in words}, post
            assert end in {word.end() for word in words}, post
            previous_end = end


@pytest.mark.parametrize("name", SAMPLES)
def test_sample_has_posts_with_and_without_spans(name):
    assert {bool(post["spans"]) for post in posts(name)} == {True, False}


@pytest.mark.parametrize("name", FILES)
def test_no_text_is_blank_or_repeated(name):
    counts = Counter(texts(name))
    assert counts
    assert "" not in counts
    assert [text for text, count in counts.items() if count > 1] == []


@pytest.mark.parametrize(("first", "second"), list(combinations(FILES, 2)))
def test_files_share_no_text(first, second):
    assert set(texts(first)) & set(texts(second)) == set()


def test_no_lookalike_is_a_near_copy_of_a_comment_that_false_alarms_are_counted_on():
    lookalikes, everyday = (
        [re.findall(r"\w+", text) for text in texts(name)] for name in ("lookalikes.txt", "everyday.txt")
    )
    pairs = ((ours, theirs) for ours in lookalikes for theirs in everyday if set(ours) & set(theirs))
    assert [ours for ours, theirs in pairs if SequenceMatcher(None, ours, theirs).ratio() >= 0.5] == []
