"""One encoder under a token head and a sentence head. Spans come from the token head."""

from bertoxic.models.base import Part
from bertoxic.models.methods.transformer import Transformer


class MultiTask(Transformer):
    parts = (Part("shared", ("tokens", "sentences")),)
