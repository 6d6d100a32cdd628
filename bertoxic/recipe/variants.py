"""The backbones, word models and methods. A new kind is a file in `bertoxic/models/` and a line here.

The classes are named and not imported, so that a recipe is checked and planned without waiting for torch.
"""

from dataclasses import dataclass, replace
from functools import cache

from bertoxic.recipe.config import OPTIONS
from bertoxic.recipe.plugins import Plugin, installed, is_plugin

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
# The keys that add posts with plain spans, as a word model takes them.
_MORE_POSTS = ("eda.", "hatexplain.", "train.harmless_sentences")
_WORDS = (
    *_ALWAYS,
    *_MORE_POSTS,
    "train.harmless_comments",
    "train.harmless_lookalikes",
    "train.group_swaps",
    "train.surplus_posts",
    "decoder.",
)


@dataclass(frozen=True)
class Variant:
    """A value of `model.kind`, with all that the rest of the code may know of it."""

    network: str | None = None
    """A backbone's subclass of `Network`, as module:Class. A word model has none."""
    model: str | None = None
    """A subclass of `WordModel` or of `Tagger`."""
    keys: tuple[str, ...] = _NETWORK
    """How the recipe keys begin that have an effect on it."""
    ignores: tuple[str, ...] = ()
    """And how the exceptions begin."""
    section: str | None = None
    """Its own part of a recipe. A backbone's key there, if set, replaces the `train` key of that name."""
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
    def is_baseline(self) -> bool:
        """It gives spans and no probabilities, so it has no use for a decoder and cannot vote."""
        return not self.reads("decoder.kind")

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
WORD_MODELS = {
    "wordlist": Variant(model="bertoxic.models.baselines.wordlist:WordList", keys=_WORDS, is_cheap=True),
    "random": Variant(model="bertoxic.models.baselines.random_baseline:RandomBaseline", keys=_ALWAYS),
    "spacy": Variant(
        model="bertoxic.models.baselines.spacy_baseline:SpacyBaseline",
        keys=(*_ALWAYS, *_MORE_POSTS, "train.patience", "train.weights"),
        section="spacy",
        package="spacy",
    ),
}
METHODS = ("none", "late_fusion", "multi_task", "vote")
KINDS = BACKBONES | WORD_MODELS


def variant(kind: str) -> Variant:
    return KINDS.get(kind) or _plugin(kind)


def check_choice(key: str, name: str) -> str:
    built_in = KINDS if key == KIND else METHODS
    if name not in built_in and not is_plugin(name):
        raise ValueError(
            f"input should be {', '.join(map(repr, [*built_in, *installed()]))} or your own "
            "module:Class, unless you install a package that adds it"
        )
    return name


@cache
def _plugin(name: str) -> Variant:
    """`module:Class` is not imported, so that its searches can be listed and reported where it is not."""
    if name in installed():
        with Plugin(name).imported() as found:
            if hasattr(found, "loss") and not hasattr(found, "score_words"):
                # A `Tagger`, which as a `model.kind` runs on a fine-tuned encoder.
                ignores = (ENSEMBLE, "model.members", "model.cascade", "model.depth")
                return replace(BACKBONES["transformer"], ignores=ignores, model=installed()[name].value)
    return Variant(model=name, keys=_WORDS, section=OPTIONS)
