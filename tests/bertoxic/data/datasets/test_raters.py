import csv
import json

import pytest

from bertoxic import BertoxicError, Post, Recipe, Span
from bertoxic.core.soft_labels import character_shares
from bertoxic.data.datasets.raters import read_kinds
from bertoxic.data.extra_posts import load_votes
from bertoxic.data.sources import load_posts
from bertoxic.data.splits import Splits, load_splits
from bertoxic.recipe.data_settings import DataSettings
from bertoxic.training.data_plan import corpus_for
from bertoxic.training.inputs import Inputs, possible_in
from bertoxic.training.targets.posts import span_sources

TABLES = {
    "comments": [
        ("comment_id", "comment_text"),
        *enumerate(["a fool", "NA", "dev fool", "a fool", "held fool", "test fool", "both\nfool"], start=1),
    ],
    "annotations": [("annotation", "comment_id"), *enumerate([1, 1, 1, 4, 2, 3, 5, 6, 7], start=1)],
    "spans": [
        ("annotation", "start", "end", "type"),
        (1, 2, 6, "Threat"),
        (1, 4, 6, ""),
        (2, 0, 6, "Threat"),
        (4, 2, 99, "Insult"),
        (6, 4, 8, "Threat"),
        (6, 0, 3, "Profane/Obscene"),
        (8, 5, 9, "Threat"),
    ],
}


def splits_of(*train):
    return Splits(list(map(Post, train)), [Post("dev fool"), Post("both\nfool")], [Post("held fool")], [], [])


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.setenv("BERTOXIC_DATA_DIR", str(tmp_path))
    (tmp_path / "raters").mkdir()
    for name, rows in TABLES.items():
        with (tmp_path / "raters" / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    return tmp_path / "raters"


def test_a_share_counts_every_rater_of_a_training_text_once(files):
    votes = load_votes(splits_of("a fool", "NA", "unrated", "both\nfool"))
    assert {text: character_shares(Post(text, spans)) for text, spans in votes.items()} == {
        "a fool": [0.25, 0.25, 0.75, 0.75, 0.75, 0.75],
        "NA": [0, 0],
    }


def test_a_post_is_of_another_kind_only_if_no_rater_saw_an_insult(files):
    texts = {"a fool", "NA", "dev fool", "unrated"}
    assert read_kinds(texts) == {"a fool": ("insult",), "dev fool": ("profanity", "threat")}
    (files / "spans.csv").unlink()
    assert read_kinds(texts) == {}


def test_semevals_splits_have_the_kinds_of_their_own_posts(real_data):
    splits = load_splits(DataSettings())
    texts = {post.text for name in ("train", "dev") for post in load_posts(f"semeval:{name}", DataSettings())}
    assert splits.kinds.keys() <= texts and len(splits.kinds) > 0.99 * len(texts)
    assert 200 < sum("threat" in kinds for kinds in splits.kinds.values()) < 300


def test_posts_that_nobody_rated_and_a_wrong_file_are_clear_errors(files):
    with pytest.raises(BertoxicError, match="rated none of these"):
        load_votes(splits_of("unrated"))
    (files / "spans.csv").write_text("<html>Not found</html>")
    with pytest.raises(BertoxicError, match=r"spans\.csv .*data fetch"):
        load_votes(splits_of("a fool"))


def test_a_files_own_annotators_give_the_soft_targets_of_its_training_posts(tmp_path):
    rows = [
        {"text": f"a fool {number}", "annotator": annotator, "spans": [[start, 6]]}
        for number in range(60)
        for annotator, start in enumerate([0, 2, 2, 2])
    ]
    (tmp_path / "a.json").write_text(json.dumps(rows))
    recipe = Recipe.from_keys({"data.train": str(tmp_path / "a.json"), "train.soft_targets": True})
    splits = load_splits(recipe.data)
    inputs = Inputs.read(splits, possible_in(recipe), recipe.data)
    assert inputs.votes.keys() == {post.text for post in splits.train} and splits.dev and splits.holdout
    post = splits.train[0]
    assert post.spans == (Span(2, 6),)
    assert character_shares(Post(post.text, inputs.votes[post.text]))[:7] == [0.25, 0.25, 1, 1, 1, 1, 0]


def test_no_dev_test_or_held_out_post_gets_in(real_data, tiny_encoder):
    recipe = Recipe.from_keys(
        {"model.encoder": tiny_encoder, "train.soft_targets": True, "train.harmless_sentences": 0}
    )
    splits, corpus = load_splits(recipe.data), corpus_for(recipe)
    with (real_data / "raters" / "comments.csv").open(encoding="utf-8", newline="") as file:
        rated = {row["comment_text"] for row in csv.DictReader(file)}
    trained_on = {source.original.text for source in span_sources(recipe, corpus)}
    assert len(corpus.inputs.votes) > 0.99 * len(trained_on)
    assert trained_on == {post.text for post in splits.train}

    for posts in (splits.dev, splits.holdout, load_posts("semeval:test", DataSettings())):
        texts = {post.text for post in posts}
        assert len(texts & rated) > 0.9 * len(texts)
        assert not texts & (trained_on | corpus.inputs.votes.keys())
