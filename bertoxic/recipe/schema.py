"""A Recipe describes one variant completely. Users address its fields by dotted keys."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import BeforeValidator, Field, JsonValue, ValidationInfo, field_validator, model_validator

from bertoxic.recipe.conditions import matters
from bertoxic.recipe.config import Settings, flatten, is_option, read_yaml
from bertoxic.recipe.data_settings import (
    FILE_KEYS,
    UNMARKED,
    DataSettings,
    is_built_in,
)
from bertoxic.recipe.layers import Layer, check_layers
from bertoxic.recipe.needs import Needs
from bertoxic.recipe.plugins import is_plugin, with_names
from bertoxic.recipe.variants import ENSEMBLE, KIND, VOTE_KEYS, check_choice, variant
from bertoxic.upgrades import stamped, upgraded

DEFAULT_VOTERS = 3

OPERATIONS = ("sr", "ri", "rs", "rd")
NEED_SYNONYMS = ("sr", "ri")
Share = Annotated[float, Field(gt=0, le=1)]
Bound = Annotated[float, Field(ge=0, le=1)]


class ModelSettings(Settings):
    kind: str = "transformer"
    """`transformer` (fine-tuned), `frozen`, `ngram`, `wordlist`, `random`, `spacy` or your `module:Class`."""
    encoder: str = Field("google-bert/bert-base-cased", min_length=1)
    """A Hugging Face encoder with a fast tokenizer, by name or folder."""
    depth: Annotated[int, Field(ge=1)] | Annotated[str, Field(pattern=r"^(100|[1-9]\d?)%$")] | None = None
    """Fine-tune only this many of its lowest layers, or a share such as `50%`. Unset: all."""
    ensemble: str = "none"
    """The method: `none` for the plain tagger, `late_fusion`, `multi_task`, `vote`, or one of your own."""
    members: tuple[dict[str, Any], ...] = ()
    """For each member of a vote, the keys in which it differs from this recipe. Unset: three seeds."""
    weights: tuple[Annotated[float, Field(gt=0, le=1000)], ...] = ()
    """For each member of a vote, its weight in the mean of their probabilities. Unset: all are equal."""
    cascade: Share | None = None
    """In a vote, members with an encoder read only the sentences that its n-gram members score this high."""
    window: int = Field(512, ge=16)
    """Tokens read at once, or the encoder's own limit if that is lower."""
    context: Literal["sentence", "post"] = "sentence"
    """What it reads at once. With `post`, harmless text nearby can make an insult pass."""

    @field_validator("kind", "ensemble", mode="before")
    @classmethod
    def _is_a_variant(cls, name: Any, info: ValidationInfo) -> str:
        return check_choice(f"model.{info.field_name}", str(with_names(name)))

    @field_validator("members")
    @classmethod
    def _are_networks_on_the_same_data(
        cls, members: tuple[dict[str, Any], ...]
    ) -> tuple[dict[str, Any], ...]:
        if len(members) == 1:
            raise ValueError("a vote takes at least two members")
        flat = tuple(flatten(with_names(keys), Recipe.known_keys(), "model.members") for keys in members)
        for keys in flat:
            if shared := [key for key in keys if key.startswith(("data.", *VOTE_KEYS))]:
                raise ValueError(f"a member cannot have its own {shared[0]}")
            member = Recipe.from_keys(keys, "model.members").model
            if member.ensemble == "vote":
                raise ValueError("a member cannot be a vote itself")
            if variant(member.kind).is_baseline:
                raise ValueError(f"a member cannot have the model.kind {member.kind}, as it is a baseline")
        return flat

    @field_validator("weights")
    @classmethod
    def _weigh_each_member(cls, weights: tuple[float, ...], info: ValidationInfo) -> tuple[float, ...]:
        members = len(info.data.get("members", ())) or DEFAULT_VOTERS
        if info.data.get("ensemble") == "vote" and len(weights) not in (0, members):
            raise ValueError(f"give one number for each of the vote's {members} members")
        return weights


