"""Which keys of a recipe have an effect. The others are not drawn, logged or told apart."""

from collections.abc import Mapping
from typing import Any

# A key on the left matters only while the key on the right has none of the listed values.
_CONDITIONS: dict[str, tuple[str, tuple[Any, ...]]] = {
    "model.members": ("model.ensemble", ("none", "late_fusion", "multi_task")),
    "train.teacher_weight": ("data.teacher", (None,)),
    "train.harmless_noise": ("train.harmless_sentences", (0,)),
    "eda.alpha": ("eda.operations", ([],)),
    "hatexplain.agreement": ("hatexplain.filter", ("none",)),
    "hatexplain.unmark_stop_words": ("hatexplain.filter", ("none",)),
    "decoder.threshold": ("decoder.kind", ("relative",)),
    "decoder.whole_words": ("decoder.kind", ("relative",)),
    "decoder.ratio": ("decoder.kind", ("paper",)),
    "decoder.floor": ("decoder.kind", ("paper",)),
}

# How the keys begin that each `model.kind` heeds.
_ALL_HEED = ("data.", "model.kind", "train.seed", "train.threads", "decoder.max_false_alarms")
_HEEDED = {
    "transformer": ("data.", "model.", "train.", "eda.", "hatexplain.", "decoder."),
    "spacy": (*_ALL_HEED, "spacy.", "eda.", "hatexplain.", "train.harmless_sentences", "train.patience"),
    "random": _ALL_HEED,
}


def heeds(kind: str, key: str) -> bool:
    return key.startswith(_HEEDED[kind])


def matters(key: str, keys: Mapping[str, Any]) -> bool:
    """Whether `key` has any effect, given the other keys of its recipe."""
    if not heeds(keys["model.kind"], key):
        return False
    parent, silencing_values = _CONDITIONS.get(key, (None, ()))
    return parent is None or keys[parent] not in silencing_values
