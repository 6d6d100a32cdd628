"""The posts that a recipe trains on: the training set with its targets, and what the recipe adds to it."""

from collections.abc import Callable, Hashable
from functools import partial
from random import Random
from typing import NamedTuple

from bertoxic.core.soft_labels import blend
from bertoxic.core.spans import Post
from bertoxic.data.augment.eda import augment
from bertoxic.data.augment.groups import count_marked, mentions
from bertoxic.data.augment.harmless import roughen
from bertoxic.data.augment.respelling import respell, toxic_words
from bertoxic.data.hashes import first_by_hash, post_key
from bertoxic.metrics.span_scores import RARE
from bertoxic.recipe.schema import OPERATIONS, Recipe
from bertoxic.recipe.variants import variant
from bertoxic.training.corpus import Corpus
from bertoxic.training.own_code import augmented

LONGEST_RESPELT = 20
# An encoder can hardly tell a respelt insult from a typo. With a target of 1, every odd word becomes toxic.
RESPELT_TARGET = 0.25


class TrainingPost(NamedTuple):
    """A training post, or an EDA copy of it that is made only if the run gets that far."""

    original: Post
    operation: str | None = None
    is_flagged: bool = False
    """It is toxic, and nobody has said where."""

    def key(self, recipe: Recipe) -> Hashable:
        """Equal for sources that give the same post with the same targets."""
        copy = self.operation and (self.operation, recipe.eda.alpha, _data_seed(recipe))
        spans = ((span.start, span.end, span.score) for span in self.original.spans)
        return self.original.text, *spans, copy, self.is_flagged

    def post(self, recipe: Recipe, corpus: Corpus) -> Post:
        if self.operation is None:
            return self.original
        random = Random(f"{_data_seed(recipe)} {self.operation} {self.original.text!a}")
        return augment(self.original, self.operation, recipe.eda.alpha, corpus.inputs.thesaurus, random)


def span_sources(recipe: Recipe, corpus: Corpus) -> list[TrainingPost]:
    own = _training_posts(corpus) + corpus.splits.surplus[: recipe.train.surplus_posts]
    repeats = _oversampling(own, corpus)
    targeted = [_with_targets(post, recipe, corpus) for post in own if not post.is_flagged]
    posts = targeted + _harmless_posts(recipe, corpus) + corpus.lookalikes * recipe.train.harmless_lookalikes
    taught = partial(_taught, recipe=recipe, corpus=corpus)
    comments = list(map(Post, corpus.inputs.comments[: recipe.train.harmless_comments]))
    posts += map(taught, corpus.share_of(comments + corpus.inputs.rated[: recipe.train.rated_posts]))
    unlabelled = corpus.inputs.unlabelled[: recipe.train.unlabelled_posts]
    posts += [Post(text, corpus.inputs.teacher.get(text, ())) for text in unlabelled]
    posts += map(taught, _synthetic(_group_swaps, recipe.train.group_swaps, recipe, corpus))
    posts += map(taught, _synthetic(_softened_respellings, recipe.train.respellings, recipe, corpus))
    posts += corpus.share_of(corpus.inputs.hatexplain.posts(recipe.hatexplain))
    # The thesaurus knows no words of the surplus.
    copied = first_by_hash(targeted[: len(corpus.splits.train)], recipe.eda.max_posts)
    copies: list[TrainingPost] = []
    for operation in recipe.eda.operations:
        if operation in OPERATIONS:
            copies += [TrainingPost(post, operation) for post in copied]
        else:
            copies += map(TrainingPost, _augmented(operation, recipe, corpus))
    labelled = [
        TrainingPost(Post(label.text), is_flagged=label.is_toxic) for label in corpus.splits.post_labels
    ]
    labelled += [TrainingPost(Post(post.text), is_flagged=True) for post in own if post.is_flagged]
    labelled += [TrainingPost(Post(post.text), is_flagged=True) for post in repeats if post.is_flagged]
    posts += [_with_targets(post, recipe, corpus) for post in repeats if not post.is_flagged]
    return [TrainingPost(post) for post in posts] + copies + labelled


def sentence_sources(recipe: Recipe, corpus: Corpus) -> list[TrainingPost]:
    sentences = corpus.train_sentences
    if recipe.model.ensemble == "late_fusion":
        # Its classifier would otherwise veto the respelt words that its tagger has learned.
        sentences = sentences + _synthetic(_respellings, recipe.train.respellings, recipe, corpus)
    return list(map(TrainingPost, sentences + _oversampling(corpus.train_sentences, corpus)))


