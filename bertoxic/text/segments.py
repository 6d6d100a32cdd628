"""Where paragraphs and sentences begin. Stored models read by these rules, so they must not change.

Each break depends only on the few characters around it, so adding text moves no other break.
"""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_PARAGRAPH, _STOPS, _WIDE_STOPS = "\n\r\u2028\u2029", ".!?\u2026\u061f\u0964", "\u3002\uff01\uff1f"
# A single letter before a full stop is an initial, as in "U.S.", or part of a word that is spelt out.
_SHORT = r"(?<!\b[^\W\d]\.)(?<!\b(?i:mr|ms|dr|st|vs)\.)(?<!\b(?i:mrs)\.)"
_CLOSING = "[\"')\\]*_\u201d\u2019\u00bb\u300d]{0,4}"
_BREAKS = {
    "paragraph": re.compile(rf"[{_PARAGRAPH}]\s*"),
    # It begins with one set of characters, which `re` finds several times as fast as alternatives.
    "sentence": re.compile(
        rf"[{_PARAGRAPH}{_STOPS}{_WIDE_STOPS}](?:(?<=[{_PARAGRAPH}])|(?<=[{_STOPS}]){_SHORT}{_CLOSING}\s"
        rf"|(?<=[{_WIDE_STOPS}])[{_WIDE_STOPS}]*{_CLOSING})\s*"
    ),
}


def breaks_of_all(texts: Sequence[str], unit: str) -> NDArray[np.int64]:
    """Where each paragraph or sentence but a text's first begins, in the texts end to end."""
    if unit == "post":
        return np.zeros(0, np.int64)
    # No rule reads across this character.
    found = np.array([each.end() for each in _BREAKS[unit].finditer("\0".join(texts))], np.int64)
    ends = origins_of(texts)[1:] + np.arange(len(texts))
    number = ends.searchsorted(found)
    return (found - number)[found < ends[number]]


def origins_of(texts: Sequence[str]) -> NDArray[np.int64]:
    """Where each text begins when they are laid end to end, and then where the last one ends."""
    return np.cumsum([0, *map(len, texts)])
