"""One step of training: the gradient of a batch, clipped, into AdamW."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bertoxic.core.internals import divide_gradients
from bertoxic.models.backbones import packing
from bertoxic.models.hardware.devices import is_out_of_memory
from bertoxic.models.network import Forward, Network
from bertoxic.models.tagger import Loss
from bertoxic.recipe.schema import TrainSettings
from bertoxic.training import parallel
from bertoxic.training.targets.batch import Batch
from bertoxic.training.targets.post_labels import guessed_labels


class Optimizer:
    def __init__(
        self,
        network: Network,
        settings: TrainSettings,
        steps: int,
        loss: Loss,
        forward: Forward | None = None,
    ) -> None:
        self._network, self._settings, self._steps, self._loss = network, settings, steps, loss
        self._forward = forward or network
        self._warmup = settings.warmup if settings.warmup >= 1 else settings.warmup * steps
        # As in transformers' Trainer, biases and norms do not decay.
        self._trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
        groups = [
            {"params": [p for p in self._trained if p.ndim > 1], "weight_decay": settings.weight_decay},
            {"params": [p for p in self._trained if p.ndim <= 1], "weight_decay": 0.0},
        ]
        self._adamw = torch.optim.AdamW(groups, settings.learning_rate, fused=True)
        self._scaler = torch.amp.GradScaler(
            network.device.place.type, enabled=network.device.precision == "fp16"
        )
        self.tokens_per_pass = network.tokens_per_pass(training=True)
        # A batch touches few rows of the vocabulary. They are added to one gradient, which serves every step.
        self._table_gradients = {table: torch.empty_like(table.weight) for table in network.sparse_tables()}

    def step(self, batch: Batch, number: int) -> Tensor:
        """Take step `number`, counted from 1. The loss stays on the device, so the host does not wait."""
        # Dropout depends on the step alone, so a resumed run needs no saved generator.
        rank = parallel.rank() if self._network.splits_batches else 0
        seed_device(self._network, hash((self._settings.seed, number, rank)) % 2**32)
        loss = self.compute_gradient(batch)
        self._scaler.unscale_(self._adamw)
        self._clip()
        rate = self._settings.learning_rate * self._schedule(number)
        for group in self._adamw.param_groups:
            group["lr"] = rate
        self._network.step_own_weights(rate)
        self._scaler.step(self._adamw)
        self._scaler.update()
        self._adamw.zero_grad()
        return loss

    def compute_gradient(self, batch: Batch) -> Tensor:
        """The mean loss over the batch's labels. Its gradient is the same however the batch is split."""
        if not self._network.training:
            self._network.train()
        while True:
            self._adamw.zero_grad()
            for table, gradient in self._table_gradients.items():
                table.weight.grad = gradient.zero_()
            try:
                loss = self._accumulate(batch)
                break
            except (RuntimeError, MemoryError) as error:
                longest = max(len(example.ids) for example in batch.examples)
                if not is_out_of_memory(error) or self.tokens_per_pass <= longest:
                    raise
            self.tokens_per_pass = min(self.tokens_per_pass, batch.tokens) // 2
            self._forward = self._network
        if self._network.splits_batches:
            parallel.add_up(loss, self._network.trained_by(batch.head))
        return loss

    def state_dict(self) -> dict[str, Any]:
        return {"adamw": self._adamw.state_dict(), "scaler": self._scaler.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._adamw.load_state_dict(state["adamw"])
        if state["scaler"]:
            self._scaler.load_state_dict(state["scaler"])

    def _clip(self) -> None:
        limit = self._settings.max_grad_norm
        if self._network.device.place.type != "cpu":
            nn.utils.clip_grad_norm_(self._trained, limit)
            return
        norm = nn.utils.get_total_norm([each.grad for each in self._trained if each.grad is not None])
        divide_gradients(self._adamw, (norm / limit).clamp(min=1))

    def _accumulate(self, batch: Batch) -> Tensor:
        device = self._network.device
        label_count = sum(len(example.labels) for example in batch.examples)
        groups = parallel.own_share(batch.groups()) if self._network.splits_batches else batch.groups()
        total = torch.zeros((), device=device.place)
        sizes = [sum(len(each.ids) for each in own) for own in groups]
        for chunk in packing.chunks(sizes, self.tokens_per_pass, self._network.is_padded):
            sequences, asked, labels, *_ = zip(
                *(each for index in chunk for each in groups[index]), strict=True
            )
            with device.autocast():
                logits = self._forward(batch.head, sequences, asked)
            toxic = device.put(np.concatenate(labels, dtype=np.float32))
            if any(flagged := [groups[index][0].is_flagged for index in chunk]):
                lengths = [sum(len(each.labels) for each in groups[index]) for index in chunk]
                toxic = toxic + guessed_labels(logits, lengths, flagged, batch.trust, device)
            loss = self._loss(logits, torch.stack([1 - toxic, toxic], dim=1)) / label_count
            self._scaler.scale(loss).backward()
            total += loss.detach()
        return total

    def _schedule(self, number: int) -> float:
        """Linear warm-up, then linear decay."""
        if number <= self._warmup:
            return number / self._warmup
        return min(1, (self._steps - number + 1) / (self._steps - self._warmup))


def seed_device(network: Network, seed: int) -> None:
    if network.device.is_gpu:
        torch.cuda.default_generators[next(network.parameters()).device.index].manual_seed(seed)
    elif network.device.place.type == "mps":
        torch.mps.manual_seed(seed)
    else:
        torch.default_generator.manual_seed(seed)
