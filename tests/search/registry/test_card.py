from dataclasses import replace

import pytest

from bertoxic import Detector
from bertoxic.export.serving import Form
from search.registry.version.card import make_card
from search.registry.version.headline import MAX_CARD_LENGTH, with_headline
from search.registry.version.served import Staged


@pytest.fixture
def card(detector_folder, splits):
    def make(keys=(), holdout=None, **record):
        detector = Detector.load(detector_folder)
        detector = replace(detector, recipe=detector.recipe.replace(keys))
        staged = Staged(detector_folder, Form(detector), replace(detector.record, **record), True)
        some = {"holdout": splits.holdout[:holdout], "harmless_report": ["You idiot."] + ["Thanks!"] * 9}
        return make_card(staged, replace(splits, **some)).text

    return make


@pytest.mark.parametrize("holdout", [1, 2])
def test_too_few_posts_get_no_interval(card, holdout):
    [line] = [line for line in card(holdout=holdout).splitlines() if line.startswith("- Holdout")]
    assert "too few for an interval" in line and "95%" not in line


@pytest.mark.parametrize(("bound", "side"), [(0.06, "over"), (0.1, "within")])
def test_the_one_false_alarm_figure_is_what_the_bound_is_compared_with(card, bound, side):
    text = card({"decoder.max_false_alarms": bound})
    assert "False alarms: 10.0% of 10 model-written" in text
    assert f"That is {side} its bound of {bound:.1%}" in text


def test_a_model_of_another_language_has_no_audit_and_is_told_of_english_posts(card):
    text = card(english=False)
    assert "Audit" not in text and "Those harmless posts are English" in text
    text = card(english=False, harmless_source="/posts/<b>*mine*.txt")
    assert "are English" not in text and "harmless posts from &#60;b&#62;&#42;mine" in text


def test_a_long_card_loses_only_the_end_of_its_recipe():
    text = with_headline("0.500", "### Recipe\n" + "    key: value\n" * 1000)
    assert len(text) < MAX_CARD_LENGTH - 500
    assert text.endswith("key: value\n    # The model's parameters have the rest.")
