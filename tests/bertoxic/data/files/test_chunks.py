import threading

import pytest

from bertoxic import BertoxicError, Post
from bertoxic.data.files.chunks import CHUNK_POSTS, chunks, chunks_as_they_arrive
from bertoxic.data.files.readers import Comment
from bertoxic.text.decoding import Decoder
from bertoxic.text.predicting import CHUNK_CHARACTERS, predict_posts


@pytest.mark.parametrize("split", [chunks, chunks_as_they_arrive])
def test_chunks_are_bounded_and_in_order(split):
    comments = [Comment("a" * CHUNK_CHARACTERS), *(Comment("a", index) for index in range(CHUNK_POSTS + 5))]
    parts = list(split(comments))
    assert [comment for part in parts for comment in part] == comments
    assert len(parts[0]) == 1
    assert max(map(len, parts)) <= CHUNK_POSTS


def test_long_posts_are_predicted_one_at_a_time(monkeypatch):
    monkeypatch.setattr(Decoder, "posts", lambda _, texts, *__: list(map(Post, texts)))
    chunks_seen, texts = [], ["a" * CHUNK_CHARACTERS] * 3 + ["a", "b"]
    assert predict_posts(chunks_seen.append, Decoder("paper"), texts) == list(map(Post, texts))
    assert list(map(len, chunks_seen)) == [1, 1, 1, 2]


def test_a_pause_ends_a_chunk_and_a_fault_comes_after_the_comments_before_it():
    answered = threading.Event()

    def source():
        yield Comment("first")
        answered.wait(30)
        yield Comment("second")
        raise BertoxicError("bad row")

    parts = chunks_as_they_arrive(source())
    assert next(parts) == [Comment("first")]
    answered.set()
    assert next(parts) == [Comment("second")]
    with pytest.raises(BertoxicError, match="bad row"):
        next(parts)
