"""A network whose encoder stays as it is. Only a small head on its features is trained."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from bertoxic.models.backbones.encoder_inputs import longest_window
from bertoxic.models.backbones.frozen_encoder import FrozenEncoder, layer_names, layer_outputs
from bertoxic.models.backbones.spans import token_logits
from bertoxic.models.hardware.devices import Device
from bertoxic.models.network import HEADS_FILE, Encoders, Head, Network, Stage, new_heads, worst_words
from bertoxic.recipe.layers import layer_numbers
from bertoxic.recipe.schema import HeadSettings, Recipe

ENCODERS_FOLDER = "encoders"
# Row counts are multiples of this, as the CPU's bf16 kernels are built anew for every shape.
ROW_STEP = 256
# Its fp32 kernels are not, and there an empty row costs as much as any other.
CPU_FP32_ROW_STEP = 16
STANDARDISED_ON = 200


class FrozenNetwork(Network):
    """Standardised features, a linear layer, and residual convolutions over the neighbouring tokens."""

    mean: Tensor
    deviation: Tensor

    def __init__(
        self,
        encoder: FrozenEncoder,
        layers: Sequence[int],
        shape: HeadSettings,
        heads: Sequence[Head],
        window: int,
        device: Device,
    ) -> None:
        super().__init__()
        self.encoder, self.layers, self.device = encoder, layers, device
        self.shared_encoder = encoder.identity
        self.window = longest_window(encoder.module, window)
        features, width = (len(layers), encoder.module.config.hidden_size), shape.width
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("deviation", torch.ones(features))
        self.weight = nn.Parameter(
            torch.randn(len(layers), width, features[1]) / (3 * self.mean.numel()) ** 0.5
        )
        self.bias = nn.Parameter(torch.zeros(width))
        self.norm = nn.LayerNorm(width)
        self.reach = shape.context // 2
        convolutions = (nn.Linear((2 * self.reach + 1) * width, width) for _ in range(shape.blocks))
        self.blocks = nn.ModuleList(convolutions)
        self.dropout = nn.Dropout(0.1)
        self.heads = new_heads(heads, width, shape.longest_span)
        self.size = encoder.size(layers[-1]) + sum(parameter.numel() for parameter in self.parameters())
        self.to(device.place).eval()

    @classmethod
    def new(cls, recipe: Recipe, heads: Sequence[Head], device: Device, encoders: Encoders) -> Self:
        # Loading an encoder may draw numbers, and a warm worker has loaded it before.
        with torch.random.fork_rng([]):
            encoder = encoders(recipe.model.encoder)
        layers = layer_numbers(recipe.head.layers, recipe.model.encoder, encoder.depth)
        return cls(encoder, layers, recipe.head, heads, recipe.model.window, device)

    def twin(self, recipe: Recipe, heads: Sequence[Head], device: Device) -> Self:
        return type(self)(self.encoder, self.layers, recipe.head, heads, recipe.model.window, device)

    @classmethod
    def load(cls, folder: Path, recipe: Recipe, heads: Sequence[Head], device: Device) -> Self:
        with safe_open(folder / HEADS_FILE, "pt") as file:
            notes, weights = file.metadata(), {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        # The encoders lie at the top of the detector, which is one folder further up for a vote's member.
        top = folder.parent if (folder.parent / ENCODERS_FOLDER).is_dir() else folder.parent.parent
        encoder = FrozenEncoder.load(top / ENCODERS_FOLDER / notes["encoder"])
        layers = list(map(int, notes["layers"].split()))
        network = cls(encoder, layers, recipe.head, heads, recipe.model.window, device)
        network.load_state_dict(weights)
        return network

    def save(self, folder: Path) -> None:
        """Without the encoder: see `save_encoders`."""
        folder.mkdir()
        notes = {"encoder": self.encoder.identity, "layers": " ".join(map(str, self.layers))}
        save_file(self.state_dict(), folder / HEADS_FILE, notes)

    def tokens_per_pass(self, training: bool) -> int:
        return 2**17 if self.device.is_gpu else 2**13

    def prepare(self, sequences: Sequence[NDArray]) -> None:
        if self.cache:
            self.cache.prepare(self.encoder, self.device, sequences, self.layers)

    def start(self, sequences: Sequence[NDArray], is_new: bool) -> None:
        self.prepare(list({id(ids): ids for ids in sequences}.values()))
        if is_new:  # Trained weights expect their own means and deviations.
            self._standardise(sequences[:STANDARDISED_ON])

    def _standardise(self, sample: Sequence[NDArray]) -> None:
        features = self._features(sample, np.cumsum([0, *map(len, sample)]))[:, : sum(map(len, sample))]
        deviation, self.mean = torch.std_mean(features.float(), dim=1, correction=0)
        # Some features are constant.
        # This is their median, as CUDA refuses `median` in deterministic mode.
        middle = deviation.quantile(0.5, dim=1, keepdim=True, interpolation="lower")
        self.deviation = deviation.maximum(0.1 * middle + 1e-6)

    def forward(self, head: Head, sequences: Sequence[NDArray], asked: Sequence[NDArray]) -> Tensor:
        # All sequences lie in one column, with empty rows between them, so that none sees its neighbours.
        lengths = np.array([len(ids) for ids in sequences])
        firsts = np.cumsum([0, *(lengths + self.reach)])
        features = self._features(sequences, firsts)
        owners = np.repeat(np.arange(len(lengths)), lengths)
        filled = np.arange(len(owners)) + self.reach * owners
        is_filled = np.zeros((features.size(1), 1), np.float32)
        is_filled[filled] = 1
        hidden = self.hidden(features, self.device.put(is_filled).to(self.device.dtype))

        if head == "tokens":
            rows = np.concatenate([first + places for first, places in zip(firsts, asked, strict=False)])
            ends = np.zeros(len(is_filled), np.int64)
            ends[filled] = (firsts[:-1] + lengths)[owners]
            logits = token_logits(self.heads[head], hidden, self.device.put(ends))
            return logits.index_select(0, self.device.put(rows)).float()
        own = hidden.index_select(0, self.device.put(filled))
        return self.heads[head](worst_words(own, lengths, self.device)).float()

    def hidden(self, features: Tensor, mask: Tensor | float = 1) -> Tensor:
        """What the heads read, for each row of the features. `mask` is 0 in the empty rows."""
        # The standardising is folded into the weights, which are far fewer than the features.
        weight = self.weight / self.deviation[:, None]
        bias = self.bias - (self.mean[:, None] * weight).sum((0, 2))
        hidden = sum(
            map(nn.functional.linear, features.to(self.device.dtype), weight), bias.to(self.device.dtype)
        )
        # Without the norm, a high learning rate silences most units of a narrow head.
        hidden = self.norm(hidden).relu()
        for block in self.blocks:
            padded = nn.functional.pad(hidden * mask, (0, 0, self.reach, self.reach))
            # An export would take len() for a constant.
            around = [padded[shift : shift + hidden.size(0)] for shift in range(2 * self.reach + 1)]
            hidden = hidden + block(torch.cat(around, dim=1)).relu()
        return self.dropout(hidden)

    def encoder_stage(self, readers: Sequence[Self]) -> Stage:
        # A reader that was loaded by itself lacks the layers over its own.
        module = max(readers, key=lambda reader: reader.layers[-1]).encoder.module
        layers = sorted({layer for reader in readers for layer in reader.layers})
        names = layer_names(layers)
        return Stage(
            module, lambda ids: layer_outputs(module, {"input_ids": ids}, layers), names, takes_batches=True
        )

    def head_stage(self, head: Head) -> Stage:
        def logits(*features: Tensor) -> list[Tensor]:
            # The head has learned from features that were rounded so.
            hidden = self.hidden(torch.stack(features).bfloat16())
            if head == "tokens":
                return [token_logits(self.heads[head], hidden, hidden.size(0))]
            return [self.heads[head](hidden.amax(0, keepdim=True))]

        return Stage(self, logits, layer_names(self.layers))

    def _features(self, sequences: Sequence[NDArray], firsts: NDArray) -> Tensor:
        """Layers x rows x hidden size. `firsts` has each sequence's first row, and then the row count."""
        is_plain = self.device.place.type == "cpu" and self.device.dtype == torch.float32
        step = CPU_FP32_ROW_STEP if is_plain else ROW_STEP
        rows = -(-firsts[-1] // step) * step
        bits = np.zeros((len(self.layers), rows, self.mean.size(1)), np.int16)
        places = [bits[:, first : first + len(ids)] for first, ids in zip(firsts, sequences, strict=False)]
        missing = [
            index
            for index, ids in enumerate(sequences)
            if not (
                self.cache and self.cache.read(self.encoder, self.device, ids, self.layers, places[index])
            )
        ]
        if missing:
            fresh = self.encoder.encode([sequences[index] for index in missing], self.layers, self.device)
            for index, features in zip(missing, fresh, strict=True):
                places[index][:] = features
        return self.device.put(bits).view(torch.bfloat16)
