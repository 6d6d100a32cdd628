"""The keys that switch a technique."""

from typing import Any

from bertoxic.recipe.variants import ENSEMBLE

# Each key that switches a technique: its name, and the value that is off. Ensembles go by their own names.
SWITCHES: dict[str, tuple[str, Any]] = {
    "eda.operations": ("EDA", []),
    "hatexplain.filter": ("HateXplain", "none"),
    ENSEMBLE: ("", "none"),
    "train.harmless_comments": ("Harmless comments", 0),
    "train.group_swaps": ("Group swaps", 0),
    "train.respellings": ("Respellings", 0),
    "train.harmless_lookalikes": ("Look-alikes", 0),
    "train.harmless_sentences": ("Harmless sentences", 0),
    "train.harmless_noise": ("Random words", 0),
    "train.soft_targets": ("Soft targets", False),
    "train.rated_posts": ("Rated posts", 0),
    "train.teacher_weight": ("Distillation", 0),
    "train.unlabelled_posts": ("Unlabelled posts", 0),
}
ENSEMBLE_NAMES = {"late_fusion": "Late fusion", "multi_task": "Multi-task", "vote": "A vote"}
