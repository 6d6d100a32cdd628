"""A network whose encoder is trained with its heads."""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from bertoxic.models.backbones.cuda_graphs import Encode, GraphedEncoder
from bertoxic.models.backbones.encoder_inputs import encoder_inputs, longest_window, tokens_to_predict_at_once
from bertoxic.models.backbones.encoders import can_pack, layers_of, load_encoder, save_encoder
from bertoxic.models.hardware.devices import Device
from bertoxic.models.network import HEADS_FILE, Encoders, Forward, Head, Network, Stage, new_heads
from bertoxic.recipe.schema import Recipe

# Tokens x hidden size x layers in one pass on a CPU: about 600 MB of activations.
# There, running out of memory usually kills the process, so a long batch is split beforehand.
# Each further pass casts all the weights and adds up all the gradients again, so most batches should fit.
CPU_ACTIVATIONS, CPU_BF16_ACTIVATIONS = 6_000_000, 11_000_000
# On a GPU, for an encoder that cannot be packed. In one pass, the longest sentence would widen the rest.
PADDED_SLOTS = 8192


class FineTunedNetwork(Network):
    def __init__(self, encoder: Any, heads: Sequence[Head], window: int, device: Device) -> None:
        super().__init__()
        self.encoder = encoder
        self.dropout = nn.Dropout(0.1)
        self.heads = new_heads(heads, encoder.config.hidden_size)
        self.device, self.window = device, longest_window(encoder, window)
        self.size = encoder.num_parameters(exclude_embeddings=True)
        self.is_padded = not can_pack(encoder.config)
        if not self.is_padded:
            encoder.embeddings.register_forward_hook(_stay_in_bf16)
        # One mode throughout: transformers hands over the encoder in evaluation mode.
        self.to(device.place).eval()

    @classmethod
    def new(cls, recipe: Recipe, heads: Sequence[Head], device: Device, encoders: Encoders) -> Self:
        network = cls(
            load_encoder(recipe.model.encoder, recipe.model.depth), heads, recipe.model.window, device
        )
        return network.freeze(recipe.train.freeze_embeddings, recipe.train.freeze_layers)

    def twin(self, recipe: Recipe, heads: Sequence[Head], device: Device) -> Self:
        network = type(self)(deepcopy(self.encoder).requires_grad_(True), heads, recipe.model.window, device)
        return network.freeze(recipe.train.freeze_embeddings, recipe.train.freeze_layers)

    @classmethod
    def load(cls, folder: Path, recipe: Recipe, heads: Sequence[Head], device: Device) -> Self:
        network = cls(load_encoder(folder), heads, recipe.model.window, device)
        network.heads.load_state_dict(load_file(folder / HEADS_FILE))
        return network

    def save(self, folder: Path) -> None:
        save_encoder(self.encoder, folder)
        save_file(self.heads.state_dict(), folder / HEADS_FILE)

    def freeze(self, embeddings: bool, layers: int) -> Self:
        """Frozen layers save their backward pass only if all that lies under them is frozen too."""
        if embeddings or layers:
            getattr(self.encoder, "embeddings", self.encoder.get_input_embeddings()).requires_grad_(False)
        if layers:
            layers_of(self.encoder)[:layers].requires_grad_(False)
        return self

    def sparse_tables(self) -> list[nn.Embedding]:
        table = self.encoder.get_input_embeddings()
        if type(table) is not nn.Embedding or not (table.weight.requires_grad and table.weight.is_cpu):
            return []
        table.sparse = True
        return [table]

    def tokens_per_pass(self, training: bool) -> int:
        if not training:
            return tokens_to_predict_at_once(self.device)
        config = self.encoder.config
        per_token = config.hidden_size * config.num_hidden_layers
        stays_in_bf16 = self.device.precision == "bf16" and not self.is_padded
        activations = CPU_BF16_ACTIVATIONS if stays_in_bf16 else CPU_ACTIVATIONS
        on_gpu = PADDED_SLOTS if self.is_padded else 2**20
        return on_gpu if self.device.is_gpu else activations // per_token

    def training_forward(self, kept: dict) -> Forward:
        if self.is_padded or not self.device.is_gpu:
            return self
        if (key := GraphedEncoder.key(self.encoder, self.device)) not in kept or kept[key].has_failed:
            kept.clear()  # Each holds a step's activations.
            kept[key] = GraphedEncoder(self.encoder, self.device)
        return partial(self, replay=kept[key].for_encoder(self.encoder))

    def forward(
        self, head: Head, sequences: Sequence[NDArray], asked: Sequence[NDArray], replay: Encode | None = None
    ) -> Tensor:
        replayed = replay(sequences) if replay else None
        hidden, firsts = replayed or self._encode(sequences)
        slots = np.concatenate([first + places for first, places in zip(firsts, asked, strict=True)])
        # The head runs on every slot, as their count takes few values and that of the asked ones many.
        logits = self.heads[head](self.dropout(hidden))
        return logits.flatten(0, 1).index_select(0, self.device.put(slots)).float()

    def _encode(self, sequences: Sequence[NDArray]) -> tuple[Tensor, list[int]]:
        inputs, firsts = encoder_inputs(self.encoder, sequences, self.device)
        return self.encoder(**inputs).last_hidden_state, firsts

    def encoder_stage(self, readers: Sequence[Self]) -> Stage:
        def hidden(ids: Tensor) -> list[Tensor]:
            return [self.encoder(input_ids=ids).last_hidden_state.flatten(0, 1)]

        return Stage(self.encoder, hidden, ["last"], takes_batches=True)

    def head_stage(self, head: Head) -> Stage:
        return Stage(self.heads, lambda hidden: [self.heads[head](hidden)], ["last"])


def _stay_in_bf16(embeddings: nn.Module, arguments: tuple, output: Tensor) -> Tensor:
    """A CPU's autocast would keep what passes between the layers in fp32, and cast it for every product."""
    is_halved = torch.is_autocast_enabled("cpu") and torch.get_autocast_dtype("cpu") == torch.bfloat16
    return output.bfloat16() if embeddings.training and is_halved else output
