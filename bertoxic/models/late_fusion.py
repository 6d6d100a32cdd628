"""A tagger whose tokens count only inside the sentences that a second network calls toxic."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bertoxic.models.base import Part
from bertoxic.models.tagger import TAGGER
from bertoxic.models.transformer import Transformer, predict_sentences
from bertoxic.text.decoding import TokenPredictions, origins_of

CLASSIFIER = Part("classifier", ("sentences",))


class LateFusion(Transformer):
    parts = (TAGGER, CLASSIFIER)

    def predict_tokens(self, texts: Sequence[str]) -> TokenPredictions:
        predictions = super().predict_tokens(texts)
        sentences = [(post, span) for post, text in enumerate(texts) for span in self.splitter.split(text)]
        toxicity = predict_sentences(
            self.networks[CLASSIFIER.name],
            self.tokenizer,
            [texts[post][span.start : span.end] for post, span in sentences],
        )
        origins = origins_of(texts)
        in_toxic_sentence = np.zeros(origins[-1], bool)
        for (post, span), probability in zip(sentences, toxicity, strict=True):
            in_toxic_sentence[origins[post] + span.start : origins[post] + span.end] = probability >= 0.5
        counts = in_toxic_sentence[origins[predictions.post] + predictions.starts]
        return replace(predictions, probabilities=predictions.probabilities * counts)
