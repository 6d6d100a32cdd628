"""A network with its batches and its optimizer, as the training loop drives them."""

from contextlib import suppress
from typing import Any

import torch
from torch import Tensor

from bertoxic.core.errors import BertoxicError
from bertoxic.models.backbones.encoders import load_encoder
from bertoxic.models.backbones.fine_tuned import FineTunedNetwork
from bertoxic.models.backbones.frozen import FrozenNetwork
from bertoxic.models.backbones.frozen_encoder import active_store
from bertoxic.models.base import Learner, Part
from bertoxic.models.hardware.devices import Device
from bertoxic.models.methods.losses import Loss
from bertoxic.models.network import Network
from bertoxic.recipe.layers import layer_numbers
from bertoxic.recipe.schema import Recipe, TrainSettings
from bertoxic.training.corpus import Corpus
from bertoxic.training.features.cache import FeatureCache
from bertoxic.training.loop import report_count
from bertoxic.training.optimizer import Optimizer
from bertoxic.training.targets.batching import Plan, plan_batches
from bertoxic.training.warm_start import network_from

STANDARDISED_ON = 200


class NetworkLearner(Learner):
    def __init__(self, network: Network, plan: Plan, settings: TrainSettings, loss: Loss) -> None:
        self.steps = len(plan.batches)
        self.reports = report_count(self.steps / plan.steps_per_epoch, settings.reports_per_epoch)
        self.network, self._batches = network, plan.batches
        self._optimizer = Optimizer(network, settings, self.steps, loss)

    def step(self, number: int) -> tuple[Tensor, int]:
        batch = self._batches[number - 1]
        return self._optimizer.step(batch, number), batch.tokens

    def copy_weights(self) -> dict[str, Tensor]:
        return {name: value.to("cpu", copy=True) for name, value in self.network.state_dict().items()}

    def load_weights(self, weights: dict[str, Tensor]) -> None:
        self.network.load_state_dict(weights)

    def state_dict(self) -> dict[str, Any]:
        return {"weights": self.network.state_dict(), "optimizer": self._optimizer.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.load_weights(state.pop("weights"))
        self._optimizer.load_state_dict(state.pop("optimizer"))


def new_learner(recipe: Recipe, corpus: Corpus, part: Part, device: Device, loss: Loss) -> NetworkLearner:
    settings, is_frozen = recipe.train, recipe.model.kind == "frozen"
    if corpus.base:
        network = network_from(corpus.base, recipe, part, device)
    else:
        network = (_new_head if is_frozen else _new_fine_tuned)(recipe, corpus, part, device)
    if settings.dropout is not None:
        network.set_dropout(settings.dropout)
    plan = plan_batches(recipe, corpus, part.heads, network.window)
    if isinstance(network, FrozenNetwork):
        sequences = [example.ids for batch in plan.batches for example in batch.examples]
        network.prepare(list({id(ids): ids for ids in sequences}.values()))
        if not corpus.base:  # Its weights expect its own means and deviations.
            network.standardise(sequences[:STANDARDISED_ON])
        settings = settings.model_copy(
            update={"learning_rate": recipe.head.learning_rate or settings.learning_rate}
        )
    return NetworkLearner(network, plan, settings, loss)


def _new_fine_tuned(recipe: Recipe, corpus: Corpus, part: Part, device: Device) -> Network:
    torch.default_generator.manual_seed(recipe.train.seed)
    encoder = load_encoder(recipe.model.encoder, recipe.model.depth)
    network = FineTunedNetwork(encoder, part.heads, recipe.model.window, device)
    network.freeze(recipe.train.freeze_embeddings, recipe.train.freeze_layers)
    return network


def _new_head(recipe: Recipe, corpus: Corpus, part: Part, device: Device) -> Network:
    name = recipe.model.encoder
    encoder = corpus.frozen_encoder(name)
    if isinstance(cache := active_store.get(), FeatureCache):
        kept = cache.also_keep.setdefault(encoder.identity, set())
        for layers in corpus.head_layers:
            with suppress(BertoxicError):  # They may be meant for a deeper encoder.
                kept.update(layer_numbers(layers, name, encoder.depth))
    # Only now, as loading an encoder may draw numbers, and a warm worker has loaded it before.
    torch.default_generator.manual_seed(recipe.train.seed)
    layers = layer_numbers(recipe.head.layers, name, encoder.depth)
    return FrozenNetwork(encoder, layers, recipe.head, part.heads, recipe.model.window, device)
