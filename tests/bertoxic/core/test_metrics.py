import pytest
from hypothesis import given
from hypothesis import strategies as st

from bertoxic import BertoxicError, Post, Span, score
from bertoxic.core.spans import merge_spans, spans_from_offsets

TEXT = "x" * 40
OFFSETS = st.sets(st.integers(0, 39))


def post(*pairs):
    return Post(TEXT, tuple(Span(*pair) for pair in pairs))


@pytest.mark.parametrize(
    ("predicted", "gold", "expected"),
    [
        (post(), post(), (1, 1, 1)),
        (post((0, 3)), post(), (0, 0, 0)),
        (post(), post((0, 3)), (0, 0, 0)),
        (post((0, 2)), post((0, 8)), (0.4, 1, 0.25)),
        (post((0, 4), (2, 6)), post((4, 8)), (0.4, 1 / 3, 0.5)),
    ],
)
def test_one_post(predicted, gold, expected):
    scores = score([predicted], [gold])
    assert (scores.f1, scores.precision, scores.recall) == pytest.approx(expected)


def test_posts_count_equally_whatever_their_length():
    assert score([post((0, 40)), post()], [post((0, 40)), post((0, 1))]).f1 == 0.5


def test_counts_must_match():
    with pytest.raises(BertoxicError, match="1 predictions against 2"):
        score([post()], [post(), post()])


@given(OFFSETS, OFFSETS)
def test_swapping_sides_swaps_precision_and_recall(first, second):
    one, other = Post(TEXT, spans_from_offsets(first)), Post(TEXT, spans_from_offsets(second))
    assert one.offsets() == first
    there, back = score([one], [other]), score([other], [one])
    assert (there.f1, there.precision) == (back.f1, back.recall)


@given(st.lists(st.integers(0, 39)))
def test_offsets_in_any_order_and_with_repeats_give_the_merged_spans(offsets):
    assert spans_from_offsets(offsets) == merge_spans(Span(offset, offset + 1) for offset in offsets)
