"""Which keys of a recipe have an effect. The others are not drawn, logged or told apart."""

from collections.abc import Mapping
from typing import Any

from bertoxic.recipe.variants import VOTE_KEYS, variant

# A key on the left matters only while the key on the right has none of the listed values.
_CONDITIONS: dict[str, tuple[str, tuple[Any, ...]]] = {
    "head.context": ("head.blocks", (0,)),
    "train.teacher_weight": ("data.teacher", (None,)),
    "train.surplus_posts": ("data.max_posts", (None,)),
    "train.patience": ("train.weights", ("last",)),
    "train.unlabelled_posts": ("data.unlabelled", (None,)),
    "train.harmless_noise": ("train.harmless_sentences", (0,)),
    "eda.alpha": ("eda.operations", ([],)),
    "eda.max_posts": ("eda.operations", ([],)),
    "hatexplain.max_posts": ("hatexplain.filter", ("none",)),
    "hatexplain.agreement": ("hatexplain.filter", ("none",)),
    "hatexplain.unmark_stop_words": ("hatexplain.filter", ("none",)),
    "decoder.threshold": ("decoder.kind", ("relative",)),
    "decoder.whole_words": ("decoder.kind", ("relative",)),
    "decoder.ratio": ("decoder.kind", ("paper",)),
    "decoder.floor": ("decoder.kind", ("paper",)),
}


def matters(key: str, keys: Mapping[str, Any]) -> bool:
    """Whether `key` has any effect, given the other keys of its recipe. A vote hands it to its members."""
    if _acts(key, keys):
        return True
    members = (
        keys["model.members"] if keys["model.ensemble"] == "vote" and _acts("model.members", keys) else []
    )
    return any(key not in own and _acts(key, {**keys, "model.ensemble": "none", **own}) for own in members)


def _acts(key: str, keys: Mapping[str, Any]) -> bool:
    kind = variant(keys["model.kind"])
    if key in VOTE_KEYS and keys["model.ensemble"] != "vote":
        return False
    stand_in = key.replace("train", str(kind.section), 1)
    if kind.network and key.startswith("train.") and keys.get(stand_in) is not None:
        return False
    parent, silencing_values = _CONDITIONS.get(key, (None, ()))
    return kind.reads(key) and (parent is None or keys[parent] not in silencing_values)
