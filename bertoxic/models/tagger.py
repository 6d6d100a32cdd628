"""The paper's plain model: an encoder with a head on each token."""

from bertoxic.models.base import Model, Part

TAGGER = Part("tagger", ("tokens",))


class Tagger(Model):
    parts = (TAGGER,)
