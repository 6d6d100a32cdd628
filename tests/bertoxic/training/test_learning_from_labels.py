import json
from random import Random

import pytest
import torch

from bertoxic import Recipe, train
from bertoxic.models.hardware.devices import Device
from bertoxic.recipe.variants import BACKBONES
from bertoxic.training.targets.post_labels import guessed_labels, trust_by_step


def test_only_the_likeliest_tokens_of_flagged_posts_are_labelled():
    probabilities = torch.tensor([0.9, 0.1, 0.001, 0.02, 0.015, 0.7])
    logits = torch.stack([1 - probabilities, probabilities], dim=1).log()
    labels = guessed_labels(logits, [2, 3, 1], [False, True, True], 1, Device.choose("cpu"))
    assert labels.tolist() == [0, 0, 0, 1, 1, 1]
    untrusted = guessed_labels(logits, [2, 3, 1], [False, True, True], 0, Device.choose("cpu"))
    assert untrusted.tolist() == pytest.approx([0, 0, *probabilities[2:].tolist()])


def test_guesses_are_trusted_the_later_the_more_spans_there_are_to_learn_from():
    assert trust_by_step(12, 0) == [1] * 12
    assert trust_by_step(12, 6) == [0.5] + [1] * 11
    assert trust_by_step(12, 1000) == [0.25, 0.5, 0.75] + [1] * 9


@pytest.mark.parametrize("label", [0, 1])
@pytest.mark.parametrize("kind", BACKBONES)
def test_a_word_is_learned_from_post_labels_alone(kind, label, tiny_keys, tmp_path):
    random, words = Random(0), ["the", "new", "plan", "was", "this", "good", "for", "our", "town"]

    def text(*extra):
        return " ".join(random.sample([*random.sample(words, 4), *extra], 4 + len(extra)))

    rows = [{"text": f"{text()}. {text()}", "label": 0} for _ in range(300)]
    rows += [{"text": f"{text()}. {text('garden')}", "label": label} for _ in range(300)]
    (tmp_path / "labels.jsonl").write_text("\n".join(map(json.dumps, rows)))
    sources = ["sample:train", str(tmp_path / "labels.jsonl")]
    # The dev posts lack the word, so their best report may come before it is learned.
    keys = {"data.train": sources, "model.kind": kind, "train.weights": "last", "ngram.rows": 4096}
    detector = train(Recipe.from_keys(tiny_keys | keys))
    [post] = detector.predict(["our new garden plan"], threshold=0.5)
    assert [post.text[span.start : span.end] for span in post.spans] == ["garden"] * label
    # A flagged post's harmless sentence was given no toxic word of its own.
    assert max(post.score for post in detector.predict(text() for _ in range(20))) < 0.2
