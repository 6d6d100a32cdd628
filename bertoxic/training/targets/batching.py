"""The batches of a whole run, in order. The seed alone decides them."""

from collections.abc import Iterator, Sequence
from itertools import chain, count, islice
from math import ceil
from random import Random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bertoxic.core.soft_labels import share_of
from bertoxic.core.spans import Post
from bertoxic.models.network import Head
from bertoxic.recipe.schema import Recipe, batch_tokens, train_settings
from bertoxic.recipe.variants import variant
from bertoxic.text.decoding import spread_maximum
from bertoxic.text.predicting import POSTS_AT_ONCE, windows_of
from bertoxic.text.tokens import END, OPENS_WORD, START, Tokenizer, Tokens, shown_tokens
from bertoxic.text.words import WordTokenizer
from bertoxic.training.corpus import Corpus
from bertoxic.training.targets.batch import Batch, Example
from bertoxic.training.targets.post_labels import trust_by_step
from bertoxic.training.targets.posts import TrainingPost, sentence_sources, span_sources

SOURCES = {"tokens": span_sources, "sentences": sentence_sources}


class Schedule(NamedTuple):
    batches: list[Batch]
    steps_per_epoch: int


def tokenizer_for(recipe: Recipe, corpus: Corpus) -> Tokenizer:
    if variant(recipe.model.kind).has_encoder:
        return corpus.tokenizers[recipe.model.encoder]
    return WordTokenizer().using(corpus.normalizer)


def plan_batches(recipe: Recipe, corpus: Corpus, heads: Sequence[Head], window: int) -> Schedule:
    settings = train_settings(recipe)
    pools = [_Pool(head, recipe, corpus, window) for head in heads]
    epochs = (_epoch(pools, settings.batch_size, Random(f"{settings.seed} epoch {n}")) for n in count())
    first = next(epochs)
    steps = max(ceil(settings.epochs * len(first)), settings.min_steps)
    for pool in pools:
        pool.make([index for own, indices in first[:steps] if own is pool for index in indices])

    batches: list[Batch] = []
    tokens = 0
    for pool, indices in islice(chain(first, chain.from_iterable(epochs)), steps):
        batch = Batch(pool.head, [example for own in pool.make(indices) for example in own])
        if batch.examples:
            batches.append(batch)
        tokens += batch.tokens
        if settings.max_tokens and tokens >= settings.max_tokens:
            break
    shares = trust_by_step(len(batches), sum(bool(post.spans) for post in corpus.splits.train))
    batches = [batch._replace(trust=share) for batch, share in zip(batches, shares, strict=True)]
    return Schedule(batches, len(first))


class _Pool:
    """The posts of one task. Their examples are made when they are needed, and kept for the next trials."""

    def __init__(self, head: Head, recipe: Recipe, corpus: Corpus, window: int) -> None:
        self.head, self.sources = head, SOURCES[head](recipe, corpus)
        self._recipe, self._corpus, self._window = recipe, corpus, window
        self._kept = corpus.examples_for(recipe.to_keys().get("model.encoder", ""), window)
        self._made: dict[int, list[Example]] = {}

    def make(self, indices: Sequence[int]) -> list[list[Example]]:
        """Those of each of these posts."""
        recipe, new = self._recipe, [index for index in indices if index not in self._made]
        shared = self.head, recipe.model.context, recipe.train.damp_above
        keys = {index: (*shared, self.sources[index].key(recipe)) for index in new}
        fresh = list(
            {key: self.sources[index] for index, key in keys.items() if key not in self._kept}.items()
        )
        for first in range(0, len(fresh), POSTS_AT_ONCE):
            own, sources = zip(*fresh[first : first + POSTS_AT_ONCE], strict=True)
            self._kept.update(zip(own, self._examples(sources), strict=True))
        self._made |= {index: self._kept[key] for index, key in keys.items()}
        return [self._made[index] for index in indices]

    def _examples(self, sources: Sequence[TrainingPost]) -> Iterator[list[Example]]:
        recipe, tokenizer = self._recipe, tokenizer_for(self._recipe, self._corpus)
        posts = [source.post(recipe, self._corpus) for source in sources]
        tokens = tokenizer.encode([post.text for post in posts])
        found = examples(
            self.head, posts, tokens, tokenizer, self._window, recipe.train.damp_above, recipe.model.context
        )
        for source, encoded, own in zip(sources, tokens, found, strict=True):
            if source.is_flagged:
                # All of it must go through one pass, as any part may be harmless.
                fits = len(tokenizer.prefix) + len(encoded) + len(tokenizer.suffix) <= self._window
                parts = enumerate(own if fits else [])
                own = [each._replace(is_flagged=True, continues=bool(place)) for place, each in parts]
            yield own


