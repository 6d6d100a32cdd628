from dataclasses import replace

import pytest

from bertoxic import Detector
from search.registry.version.card import make_card
from search.registry.version.headline import MAX_CARD_LENGTH, with_headline


@pytest.fixture
def card(detector_folder, splits):
    def make(holdout_f1=None, false_alarms=0.0, keys=(), **record):
        detector = Detector.load(detector_folder)
        detector = replace(
            detector, recipe=detector.recipe.replace(keys), record=replace(detector.record, **record)
        )
        some = splits if holdout_f1 is None else replace(splits, holdout=splits.holdout[: len(holdout_f1)])
        return make_card(detector, detector_folder, some, holdout_f1, false_alarms).text

    return make


@pytest.mark.parametrize("holdout_f1", [[0.0], [0.0, 0.0], [0.0, 1.0], [1.0] * 30])
def test_too_few_posts_get_no_interval(card, holdout_f1):
    [line] = [line for line in card(holdout_f1).splitlines() if line.startswith("- Holdout")]
    assert "too few posts for an interval" in line and "95%" not in line


@pytest.mark.parametrize(("false_alarms", "side"), [(0.082, "over"), (0.05, "within")])
def test_the_one_false_alarm_figure_is_what_the_bound_is_compared_with(card, false_alarms, side):
    text = card(None, false_alarms, {"decoder.max_false_alarms": 0.06})
    assert f"False alarms: {false_alarms:.1%} of 220 model-written" in text
    assert f"That is {side} its bound of 6.0%" in text


def test_a_model_of_another_language_has_no_audit_and_is_told_of_english_posts(card):
    text = card(english=False)
    assert "Audit" not in text and "Those harmless posts are English" in text
    text = card(english=False, harmless_source="/posts/<b>*mine*.txt")
    assert "are English" not in text and "harmless posts from &#60;b&#62;&#42;mine" in text


def test_a_long_card_loses_only_the_end_of_its_recipe():
    text = with_headline("0.500", "### Recipe\n" + "    key: value\n" * 1000)
    assert len(text) < MAX_CARD_LENGTH - 500
    assert text.endswith("key: value\n    # The model's parameters have the rest.")
