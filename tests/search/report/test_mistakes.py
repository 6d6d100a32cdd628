import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bertoxic.core.spans import Post, Span, spans_from_offsets
from search.evaluation.curves import Confusion, Curve
from search.evaluation.mistakes import Mistake, worst_posts


@given(st.text(min_size=1), st.data())
def test_the_pieces_are_the_text_with_each_character_rightly_marked(text, data):
    gold, predicted = (data.draw(st.sets(st.integers(0, len(text) - 1))) for _ in range(2))
    pieces = Mistake(
        Post(text, spans_from_offsets(gold)), spans_from_offsets(predicted), 0, "partial"
    ).pieces()
    marks = [mark for piece, mark in pieces for _ in piece]
    assert "".join(piece for piece, _ in pieces) == text
    assert {at for at, mark in enumerate(marks) if mark in {"gold", "both"}} == gold
    assert {at for at, mark in enumerate(marks) if mark in {"predicted", "both"}} == predicted


def test_a_common_kind_of_mistake_does_not_crowd_out_the_others():
    clean, toxic = Post("ab"), Post("ab", (Span(0, 1),))
    worst = worst_posts([clean] * 30 + [toxic, toxic], [toxic] * 30 + [clean, toxic])
    assert [mistake.outcome for mistake in worst] == ["missed", "false_alarm"] + ["missed"] * 10


def test_token_scores_on_a_worked_example():
    probabilities, toxic = np.float32([0.5, 0.9, 0.1, 0.5, 0.2]), np.array([1, 1, 0, 0, 1], bool)
    curve = Curve.of(probabilities, toxic)
    assert (curve.thresholds, curve.precision) == ([0.9, 0.5, 0.2], [1, 0.6667, 0.75])
    assert curve.recall == [0.3333, 0.6667, 1]
    assert curve.average_precision == pytest.approx((1 + 2 / 3 + 3 / 4) / 3)
    assert Confusion.of(probabilities > 0.6, toxic) == Confusion(1, 2, 0, 2)


def test_token_scores_without_a_toxic_token():
    nothing = np.zeros(3, bool)
    assert Curve.of(np.float32([0.1, 0.2, 0.3]), nothing) is None
    assert Confusion.of(nothing, nothing).precision is Confusion.of(nothing, nothing).recall is None
