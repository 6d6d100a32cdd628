"""Keys that change which weights are trained, on what targets, and which of them are kept."""

import pytest

from bertoxic import BertoxicError, Detector, Post, Recipe, Span, train
from bertoxic.data.splits import load_splits
from bertoxic.metrics.span_scores import Objective, score
from bertoxic.models.backbones.encoders import count_layers, layers_of, load_tokenizer
from bertoxic.models.base import Learner
from bertoxic.training.loop import Callbacks, fit
from bertoxic.training.targets.batching import examples


class Counter(Learner):
    steps = reports = 4
    weights = 0

    def step(self, number):
        self.weights = number
        return 0.1, 1

    def copy_weights(self):
        return self.weights

    def load_weights(self, weights):
        self.weights = weights


@pytest.mark.parametrize(("keeps_last", "kept", "reports"), [(False, 1, 2), (True, 4, 4)])
def test_the_last_weights_are_kept_however_dev_falls(keeps_last, kept, reports):
    learner = Counter()
    run = fit("tagger", learner, lambda: (Objective(0, -learner.weights), None), 1, Callbacks(), keeps_last)
    assert (learner.weights, len(run.reports)) == (kept, reports)


def test_a_shallow_encoder_with_its_last_weights_is_saved_as_it_was_scored(
    tiny_keys, detector_folder, tmp_path
):
    recipe = Recipe.from_keys(tiny_keys | {"model.depth": 1, "train.weights": "last"})
    train(recipe).save(tmp_path / "model")
    loaded, dev = Detector.load(tmp_path / "model"), load_splits(recipe.data).dev
    assert len(layers_of(loaded.model.all_networks()[0].encoder)) == 1 < count_layers(recipe.model.encoder)
    assert loaded.size < Detector.load(detector_folder).size
    assert loaded.record.dev == loaded.record.reports[-1].dev
    assert score(loaded.predict(post.text for post in dev), dev).f1 == pytest.approx(loaded.record.dev.f1)
    onward = train(Recipe.from_keys(tiny_keys | {"data.base_model": str(tmp_path / "model")}))
    assert (onward.recipe.model.depth, onward.size) == (1, loaded.size)


def test_more_layers_than_the_encoder_has_are_refused(tiny_keys):
    with pytest.raises(BertoxicError, match=r"model\.depth names layer 9"):
        train(Recipe.from_keys(tiny_keys | {"model.depth": 9}))


@pytest.mark.parametrize(("words", "target"), [(1, 1), (2, 1), (8, 0.5)])
def test_only_a_post_with_many_marked_tokens_is_damped(tiny_encoder, words, target):
    tokenizer, text = load_tokenizer(tiny_encoder), "you " * 10
    post, [tokens] = Post(text, (Span(0, 4 * words - 1),)), tokenizer.encode([text])
    [[damped]], [[whole]] = (
        examples(head, [post], [tokens], tokenizer, 64, 2) for head in ("tokens", "sentences")
    )
    assert damped.labels.tolist() == [target] * words + [0] * (10 - words)
    assert whole.labels.tolist() == [1]