class HeadSettings(Settings):
    """What is trained on a frozen encoder."""

    layers: tuple[Layer, ...] = ("33%", "67%", "100%")
    """The encoder's layers that it reads, by number (0 is the embeddings) or as a share of the depth."""
    width: int = Field(64, ge=2, le=4096)
    """The units in each of its layers."""
    blocks: int = Field(1, ge=0, le=16)
    """The number of residual convolutions."""
    context: Literal[1, 3, 5, 7, 9] = 5
    """The tokens that each convolution reads."""
    longest_span: int = Field(8, ge=0, le=32)
    """It scores whole spans of up to this many tokens. With 0, it scores each token apart."""
    learning_rate: float | None = Field(2e-3, gt=0)
    """Its peak learning rate, far above an encoder's. With null, `train.learning_rate` is used."""

    @field_validator("layers", mode="before")
    @classmethod
    def _are_layers(cls, layers: Any) -> Any:
        return check_layers(layers)


class NgramSettings(Settings):
    """The network on hashed character n-grams, which has no pretrained weights."""

    rows: int = Field(65536, ge=16, le=2**22)
    """The embeddings that the n-grams are hashed into. Each takes two bytes for a unit of width."""
    width: int = Field(32, ge=2, le=256)
    """The units in each embedding and layer."""
    blocks: int = Field(3, ge=0, le=16)
    """The number of residual convolutions. They reach 1, 2, 4 and 8 words to each side, in turn."""
    longest_span: int = Field(6, ge=0, le=32)
    """It scores whole spans of up to this many words. With 0, it scores each word apart."""
    learning_rate: float | None = Field(5e-3, gt=0)
    """Its peak learning rate. With null, `train.learning_rate` is used."""
    batch_size: int | None = Field(64, ge=1)
    """Posts in each step. With null, `train.batch_size` is used."""
    min_steps: int | None = Field(200, ge=0)
    """Adds epochs until there are this many steps. With null, `train.min_steps` is used."""


class TrainSettings(Settings):
    seed: int = Field(0, ge=0, lt=2**32)
    """The seed of all random draws."""
    epochs: float = Field(2, gt=0, le=1000)
    """The number of epochs, which may be a fraction."""
    max_tokens: int | None = Field(None, gt=0)
    """A cap on the tokens that each network trains on. The learning-rate schedule shrinks to fit."""
    min_steps: int = Field(0, ge=0)
    """Adds epochs until there are this many steps, so that one recipe suits small data sets too."""
    batch_size: int | str = 16
    """The posts in a batch, or its most tokens, as in `4000 tokens`. Splitting one keeps its gradient."""
    learning_rate: float = Field(5e-5, gt=0)
    """AdamW's peak learning rate, between a linear warm-up and a linear decay."""
    weight_decay: float = Field(0.01, ge=0)
    """The weight decay, which spares biases and norms."""
    warmup: float = Field(0.1, ge=0)
    """The warm-up, as a share of the steps if it is below 1, and otherwise as their number."""
    dropout: float | None = Field(None, ge=0, lt=1)
    """The rate of every dropout layer. Unset: the backbone's own."""
    max_grad_norm: float = Field(1, gt=0)
    """The norm to which gradients are clipped."""
    freeze_embeddings: bool = False
    """Whether the embeddings stay as they are."""
    freeze_layers: int = Field(0, ge=0)
    """This many of the lowest layers stay as they are, and with them the embeddings."""
    soft_targets: Annotated[bool, Needs("has votes")] = False
    """Whether a word's target is the share of the post's raters who marked it."""
    rated_posts: Annotated[int, Needs("semeval", "has raters")] = Field(0, ge=0)
    """How many of the 5,274 posts that SemEval's raters saw, and the task left out, are added."""
    surplus_posts: int = Field(0, ge=0)
    """How many of the training posts beyond `data.max_posts` are added."""
    damp_above: float | None = Field(None, gt=0)
    """Targets that add up to more than this in a post are scaled by the square root of this over the sum."""
    teacher_weight: float = Field(0.5, ge=0, le=1)
    """The teacher's share of each target. The rest is the gold, or the raters' votes."""
    unlabelled_posts: int | None = Field(None, ge=0)
    """How many posts of `data.unlabelled` train, with the teacher's targets. Unset: all."""
    harmless_sentences: int = Field(4000, ge=0)
    """How many span-free sentences of the posts with spans are added as harmless posts."""
    harmless_noise: Annotated[float, Needs("english")] = Field(0, ge=0, le=1)
    """The share of the content words in those sentences that are replaced by random ones."""
    harmless_lookalikes: Annotated[int, Needs("english")] = Field(0, ge=0, le=100)
    """How often an epoch shows each bundled comment that looks toxic and is not."""
    harmless_comments: Annotated[int, Needs("english", "has wikipedia")] = Field(0, ge=0)
    """How many harmless comments from Wikipedia's talk pages are added."""
    group_swaps: Annotated[int, Needs("english")] = Field(0, ge=0, le=1_000_000)
    """How many harmless sentences are added with the name of a group swapped in."""
    respellings: int = Field(0, ge=0, le=1_000_000)
    """How many toxic sentences are added with a toxic word respelt, as in `1d10t`."""
    reports_per_epoch: int = Field(4, ge=0)
    """How often an epoch scores dev. A run's total is rounded up to a multiple of 4. 0: only at its end."""
    weights: Literal["best", "last"] = "best"
    """Keep the weights that were best on dev, or the last ones of a run that never stops early."""
    patience: int = Field(4, ge=0)
    """Stop after this many scores on dev without a better one. 0 never stops."""
    precision: Literal["auto", "fp32", "bf16", "fp16", "int8"] = "auto"
    """`auto` suits the hardware. int8 is for frozen encoders, and what is trained on them is in fp32."""
    threads: int | None = Field(None, ge=1)
    """CPU threads. They change the rounding, so a search records them for an exact rerun."""

    @field_validator("batch_size")
    @classmethod
    def _counts_posts_or_tokens(cls, size: int | str) -> int | str:
        if not (match := re.fullmatch(r"([1-9]\d*)( ?tokens)?", str(size))):
            raise ValueError("give a number of posts, such as 16, or of tokens, such as `4000 tokens`")
        return f"{match[1]} tokens" if match[2] else int(size)


