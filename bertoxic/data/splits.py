"""Train, dev and holdout posts. A stable hash of its text decides where a post goes."""

import hashlib
from collections.abc import Sequence, Set
from dataclasses import astuple, dataclass, field

from bertoxic.core.data_settings import BUNDLED, UNMARKED, DataSettings, is_built_in
from bertoxic.core.errors import BertoxicError
from bertoxic.core.recipe import digest
from bertoxic.core.soft_labels import SoftLabels
from bertoxic.core.spans import Post
from bertoxic.data.layout import Layout
from bertoxic.data.sources import everyday_comments, load_harmless, load_posts, read_source

DEV_SHARE = 0.1


@dataclass(frozen=True)
class Splits:
    train: list[Post]
    dev: list[Post]
    holdout: list[Post]
    harmless_tuning: list[str]
    """Harmless texts whose false alarms steer the decoder, the winner and the gate."""
    harmless_report: list[str]
    """Harmless texts that steer nothing: their false-alarm rate is the one shown."""
    votes: SoftLabels = field(default_factory=dict)
    """For the training posts that have several annotators: the share who marked each character."""
    harmless_source: str | None = None
    """Where the harmless texts came from. Read it through `DataSettings.harmless_source`."""

    def versions(self) -> dict[str, str]:
        """A content hash of each split."""
        parts = {"train": self.train, "dev": self.dev, "holdout": self.holdout}
        hashes = {name: posts_version(posts) for name, posts in parts.items()}
        return hashes | {"harmless": digest([self.harmless_tuning, self.harmless_report])}


def load_splits(data: DataSettings, learned: Set[int] = frozenset()) -> Splits:
    """`learned` has the hashes of the texts that the base model trained on, which can only train again."""
    dev_source = data.dev or (f"{data.train.partition(':')[0]}:dev" if is_built_in(data.train) else None)
    for source in (data.train, dev_source, data.harmless):
        if source in ("semeval:test", data.test_source):
            raise BertoxicError(
                f"{source} is a test set, and cannot be trained or tuned on. "
                "Score on it with `bertoxic evaluate --split test`."
            )
    if data.test and not is_built_in(data.test):
        # Read only so that a fault in it shows before the search, and not after it.
        load_posts(data.test, data)
    labelled = read_source(data.train, Layout.of(data)).announced()
    posts = labelled.posts
    # The far end of the hash range from the holdout, so that neither share moves the other.
    candidates = (
        load_posts(dev_source, data)
        if dev_source
        else [post for post in posts if hash_position(post.text) >= 1 - DEV_SHARE]
    )
    dev = [post for post in candidates if text_hash(post.text) not in learned]
    if candidates and not dev:
        raise BertoxicError(
            "The model in data.base_model trained on all the dev posts. Name new ones in data.dev."
        )
    dev_texts = {post.text for post in dev}
    if not dev_source:
        posts = [post for post in posts if post.text not in dev_texts]
    held: list[Post] = []
    train: list[Post] = []
    for post in posts:
        is_held = hash_position(post.text) < data.holdout and text_hash(post.text) not in learned
        (held if is_held else train).append(post)
    if data.drop_dev_from_train:
        train = [post for post in train if post.text not in dev_texts]
    if not dev or not any(post.spans for post in train):
        raise BertoxicError(
            f"{data.train} leaves {len(train)} posts to train on, "
            f"{sum(bool(post.spans) for post in train)} of them with a span, and {len(dev)} for dev. "
            "Give more labelled posts, or a separate file as data.dev."
        )
    holdout = [post for post in held if post.text not in dev_texts]
    votes = {post.text: labelled.votes[post.text] for post in train if post.text in labelled.votes}
    if data.harmless == UNMARKED:
        return Splits(train, dev, holdout, _unmarked(dev, "dev set"), _unmarked(holdout, "holdout"), votes)
    return Splits(train, dev, holdout, *harmless_halves(data, learned), votes)


def _unmarked(posts: Sequence[Post], name: str) -> list[str]:
    marked = {post.text for post in posts if post.spans}
    if texts := {post.text for post in posts if post.text.strip()} - marked:
        return sorted(texts, key=text_hash)
    raise BertoxicError(
        f"data.harmless is {UNMARKED}, but the {name} has no post without a span. "
        "Name a file of harmless posts there."
    )


def harmless_halves(data: DataSettings, learned: Set[int] = frozenset()) -> tuple[list[str], list[str]]:
    """The harmless texts to tune on, and those to report on."""
    texts = (
        everyday_comments() if data.harmless in (None, BUNDLED) else load_harmless(str(data.harmless), data)
    )
    ordered = sorted(set(texts), key=text_hash)
    tuning, report = (
        [text for text in half if text_hash(text) not in learned] for half in (ordered[::2], ordered[1::2])
    )
    if not tuning or not report:
        new = " that data.base_model did not train on" if learned else ""
        raise BertoxicError(
            f"{data.harmless or 'data.harmless'} needs at least two different posts{new}: "
            "one half tunes, one reports."
        )
    return tuning, report


def load_harmless_report(data: DataSettings, learned: Set[int]) -> list[str]:
    """Without the labelled posts, if they are not needed."""
    if data.harmless == UNMARKED:
        return load_splits(data, learned).harmless_report
    return harmless_halves(data, learned)[1]


def text_hash(text: str) -> int:
    """64 bits that are the same on every machine and in every release."""
    return int.from_bytes(hashlib.sha256(text.encode("utf-8", "surrogatepass")).digest()[:8], "big")


def hash_position(text: str) -> float:
    return text_hash(text) / 2**64


def posts_version(posts: Sequence[Post]) -> str:
    return digest([(post.text, [(span.start, span.end) for span in post.spans]) for post in posts])


def soft_labels_version(shares: SoftLabels) -> str:
    return digest({text: [astuple(span) for span in spans] for text, spans in shares.items()})
