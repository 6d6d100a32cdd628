"""A tagger whose tokens count only inside the sentences that a second network calls toxic."""

from collections.abc import Sequence

from bertoxic.models.base import Part
from bertoxic.models.methods.method import Method
from bertoxic.models.methods.tagger import TAGGER
from bertoxic.text.decoding import TokenPredictions
from bertoxic.text.predicting import fuse_late

CLASSIFIER = Part("classifier", ("sentences",))


class LateFusion(Method):
    parts = (TAGGER, CLASSIFIER)

    def predict_tokens(self, texts: Sequence[str]) -> TokenPredictions:
        tagger, classifier = (self.networks[part.name] for part in self.parts)
        return fuse_late(tagger, classifier, self.tokenizer, self.splitter, texts)
