"""What a search would cost on this machine, from a few real training steps."""

import math
import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from statistics import fmean

import psutil
import torch

from bertoxic.core.settings import cache_bytes
from bertoxic.models.backbones.encoders import load_tokenizer, shape_of_encoder
from bertoxic.models.backbones.frozen import FrozenNetwork
from bertoxic.models.base import Part, model_class
from bertoxic.models.baselines.spacy_baseline import SpacyBaseline
from bertoxic.models.hardware.devices import Device
from bertoxic.models.methods.losses import cross_entropy
from bertoxic.models.methods.tagger import TAGGER
from bertoxic.recipe.schema import Recipe, members_of
from bertoxic.text.predicting import predict_tokens
from bertoxic.training.card_memory import card_bytes
from bertoxic.training.corpus import Corpus
from bertoxic.training.features.cache import FeatureCache
from bertoxic.training.inputs import Inputs
from bertoxic.training.learner import new_learner
from bertoxic.training.loop import report_count
from bertoxic.training.precision import device_for
from bertoxic.training.reproducible import reproducible
from bertoxic.training.targets.batching import plan_batches
from bertoxic.training.targets.posts import Source, span_sources
from search.execution.closing import plan_closing
from search.execution.cluster.cards import CARD_GB, inspect_cards, trials_to_a_card
from search.execution.inputs import check_layers
from search.policy.clock import CHARACTERS_PER_TOKEN
from search.policy.next_runs import MIN_ABLATION_SEEDS, MOST_PAIRED_RUNS, MOST_PAIRS
from search.policy.sampling import propose
from search.policy.techniques import varied_techniques
from search.space.space import Space
from search.store.runs import Run

SAMPLED_RECIPES = 16
SAMPLED_TOKENS = 10_000
MEASURING_SECONDS = 5
TYPICAL_SPACY_BATCH = 8
# Ray's and MLflow's start, and the part of the registration that does not grow with the model.
OVERHEAD_SECONDS = 60
# If pruning stops half the trials at a quarter of their run, and half of the rest at a half.
SHARE_AFTER_PRUNING = 0.5


@dataclass(frozen=True)
class Cost:
    device: str
    trials: int
    retrainings: int
    at_once: int
    seconds_per_trial: float
    seconds: float
    seconds_unpruned: float
    memory_bytes_per_trial: int
    disk_bytes: int


# An encoder, whether it is frozen, and how many of its layers are fine-tuned.
_Setup = tuple[str, bool, int | None]


@dataclass(frozen=True)
class _Pace:
    device: str
    tokens_per_second: float
    report_seconds: float
    memory: int
    weights: int
    encoding_seconds: float
    """For a frozen encoder: once for all trials, if the cache is empty."""
    cache_bytes: int


