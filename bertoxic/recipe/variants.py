"""The tables of backbones, methods and baselines. A new one is a file in `bertoxic/models/` and a line here.

The classes are named and not imported, so that a recipe is checked and planned without waiting for torch.
"""

from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import entry_points

# Other packages list their methods in this group of entry points.
ENTRY_POINTS = "bertoxic.variants"
KIND, ENSEMBLE = "model.kind", "model.ensemble"
VOTE_KEYS = ("model.members", "model.weights", "model.cascade")

_ALWAYS = ("data.", KIND, "train.seed", "train.threads", "decoder.max_", "decoder.min_")
_NETWORK = (*_ALWAYS, "model.", "train.", "eda.", "hatexplain.", "decoder.")
_ENCODER = (
    "model.encoder",
    "model.depth",
    "model.window",
    "train.freeze_",
    "train.precision",
    "train.harmless_noise",
)
_SPACY = (*_ALWAYS, "spacy.", "eda.", "hatexplain.", "train.harmless_sentences", "train.patience")


@dataclass(frozen=True)
class Variant:
    """A value of `model.kind` or `model.ensemble`, with all that the rest of the code may know of it."""

    network: str | None = None
    """A backbone's subclass of `Network`, as module:Class. A baseline has none."""
    model: str | None = None
    """A method's or a baseline's subclass of `Model`."""
    keys: tuple[str, ...] = _NETWORK
    """How the recipe keys begin that have an effect on it."""
    ignores: tuple[str, ...] = ()
    """And how the exceptions begin."""
    section: str | None = None
    """Its own part of a recipe. A key there that is set stands in for the `train` key of the same name."""
    shape: tuple[str, ...] = ()
    """The keys that shape its weights."""
    is_cheap: bool = False
    """It trains in seconds on a CPU, once any encoder has read the posts."""
    shares_encoder: bool = False
    """Its encoder is never trained, so trials share its features, and a vote's members one pass of it."""
    package: str | None = None
    """What must be installed besides for it to predict."""

    def reads(self, key: str) -> bool:
        is_own = key.partition(".")[0] == self.section
        return is_own or (key.startswith(self.keys) and not key.startswith(self.ignores))

    @property
    def has_encoder(self) -> bool:
        return self.reads("model.encoder")

    @property
    def fine_tunes(self) -> bool:
        return self.has_encoder and not self.shares_encoder

    @property
    def uses_gpu(self) -> bool:
        return self.reads("train.precision")


BACKBONES = {
    "transformer": Variant(
        "bertoxic.models.backbones.fine_tuned:FineTunedNetwork", shape=("model.encoder", "model.depth")
    ),
    "frozen": Variant(
        "bertoxic.models.backbones.frozen:FrozenNetwork",
        ignores=("train.freeze_", "model.depth"),
        section="head",
        shape=(
            "model.encoder",
            "head.layers",
            "head.width",
            "head.blocks",
            "head.context",
            "head.longest_span",
        ),
        is_cheap=True,
        shares_encoder=True,
    ),
    "ngram": Variant(
        "bertoxic.models.backbones.ngram:NgramNetwork",
        ignores=(*_ENCODER, "train.reports_per_epoch", "train.patience"),
        section="ngram",
        shape=("ngram.rows", "ngram.width", "ngram.blocks", "ngram.longest_span"),
        is_cheap=True,
    ),
}
BASELINES = {
    "random": Variant(model="bertoxic.models.baselines.random_baseline:RandomBaseline", keys=_ALWAYS),
    "spacy": Variant(
        model="bertoxic.models.baselines.spacy_baseline:SpacyBaseline",
        keys=(*_SPACY, "train.weights"),
        package="spacy",
    ),
}
METHODS = {
    "none": Variant(model="bertoxic.models.methods.tagger:Tagger"),
    "late_fusion": Variant(model="bertoxic.models.methods.late_fusion:LateFusion"),
    "multi_task": Variant(model="bertoxic.models.methods.multi_task:MultiTask"),
    "vote": Variant(model="bertoxic.models.vote:Vote"),
}
_CHOICES = {KIND: BACKBONES | BASELINES, ENSEMBLE: METHODS}


def variant(name: str) -> Variant:
    return _CHOICES[KIND].get(name) or METHODS.get(name) or _installed()[name]


def check_choice(key: str, name: str) -> str:
    if name not in _CHOICES[key] and name not in _installed():
        *others, last = map(repr, [*_CHOICES[key], *_installed()])
        raise ValueError(
            f"input should be {', '.join(others)} or {last}, unless you install a package that adds it"
        )
    return name


@cache
def _installed() -> dict[str, Variant]:
    """As `model.ensemble`, each runs on any backbone. As `model.kind`, it runs on a fine-tuned encoder."""
    tuned = replace(BACKBONES["transformer"], ignores=(ENSEMBLE, *VOTE_KEYS, "model.depth"))
    return {
        entry.name: replace(tuned, model=entry.value, package=entry.dist.name if entry.dist else None)
        for entry in entry_points(group=ENTRY_POINTS)
        if entry.name not in _CHOICES[KIND] | METHODS
    }
