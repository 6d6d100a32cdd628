"""One encoder under a token head and a sentence head. Spans come from the token head."""

from bertoxic.models.transformer import Part, Transformer


class MultiTask(Transformer):
    parts = (Part("shared", ("tokens", "sentences")),)
