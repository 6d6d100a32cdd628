"""The scripts that are written without spaces between words."""

import re

# Thai, Lao, Tibetan, Myanmar, Khmer, kana and the Han characters, as a class of a regular expression.
UNSPACED = (
    "[\u0e00-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u31f0-\u31ff\u3400-\u4dbf\u4e00-\u9fff"
    "\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff]"
)
_UNSPACED = re.compile(UNSPACED)


def is_unspaced(character: str) -> bool:
    return bool(_UNSPACED.match(character))
