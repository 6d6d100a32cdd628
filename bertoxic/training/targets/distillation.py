"""A teacher's probabilities on the posts that a student trains on, as its soft targets."""

from dataclasses import replace

import numpy as np

from bertoxic.core.soft_labels import SoftLabels, spans_from_shares
from bertoxic.detector import Detector
from bertoxic.metrics.rates import Rate
from bertoxic.models.base import Model
from bertoxic.text.predicting import POSTS_AT_ONCE
from bertoxic.text.segments import origins_of
from bertoxic.training.bounds import MENTIONS
from bertoxic.training.corpus import Corpus
from bertoxic.training.features.cache import FeatureCache
from bertoxic.training.inputs import Inputs, Possible
from bertoxic.training.targets.posts import synthetic_texts

# Lower probabilities count as none: most words have one, and they would fill the stored search.
NEGLIGIBLE = 0.005


def taught_by(teacher: Detector, inputs: Inputs, possible: Possible) -> Inputs:
    """With its labels on every post that these recipes train on, and its own false alarms on mentions."""
    counts = (max(possible(f"train.{key}"), default=0) for key in ("group_swaps", "respellings"))
    added = [post.text for post in inputs.rated] + inputs.comments
    added += synthetic_texts(Corpus(inputs, {}, {}, []), *counts)
    texts = [post.text for post in inputs.splits.train] + inputs.unlabelled
    texts += added if any(possible("train.teacher_weight")) else []
    # A teacher of heads has often just read the training posts, in the search that found it.
    labels = _labels(teacher.model.with_cache(FeatureCache()), list(dict.fromkeys(texts)))
    mentions = teacher.predict(inputs.other_tuning.get(MENTIONS, []))
    return replace(inputs, teacher=labels, teacher_mentions=Rate.of(mentions).marked)


def _labels(teacher: Model, texts: list[str]) -> SoftLabels:
    labels: SoftLabels = {}
    for first in range(0, len(texts), POSTS_AT_ONCE):
        chunk = texts[first : first + POSTS_AT_ONCE]
        probabilities = teacher.predict_tokens(chunk).character_probabilities(chunk)
        probabilities[probabilities < NEGLIGIBLE] = 0
        by_text = np.split(probabilities, origins_of(chunk)[1:-1])
        labels |= {text: spans_from_shares(own.tolist()) for text, own in zip(chunk, by_text, strict=True)}
    return labels
