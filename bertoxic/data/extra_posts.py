"""More to train on than the splits hold: the raters' votes and posts, and unlabelled posts for a teacher."""

from collections.abc import Iterable

from bertoxic.core.errors import BertoxicError
from bertoxic.core.soft_labels import SoftLabels
from bertoxic.core.spans import Post
from bertoxic.data.datasets.raters import rated_texts, read_votes
from bertoxic.data.files.layout import Layout
from bertoxic.data.files.readers import read_comments
from bertoxic.data.hashes import post_key, text_hash
from bertoxic.data.sources import load_texts
from bertoxic.data.splits import Splits
from bertoxic.recipe.data_settings import UNLABELLED, DataSettings, is_built_in


def load_votes(splits: Splits) -> SoftLabels:
    """For each rated training post, the share of all its raters who marked each character.

    A training file with several annotators brings its own votes. SemEval's files hold every dev and test
    post as well, so only the votes on training texts leave this function.
    """
    if splits.votes:
        return splits.votes
    set_aside = {post.text for post in splits.dev + splits.holdout}
    votes = read_votes({post.text for post in splits.train} - set_aside)
    if not votes:
        raise BertoxicError(
            "train.soft_targets takes the votes of SemEval's raters, who rated none of these training posts. "
            "Set it to false, or train on semeval:train or on a file with several annotators for a post."
        )
    return votes


def load_rated(data: DataSettings, splits: Splits, count: int) -> list[Post]:
    """Those that SemEval left out, with the share of their raters who marked each character."""
    texts = _outside_semeval(data, splits)[:count] if count else []
    votes = read_votes(set(texts)) if texts else {}
    return [Post(text, votes[text]) for text in texts if text in votes]


def load_unlabelled(data: DataSettings, splits: Splits) -> list[str]:
    if not (source := data.unlabelled):
        return []
    if not data.teacher:
        raise BertoxicError("data.unlabelled needs a model to label its posts. Name one in data.teacher.")
    if source == UNLABELLED:
        return _outside_semeval(data, splits)
    if is_built_in(source):
        raise BertoxicError(f"data.unlabelled takes a file or {UNLABELLED}, not '{source}'.")
    comments = read_comments(source, Layout.of(data, source))
    if not (texts := _new((comment.text for comment in comments), data, splits)):
        raise BertoxicError(
            f"{source} has no post that is not already in the training, dev, test or harmless posts. "
            "Give other posts as data.unlabelled."
        )
    return texts


def _outside_semeval(data: DataSettings, splits: Splits) -> list[str]:
    return _new(rated_texts(), data, splits, "semeval:train", "semeval:dev", "semeval:test")


def _new(texts: Iterable[str], data: DataSettings, splits: Splits, *sources: str) -> list[str]:
    """Each once, in an order in which any first few are a fair sample."""
    # Test posts are read only to be left out. SemEval's are not fetched for someone who has other data.
    has_test = data.test or any(source.startswith("semeval:") for source in data.train_sources)
    others = {*sources, data.test_source} if has_test else sources
    others = set(others) - set(data.train_sources)
    seen = splits.keys() | {"", *(post_key(text) for each in others for text in load_texts(each, data))}
    by_key = {post_key(text): text for text in sorted(texts, key=text_hash)}
    return [text for key, text in by_key.items() if key not in seen]
