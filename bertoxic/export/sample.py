"""The text on which a network is traced, calibrated and compared with its export."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from bertoxic.core.errors import BertoxicError
from bertoxic.text.decoding import TokenPredictions
from bertoxic.text.tokens import Tokenizer
from bertoxic.text.windows import windows

# Not the user's posts, so that an export depends on the weights alone and holds nothing of theirs.
TEXT = (
    "What an idiot you are! Thanks, Dr. Lee: it costs $25, and I don't think that the people who wrote "
    "THIS stupid plan have read it. Why not? Merci, c'est très gentil."
)
# Other lengths than the traced one, up to beyond the reach of local attention.
TEXTS = ["idiot", "Thanks, that helped.", " ".join([TEXT] * 4)]
TOLERANCE = 0.002


class NotExportableError(BertoxicError):
    """The model has no such form. The message is the reason."""


class NoNetworkError(NotExportableError):
    def __init__(self) -> None:
        super().__init__("it is a baseline or a word model, and has no network to convert")


def sample_ids(tokenizer: Tokenizer, window: int) -> NDArray[np.int64]:
    found = windows(tokenizer.encode([TEXT])[0], tokenizer, window)
    return found.each(found.ids)[0].astype(np.int64)


def check_same(*predictors: Callable[[Sequence[str]], TokenPredictions], form: str) -> None:
    ours, exported = (predict(TEXTS).probabilities for predict in predictors)
    gap = np.abs(ours - exported).max()
    if not gap <= TOLERANCE:
        raise NotExportableError(f"its probabilities in {form} differ from its own by {gap:.3f}")
