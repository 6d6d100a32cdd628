"""One encoder under a token head and a sentence head. Spans come from the token head."""

from bertoxic.models.base import Model, Part


class MultiTask(Model):
    parts = (Part("shared", ("tokens", "sentences")),)
