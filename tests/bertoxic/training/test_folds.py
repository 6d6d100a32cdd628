import json
import time
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from bertoxic import BertoxicError, Detector, Post, Recipe, train
from bertoxic.data.datasets.wikipedia import load_wikipedia
from bertoxic.data.sources import load_posts
from bertoxic.data.splits import Splits, folds_of, selection_posts
from bertoxic.metrics.rates import Rate
from bertoxic.metrics.span_scores import f1_per_post, score
from bertoxic.recipe.data_settings import DataSettings
from bertoxic.training import trainer
from bertoxic.training.data_plan import corpus_for
from bertoxic.training.loop import Callbacks
from bertoxic.training.targets.posts import span_sources
from bertoxic.training.train import train_on

HEAD = {"model.kind": "frozen", "head.learning_rate": 1e-2, "head.layers": [0, 1]}


@pytest.fixture(scope="module")
def recipe(tiny_keys):
    return Recipe.from_keys(tiny_keys | HEAD | {"data.folds": 3, "train.harmless_sentences": 50})


@pytest.fixture(scope="module")
def corpus(recipe):
    return corpus_for(recipe)


@pytest.fixture(scope="module")
def detector(corpus, recipe):
    return train_on(corpus, recipe, Callbacks())


@given(st.lists(st.text(max_size=3)), st.integers(2, 5))
def test_each_post_is_in_one_fold_with_all_its_copies(texts, count):
    folds = [
        [post.text for post in fold]
        for fold in folds_of(Splits(list(map(Post, texts)), [], [], [], []), count)
    ]
    assert sorted(text for fold in folds for text in fold) == sorted(texts)
    assert sum(len(set(fold)) for fold in folds) == len(set(texts))


def test_nothing_that_is_made_from_a_fold_trains_its_model(corpus, recipe):
    recipe = recipe.replace({"eda.operations": ["rs"], "train.harmless_sentences": 1000})
    for posts, others in corpus.folds(3):
        elsewhere = {sentence.text for sentence in others.train_sentences}
        own = {sentence.text for post in posts for sentence in [post, *corpus.splitter.posts(post)]}
        assert own - elsewhere
        assert not (own - elsewhere) & {source.original.text for source in span_sources(recipe, others)}


def test_a_folds_score_is_that_of_a_model_that_never_saw_it(corpus, recipe):
    fixed = recipe.replace({"decoder.ratio": 0.6, "decoder.floor": 0.3})
    found = train_on(corpus, fixed, Callbacks()).record
    expected = []
    for posts, others in corpus.folds(3):
        alone = train_on(others, fixed.replace({"data.folds": 0, "train.weights": "last"}), Callbacks())
        expected += f1_per_post(alone.predict(post.text for post in posts), posts)
    assert found.folds_f1_per_post == pytest.approx(expected, abs=1e-4)
    assert found.folds.posts == len(selection_posts(corpus.splits, recipe.data)) == len(corpus.splits.train)
    assert [report.progress for report in found.reports] == [0.25, 0.5, 0.75, 1]


def test_the_model_trains_on_all_posts_and_dev_only_checks_it(corpus, recipe, detector, tmp_path):
    detector.save(tmp_path / "model")
    loaded, dev = Detector.load(tmp_path / "model"), corpus.splits.dev
    assert loaded.record == detector.record
    assert score(loaded.predict(post.text for post in dev), dev).f1 == pytest.approx(loaded.record.dev.f1)
    on_all = train_on(corpus, recipe.replace({"data.folds": 0, "train.weights": "last"}), Callbacks())
    blank = replace(corpus.splits, dev=[Post(post.text) for post in dev])
    misled = train_on(replace(corpus, inputs=replace(corpus.inputs, splits=blank)), recipe, Callbacks())
    assert (misled.decoder, misled.record.folds) == (detector.decoder, detector.record.folds)
    assert misled.record.dev.f1 < 0.5 < detector.record.dev.f1
    scores = [
        [post.score for post in each.predict(p.text for p in dev)] for each in (detector, misled, on_all)
    ]
    assert scores[0] == scores[1] == scores[2]


