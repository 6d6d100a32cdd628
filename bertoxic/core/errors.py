"""Errors that a user can act on."""

from collections.abc import Iterable
from difflib import get_close_matches


class BertoxicError(Exception):
    """A problem with the input or the set-up. The message names the cause and the next step."""


class MissingResourceError(BertoxicError):
    """A data set or WordNet is neither on this machine nor downloadable."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to append to an error about `word`, or nothing if no known word is near."""
    matches = get_close_matches(word, list(known), n=1)
    return f" Did you mean '{matches[0]}'?" if matches else ""