def estimate(space: Space, inputs: Inputs) -> Cost:
    settings, resources = space.settings, space.settings.resources
    check_layers(space)
    tokenizers = {encoder: load_tokenizer(encoder) for encoder in space.possible("model.encoder")}
    corpus = Corpus.prepare(inputs, tokenizers, space.possible("head.layers"))
    proposals = _first_recipes(space)
    trials = min(settings.budget.trials, len(proposals) if len(proposals) < SAMPLED_RECIPES else math.inf)
    recipes = proposals[: int(trials)]
    device = Device.choose("cpu" if resources.gpus_per_trial == 0 else None, space.base.train.precision)
    card_gb = inspect_cards().free_gb if device.is_gpu else 0
    threads = 1 if resources.cpus_per_trial == "auto" else resources.cpus_per_trial
    with reproducible(device, threads), closing(FeatureCache()) as cache:
        members = [member for recipe in recipes for member in members_of(recipe)]
        alike: dict[_Setup, list[Recipe]] = {}
        for member in (member for member in members if model_class(member).parts):
            alike.setdefault(_setup(member), []).append(member)
        paces = {setup: _measure(own, corpus, device, cache) for setup, own in alike.items()}
        typical = sum(_recipe_seconds(member, corpus, paces) for member in members) / len(recipes)
    # K folds train on K - 1 times the posts between them, and then one model trains on all.
    typical *= max(1, space.base.data.folds)

    memory = max((pace.memory for pace in paces.values()), default=psutil.Process().memory_info().rss)
    cores, free = psutil.cpu_count() or 1, psutil.virtual_memory().available
    shapes = list(map(shape_of_encoder, tokenizers))
    room, cards = min(cores // threads, free // memory, trials, resources.max_concurrent or trials), math.inf
    if device.is_gpu:
        cards, share = torch.cuda.device_count(), resources.gpus_per_trial
        if share == "auto":
            here = {"CPU": cores, "GPU": cards, CARD_GB: card_gb}
            on_card = card_bytes(shapes, space.possible, settings.vote)
            share = 1 / trials_to_a_card([here], room / cards, {"CPU": threads}, on_card)
        room = min(room, int(cards / share + 1e-9))
    at_once = int(max(1, room))
    # How much sharing a card gains is not measured here, so the time counts no gain.
    abreast = min(at_once, cards)
    closing_work = plan_closing(space, shapes)
    finalists = min(trials, settings.confirm.finalists)
    changes = sum(len(axis.alternatives(axis.middle())) for axis in space.axes.values())
    ablations = (changes + 1) * max(MIN_ABLATION_SEEDS, settings.confirm.seeds) if settings.ablate else 0
    is_paired = recipes[0].model.kind == "frozen" and settings.confirm.seeds and not space.grid
    techniques = len(varied_techniques(space)) if is_paired else 0
    paired = max(techniques, min(MOST_PAIRS * techniques, MOST_PAIRED_RUNS))
    # The baseline is retrained too, if it can be other than a finalist.
    retrainings = int(min(trials, finalists + 1) * settings.confirm.seeds + ablations + paired)
    prunable = max(0, trials - len(space.start_with)) if settings.prunes else 0

    def total(full_runs: float) -> float:
        seconds = OVERHEAD_SECONDS + closing_work.computing_seconds(inputs.splits, closing_work.size)
        seconds += typical * (max(1, full_runs / abreast) + math.ceil(retrainings / abreast))
        seconds += sum(pace.encoding_seconds for pace in paces.values()) / abreast
        return min(seconds, settings.budget.seconds or math.inf)

    kept = trials + retrainings if settings.keep == "all" else min(trials, settings.keep + finalists)
    model = max(sum(_bytes(member, paces) for member in members_of(recipe)) for recipe in recipes)
    kept += 2 * settings.vote  # A vote holds a copy of each member, and so does the registry.
    # A checkpoint holds the weights, the best weights and Adam's two moments. The registry has one copy more.
    disk = int(model * (kept + 4 * at_once + 1)) + sum(pace.cache_bytes for pace in paces.values())
    pruned = total(trials - prunable * (1 - SHARE_AFTER_PRUNING))
    named = " and ".join(dict.fromkeys(pace.device for pace in paces.values())) or str(device)
    return Cost(named, int(trials), retrainings, at_once, typical, pruned, total(trials), memory, disk)


def _setup(recipe: Recipe) -> _Setup:
    return recipe.model.encoder, recipe.model.kind == "frozen", recipe.model.depth


def _first_recipes(space: Space) -> list[Recipe]:
    runs: list[Run] = []
    while len(runs) < SAMPLED_RECIPES and (proposal := propose(space, runs)):
        recipe, requested = proposal
        runs.append(Run(id="", kind="trial", recipe=recipe.to_keys(), started=0, requested=requested))
    return [Recipe.from_keys(run.recipe) for run in runs]


def _recipe_seconds(recipe: Recipe, corpus: Corpus, paces: Mapping[_Setup, _Pace]) -> float:
    if recipe.model.kind == "spacy":
        return _spacy_seconds(recipe, corpus)
    return sum(_seconds(part, recipe, corpus, paces[_setup(recipe)]) for part in model_class(recipe).parts)


def _bytes(recipe: Recipe, paces: Mapping[_Setup, _Pace]) -> int:
    return sum(paces[_setup(recipe)].weights for _ in model_class(recipe).parts)


def _spacy_seconds(recipe: Recipe, corpus: Corpus) -> float:
    model, sources = SpacyBaseline.untrained(), span_sources(recipe, corpus)
    examples = [model.example(source.original) for source in sources[:: math.ceil(len(sources) / 200)]]
    started = time.perf_counter()
    for first in range(0, len(examples), TYPICAL_SPACY_BATCH):
        model.pipeline.update(examples[first : first + TYPICAL_SPACY_BATCH], drop=recipe.spacy.dropout)
    return (time.perf_counter() - started) * recipe.spacy.passes * len(sources) / len(examples)


def _measure(recipes: list[Recipe], corpus: Corpus, device: Device, cache: FeatureCache) -> _Pace:
    recipe = recipes[-1]
    device = device_for(recipe, corpus, str(device.place))
    brief = recipe.replace({"train.max_tokens": (1 if _setup(recipe)[1] else 5) * SAMPLED_TOKENS})
    learner = new_learner(brief, corpus, TAGGER, device, cross_entropy, cache)
    network = learner.network
    learner.step(1)[0].item()  # The first step also sets up the optimizer.
    tokens, resident, started = 0, 0, time.perf_counter()
    for number in range(1, learner.steps + 1):
        loss, read = learner.step(number)
        loss.item()
        tokens += read
        resident = max(resident, psutil.Process().memory_info().rss)
        if time.perf_counter() - started > MEASURING_SECONDS:
            break
    training = time.perf_counter() - started

    texts = [post.text for post in corpus.splits.dev] + corpus.splits.harmless_tuning
    sample = texts[:: math.ceil(len(texts) / 40)]

    def seconds_per_character(cache: FeatureCache | None = cache) -> float:
        started = time.perf_counter()
        predict_tokens(network.with_cache(cache), corpus.tokenizers[recipe.model.encoder], sample)
        return (time.perf_counter() - started) / max(1, sum(map(len, sample)))

    trained = weights = 4 * sum(parameter.numel() for parameter in network.parameters())
    encoding, cached = 0.0, 0
    if isinstance(network, FrozenNetwork):
        weights += 4 * network.encoder.module.num_parameters()
        characters = _characters_read(recipes, corpus) + sum(map(len, texts))
        encoding = seconds_per_character(None) * characters
        cached = min(cache_bytes(), int(2 * network.mean.numel() * characters / CHARACTERS_PER_TOKEN))
        seconds_per_character()  # This fills the cache, from which a trial reads dev.
    reading = seconds_per_character() * sum(map(len, texts))
    # Between steps the gradients are freed, and the best weights are not kept yet.
    return _Pace(str(device), tokens / training, reading, resident + 2 * trained, weights, encoding, cached)


def _characters_read(recipes: list[Recipe], corpus: Corpus) -> int:
    """In the different texts that these recipes train on."""
    sources = {source.key(recipe): source for recipe in recipes for source in span_sources(recipe, corpus)}
    if any("sentences" in part.heads for recipe in recipes for part in model_class(recipe).parts):
        sources |= {Source(post).key(recipes[0]): Source(post) for post in corpus.train_sentences}
    return sum(len(source.original.text) for source in sources.values())


def _seconds(part: Part, recipe: Recipe, corpus: Corpus, pace: _Pace) -> float:
    sample = plan_batches(
        recipe.replace({"train.max_tokens": SAMPLED_TOKENS}), corpus, part.heads, recipe.model.window
    )
    tokens_per_epoch = fmean(batch.tokens for batch in sample.batches) * sample.steps_per_epoch
    tokens = min(
        max(recipe.train.epochs, recipe.train.min_steps / sample.steps_per_epoch) * tokens_per_epoch,
        recipe.train.max_tokens or math.inf,
    )
    reports = report_count(tokens / tokens_per_epoch, recipe.train.reports_per_epoch)
    return tokens / pace.tokens_per_second + reports * pace.report_seconds
