"""Train and use one toxic-span detector. Only the names in `__all__` are public."""

from typing import TYPE_CHECKING

from bertoxic.core.errors import BertoxicError
from bertoxic.core.lazy import lazy_attributes
from bertoxic.core.spans import Post, Span
from bertoxic.core.version import __version__ as __version__

if TYPE_CHECKING:
    from bertoxic.detector import Detector
    from bertoxic.metrics.span_scores import score
    from bertoxic.models.word_model import WordModel
    from bertoxic.recipe.schema import Recipe
    from bertoxic.training.train import train

__all__ = ["BertoxicError", "Detector", "Post", "Recipe", "Span", "WordModel", "score", "train"]

# Imported on first use: torch alone takes longer to load than `bertoxic score` may run.
_MODULES = {
    "Detector": "detector",
    "Recipe": "recipe.schema",
    "WordModel": "models.word_model",
    "score": "metrics.span_scores",
    "train": "training.train",
}
__getattr__ = lazy_attributes(__name__, _MODULES)
