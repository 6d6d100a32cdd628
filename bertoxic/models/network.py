"""An encoder with a two-class head on its tokens, on whole sentences, or both."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from bertoxic.models import packing
from bertoxic.models.devices import Device
from bertoxic.models.dropout import BulkDropout
from bertoxic.models.encoders import can_pack, load_encoder, save_encoder
from bertoxic.text.tokens import Tokenizer, Tokens
from bertoxic.text.windows import windows

Head = Literal["tokens", "sentences"]
HEADS_FILE = "heads.safetensors"


class Network(nn.Module):
    def __init__(self, encoder: Any, heads: Sequence[Head], window: int, device: Device) -> None:
        super().__init__()
        self.encoder = encoder
        self.dropout = BulkDropout(0.1)
        self.heads = nn.ModuleDict({head: _new_head(encoder.config.hidden_size) for head in heads})
        self.device = device
        # RoBERTa and its kin count positions from just after the padding id.
        padding_position = getattr(getattr(encoder, "embeddings", None), "padding_idx", None)
        self._first_position = 0 if padding_position is None else padding_position + 1
        positions = getattr(encoder.config, "max_position_embeddings", 0) - self._first_position
        self.window = min(window, positions) if positions > 0 else window
        # One mode throughout: transformers hands over the encoder in evaluation mode.
        self.to(device.place).eval()

    @classmethod
    def load(cls, folder: Path, heads: Sequence[Head], window: int, device: Device) -> Self:
        network = cls(load_encoder(folder), heads, window, device)
        network.heads.load_state_dict(load_file(folder / HEADS_FILE))
        return network

    def save(self, folder: Path) -> None:
        save_encoder(self.encoder, folder)
        save_file(self.heads.state_dict(), folder / HEADS_FILE)

    def set_dropout(self, rate: float) -> None:
        for module in self.modules():
            if isinstance(module, nn.Dropout):
                module.p = rate

    @property
    def size(self) -> int:
        """Parameters outside the embeddings, which is what a token costs."""
        return self.encoder.num_parameters(exclude_embeddings=True)

    def forward(self, head: Head, sequences: Sequence[NDArray], asked: Sequence[NDArray]) -> Tensor:
        """Logits at the `asked` positions of each sequence, one after the other."""
        config = self.encoder.config
        lengths = [len(ids) for ids in sequences]
        packed = can_pack(config)
        layout = packing.pack(lengths, config.hidden_size) if packed else packing.one_per_row(lengths)
        ids, positions, numbers = self.device.put(packing.fill(layout, sequences, config.pad_token_id or 0))
        if packed:
            # Additive, since transformers' eager attention misreads a boolean 4D mask.
            apart = numbers[:, None, :, None] != numbers[:, None, None, :]
            mask = torch.zeros_like(apart, dtype=self.device.dtype).masked_fill_(apart, -torch.inf)
            output = self.encoder(
                input_ids=ids, attention_mask=mask, position_ids=positions + self._first_position
            )
        else:
            output = self.encoder(input_ids=ids, attention_mask=(numbers > 0).long())
        slots = np.concatenate([first + places for first, places in zip(layout.firsts, asked, strict=True)])
        # The head runs on every slot, as their count takes few values and that of the asked ones many.
        logits = self.heads[head](self.dropout(output.last_hidden_state))
        return logits.flatten(0, 1).index_select(0, self.device.put(slots)).float()

    def probabilities(
        self, head: Head, posts: Sequence[Tokens], tokenizer: Tokenizer
    ) -> list[NDArray[np.float32]]:
        """For each post, how likely each token is toxic, or under the sentence head each window."""
        owners, sequences, asked = [], [], []
        for owner, tokens in enumerate(posts):
            for window in windows(tokens, tokenizer, self.window):
                owners.append(owner)
                sequences.append(window.ids)
                asked.append(
                    np.arange(window.own.start, window.own.stop) if head == "tokens" else np.array([0])
                )
        by_post: list[list[NDArray]] = [[np.empty(0, np.float32)] for _ in posts]
        for owner, answer in zip(owners, self._answer(head, sequences, asked), strict=True):
            by_post[owner].append(answer)
        return [np.concatenate(answers) for answers in by_post]

    @torch.no_grad()
    def _answer(self, head: Head, sequences: list[NDArray], asked: list[NDArray]) -> list[NDArray]:
        if not sequences:
            return []
        self.eval()
        # A CPU is fastest while a chunk's activations fit its cache.
        groups = packing.chunks([len(ids) for ids in sequences], 16384 if self.device.is_gpu else 1024)
        with self.device.autocast():
            logits = [
                self(head, [sequences[i] for i in group], [asked[i] for i in group]) for group in groups
            ]
        order = [index for group in groups for index in group]
        flat = torch.cat(logits).softmax(-1)[:, 1].cpu().numpy()
        answers = np.split(flat, np.cumsum([len(asked[index]) for index in order])[:-1])
        return [answers[place] for place in np.argsort(order)]


def _new_head(hidden_size: int) -> nn.Linear:
    head = nn.Linear(hidden_size, 2)
    nn.init.normal_(head.weight, std=0.02)
    nn.init.zeros_(head.bias)
    return head
