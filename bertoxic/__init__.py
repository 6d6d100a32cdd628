"""Train and use one toxic-span detector. Only the names in `__all__` are public."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bertoxic.errors import BertoxicError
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


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'bertoxic' has no attribute {name!r}")
    return getattr(import_module(f"bertoxic.{_MODULES[name]}"), name)
