"""The posts that a recipe trains on: the training set with its targets, and what the recipe adds to it."""

from random import Random
from typing import NamedTuple

from bertoxic.core.recipe import Operation, Recipe
from bertoxic.core.soft_labels import blend
from bertoxic.core.spans import Post
from bertoxic.data.augment.eda import augment
from bertoxic.data.augment.harmless import roughen
from bertoxic.training.corpus import Corpus


class Source(NamedTuple):
    """A training post, or an EDA copy of it that is made only if the run gets that far."""

    original: Post
    operation: Operation | None = None

    def post(self, recipe: Recipe, corpus: Corpus) -> Post:
        if self.operation is None:
            return self.original
        random = Random(f"{recipe.train.seed} {self.operation} {self.original.text!a}")
        return augment(self.original, self.operation, recipe.eda.alpha, corpus.inputs.thesaurus, random)


def span_sources(recipe: Recipe, corpus: Corpus) -> list[Source]:
    targeted = [_with_targets(post, recipe, corpus) for post in corpus.splits.train]
    posts = targeted + _harmless_posts(recipe, corpus) + corpus.lookalikes * recipe.train.harmless_lookalikes
    if recipe.hatexplain.filter != "none":
        posts += corpus.inputs.hatexplain.posts(recipe.hatexplain)
    copies = [Source(post, operation) for operation in recipe.eda.operations for post in targeted]
    return [Source(post) for post in posts] + copies


def _with_targets(post: Post, recipe: Recipe, corpus: Corpus) -> Post:
    if recipe.train.soft_targets:
        post = Post(post.text, corpus.inputs.votes.get(post.text, post.spans))
    if recipe.data.teacher and recipe.train.teacher_weight:
        post = blend(post, corpus.inputs.teacher.get(post.text, post.spans), recipe.train.teacher_weight)
    return post


def _harmless_posts(recipe: Recipe, corpus: Corpus) -> list[Post]:
    settings, random = recipe.train, Random(recipe.train.seed)
    sentences = random.sample(
        corpus.harmless_sentences, min(settings.harmless_sentences, len(corpus.harmless_sentences))
    )
    if not settings.harmless_noise:
        return sentences
    words = corpus.unmarked_words(recipe.model.encoder)
    return [roughen(sentence, settings.harmless_noise, words, random) for sentence in sentences]
