"""The paper's plain model: an encoder with a head on each token."""

from bertoxic.models.transformer import Part, Transformer

TAGGER = Part("tagger", ("tokens",))


class Tagger(Transformer):
    parts = (TAGGER,)
