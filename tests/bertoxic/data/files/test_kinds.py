"""The kinds of abuse that a file tells apart, and a model's recall of each."""

import json

from bertoxic import Post, Recipe, Span
from bertoxic.data.files.labelled import read_labelled
from bertoxic.data.files.layout import Layout
from bertoxic.data.splits import load_splits
from bertoxic.metrics.kinds import recall_by_kind
from bertoxic.metrics.rates import Rate

TWO = Layout(toxic=("INSULT", "THREAT"))
KINDS = {"You fool": ("insult",), "Die now fool": ("insult", "threat")}
SPANS = [
    {"text": "You fool", "spans": [[0, 3, "TARGET"], [4, 8, "INSULT"]]},
    {"text": "Die now fool", "spans": [[0, 3, "THREAT"], [8, 12, "INSULT"]]},
    {"text": "You know", "spans": [[0, 3, "TARGET"]]},
]
TAGS = [
    {"tokens": ["You", "fool"], "tags": ["B-TARGET", "B-INSULT"]},
    {"tokens": ["Die", "now", "fool"], "tags": ["B-THREAT", "I-THREAT", "B-INSULT"]},
    {"tokens": ["You", "know"], "tags": ["B-TARGET", "O"]},
]
CLASSES = [
    {"text": "You fool", "label": "INSULT"},
    {"text": "Die now fool", "label": "Threat"},
    {"text": "You know", "label": "NONE"},
]


def test_several_toxic_classes_are_kinds_and_one_is_not(saved):
    assert read_labelled(saved(SPANS), TWO).kinds == KINDS
    assert read_labelled(saved(TAGS), TWO).kinds == KINDS
    assert read_labelled(saved(CLASSES), TWO).kinds == KINDS | {"Die now fool": ("threat",)}
    for rows in (SPANS, TAGS, CLASSES):
        assert read_labelled(saved(rows), Layout(toxic=("INSULT",))).kinds == {}


def test_a_post_that_most_annotators_call_harmless_has_no_kind(saved):
    rows = [row | {"annotator": "a"} for row in SPANS]
    rows += [{"text": "You fool", "spans": [], "annotator": name} for name in "bc"]
    assert read_labelled(saved(rows), TWO).kinds.keys() == {"Die now fool"}


def test_kinds_reach_the_splits_from_the_training_and_the_dev_file(tmp_path):
    for name in ("train", "dev"):
        rows = [row | {"text": f"{row['text']} {name} {number}"} for row in SPANS for number in range(20)]
        (tmp_path / f"{name}.json").write_text(json.dumps(rows))
    files = {f"data.{name}": str(tmp_path / f"{name}.json") for name in ("train", "dev")}
    splits = load_splits(Recipe.from_keys(files | {"data.toxic": list(TWO.toxic)}).data)
    assert recall_by_kind(splits.dev, splits.kinds) == {"insult": Rate(40, 40), "threat": Rate(20, 20)}
    assert all(bool(post.spans) == (post.text in splits.kinds) for post in splits.train + splits.holdout)


def test_recall_counts_a_post_for_each_of_its_kinds():
    predicted = [Post("Die now fool"), Post("You fool", (Span(4, 8),)), Post("You know", (Span(0, 3),))]
    found = recall_by_kind(predicted, KINDS | {"elsewhere": ("SPAM",)})
    assert list(found.items()) == [("insult", Rate(1, 2)), ("threat", Rate(0, 1))]
