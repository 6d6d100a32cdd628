"""One backbone under a token head and a sentence head. Spans come from the token head."""

from bertoxic.models.base import Part
from bertoxic.models.methods.method import Method


class MultiTask(Method):
    parts = (Part("shared", ("tokens", "sentences")),)