@pytest.mark.parametrize(
    "keys",
    [
        {"model.ensemble": "late_fusion"},
        {"model.ensemble": "vote", "model.members": [{}, {"train.seed": 1}]},
        {"model.kind": "transformer"},
        {"model.kind": "random"},
    ],
)
def test_other_variants_take_folds_too(corpus, recipe, keys):
    record = train_on(corpus, recipe.replace(keys | {"data.folds": 2, "train.epochs": 1}), Callbacks()).record
    assert record.selection_f1 == record.reports[-1].objective.score == record.folds.f1 > 0


def test_a_fine_tuning_trains_once_and_goes_on_from_the_mean_of_its_folds(tiny_keys, monkeypatch):
    starts, ends, fit = [], [], trainer.fit

    def watched(name, learner, *rest):
        starts.append(learner.copy_weights())
        found = fit(name, learner, *rest)
        ends.append(learner.copy_weights())
        return found

    keys = tiny_keys | {"train.epochs": 2, "train.weights": "last"}
    plain = train(Recipe.from_keys(keys))
    monkeypatch.setattr(trainer, "fit", watched)
    folded = train(Recipe.from_keys(keys | {"data.folds": 2}))
    assert folded.record.tokens == pytest.approx(plain.record.tokens, rel=0.05)
    assert not all(torch.equal(starts[0][name], starts[2][name]) for name in starts[0])
    for name, weights in starts[2].items():
        assert torch.equal(starts[0][name], starts[1][name]), "A fold must not learn from the one before."
        assert torch.allclose(weights, (ends[0][name] + ends[1][name]) / 2, atol=1e-6)


def test_folds_that_run_out_of_time_give_no_score(corpus, recipe):
    record = train_on(corpus, recipe, Callbacks(deadline=time.time())).record
    assert record.cut_short and record.folds is None


@pytest.mark.parametrize("key", ["data.teacher", "data.base_model"])
def test_a_model_that_may_know_the_folds_is_refused(tiny_keys, detector_folder, key):
    with pytest.raises(BertoxicError, match=f"{key} may have learned"):
        train(Recipe.from_keys(tiny_keys | {key: str(detector_folder), "data.folds": 2}))


def test_too_few_folds_or_posts_are_refused(recipe, tmp_path):
    with pytest.raises(BertoxicError, match="at least two folds"):
        recipe.replace({"data.folds": 1})
    (tmp_path / "few.csv").write_text('spans,text\n"[0, 1, 2, 3]",fool\n"[0, 1, 2, 3]",twit\n')
    keys = {"data.train": str(tmp_path / "few.csv"), "data.dev": "sample:dev", "data.holdout": 0}
    with pytest.raises(BertoxicError, match="too few posts with a span"):
        train(recipe.replace(keys))


@pytest.mark.parametrize("folds", [0, 2])
def test_a_model_of_rare_abuse_catches_new_abuse(real_data, tmp_path, folds):
    toxic = [post for post in load_posts("semeval:train", DataSettings()) if post.spans]
    harmless = list(map(Post, load_wikipedia().train))
    rows = (json.dumps(post.to_dict()) for post in toxic[:50] + harmless[:2500])
    (tmp_path / "rare.jsonl").write_text("\n".join(rows))
    keys = {"data.train": str(tmp_path / "rare.jsonl"), "data.folds": folds, "model.kind": "ngram"}
    detector = train(Recipe.from_keys(keys | {"ngram.min_steps": 100, "train.threads": 1}))
    recall, alarms = (
        Rate.of(detector.predict(post.text for post in posts[-1000:])).share for posts in (toxic, harmless)
    )
    assert recall > 0.35 and alarms < 0.05
    record = detector.record
    assert 0.5 < record.selection_f1 < 0.9 < (record.folds or record.dev).f1
