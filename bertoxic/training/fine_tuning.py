"""A network with its batches and its optimizer, as the training loop drives them."""

from typing import Any

from torch import Tensor

from bertoxic.core.recipe import TrainSettings
from bertoxic.models.base import Learner
from bertoxic.models.losses import Loss
from bertoxic.models.network import Network
from bertoxic.training.batching import Plan
from bertoxic.training.loop import report_count
from bertoxic.training.optimizer import Optimizer


class FineTuning(Learner):
    def __init__(self, network: Network, plan: Plan, settings: TrainSettings, loss: Loss) -> None:
        self.steps = len(plan.batches)
        self.reports = report_count(self.steps / plan.steps_per_epoch, settings.reports_per_epoch)
        self._network, self._batches = network, plan.batches
        self._optimizer = Optimizer(network, settings, self.steps, loss)

    def step(self, number: int) -> tuple[Tensor, int]:
        batch = self._batches[number - 1]
        return self._optimizer.step(batch, number), batch.tokens

    def copy_weights(self) -> dict[str, Tensor]:
        return {name: value.to("cpu", copy=True) for name, value in self._network.state_dict().items()}

    def load_weights(self, weights: dict[str, Tensor]) -> None:
        self._network.load_state_dict(weights)

    def state_dict(self) -> dict[str, Any]:
        return {"weights": self._network.state_dict(), "optimizer": self._optimizer.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.load_weights(state.pop("weights"))
        self._optimizer.load_state_dict(state.pop("optimizer"))
