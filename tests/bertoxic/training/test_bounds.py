from collections import Counter

import numpy as np
import pytest

from bertoxic import Post, Recipe, Span, train
from bertoxic.metrics.span_scores import score
from bertoxic.recipe.schema import DecoderSettings
from bertoxic.text.decoding import TokenPredictions
from bertoxic.training.bounds import TuningTexts, notices_of_few_texts
from bertoxic.training.data_plan import corpus_for
from bertoxic.training.evaluation import DecoderScorer, best_decoder
from bertoxic.training.targets.batching import plan_batches
from bertoxic.training.targets.posts import span_sources

TUNING = TuningTexts([""] * 300, {"posts": slice(0, 200), "mentions": slice(200, 300)})


def predictions(tops):
    word = np.array([[5, 0, 4, 1]], np.int32)
    return TokenPredictions.of([word] * len(tops), np.array(tops, np.float32)[:, None])


def fit(**bounds):
    dev = predictions(np.linspace(0.11, 0.99, 50))
    scorer = DecoderScorer(dev, [Post("fool", (Span(0, 4),))] * 50)
    harmless = predictions([0.0] * 200 + [0.0] * 92 + [0.6] * 8)
    return best_decoder(dev, harmless, TUNING, scorer, DecoderSettings(**bounds))


@pytest.mark.parametrize("seed", range(8))
def test_the_chosen_decoder_has_the_scores_of_the_metric_to_the_last_digit(seed):
    random = np.random.default_rng(seed)
    gold = [Post("foolishness", (Span(0, int(end)),)) for end in random.integers(1, 12, 300)]
    dev = predictions(random.random(300))
    found = best_decoder(dev, predictions([0.0] * 300), TUNING, DecoderScorer(dev, gold), DecoderSettings())
    assert found.scores == score(found.decoder.posts([post.text for post in gold], dev), gold)


def test_one_kind_cannot_hide_among_the_others():
    assert fit(max_false_alarms=0.06).alarms == {"posts": 0, "mentions": 0.08}
    bounded = fit(max_false_alarms=0.06, max_mention_alarms=0.06)
    assert bounded.alarms["mentions"] == 0 and bounded.objective.within_bound


def test_a_bound_allows_for_the_size_of_the_sample():
    assert not fit(max_mention_alarms=0.09, floor=0.5).objective.within_bound
    assert fit(max_mention_alarms=0.13, floor=0.5).objective.within_bound


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("shift", "least_recall", "most_alarms"), [(2, 0.4, 0.05), (5, 0.95, 0.03)])
def test_silence_does_not_win_where_toxic_posts_are_rare(seed, shift, least_recall, most_alarms):
    """With one toxic post in a hundred, and scores that overlap as those of a model of few posts do."""
    random = np.random.default_rng(seed)

    def scores(count, shift):
        return 1 / (1 + np.exp(5 - shift - random.normal(size=count)))

    gold = [Post("fool", (Span(0, 4),))] * 40 + [Post("fine")] * 4000
    dev, tuning = predictions([*scores(40, shift), *scores(4000, 0)]), predictions(scores(300, 0))
    found = best_decoder(dev, tuning, TUNING, DecoderScorer(dev, gold, balanced=True), DecoderSettings())
    recall, alarms = (np.mean(scores(9999, each) >= found.decoder.floor) for each in (shift, 0))
    assert recall > least_recall and alarms < most_alarms
    assert found.scores == score(found.decoder.posts([post.text for post in gold], dev), gold)
    balanced = (found.f1_per_post[:40].mean() + found.f1_per_post[40:].mean()) / 2
    assert found.objective == (0, pytest.approx(balanced))


def test_a_least_recall_lowers_the_floor_as_far_as_the_false_alarms_allow():
    dev = predictions([0.01, 0.05, 0.06] + [0.9] * 47 + [0.3] * 100)
    scorer = DecoderScorer(dev, [Post("fool", (Span(0, 4),))] * 50 + [Post("fine")] * 100)

    def found(**bounds):
        best = best_decoder(dev, predictions([0.2] * 300), TUNING, scorer, DecoderSettings(**bounds))
        return best.decoder.post_threshold, best.objective.within_bound

    assert found() == (0.5, True)
    # Of 50 posts, one may be missed if 90% is to hold on new ones.
    assert found(min_recall=0.9) == (0.049, True)
    assert not found(min_recall=0.9, max_false_alarms=0.1)[1]


def test_too_few_texts_get_a_notice():
    few, none = notices_of_few_texts(TUNING, {"posts": 0.05, "mentions": 0.01, "sentences": 0.1})
    assert "takes 230 harmless texts to fit, and there are 100" in few and "not applied" in none


@pytest.fixture
def recipe(tiny_keys, real_data):
    added = {"train.harmless_comments": 40, "train.group_swaps": 30, "train.respellings": 20}
    bounds = {"decoder.max_mention_alarms": 0.05, "decoder.max_sentence_alarms": 0.2}
    return Recipe.from_keys(tiny_keys | added | bounds | {"train.epochs": 1})


def test_added_posts_are_counted_and_none_of_them_judges(recipe):
    corpus = corpus_for(recipe)
    texts = [source.original.text for source in span_sources(recipe, corpus)]
    plain = recipe.replace({"train.harmless_comments": 0, "train.group_swaps": 0, "train.respellings": 0})
    assert len(texts) == len(span_sources(plain, corpus)) + 90
    assert not set(texts) & {*corpus.splits.harmless_tuning, *corpus.inputs.other_tuning["sentences"]}


@pytest.mark.parametrize(("ensemble", "added"), [("late_fusion", 20), ("multi_task", 0)])
def test_a_classifier_that_can_veto_learns_the_respellings_as_toxic(recipe, ensemble, added):
    recipe = recipe.replace({"model.ensemble": ensemble, "train.min_steps": 0, "train.max_tokens": None})
    corpus = corpus_for(recipe)

    def labels(recipe):
        batches = plan_batches(recipe, corpus, ["sentences"], 512).batches
        return Counter(float(example.labels[0]) for batch in batches for example in batch.examples)

    assert labels(recipe) == labels(recipe.replace({"train.respellings": 0})) + Counter({1.0: added})


def test_the_record_has_each_kind(recipe):
    detector, inputs = train(recipe), corpus_for(recipe).inputs
    for kind, texts in inputs.other_tuning.items():
        marked = np.mean([bool(post.spans) for post in detector.predict(texts)])
        assert detector.record.other_alarms_tuning[kind] == pytest.approx(marked)
    assert detector.record.other_alarms_tuning["mentions"] < 0.05 and detector.record.slack == 0
    assert detector.trained_on(f" {inputs.comments[0]}  ")