def _augmented(name: str, recipe: Recipe, corpus: Corpus) -> list[Post]:
    """From posts with their gold spans, as a user's function that moves a span may drop its soft target."""
    gold = first_by_hash(
        [post for post in _training_posts(corpus) if not post.is_flagged], recipe.eda.max_posts
    )
    seed = _data_seed(recipe)
    new = [post for post in gold if (name, seed, post) not in corpus.augmented]
    for post, copies in zip(new, augmented(corpus.inputs.plugin(name), new, seed), strict=True):
        corpus.augmented[name, seed, post] = copies
    return [copy for post in gold for copy in corpus.augmented[name, seed, post]]


def _oversampling(posts: list[Post], corpus: Corpus) -> list[Post]:
    """Repeats of rare toxic posts. With none in most batches, a network learns to mark nothing."""
    toxic = [post for post in posts if post.spans] if corpus.splits.is_balanced(corpus.splits.train) else []
    return toxic * (int(RARE * len(posts) / max(1, len(toxic))) - 1)


def synthetic_texts(corpus: Corpus, swaps: int, respellings: int) -> list[str]:
    """Those that a student with up to so many of each trains on."""
    most = len(_training_posts(corpus))
    wanted = ((_group_swaps, swaps), (_respellings, respellings))
    return [
        post.text for make, count in wanted if count for post in make(corpus, min(count, most), Random(0))
    ]


def _training_posts(corpus: Corpus) -> list[Post]:
    overruled = {post_key(label.text) for label in corpus.splits.post_labels}
    return [post for post in corpus.splits.train if post.spans or post_key(post.text) not in overruled]


def _synthetic(
    make: Callable[[Corpus, int, Random], list[Post]], wanted: int, recipe: Recipe, corpus: Corpus
) -> list[Post]:
    # A small data set would be swamped.
    count, seed = min(wanted, len(_training_posts(corpus))), _data_seed(recipe)
    return corpus.synthetic((make, count, seed), partial(make, corpus, count, Random(seed))) if count else []


def _data_seed(recipe: Recipe) -> int:
    """Heads and students get the same synthetic posts on every seed, as an encoder must read each new one."""
    return 0 if variant(recipe.model.kind).shares_encoder or recipe.data.teacher else recipe.train.seed


def _with_targets(post: Post, recipe: Recipe, corpus: Corpus) -> Post:
    if recipe.train.soft_targets:
        post = Post(post.text, corpus.inputs.votes.get(post.text, post.spans))
    return _taught(post, recipe, corpus)


def _taught(post: Post, recipe: Recipe, corpus: Corpus) -> Post:
    if not (recipe.data.teacher and recipe.train.teacher_weight and post.text in corpus.inputs.teacher):
        return post
    return blend(post, corpus.inputs.teacher[post.text], recipe.train.teacher_weight)


def _harmless_posts(recipe: Recipe, corpus: Corpus) -> list[Post]:
    settings, random = recipe.train, Random(_data_seed(recipe))
    if not settings.harmless_sentences:
        return []
    sentences = random.sample(
        corpus.harmless_sentences, min(settings.harmless_sentences, len(corpus.harmless_sentences))
    )
    if not settings.harmless_noise:
        return sentences
    words = corpus.unmarked_words(recipe.model.encoder)
    return [roughen(sentence, settings.harmless_noise, words, random) for sentence in sentences]


def _group_swaps(corpus: Corpus, count: int, random: Random) -> list[Post]:
    sentences = [sentence.text for sentence in corpus.harmless_sentences]
    return list(map(Post, mentions(sentences, count, random, count_marked(corpus.splits.train))))


def _softened_respellings(corpus: Corpus, count: int, random: Random) -> list[Post]:
    return [blend(post, (), 1 - RESPELT_TARGET) for post in _respellings(corpus, count, random)]


def _respellings(corpus: Corpus, count: int, random: Random) -> list[Post]:
    """From short sentences whose marked words are rude in themselves, if there are any."""

    def is_clear(sentence: Post) -> bool:
        words = [word[0].lower() for word in toxic_words(sentence)]
        is_short = len(words) <= 2 and len(sentence.text.split()) <= LONGEST_RESPELT
        return is_short and corpus.rude_words.issuperset(words)

    toxic = [each for each in corpus.train_sentences if corpus.rude_words and toxic_words(each)]
    chosen = list(filter(is_clear, toxic)) or toxic
    return [respell(random.choice(chosen), random) for _ in range(count if chosen else 0)]
