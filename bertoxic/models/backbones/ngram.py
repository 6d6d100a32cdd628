"""A network without pretrained weights: hashed character n-grams under a few convolutions."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from bertoxic.models.backbones.spans import token_logits
from bertoxic.models.hardware.devices import Device
from bertoxic.models.network import HEADS_FILE, Encoders, Head, Network, Stage, new_heads, worst_words
from bertoxic.recipe.schema import NgramSettings, Recipe
from bertoxic.text.words import SPELLING, distinct

# Where each n-gram starts in a spelling, and its length. The first is the whole word.
NGRAMS = [(0, SPELLING), *((start, size) for size in (3, 4, 5) for start in range(SPELLING - size + 1))]
# A word has an n-gram if its spelling is filled up to here.
LAST_PLACES = torch.tensor([0, *(start + size - 1 for start, size in NGRAMS[1:])])
DROPOUT = 0.3
# The embeddings' learning rate, as a multiple of the other weights'.
TABLE_RATE = 40
# Adagrad would move a row as far on the faintest first gradient as on a strong one.
FAINT_SQUARE = 1e-9
# A convolution reaches 1, 2, 4 or 8 words to each side, and then 1 again.
REACHES = 4


class NgramNetwork(Network):
    """A word's vector is the sum of its n-grams' embeddings. Residual convolutions then read its neighbours.

    Its steps are too small to gain from a GPU, from half precision or from several workers.
    """

    window = 512
    splits_batches = False
    factors: Tensor
    table: Tensor
    squares: Tensor

    def __init__(self, shape: NgramSettings, heads: Sequence[Head]) -> None:
        super().__init__()
        self.device = Device(torch.device("cpu"), "fp32")
        # An n-gram's hash is a random weighted sum of its characters, which is exact in fp64.
        draws = torch.randint(2**32, (SPELLING + 1, SPELLING), dtype=torch.float64) / 2**16
        factors = torch.zeros(SPELLING, len(NGRAMS), dtype=torch.float64)
        for column, (start, size) in enumerate(NGRAMS):
            factors[start : start + size, column] = draws[size, :size]
        self.register_buffer("factors", factors)
        # An n-gram that training never met adds nothing, unless it shares its row.
        self.register_buffer("table", torch.zeros(shape.rows, shape.width))
        self.register_buffer("squares", torch.zeros(shape.rows))
        self.dropout = nn.Dropout(DROPOUT)
        self.blocks = nn.ModuleList(nn.Linear(3 * shape.width, shape.width) for _ in range(shape.blocks))
        self.heads = new_heads(heads, shape.width, shape.longest_span)
        self.size = sum(parameter.numel() for parameter in self.parameters())
        self._gradients: list[tuple[Tensor, Tensor, Tensor]] = []
        self.eval()

    @classmethod
    def new(cls, recipe: Recipe, heads: Sequence[Head], device: Device, encoders: Encoders) -> Self:
        return cls(recipe.ngram, heads)

    def twin(self, recipe: Recipe, heads: Sequence[Head], device: Device) -> Self:
        return type(self)(recipe.ngram, heads)

    @classmethod
    def load(cls, folder: Path, recipe: Recipe, heads: Sequence[Head], device: Device) -> Self:
        network = cls(recipe.ngram, heads)
        network.load_state_dict(load_file(folder / HEADS_FILE))
        return network

    def save(self, folder: Path) -> None:
        folder.mkdir()
        save_file(self.state_dict() | {"table": self.table.half()}, folder / HEADS_FILE)

    def train(self, mode: bool = True) -> Self:
        if self.training and not mode:
            # It is saved in half precision, and must be scored as it is saved.
            self.table.copy_(self.table.half())
        return super().train(mode)

    def tokens_per_pass(self, training: bool) -> int:
        return 2**16 if training else 2**12

    def forward(self, head: Head, sequences: Sequence[NDArray], asked: Sequence[NDArray]) -> Tensor:
        (spellings, words), lengths = distinct(np.concatenate(sequences)), np.array(list(map(len, sequences)))
        vectors = self.dropout(self._embed(torch.from_numpy(spellings.astype(np.float64))))
        ends = np.cumsum(lengths)
        bounds = [torch.from_numpy(np.repeat(edges, lengths))[:, None] for edges in (ends - lengths, ends)]
        hidden = self._read(vectors.index_select(0, torch.from_numpy(words)), *bounds)
        if head == "sentences":
            return self.heads[head](worst_words(hidden, lengths, self.device))
        rows = np.concatenate(asked) + np.repeat(ends - lengths, [len(places) for places in asked])
        return token_logits(self.heads[head], hidden, bounds[1][:, 0]).index_select(0, torch.from_numpy(rows))

    def _hash(self, spellings: Tensor) -> tuple[Tensor, Tensor]:
        """For each word and each of `NGRAMS`: its row, and whether the word is long enough to have it."""
        return (spellings @ self.factors).long() % len(self.table), spellings.index_select(1, LAST_PLACES) > 0

    def _embed(self, spellings: Tensor) -> Tensor:
        rows, is_there = (each.numpy() for each in self._hash(spellings))
        scales = is_there.sum(1, keepdims=True, dtype=np.float32) ** -0.5
        if self.training:
            is_there &= torch.rand(rows.shape).numpy() >= self.dropout.p
            scales /= 1 - self.dropout.p
        counts, used = torch.from_numpy(is_there.sum(1)), torch.from_numpy(rows[is_there])
        sums = nn.functional.embedding_bag(used, self.table, counts.cumsum(0) - counts, mode="sum")
        if self.training:
            sums.requires_grad_().register_hook(
                lambda gradient: self._gradients.append((used, counts, gradient))
            )
        return sums * torch.from_numpy(scales)

    def step_own_weights(self, learning_rate: float) -> None:
        """Adagrad with one sum of squares for each row. torch's sparse optimizers take five times as long."""
        while self._gradients:
            rows, counts, gradient = self._gradients.pop()
            words = torch.repeat_interleave(counts)
            self.squares.index_add_(0, rows, gradient.square().mean(1).index_select(0, words))
            steps = self.squares.index_select(0, rows).add_(FAINT_SQUARE).rsqrt_()[:, None]
            steps *= -TABLE_RATE * learning_rate
            self.table.index_add_(0, rows, gradient.index_select(0, words).mul_(steps))

    def _read(self, hidden: Tensor, starts: Tensor | int, ends: Tensor | int) -> Tensor:
        """Each word's sequence lies between those rows. What is beyond them reads as zeros."""
        count = hidden.size(0)
        for number, block in enumerate(self.blocks):
            reach = 2 ** (number % REACHES)
            around = torch.arange(count)[:, None] + torch.tensor([-reach, 0, reach])
            around = torch.where((around >= starts) & (around < ends), around, count)
            padded = nn.functional.pad(hidden, (0, 0, 0, 1))
            hidden = hidden + block(padded.index_select(0, around.flatten()).view(count, -1)).relu()
        return hidden

    def encoder_stage(self, readers: Sequence[Self]) -> Stage:
        table = nn.Embedding.from_pretrained(self.table.half())

        def vectors(spellings: Tensor) -> list[Tensor]:
            rows, is_there = self._hash(spellings.double())
            weights = is_there.float()[:, :, None]
            return [(table(rows).float() * weights).sum(1) / weights.sum(1).sqrt()]

        return Stage(table, vectors, ["words"])

    def head_stage(self, head: Head) -> Stage:
        def of_words(vectors: Tensor, starts: Tensor, ends: Tensor) -> list[Tensor]:
            return [token_logits(self.heads[head], self._read(vectors, starts, ends), ends[:, 0])]

        def of_sentence(vectors: Tensor) -> list[Tensor]:
            return [self.heads[head](self._read(vectors, 0, vectors.size(0)).amax(0, keepdim=True))]

        return Stage(self, of_words if head == "tokens" else of_sentence, ["words"], head == "tokens")
