import pytest

from bertoxic import Post, Span
from bertoxic.data.checks import examples, summarise, warnings
from bertoxic.data.splits import load_splits
from bertoxic.recipe.data_settings import DataSettings


def many(text, *spans):
    return [Post(f"{text} {number}", spans) for number in range(100)]


def test_summary():
    posts = [Post("a fool", (Span(2, 6),)), Post("a fool", (Span(2, 5),)), Post(" "), Post("Thanks a lot")]
    assert summarise(posts) == {
        "posts": 4,
        "spans": 2,
        "shortest": 1,
        "median_length": 6,
        "longest": 12,
        "blank": 1,
        "without_spans": 2,
        "duplicates": 1,
        "conflicting_duplicates": 1,
        "spans_cutting_words": 1,
    }


def test_sound_posts_get_no_warning():
    assert (
        warnings(
            {
                "train": many("a fool", Span(2, 6)),
                "dev": many("你是笨蛋啊", Span(2, 4)),
                "stem": many("aptalsin", Span(0, 5)),
            }
        )
        == []
    )


@pytest.mark.parametrize(
    ("posts", "warning"),
    [
        (many("a fool", Span(3, 7)), "100 of 100 spans seem shifted, such as 'ool '"),
        (many("Hello"), "100 of 100 posts have no span"),
        (many("a fool", Span(2, 6)) * 2, "100 of 200 posts repeat"),
        (many("a fool", Span(2, 6))[:3], "too few posts"),
    ],
)
def test_warnings(posts, warning):
    [line] = warnings({"train": posts})
    assert line.startswith("train: ")
    assert warning in line


@pytest.mark.parametrize("text", ["มึงมันโง่มาก", "お前はバカだよね", "你是个SB啊啊啊啊", "人々々々々々々々"])
def test_a_script_without_spaces_has_no_cut_words(text):
    assert summarise([Post(text, (Span(3, 5),)), Post(text, (Span(6, 7),))])["spans_cutting_words"] == 0


def test_examples_start_with_the_spans_that_a_shift_would_hit():
    posts = [*many("a fool", Span(2, 6)), Post("😂 you\nclown", (Span(6, 11),))]
    assert examples(posts) == ["😂 you [[clown]]", *(f"a [[fool]] {number}" for number in (0, 20, 40, 60))]


def test_overlap_is_warned_of():
    posts = many("a fool", Span(2, 6))
    [line] = warnings({"train": posts, "dev": posts[:60]})
    assert "train and dev share 60" in line


def test_semeval_gets_no_warning(real_data):
    splits = load_splits(DataSettings(drop_dev_from_train=False))
    assert warnings({"train": splits.train, "dev": splits.dev, "holdout": splits.holdout}) == []
