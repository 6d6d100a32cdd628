"""What the paper's variants share: a tokenizer, and some separately trained networks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

from bertoxic.decoding import Reading
from bertoxic.devices import Device
from bertoxic.models.base import Model
from bertoxic.models.network import Head, Network
from bertoxic.recipe import Recipe
from bertoxic.sentences import SentenceSplitter
from bertoxic.tokens import Tokenizer

TOKENIZER_FILE = "tokenizer.json"
ABBREVIATIONS_FILE = "abbreviations.txt"
_TOKEN_TASK_KEYS = (
    "eda.",
    "hatexplain.",
    "decoder.",
    "train.harmless_",
    "train.soft_targets",
    "train.teacher_",
    "data.teacher",
)


@dataclass(frozen=True)
class Part:
    """One network of a model. With two heads, it trains on batches of both tasks in shuffled order."""

    name: str
    heads: tuple[Head, ...]

    def fingerprint(self, recipe: Recipe) -> str:
        """Equal wherever this part would be trained the same way, so that one can stand in for another."""
        ignored = () if "tokens" in self.heads else _TOKEN_TASK_KEYS
        return f"{self.name}-{recipe.fingerprint('model.ensemble', *ignored)}"


@dataclass
class Transformer(Model):
    parts: ClassVar[tuple[Part, ...]]

    networks: Mapping[str, Network]
    tokenizer: Tokenizer
    splitter: SentenceSplitter

    def read(self, texts: Sequence[str]) -> Reading:
        """By default, the token head of the first part."""
        return read_tokens(self.networks[self.parts[0].name], self.tokenizer, texts)

    def save(self, folder: Path) -> None:
        self.tokenizer.save(folder / TOKENIZER_FILE)
        (folder / ABBREVIATIONS_FILE).write_text("\n".join(self.splitter.abbreviations), encoding="utf-8")
        for name, network in self.networks.items():
            network.save(folder / name)

    @classmethod
    def load(cls, folder: Path, recipe: Recipe, device: Device) -> Self:
        window = recipe.model.window
        return cls(
            {part.name: Network.load(folder / part.name, part.heads, window, device) for part in cls.parts},
            Tokenizer.load(folder / TOKENIZER_FILE),
            SentenceSplitter((folder / ABBREVIATIONS_FILE).read_text(encoding="utf-8").split()),
        )

    @property
    def size(self) -> int:
        return sum(network.size for network in self.networks.values())

    @property
    def precision(self) -> str:
        return self.networks[self.parts[0].name].device.precision


def read_tokens(network: Network, tokenizer: Tokenizer, texts: Sequence[str]) -> Reading:
    tokens = tokenizer.encode(texts)
    return Reading.of(tokens, network.probabilities("tokens", tokens, tokenizer))


def read_sentences(network: Network, tokenizer: Tokenizer, texts: Sequence[str]) -> list[float]:
    """How likely each sentence is toxic. One that fills several windows is as toxic as the worst of them."""
    per_window = network.probabilities("sentences", tokenizer.encode(texts), tokenizer)
    return [float(probabilities.max(initial=0)) for probabilities in per_window]
