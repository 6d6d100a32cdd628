"""Train and use one toxic-span detector. Only the names in `__all__` are public."""

from typing import TYPE_CHECKING

from bertoxic.errors import BertoxicError
from bertoxic.lazy import lazy_attributes
from bertoxic.spans import Post, Span

if TYPE_CHECKING:
    from bertoxic.detector import Detector
    from bertoxic.metrics import score
    from bertoxic.recipe import Recipe
    from bertoxic.training.train import train

__version__ = "0.1.0"
__all__ = ["BertoxicError", "Detector", "Post", "Recipe", "Span", "score", "train"]

# Imported on first use: torch alone takes longer to load than `bertoxic score` may run.
_MODULES = {"Detector": "detector", "Recipe": "recipe", "score": "metrics", "train": "training.train"}
__getattr__ = lazy_attributes(__name__, _MODULES)