class SpacySettings(Settings):
    """The defaults are those of the task's organisers."""

    passes: int = Field(30, ge=1, le=1000)
    """The number of passes over the training posts."""
    dropout: float = Field(0.5, ge=0, lt=1)
    """The dropout rate."""
    batch_size: int = Field(32, ge=1)
    """Batches grow towards this size within each pass."""


def _operation(given: Any) -> str:
    if (name := str(with_names(given))) not in OPERATIONS and not is_plugin(name):
        raise ValueError(
            "input should be 'sr', 'ri', 'rs', 'rd', your own module:function or an installed one"
        )
    return name


class EdaSettings(Settings):
    operations: Annotated[
        tuple[Annotated[str, BeforeValidator(_operation)], ...],
        Needs("english", "has wordnet", members=NEED_SYNONYMS),
    ] = ()
    """Each copies posts: `sr` (synonyms), `ri` (inserts), `rs` (swaps), `rd` (deletes), `module:function`."""
    alpha: Share = 0.1
    """The share of a post's words that each operation changes. It changes at least one."""
    max_posts: int | None = Field(None, ge=1)
    """How many training posts each operation copies. Unset: all."""

    @field_validator("operations")
    @classmethod
    def _as_a_set(cls, operations: tuple[str, ...]) -> tuple[str, ...]:
        own = sorted(set(operations) - set(OPERATIONS))
        return (*(operation for operation in OPERATIONS if operation in operations), *own)


class HateXplainSettings(Settings):
    filter: Annotated[Literal["none", "all", "toxic_only"], Needs("english", "has hatexplain")] = "none"
    """Which of HateXplain's posts are added. `toxic_only`: those that most raters did not call normal."""
    agreement: Literal["intersection", "majority"] = "intersection"
    """Whether all of the raters' rationales, or most of them, must mark a word."""
    unmark_stop_words: bool = True
    """Whether pronouns, conjunctions and other stop words lose their label."""
    max_posts: int | None = Field(None, ge=1)
    """How many of its posts are read, before the filter. Unset: all."""


