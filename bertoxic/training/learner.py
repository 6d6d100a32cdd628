"""A network with its batches and its optimizer, as the training loop drives them."""

from typing import Any

import torch
from torch import Tensor

from bertoxic.models.base import Learner, Part, network_class
from bertoxic.models.hardware.devices import Device
from bertoxic.models.network import FeatureStore, Network
from bertoxic.models.tagger import Loss, cross_entropy
from bertoxic.recipe.schema import Recipe, train_settings
from bertoxic.recipe.variants import KINDS, METHODS, variant
from bertoxic.training.corpus import Corpus
from bertoxic.training.loop import REPORT_GRID, report_count
from bertoxic.training.optimizer import Optimizer
from bertoxic.training.targets.batch import Batch
from bertoxic.training.targets.batching import plan_batches
from bertoxic.training.warm_start import network_from

# Without `train.reports_per_epoch`, a run reports at each quarter. One that is shorter takes seconds,
# which evaluating on dev would double, so it reports only at its end.
LONG_RUN_STEPS = 2000


class NetworkLearner(Learner):
    def __init__(self, network: Network, batches: list[Batch], optimizer: Optimizer, reports: int) -> None:
        self.steps, self.reports = len(batches), reports
        self.network, self._batches, self._optimizer = network, batches, optimizer

    def step(self, number: int) -> tuple[Tensor, int]:
        batch = self._batches[number - 1]
        return self._optimizer.step(batch, number), batch.tokens

    def copy_weights(self) -> dict[str, Tensor]:
        return {name: value.clone() for name, value in self.network.state_dict().items()}

    def load_weights(self, weights: dict[str, Tensor]) -> None:
        self.network.load_state_dict(weights)

    def state_dict(self) -> dict[str, Any]:
        return {"weights": self.network.state_dict(), "optimizer": self._optimizer.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.load_weights(state.pop("weights"))
        self._optimizer.load_state_dict(state.pop("optimizer"))


def new_learner(
    recipe: Recipe, corpus: Corpus, part: Part, device: Device, cache: FeatureStore | None = None
) -> NetworkLearner:
    settings = train_settings(recipe)
    torch.default_generator.manual_seed(settings.seed)
    if corpus.base:
        network = network_from(corpus.base, recipe, part, device)
    else:
        network = network_class(recipe).new(recipe, part.heads, device, corpus.frozen_encoder)
    network.cache, network.context = cache, recipe.model.context
    if settings.dropout is not None:
        network.set_dropout(settings.dropout)
    plan = plan_batches(recipe, corpus, part.heads, network.window)
    network.start([example.ids for batch in plan.batches for example in batch.examples], not corpus.base)
    reports = report_count(len(plan.batches) / plan.steps_per_epoch, settings.reports_per_epoch)
    if not variant(recipe.model.kind).reads("train.reports_per_epoch"):
        reports = 1 if len(plan.batches) < LONG_RUN_STEPS else REPORT_GRID
    forward = network.training_forward(corpus.graphs)
    optimizer = Optimizer(network, settings, len(plan.batches), _loss(recipe, corpus), forward)
    return NetworkLearner(network, plan.batches, optimizer, reports)


def _loss(recipe: Recipe, corpus: Corpus) -> Loss:
    """Either key can name a user's subclass of `Tagger`."""
    for name in (recipe.model.kind, recipe.model.ensemble):
        if name not in (*KINDS, *METHODS):
            with corpus.inputs.plugin(name).imported() as tagger:
                return tagger.loss
    return cross_entropy
