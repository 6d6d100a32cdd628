"""The batches of a whole run, in order. The seed alone decides them."""

from collections.abc import Iterator, Sequence
from itertools import count, islice
from math import ceil
from random import Random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bertoxic.core.soft_labels import share_of
from bertoxic.core.spans import Post
from bertoxic.models.network import Head
from bertoxic.recipe.schema import Recipe, train_settings
from bertoxic.recipe.variants import variant
from bertoxic.text.decoding import spread_maximum
from bertoxic.text.predicting import windows_of
from bertoxic.text.tokens import END, OPENS_WORD, START, Tokenizer, Tokens, shown_tokens
from bertoxic.text.words import WordTokenizer
from bertoxic.training.corpus import Corpus
from bertoxic.training.targets.batch import Batch, Example
from bertoxic.training.targets.post_labels import trust_by_step
from bertoxic.training.targets.posts import sentence_sources, span_sources

SOURCES = {"tokens": span_sources, "sentences": sentence_sources}


class Schedule(NamedTuple):
    batches: list[Batch]
    steps_per_epoch: int


def tokenizer_for(recipe: Recipe, corpus: Corpus) -> Tokenizer:
    return (
        corpus.tokenizers[recipe.model.encoder] if variant(recipe.model.kind).has_encoder else WordTokenizer()
    )


def plan_batches(recipe: Recipe, corpus: Corpus, heads: Sequence[Head], window: int) -> Schedule:
    settings, tokenizer = train_settings(recipe), tokenizer_for(recipe, corpus)
    context = recipe.model.context
    sources = {head: SOURCES[head](recipe, corpus) for head in heads}
    steps_per_epoch = sum(ceil(len(pool) / settings.batch_size) for pool in sources.values())
    made = corpus.examples_for(recipe.to_keys().get("model.encoder", ""), window)

    batches: list[Batch] = []
    tokens = 0
    order = _shuffled({head: len(pool) for head, pool in sources.items()}, settings.batch_size, settings.seed)
    for head, indices in islice(order, max(ceil(settings.epochs * steps_per_epoch), settings.min_steps)):
        keyed = [(head, context, settings.damp_above, sources[head][index].key(recipe)) for index in indices]
        fresh = {
            key: sources[head][index] for key, index in zip(keyed, indices, strict=True) if key not in made
        }
        new = {key: source.post(recipe, corpus) for key, source in fresh.items()}
        posts, tokens_of = list(new.values()), tokenizer.encode([post.text for post in new.values()])
        found = (
            examples(head, posts, tokens_of, tokenizer, window, settings.damp_above, context) if new else []
        )
        for key, encoded, own in zip(new, tokens_of, found, strict=True):
            made[key] = own
            if fresh[key].is_flagged:
                # All of it must go through one pass, as any part may be harmless.
                fits = len(tokenizer.prefix) + len(encoded) + len(tokenizer.suffix) <= window
                parts = enumerate(own if fits else [])
                made[key] = [each._replace(is_flagged=True, continues=bool(place)) for place, each in parts]
        batch = Batch(head, [example for key in keyed for example in made[key]])
        if batch.examples:
            batches.append(batch)
        tokens += batch.tokens
        if settings.max_tokens and tokens >= settings.max_tokens:
            break
    shares = trust_by_step(len(batches), sum(bool(post.spans) for post in corpus.splits.train))
    batches = [batch._replace(trust=share) for batch, share in zip(batches, shares, strict=True)]
    return Schedule(batches, steps_per_epoch)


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


def _shuffled(sizes: dict[Head, int], batch_size: int, seed: int) -> Iterator[tuple[Head, list[int]]]:
    for epoch in count():
        random = Random(f"{seed} epoch {epoch}")
        batches = []
        for head, size in sizes.items():
            order = random.sample(range(size), size)
            batches += [(head, order[first : first + batch_size]) for first in range(0, size, batch_size)]
        random.shuffle(batches)
        yield from batches
