"""The model variants, and the network that they are made of. Only `Tagger` is public, to be subclassed."""

from typing import TYPE_CHECKING

from bertoxic.core.lazy import lazy_attributes

if TYPE_CHECKING:
    from bertoxic.models.tagger import Tagger

__all__ = ["Tagger"]

__getattr__ = lazy_attributes(__name__, {"Tagger": "tagger"})
