from dataclasses import replace

import pytest

from bertoxic import Detector
from bertoxic.data.splits import selection_posts
from bertoxic.export.serving import Form
from bertoxic.metrics.rates import Rate
from bertoxic.metrics.scorecard import KindRecall
from bertoxic.recipe.schema import Recipe, vote_of
from search.registry.version.card import MAX_CARD_LENGTH, write_card
from search.registry.version.measuring import measure
from search.registry.version.served import Staged
from search.registry.version.wording import describe_model


@pytest.fixture
def card(detector_folder, splits):
    def make(keys=(), holdout=None, **record):
        detector = Detector.load(detector_folder)
        detector = replace(detector, recipe=detector.recipe.replace(keys))
        staged = Staged(detector_folder, Form(detector), replace(detector.record, **record), True)
        some = {"holdout": splits.holdout[:holdout], "harmless_report": ["You idiot."] + ["Thanks!"] * 9}
        return write_card(staged, *measure(staged, replace(splits, **some), None))

    return make


@pytest.mark.parametrize("holdout", [1, 2])
def test_too_few_posts_get_no_interval(card, holdout):
    [line] = [line for line in card(holdout=holdout).splitlines() if line.startswith("- F1")]
    assert "too few for an interval" in line and " to 1.000" not in line


@pytest.mark.parametrize(("bound", "side"), [(0.06, "over"), (0.1, "within")])
def test_the_one_false_alarm_figure_is_what_the_bound_is_compared_with(card, bound, side):
    text = card({"decoder.max_false_alarms": bound})
    assert "10.0%" in text and f"{side} its bound of {bound:.1%}" in text


def test_a_model_of_another_language_has_no_audit_and_is_told_of_english_posts(card):
    text = card(english=False)
    assert "Audit" not in text and "are English" in text
    text = card(english=False, harmless_source="/posts/<b>*mine*.txt")
    assert "are English" not in text and "harmless posts from &#60;b&#62;&#42;mine" in text


def test_a_long_card_loses_only_the_end_of_its_recipe(card):
    text = card({"data.toxic": [f"class {number}" for number in range(1000)]})
    assert len(text) <= MAX_CARD_LENGTH and "class 1," in text.replace("\n", ",") and "class 999" not in text


@pytest.mark.parametrize("on_folds", [False, True])
def test_each_kind_has_its_share_caught(detector_folder, splits, on_folds):
    detector = Detector.load(detector_folder)
    if on_folds:
        splits = replace(splits, holdout=[])
        detector = replace(detector, recipe=detector.recipe.replace({"data.folds": 2}))
    posts = splits.holdout or selection_posts(splits, detector.recipe.data)
    toxic = [post.text for post in posts if post.spans]
    kinds = dict.fromkeys(toxic, ("insult",)) | dict.fromkeys(toxic[:4], ("insult", "threat"))
    # On the folds, it misses three of the four threats.
    f1s = tuple(float(post.text not in toxic[:3]) for post in posts) if on_folds else ()
    staged = Staged(detector_folder, Form(detector), replace(detector.record, folds_f1_per_post=f1s), True)
    card = measure(staged, replace(splits, kinds=kinds), None)[1]
    threats = 0.25 if on_folds else Rate.of(detector.predict(toxic[:4])).share
    assert card.recall_by_kind == {
        "insult": KindRecall(card.post_recall, card.toxic_posts),
        "threat": KindRecall(threats, 4),
    }


def test_a_vote_is_named_by_its_members():
    ngram, head = {"model.kind": "ngram"}, {"model.kind": "frozen", "model.encoder": "org/mini"}
    vote = vote_of([Recipe.from_keys(keys) for keys in (ngram, head, ngram | {"train.seed": 1})])
    assert describe_model(vote) == "a vote of n-grams (2 models) and a head on mini"
