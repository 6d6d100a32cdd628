"""The paper's plain model: an encoder with a head on each token."""

from bertoxic.models.base import Part
from bertoxic.models.methods.transformer import Transformer

TAGGER = Part("tagger", ("tokens",))


class Tagger(Transformer):
    parts = (TAGGER,)
