"""Training that goes on from the weights of a base model, which is a detector trained before."""

import hashlib
from typing import Any

from bertoxic.core.errors import BertoxicError
from bertoxic.detector import Detector
from bertoxic.models.base import Part
from bertoxic.models.hardware.devices import Device
from bertoxic.models.network import Network
from bertoxic.models.neural import NeuralModel
from bertoxic.models.vote import Vote
from bertoxic.recipe.schema import Recipe, members_of
from bertoxic.recipe.variants import KIND, variant
from bertoxic.text.tokens import Tokenizer


def shape_of(base: Detector) -> dict[str, Any]:
    """The recipe keys that must be the base model's for its weights to fit."""
    recipe, _ = _start(base)
    return {
        key: value
        for key, value in recipe.to_keys().items()
        if key in (KIND, *variant(recipe.model.kind).shape)
    }


def _start(base: Detector) -> tuple[Recipe, NeuralModel]:
    """The model whose weights are taken. Of a vote, it is the first member."""
    recipe = members_of(base.recipe)[0]
    model = base.model.members[0] if isinstance(base.model, Vote) else base.model
    if not isinstance(model, NeuralModel):
        raise BertoxicError(
            f"The model in data.base_model has the model.kind {recipe.model.kind}, whose training cannot go "
            "on. Name a model that is no baseline, or learn from this one by naming it in data.teacher."
        )
    return recipe, model


def fitted_to(base: Detector, recipe: Recipe) -> Recipe:
    """The recipe in the base model's shape. A key that it sets to something else is refused."""
    shape, own, defaults = shape_of(base), recipe.all_keys(), Recipe().all_keys()
    for key, value in shape.items():
        if own[key] != defaults[key]:
            check_fit(key, own[key], value)
        for member in recipe.model.members:
            check_fit(key, member.get(key, value), value)
    return recipe.replace(shape)


def check_fit(key: str, value: Any, of_base: Any) -> None:
    if value != of_base:
        raise BertoxicError(
            f"{key} is {value}, but the model in data.base_model has {of_base}, and its weights fit "
            f"nothing else. Leave out {key}, or learn from that model by naming it in data.teacher."
        )


def tokenizer_of(base: Detector) -> Tokenizer:
    return _start(base)[1].tokenizer


def weights_version(base: Detector) -> str:
    """A content hash, the same wherever the detector lies."""
    digest = hashlib.sha256()
    for network in base.model.all_networks():
        # A pooler that the checkpoint lacks has new random weights on every load, and is never read.
        for name, weights in network.state_dict().items():
            if "pooler" not in name:
                digest.update(weights.cpu().contiguous().numpy().data)
    return digest.hexdigest()[:16]


def network_from(base: Detector, recipe: Recipe, part: Part, device: Device) -> Network:
    """A copy of the base model's closest network. A head that this lacks starts afresh."""
    source = max(_start(base)[1].all_networks(), key=lambda network: part.heads[0] in network.heads)
    network = source.twin(recipe, part.heads, device)
    network.load_state_dict(source.state_dict(), strict=False)
    return network
