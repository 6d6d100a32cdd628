import pytest

from bertoxic import Post, Span
from bertoxic.core.data_settings import DataSettings
from bertoxic.data.checks import Summary, summarise, warnings
from bertoxic.data.splits import load_splits


def many(text, *spans):
    return [Post(f"{text} {number}", spans) for number in range(100)]


def test_summary():
    posts = [Post("a fool", (Span(2, 6),)), Post("a fool", (Span(2, 5),)), Post(" "), Post("Thanks a lot")]
    assert summarise(posts) == Summary(
        posts=4,
        spans=2,
        shortest=1,
        median_length=6,
        longest=12,
        blank=1,
        without_spans=2,
        duplicates=1,
        conflicting_duplicates=1,
        spans_cutting_words=1,
    )


def test_sound_posts_get_no_warning():
    assert (
        warnings({"train": many("a fool", Span(2, 6)), "dev": many("你是笨蛋啊", Span(2, 4)), "none": []})
        == []
    )


@pytest.mark.parametrize(
    ("posts", "warning"),
    [
        (many("a fool", Span(2, 5)), "100 of 100 spans cut a word, such as 'foo'"),
        (many("Hello"), "100 of 100 posts have no span"),
        (many("a fool", Span(2, 6)) * 2, "100 of 200 posts repeat"),
        (many("a fool", Span(2, 6))[:3], "too few posts"),
        ([*many("a fool", Span(2, 6)), Post("Hi\r\na fool", (Span(5, 9),))], "CRLF"),
    ],
)
def test_warnings(posts, warning):
    [line] = warnings({"train": posts})
    assert line.startswith("train: ")
    assert warning in line


def test_overlap_is_warned_of():
    posts = many("a fool", Span(2, 6))
    [line] = warnings({"train": posts, "dev": posts[:60]})
    assert "train and dev share 60" in line


def test_semeval_gets_no_warning(real_data):
    splits = load_splits(DataSettings(drop_dev_from_train=False))
    assert warnings({"train": splits.train, "dev": splits.dev, "holdout": splits.holdout}) == []