def _epoch(pools: Sequence[_Pool], size: int | str, random: Random) -> list[tuple[_Pool, list[int]]]:
    batches: list[tuple[_Pool, list[int]]] = []
    for pool in pools:
        order = random.sample(range(len(pool.sources)), len(pool.sources))
        if isinstance(size, int):
            batches += [(pool, order[first : first + size]) for first in range(0, len(order), size)]
            continue
        room = -1.0
        for index, own in zip(order, pool.make(order), strict=True):
            if (tokens := sum(len(example.ids) for example in own)) > room:
                batches.append((pool, []))
                room = batch_tokens(size)
            batches[-1][1].append(index)
            room -= tokens
    random.shuffle(batches)
    return batches


def examples(
    head: Head,
    posts: Sequence[Post],
    tokens: Sequence[Tokens],
    tokenizer: Tokenizer,
    window: int,
    damp_above: float | None = None,
    context: str = "post",
) -> list[list[Example]]:
    """Those of each post."""
    targets = list(map(token_targets, posts, tokens))
    if head == "tokens" and damp_above:
        # F1 counts every post alike, but the loss counts every token, so a long span would weigh too much.
        for own in targets:
            own *= (damp_above / max(damp_above, own.sum())) ** 0.5
    read = windows_of(
        [post.text for post in posts], tokens, tokenizer, window, context if head == "tokens" else "post"
    )
    toxic, is_labelled = np.zeros(len(read.ids), np.float32), read.is_own.copy()
    toxic[read.is_own], is_labelled[read.is_own] = (
        np.concatenate(targets),
        shown_tokens(np.concatenate(tokens)),
    )
    owners = np.cumsum(list(map(len, tokens))).searchsorted(read.firsts, "right").tolist()
    found: list[list[Example]] = [[] for _ in posts]
    for post, ids, labelled, labels in zip(
        owners, *map(read.each, (read.ids, is_labelled, toxic)), strict=True
    ):
        if head == "sentences":
            found[post].append(Example(ids, np.array([0]), labels.max(keepdims=True)))
        elif (places := labelled.nonzero()[0]).size:
            found[post].append(Example(ids, places, labels[places]))
    return found


def token_targets(post: Post, tokens: Tokens) -> NDArray[np.float32]:
    """All the pieces of a word are as toxic as the most toxic span that touches any of them."""
    toxic = np.zeros(len(tokens), np.float32)
    if post.spans:
        shown = shown_tokens(tokens)
        places, starts, ends = np.flatnonzero(shown), tokens[shown, START], tokens[shown, END]
        firsts = np.searchsorted(ends, [span.start for span in post.spans], "right")
        lasts = np.searchsorted(starts, [span.end for span in post.spans])
        for span, first, last in zip(post.spans, firsts, lasts, strict=True):
            touched = places[first:last]
            toxic[touched] = np.maximum(toxic[touched], share_of(span))
        toxic[shown] = spread_maximum(toxic[shown], tokens[shown, OPENS_WORD] > 0)
    return toxic
