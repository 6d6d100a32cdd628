"""The posts of a recipe: to train on, to choose on, and to report on."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import astuple, dataclass, field

from bertoxic.core.errors import BertoxicError
from bertoxic.core.soft_labels import SoftLabels
from bertoxic.core.spans import Post, PostLabel
from bertoxic.data.files.labelled import Labelled
from bertoxic.data.files.layout import Layout
from bertoxic.data.harmless import Harmless, choose_harmless, named_harmless, own_harmless
from bertoxic.data.hashes import hash_position, text_hash
from bertoxic.data.sources import load_posts, read_source
from bertoxic.recipe.data_settings import UNMARKED, DataSettings, is_built_in
from bertoxic.recipe.schema import digest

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
    post_labels: list[PostLabel] = field(default_factory=list)
    """Posts to train on that are labelled as a whole. A toxic one overrules a span-free one in `train`."""

    def versions(self) -> dict[str, str]:
        """A content hash of each split."""
        parts = {"train": self.train, "dev": self.dev, "holdout": self.holdout}
        hashes = {name: posts_version(posts) for name, posts in parts.items()}
        return hashes | {"harmless": digest([self.harmless_tuning, self.harmless_report])}


def load_splits(data: DataSettings, learned: Set[int] = frozenset()) -> Splits:
    """`learned` has the hashes of the texts that the base model trained on, which can only train again."""
    _check_test_set(data)
    read = {source: read_source(source, Layout.of(data)).announced() for source in data.train_sources}
    train, dev, holdout, own = _divide(read, data, learned)
    harmless = choose_harmless(data, own, learned)
    labels = [label for labelled in read.values() for label in labelled.post_labels if label.text.strip()]
    toxic = {label.text for label in labels if label.is_toxic}
    spanned = [post for post in train if post.spans or post.text not in toxic]
    shares = {text: spans for labelled in read.values() for text, spans in labelled.votes.items()}
    if data.folds:
        _check_folds(train, data)
    return Splits(
        train,
        dev,
        holdout,
        harmless.tuning,
        harmless.report,
        {post.text: shares[post.text] for post in train if post.text in shares},
        harmless.source,
        _new_labels(labels, spanned, dev, holdout, list(map(Post, harmless.tuning + harmless.report))),
    )


def has_own_harmless(data: DataSettings) -> bool:
    """Whether enough of the user's own posts are harmless to count false alarms on."""
    read = {source: read_source(source, Layout.of(data)) for source in data.train_sources}
    return _divide(read, data, frozenset())[-1].is_enough


def load_harmless_report(data: DataSettings, learned: Set[int]) -> list[str]:
    """Without the labelled posts, if they are not needed."""
    if data.harmless in (None, UNMARKED):
        return load_splits(data, learned).harmless_report
    return named_harmless(str(data.harmless), data, learned).report


def folds_of(train: Sequence[Post], count: int) -> list[list[Post]]:
    """By a hash of the text, so that the copies of a post share a fold."""
    return [[post for post in train if text_hash(post.text) % count == fold] for fold in range(count)]


def selection_posts(splits: Splits, data: DataSettings) -> list[Post]:
    """Those on which models are compared, in the order of their predictions."""
    return [post for fold in folds_of(splits.train, data.folds) for post in fold] or splits.dev


def _check_folds(train: Sequence[Post], data: DataSettings) -> None:
    if key := "data.teacher" if data.teacher else "data.base_model" if data.base_model else None:
        raise BertoxicError(
            f"data.folds scores on the training posts, which the model in {key} may have learned. "
            "Set data.folds to 0."
        )
    if not all(any(post.spans for post in fold) for fold in folds_of(train, data.folds)):
        raise BertoxicError(
            f"{data.train_name} has too few posts with a span to put one in each of {data.folds} folds. "
            "Lower data.folds, or set it to 0."
        )


def _check_test_set(data: DataSettings) -> None:
    for source in (*data.train_sources, data.dev_source, data.harmless):
        if source in ("semeval:test", data.test_source):
            raise BertoxicError(
                f"{source} is a test set, and cannot be trained or tuned on. "
                "Score on it with `bertoxic evaluate --split test`."
            )
    if data.test and not is_built_in(data.test):
        # Read only so that a fault in it shows before the search, and not after it.
        load_posts(data.test, data)


def _divide(
    read: Mapping[str, Labelled], data: DataSettings, learned: Set[int]
) -> tuple[list[Post], list[Post], list[Post], Harmless]:
    """Train, dev and holdout, and the harmless posts that these sources offer."""
    labels = [label for labelled in read.values() for label in labelled.post_labels]
    toxic = {label.text for label in labels if label.is_toxic}
    posts = [post for labelled in read.values() for post in labelled.posts]
    train, dev, holdout = _split(posts, data, learned)
    # Raters called every SemEval post toxic, also those in which they agreed on no span.
    toxic |= {post.text for source in read if source.startswith("semeval:") for post in read[source].posts}
    own = own_harmless(
        [] if data.dev_source == "semeval:dev" else [post for post in dev if post.text not in toxic],
        [post for post in holdout if post.text not in toxic],
        _new_labels([label for label in labels if text_hash(label.text) not in learned], posts, dev),
    )
    return train, dev, holdout, own


def _split(
    posts: list[Post], data: DataSettings, learned: Set[int]
) -> tuple[list[Post], list[Post], list[Post]]:
    """The posts with spans, as train, dev and holdout."""
    # The far end of the hash range from the holdout, so that neither share moves the other.
    candidates = (
        load_posts(data.dev_source, data)
        if data.dev_source
        else [post for post in posts if hash_position(post.text) >= 1 - DEV_SHARE]
    )
    dev = [post for post in candidates if text_hash(post.text) not in learned]
    if candidates and not dev:
        raise BertoxicError(
            "The model in data.base_model trained on all the dev posts. Name new ones in data.dev."
        )
    dev_texts = {post.text for post in dev}
    if not data.dev_source:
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
            f"{data.train_name} leaves {len(train)} posts with span labels to train on, "
            f"{sum(bool(post.spans) for post in train)} of them with a span, and {len(dev)} for dev. "
            "Give more posts with spans, or a separate file as data.dev."
        )
    return train, dev, [post for post in held if post.text not in dev_texts]


def _new_labels(labels: Sequence[PostLabel], *known: Sequence[Post]) -> list[PostLabel]:
    """One for each text that is not among the known posts. Of two labels, the more toxic one holds."""
    texts = {post.text for posts in known for post in posts}
    by_text = {label.text: label for label in sorted(labels, key=lambda label: label.toxicity)}
    return [by_text[text] for text in dict.fromkeys(label.text for label in labels) if text not in texts]


def posts_version(posts: Sequence[Post]) -> str:
    return digest([(post.text, [(span.start, span.end) for span in post.spans]) for post in posts])


def soft_labels_version(shares: SoftLabels) -> str:
    return digest({text: [astuple(span) for span in spans] for text, spans in shares.items()})
