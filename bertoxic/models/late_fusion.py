"""A tagger whose tokens count only inside the sentences that a second network calls toxic."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bertoxic.decoding import Reading, origins_of
from bertoxic.models.tagger import TAGGER
from bertoxic.models.transformer import Part, Transformer, read_sentences

CLASSIFIER = Part("classifier", ("sentences",))


class LateFusion(Transformer):
    parts = (TAGGER, CLASSIFIER)

    def read(self, texts: Sequence[str]) -> Reading:
        reading = super().read(texts)
        sentences = [(post, span) for post, text in enumerate(texts) for span in self.splitter.split(text)]
        toxicity = read_sentences(
            self.networks[CLASSIFIER.name],
            self.tokenizer,
            [texts[post][span.start : span.end] for post, span in sentences],
        )
        origins = origins_of(texts)
        in_toxic_sentence = np.zeros(origins[-1], bool)
        for (post, span), probability in zip(sentences, toxicity, strict=True):
            in_toxic_sentence[origins[post] + span.start : origins[post] + span.end] = probability >= 0.5
        counts = in_toxic_sentence[origins[reading.post] + reading.starts]
        return replace(reading, probabilities=reading.probabilities * counts)
