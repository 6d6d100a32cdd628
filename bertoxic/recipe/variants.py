"""The table of model variants. A new one is a file in `bertoxic/models/` and a line here.

The classes are named and not imported, so that a recipe is checked without waiting for torch.
"""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points

# Other packages list their variants in this group of entry points.
ENTRY_POINTS = "bertoxic.variants"
KIND, ENSEMBLE = "model.kind", "model.ensemble"

_ALWAYS = ("data.", KIND, "train.seed", "train.threads", "decoder.max_")
_NETWORK = (*_ALWAYS, "model.encoder", "model.window", "train.", "eda.", "hatexplain.", "decoder.")
_ENSEMBLE = (*_NETWORK, ENSEMBLE, "model.members", "model.depth")
_SPACY = (
    *_ALWAYS,
    "spacy.",
    "eda.",
    "hatexplain.",
    "train.harmless_sentences",
    "train.patience",
    "train.weights",
)


@dataclass(frozen=True)
class Variant:
    key: str
    """The recipe key that chooses it."""
    model: str | None
    """Its subclass of `Model`, as module:Class. None leaves the choice to `model.ensemble`."""
    heeds: tuple[str, ...] = _ENSEMBLE
    """How the recipe keys begin that have an effect on it."""
    ignores: tuple[str, ...] = ()
    """And how the exceptions begin."""
    package: str | None = None
    """What must be installed besides for it to predict."""


VARIANTS = {
    "transformer": Variant(KIND, None),
    "frozen": Variant(KIND, None, (*_ENSEMBLE, "head."), ignores=("train.freeze_", "model.depth")),
    "random": Variant(KIND, "bertoxic.models.baselines.random_baseline:RandomBaseline", _ALWAYS),
    "spacy": Variant(KIND, "bertoxic.models.baselines.spacy_baseline:SpacyBaseline", _SPACY, package="spacy"),
    "none": Variant(ENSEMBLE, "bertoxic.models.methods.tagger:Tagger"),
    "late_fusion": Variant(ENSEMBLE, "bertoxic.models.methods.late_fusion:LateFusion"),
    "multi_task": Variant(ENSEMBLE, "bertoxic.models.methods.multi_task:MultiTask"),
    "vote": Variant(ENSEMBLE, "bertoxic.models.vote:Vote"),
}


def variant(name: str) -> Variant:
    return VARIANTS.get(name) or _installed()[name]


def check_choice(key: str, name: str) -> str:
    known = [known for known, found in VARIANTS.items() if found.key == key]
    if key == KIND and name not in known:
        known += _installed()
    if name not in known:
        others = ", unless you install a package that adds it" if key == KIND else ""
        raise ValueError(f"input should be {', '.join(map(repr, known[:-1]))} or {known[-1]!r}{others}")
    return name


@cache
def _installed() -> dict[str, Variant]:
    return {
        entry.name: Variant(KIND, entry.value, _NETWORK, package=entry.dist.name if entry.dist else None)
        for entry in entry_points(group=ENTRY_POINTS)
        if entry.name not in VARIANTS
    }
