"""A model of the labels at hand, which trains in seconds, in any language and without a download."""

from collections.abc import Sequence

from bertoxic.core.errors import BertoxicError
from bertoxic.core.spans import Post
from bertoxic.data.hashes import post_key, some_of
from bertoxic.data.splits import Splits
from bertoxic.detector import Detector
from bertoxic.recipe.schema import Recipe
from bertoxic.training.corpus import Corpus
from bertoxic.training.inputs import Inputs
from bertoxic.training.loop import Callbacks
from bertoxic.training.train import train_on

MIN_TOXIC, MOST_POSTS = 10, 20_000
# All is fixed beforehand, so that no post has to be kept back from training to choose anything.
RECIPE = {
    "model.kind": "ngram",
    "train.harmless_sentences": 0,
    "train.weights": "last",
    "train.reports_per_epoch": 1,
    "decoder.ratio": 0.5,
    "decoder.floor": 0.3,
}


def check_enough(posts: Sequence[Post], name: str) -> None:
    if (toxic := len({post_key(post.text) for post in posts if post.spans})) < MIN_TOXIC:
        raise BertoxicError(f"{name} has {toxic} different toxic posts. Label at least {MIN_TOXIC} first.")


def cheap_model(posts: Sequence[Post]) -> Detector:
    """Of many posts it takes a sample, half of them toxic if there are that many."""
    if len(posts) > MOST_POSTS:
        toxic = some_of([post for post in posts if post.spans], MOST_POSTS // 2)
        posts = toxic + some_of([post for post in posts if not post.spans], MOST_POSTS - len(toxic))
    splits = Splits(list(posts), [Post("unused")], [], ["unused"], [])
    return train_on(Corpus.prepare(Inputs(splits), {}), Recipe.from_keys(RECIPE), Callbacks())
