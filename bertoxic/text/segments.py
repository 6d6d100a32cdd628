"""Where paragraphs and sentences begin. Stored models read by these rules, so they must not change.

Each break depends only on the few characters around it, so adding text moves no other break.
"""

import re
from typing import Literal

MaskUnit = Literal["word", "sentence", "post"]

_PARAGRAPH = "[\n\r\u2028\u2029]"
# A single letter before a full stop is an initial, as in "U.S.", or part of a word that is spelt out.
_SHORT = r"(?<!\b[^\W\d]\.)(?<!\b(?i:mr|ms|dr|st|vs)\.)(?<!\b(?i:mrs)\.)"
_CLOSING = "[\"')\\]*_\u201d\u2019\u00bb\u300d]{0,4}"
_BREAKS = {
    "paragraph": re.compile(rf"{_PARAGRAPH}\s*"),
    "sentence": re.compile(
        rf"(?:{_PARAGRAPH}|[.!?\u2026\u061f\u0964]{_SHORT}{_CLOSING}\s|[\u3002\uff01\uff1f]+{_CLOSING})\s*"
    ),
}


def breaks(text: str, unit: str) -> list[int]:
    """Where each paragraph or sentence but the first begins."""
    return [found.end() for found in _BREAKS[unit].finditer(text) if found.end() < len(text)]
