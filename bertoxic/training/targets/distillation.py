"""A teacher's probabilities on the training and unlabelled posts, as soft targets for a smaller model."""

from contextlib import closing

import numpy as np

from bertoxic.core.soft_labels import SoftLabels, spans_from_shares
from bertoxic.detector import Detector
from bertoxic.models.base import Model
from bertoxic.text.decoding import origins_of
from bertoxic.text.predicting import POSTS_AT_ONCE
from bertoxic.training.features.cache import FeatureCache
from bertoxic.training.inputs import Inputs

# Lower probabilities count as none: most words have one, and they would fill the stored search.
NEGLIGIBLE = 0.005


def teacher_labels(teacher: Detector, inputs: Inputs) -> SoftLabels:
    # A teacher of heads has often just read the training posts, in the search that found it.
    with closing(FeatureCache()) as cache:
        return _labels(
            teacher.model.with_cache(cache),
            [*dict.fromkeys(post.text for post in inputs.splits.train), *inputs.unlabelled],
        )


def _labels(teacher: Model, texts: list[str]) -> SoftLabels:
    labels: SoftLabels = {}
    for first in range(0, len(texts), POSTS_AT_ONCE):
        chunk = texts[first : first + POSTS_AT_ONCE]
        probabilities = teacher.predict_tokens(chunk).character_probabilities(chunk)
        probabilities[probabilities < NEGLIGIBLE] = 0
        by_text = np.split(probabilities, origins_of(chunk)[1:-1])
        labels |= {text: spans_from_shares(own.tolist()) for text, own in zip(chunk, by_text, strict=True)}
    return labels