class DecoderSettings(Settings):
    kind: Literal["auto", "paper", "relative"] = "auto"
    """`auto` takes whichever is better on dev. Fixing a ratio or a floor implies `relative`."""
    threshold: Share = 0.5
    """The probability from which `paper` marks a token."""
    ratio: Share | None = None
    """`relative` marks the words that reach this share of the top word's probability. Unset: fitted."""
    floor: Share | None = None
    """`relative` marks nothing if the top word's probability is below this. Unset: fitted."""
    fill_gaps: bool = True
    """Whether the characters between two consecutive toxic tokens are marked too."""
    whole_words: bool = True
    """Whether `paper` marks the whole of a word that has a toxic piece."""
    max_false_alarms: Annotated[Bound | None, Needs("has harmless")] = None
    """A bound on the share of harmless posts that get a span."""
    max_sentence_alarms: Annotated[Bound | None, Needs("has harmless")] = None
    """The same bound on the span-free sentences of the dev posts."""
    max_mention_alarms: Annotated[Bound | None, Needs("english")] = None
    """The same bound on harmless sentences with the name of a group swapped in."""
    min_recall: Annotated[float, Field(gt=0, lt=1)] | None = None
    """The least share of the toxic posts that get a span. The bounds on false alarms come first."""

    @model_validator(mode="before")
    @classmethod
    def _fixed_values_name_the_kind(cls, values: Any) -> Any:
        # Someone who fixes a ratio or a floor does not expect a decoder that has neither.
        if isinstance(values, dict) and "kind" not in values and (values.get("ratio") or values.get("floor")):
            return {**values, "kind": "relative"}
        return values


class Recipe(Settings):
    """The complete description of one model and its training. A key that is left out takes its default.

    Example:
        bertoxic.Recipe.from_keys({"eda.operations": ["sr"], "eda.alpha": 0.8})
    """

    data: DataSettings = DataSettings()
    model: ModelSettings = ModelSettings()
    head: HeadSettings = HeadSettings()
    ngram: NgramSettings = NgramSettings()
    train: TrainSettings = TrainSettings()
    spacy: SpacySettings = SpacySettings()
    eda: EdaSettings = EdaSettings()
    hatexplain: HateXplainSettings = HateXplainSettings()
    decoder: DecoderSettings = DecoderSettings()
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """What the constructor of your own `WordModel` is called with."""

    @classmethod
    def load(cls, path: str | Path, overrides: Mapping[str, Any] | None = None) -> Self:
        """Read a recipe file.

        Args:
            path: The file. Paths in it are relative to it.
            overrides: Dotted keys that replace the file's. Paths in them are relative to the working folder.
        """
        path = Path(path)
        keys = flatten(upgraded("recipe", read_yaml(path), path), cls.known_keys(), path)
        return cls.from_keys(anchor_paths(keys, path.parent) | anchor_paths(overrides or {}, Path()), path)

    def to_keys(self) -> dict[str, Any]:
        """The dotted keys that matter to this recipe, with plain values."""
        keys = self.all_keys()
        return {key: value for key, value in keys.items() if matters(key, keys)}

    def all_keys(self) -> dict[str, Any]:
        """Also those that do not matter to this recipe."""
        return flatten(self.model_dump(mode="json"), self.known_keys())

    def to_yaml(self) -> str:
        return yaml.dump(
            stamped("recipe", self.to_keys()), Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True
        )

    def replace(self, keys: Mapping[str, Any]) -> Self:
        return self.from_keys(self.all_keys() | dict(keys))

    def fingerprint(self, *ignored: str) -> str:
        """Equal for recipes that train the same thing, leaving out the keys that start with `ignored`."""
        # Defaults are left out too, so that a key which a later release adds changes no stored fingerprint.
        keys, own = self.model_dump(mode="json", exclude_defaults=True), self.to_keys()
        changed = flatten(keys, self.known_keys()).keys() & own.keys()
        kept = (key for key in changed if not key.startswith((*ignored, "train.threads")))
        return digest({key: own[key] for key in kept})


def recipe_keys(keys: Iterable[str]) -> list[str]:
    """All the keys of a recipe in order, and then the options among these."""
    return Recipe.known_keys() + sorted(filter(is_option, set(keys)))


