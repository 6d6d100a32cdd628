"""The model variants, by the value of `model.kind` or `model.ensemble`. A new one is a file and an entry."""

from bertoxic.models.base import Model
from bertoxic.models.late_fusion import LateFusion
from bertoxic.models.multi_task import MultiTask
from bertoxic.models.random_baseline import RandomBaseline
from bertoxic.models.spacy_baseline import SpacyBaseline
from bertoxic.models.tagger import Tagger
from bertoxic.models.transformer import Part, Transformer
from bertoxic.models.vote import Vote
from bertoxic.recipe import Recipe

BASELINES: dict[str, type[Model]] = {"random": RandomBaseline, "spacy": SpacyBaseline}
ENSEMBLES: dict[str, type[Model]] = {
    "none": Tagger,
    "late_fusion": LateFusion,
    "multi_task": MultiTask,
    "vote": Vote,
}


def variant_of(recipe: Recipe) -> type[Model]:
    return BASELINES.get(recipe.model.kind) or ENSEMBLES[recipe.model.ensemble]


def parts_of(recipe: Recipe) -> tuple[Part, ...]:
    """The recipe's own networks. A baseline has none, and a vote's belong to its members."""
    variant = variant_of(recipe)
    return variant.parts if issubclass(variant, Transformer) else ()


def part_fingerprints(recipe: Recipe) -> list[str]:
    return [part.fingerprint(recipe) for part in parts_of(recipe)]
