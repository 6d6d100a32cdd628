"""Which harmless posts judge a model, and where post labels go."""

import json
from dataclasses import replace
from statistics import fmean

import pytest

from bertoxic import BertoxicError, Detector, Recipe, score, train
from bertoxic.data.datasets.wikipedia import load_wikipedia
from bertoxic.data.sources import load_posts
from bertoxic.data.splits import load_splits
from bertoxic.detector import harmless_report_of, splits_of
from bertoxic.recipe.data_settings import BUNDLED, UNMARKED, WIKIPEDIA, DataSettings
from bertoxic.training.data_plan import corpus_for
from bertoxic.training.targets.posts import span_sources


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


@pytest.fixture
def spans(tmp_path):
    return write(tmp_path / "spans.jsonl", ({"text": f"fool {n}", "spans": [[0, 4]]} for n in range(100)))


def test_wikipedia_is_split_once_and_holds_no_toxic_comment(real_data):
    import pandas as pd

    comments = load_wikipedia()
    assert list(map(len, comments[:2])) == [1010, 2039]
    assert len(set().union(*comments)) == sum(map(len, comments))
    table = pd.read_csv(real_data / "wikitalk" / "gc.csv")
    assert not set(table.text[table.label == 1].str.strip()) & set().union(*comments)
    splits = load_splits(DataSettings())
    assert (splits.harmless_source, splits.harmless_report) == (WIKIPEDIA, comments.report)


def test_without_wikipedia_the_bundled_comments_are_used_and_named(spans, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("BERTOXIC_DATA_DIR", str(tmp_path))
    data = DataSettings(train=spans)
    splits = load_splits(data)
    assert splits.harmless_source == BUNDLED and "model-written" in caplog.text
    assert "model-written" in data.harmless_name(splits.harmless_source)


def test_post_labels_train_or_judge_but_never_both_and_toxic_ones_never_judge(spans, tmp_path):
    rows = [{"text": f"post {n}", "label": [0, 0.2, 1][n % 3]} for n in range(900)]
    rows += [{"text": f"post {n}", "label": 1} for n in range(0, 90, 3)]
    rows += [{"text": f"fool {n}", "label": 0} for n in range(100)]
    splits = load_splits(DataSettings(train=[spans, write(tmp_path / "labels.jsonl", rows)]))
    toxic = {row["text"] for row in rows if row["label"] == 1}
    parts = [splits.harmless_tuning, splits.harmless_report, [label.text for label in splits.post_labels]]
    assert splits.harmless_source == UNMARKED and min(map(len, parts)) > 30
    assert sorted(text for part in parts for text in part) == sorted(f"post {n}" for n in range(900))
    assert {label.text for label in splits.post_labels if label.is_toxic} == toxic


def test_a_span_free_post_that_is_labelled_toxic_is_not_harmless(spans, tiny_keys, tmp_path):
    bare = write(tmp_path / "bare.jsonl", ({"text": f"post {n}", "spans": []} for n in range(800)))
    flagged = write(tmp_path / "flagged.jsonl", ({"text": f"post {n}", "label": 1} for n in range(400)))
    recipe = Recipe.from_keys(tiny_keys | {"data.train": [spans, bare, flagged]})
    splits, sources = load_splits(recipe.data), span_sources(recipe, corpus_for(recipe))
    clean = [each.original.text for each in sources if not (each.original.spans or each.is_flagged)]
    assert splits.harmless_source == UNMARKED and sum(each.is_flagged for each in sources) > 300
    assert min(int(text[5:]) for text in clean + splits.harmless_tuning + splits.harmless_report) == 400


def test_semevals_posts_without_a_span_are_not_harmless(real_data):
    with pytest.raises(BertoxicError, match="no harmless post"):
        load_splits(DataSettings(harmless=UNMARKED))


def test_post_labels_alone_train_and_judge(tmp_path):
    posts = load_posts("sample:train", DataSettings())
    labels = write(tmp_path / "labels.jsonl", ({"text": p.text, "label": int(bool(p.spans))} for p in posts))
    keys = {"data.train": labels, "data.harmless": BUNDLED, "data.folds": 2, "model.kind": "ngram"}
    recipe = Recipe.from_keys(keys | {"ngram.min_steps": 60, "ngram.rows": 4096, "ngram.learning_rate": 0.01})
    detector, dev = train(recipe), load_splits(recipe.data).dev
    predicted = detector.predict(post.text for post in dev)
    right = [bool(mine.spans) == post.is_flagged for mine, post in zip(predicted, dev, strict=True)]
    assert score(predicted, dev).f1 == pytest.approx(fmean(right)) == detector.record.dev.f1
    assert detector.record.folds.f1 > 0.5


def test_a_list_of_sources_is_anchored_and_checked(tmp_path):
    (tmp_path / "recipe.yaml").write_text("data.train: [semeval:train, labels.csv]")
    recipe = Recipe.load(tmp_path / "recipe.yaml")
    assert recipe.data.train == ("semeval:train", str(tmp_path / "labels.csv"))
    assert Recipe.from_keys(recipe.to_keys()) == recipe and recipe.data.dev_source == "semeval:dev"
    assert Recipe.from_keys({"data.train": ["a.csv"]}).data.train == "a.csv"
    for wrong in ([], ["a.csv", "a.csv"], [1]):
        with pytest.raises(BertoxicError, match=r"data\.train cannot be"):
            Recipe.from_keys({"data.train": wrong})
    with pytest.raises(BertoxicError, match="is a test set"):
        load_splits(DataSettings(train=["sample:train", "semeval:test"]))


def test_a_released_detector_keeps_the_bundled_comments(detector_folder, real_data):
    detector = Detector.load(detector_folder)
    bundled = harmless_report_of(detector)
    detector.recipe = detector.recipe.replace({"data.train": "semeval:train"})
    detector.record = replace(detector.record, harmless_source=None)
    assert harmless_report_of(detector) == splits_of(detector).harmless_report == bundled