def method_of(recipe: Recipe) -> str:
    """Its `model.ensemble`, if that has an effect on its kind of model."""
    return recipe.model.ensemble if variant(recipe.model.kind).reads(ENSEMBLE) else "none"


def members_of(recipe: Recipe) -> list[Recipe]:
    """The members of a vote. Any other recipe is its own only member."""
    if method_of(recipe) != "vote":
        return [recipe]
    seeds = [{"train.seed": (recipe.train.seed + step) % 2**32} for step in range(DEFAULT_VOTERS)]
    members = (recipe.replace({"model.ensemble": "none"} | keys) for keys in recipe.model.members or seeds)
    return [effective(member) for member in members]


def uses_gpu(recipe: Recipe) -> bool:
    return any(variant(member.model.kind).uses_gpu for member in members_of(recipe))


def own_settings(recipe: Recipe) -> dict[str, Any]:
    """The section that belongs to its kind of model."""
    section = variant(recipe.model.kind).section
    return dict(getattr(recipe, section)) if section else {}


def train_settings(recipe: Recipe) -> TrainSettings:
    """`recipe.train`, with the values that its backbone's own keys put in the place of some."""
    own = {name: value for name, value in own_settings(recipe).items() if value is not None}
    return recipe.train.model_copy(
        update={name: own[name] for name in own.keys() & TrainSettings.model_fields}
    )


def batch_tokens(size: int | str, tokens_per_post: float = 1) -> float:
    """The tokens in a batch of this `train.batch_size`."""
    return size * tokens_per_post if isinstance(size, int) else int(size.split()[0])


def effective(recipe: Recipe) -> Recipe:
    """The recipe with defaults for the keys that do not matter, as those must not act either."""
    return Recipe.from_keys(recipe.to_keys())


def vote_of(members: Sequence[Recipe], cascade: float | None = None, weights: Sequence[float] = ()) -> Recipe:
    """The vote of these recipes, written as the first of them and each one's differences from it."""
    kind = "transformer" if variant(members[0].model.kind).model else members[0].model.kind
    # What acts on the whole vote, such as the precision, comes from the first member that reads it.
    shared = {key: value for member in members[::-1] for key, value in member.to_keys().items()}
    shared = {key: value for key, value in shared.items() if not is_option(key)}
    shared |= {"model.kind": kind, "model.ensemble": "none"}
    differences = [
        {key: value for key, value in member.to_keys().items() if (key, value) not in shared.items()}
        for member in members
    ]
    vote = {"model.members": differences, "model.weights": list(weights), "model.cascade": cascade}
    return Recipe.from_keys(shared | vote | {"model.ensemble": "vote"})


def anchor_paths(keys: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Make data files and local models absolute, and name classes, since trials run in other processes."""

    def anchor(key: str, value: Any) -> Any:
        if key in (KIND, ENSEMBLE, "eda.operations"):
            return with_names(value)
        if key == "model.members" and isinstance(value, list):
            return [
                anchor_paths(member, folder) if isinstance(member, Mapping) else member for member in value
            ]
        if key == "data.train" and isinstance(value, list | tuple):
            return [anchor(key, source) for source in value]
        if key in FILE_KEYS and isinstance(value, Mapping) and "path" in value:
            return {**value, "path": anchor(key, value["path"])}
        if not isinstance(value, str) or not value:
            return value
        path = (folder / Path(value).expanduser()).resolve()
        is_data_file = key in FILE_KEYS and not is_built_in(value) and value != UNMARKED
        # Otherwise these are names, on the Hub or in the registry.
        is_model = (key == "model.encoder" and path.is_dir()) or (
            key in {"data.teacher", "data.base_model"} and (path / "detector.json").is_file()
        )
        return str(path) if is_data_file or is_model else value

    return {key: anchor(key, value) for key, value in keys.items()}


def digest(value: Any) -> str:
    """A short, stable hash of JSON-like data."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def describe_unused(keys: Sequence[str]) -> list[str]:
    """A notice for keys that were set and have no effect, if there are any."""
    if not keys:
        return []
    verb = "has" if len(keys) == 1 else "have"
    return [f"{', '.join(keys)} {verb} no effect, given the other keys (see docs/reference/keys.md)."]
