"""The posts of a recipe: to train on, to choose on, and to report on."""

from collections.abc import Sequence, Set
from dataclasses import astuple, dataclass, field, replace
from random import Random

from bertoxic.core.errors import BertoxicError
from bertoxic.core.soft_labels import SoftLabels
from bertoxic.core.spans import Post, PostLabel
from bertoxic.data.files.labelled import Labelled
from bertoxic.data.harmless import choose_harmless, named_harmless, own_harmless
from bertoxic.data.hashes import first_by_hash, post_key, text_hash
from bertoxic.data.placing import Placer
from bertoxic.data.sources import kinds_of, posts_by_row, read_source
from bertoxic.data.templates import templates_to_split_by
from bertoxic.metrics.span_scores import RARE, toxic_share
from bertoxic.recipe.data_settings import BUNDLED, UNMARKED, WIKIPEDIA, DataSettings, is_built_in
from bertoxic.recipe.schema import digest

DEV_SHARE = 0.1
# In a sampled file, dev and the holdout each keep this many posts, or enough to hold this many toxic ones.
SAMPLED_POSTS, SAMPLED_TOXIC = 3000, 300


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
    by_exact_text: bool = False
    """As in `Placer`."""
    layouts: dict[str, dict[str, str]] = field(default_factory=dict, compare=False)
    """How each source of `train` was read."""
    other_forms: list[str] = field(default_factory=list)
    """Texts that were left out, as they are forms of the posts that score a model."""
    templates: dict[str, str] = field(default_factory=dict)
    """As in `Placer`."""
    may_balance: bool = True
    kinds: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The kinds of abuse in each toxic text, such as a threat, where its source tells them apart."""
    surplus: list[Post] = field(default_factory=list)
    """The training posts beyond `data.max_posts`, in a random order."""

    def is_balanced(self, posts: Sequence[Post]) -> bool:
        """Whether models are compared on these posts by their balanced F1."""
        return self.may_balance and 0 < toxic_share(posts) < RARE

    def judging_keys(self) -> set[str]:
        """The keys of the posts that score a model, on which nothing may train."""
        texts = [post.text for post in self.dev + self.holdout] + self.harmless_tuning + self.harmless_report
        return set(map(post_key, texts))

    def keys(self) -> set[str]:
        """Those of all its posts. Another source adds none of them, as a fold's would then train."""
        return self.judging_keys() | {
            post_key(post.text) for posts in (self.train, self.post_labels) for post in posts
        }

    def versions(self) -> dict[str, str]:
        """A content hash of each split."""
        parts = {"train": self.train, "dev": self.dev, "holdout": self.holdout}
        parts |= {"surplus": self.surplus} if self.surplus else {}
        hashes = {name: posts_version(posts) for name, posts in parts.items()}
        return hashes | {"harmless": digest([self.harmless_tuning, self.harmless_report])}


def load_splits(
    data: DataSettings, learned: Set[int] = frozenset(), by_exact_text: bool = False, by_template: bool = True
) -> Splits:
    """`learned` has the hashes of what a base model or a teacher trained on, which can only train again."""
    _check_test_set(data)
    read = {source: read_source(source, data).announced() for source in data.train_sources}
    posts = [post for labelled in read.values() for post in labelled.posts]
    labels = [label for labelled in read.values() for label in labelled.post_labels]
    public = [post.text for source in read if is_built_in(source) for post in read[source].posts]
    read_dev = {data.dev_source: read_source(data.dev_source, data).announced()} if data.dev_source else {}
    named_dev = [post for labelled in read_dev.values() for post in _judging_posts(labelled, bool(posts))]
    texts = [post.text for post in posts + named_dev] + [label.text for label in labels]
    mine = [
        post for source in read if not is_built_in(source) for post in posts_by_row(read[source]).values()
    ]
    templates = templates_to_split_by(mine) if by_template and not by_exact_text else {}
    placer = Placer(by_exact_text, learned, texts, public, templates)
    if not posts:
        # Without any spans, the labels of whole posts must judge as well as train.
        posts, labels = [each.as_post() for each in _new_labels(labels, placer) if each.text.strip()], []
    train, dev, holdout = _split(posts, named_dev, data, placer)

    flagged = placer.keys(label for label in labels if label.is_toxic)
    # Raters called every SemEval post toxic, also those in which they agreed on no span.
    rated = (post for source in read if source.startswith("semeval:") for post in read[source].posts)
    toxic = flagged | placer.keys(rated)
    own = own_harmless(
        [] if data.dev_source == "semeval:dev" else placer.without(dev, toxic),
        placer.without(holdout, toxic),
        _new_labels([label for label in labels if not placer.is_learned(label.text)], placer, posts, dev),
        placer,
    )
    harmless = choose_harmless(data, own, placer).apart_from(train, dev, holdout, placer)
    spanned = [post for post in train if post.spans or placer.key(post.text) not in flagged]
    counted = list(map(Post, harmless.tuning + harmless.report))
    shares = {text: spans for labelled in read.values() for text, spans in labelled.votes.items()}
    judging = {post.text for post in (*dev, *holdout, *counted)}
    judging_keys = set(map(placer.key, judging))
    splits = Splits(
        train,
        dev,
        holdout,
        harmless.tuning,
        harmless.report,
        {post.text: shares[post.text] for post in train if post.text in shares},
        harmless.source,
        _new_labels([each for each in labels if each.text.strip()], placer, spanned, dev, holdout, counted),
        by_exact_text,
        {source: labelled.read_as for source, labelled in read.items()},
        [text for text in dict.fromkeys(texts) if text not in judging and placer.key(text) in judging_keys],
        templates,
        kinds=kinds_of(read | read_dev),
    )
    return _sampled(splits, data.max_posts, bool(named_dev)) if data.max_posts else splits


def _sampled(splits: Splits, count: int, keeps_dev: bool) -> Splits:
    """With at most `count` posts to train on, and as many labels. Rare toxic posts are kept first."""
    if max(len(splits.train), len(splits.post_labels)) <= count:
        return splits
    share = toxic_share(splits.train)
    toxic = first_by_hash([post for post in splits.train if post.spans], round(max(share, RARE) * count))
    harmless = first_by_hash([post for post in splits.train if not post.spans], count - len(toxic))
    labels = sorted(splits.post_labels, key=lambda label: text_hash(label.text))
    chosen, judged = set(map(id, toxic + harmless)), max(SAMPLED_POSTS, round(SAMPLED_TOXIC / share))
    rest = [post for post in splits.train if id(post) not in chosen] + [
        each.as_post() for each in labels[count:]
    ]
    return replace(
        splits,
        train=[post for post in splits.train if id(post) in chosen],
        post_labels=labels[:count],
        surplus=Random(0).sample(rest, len(rest)),
        dev=splits.dev if keeps_dev else first_by_hash(splits.dev, judged),
        holdout=first_by_hash(splits.holdout, judged),
        harmless_tuning=sorted(splits.harmless_tuning, key=text_hash)[:SAMPLED_POSTS],
        harmless_report=sorted(splits.harmless_report, key=text_hash)[:SAMPLED_POSTS],
    )


def load_harmless_report(
    data: DataSettings, learned: Set[int], by_exact_text: bool, by_template: bool
) -> list[str]:
    """Without the labelled posts, if they cannot hold any of these."""
    if data.harmless in (WIKIPEDIA, BUNDLED) or (by_exact_text and data.harmless not in (None, UNMARKED)):
        return named_harmless(str(data.harmless), data, Placer(by_exact_text, learned)).report
    return load_splits(data, learned, by_exact_text, by_template).harmless_report


def folds_of(splits: Splits, count: int) -> list[list[Post]]:
    """The forms of a post share a fold, and so do the posts of a template."""
    placer = Placer(splits.by_exact_text, templates=splits.templates)
    hashes = [text_hash(placer.group(post.text)) for post in splits.train]
    pairs = list(zip(splits.train, hashes, strict=True))
    return [[post for post, own in pairs if own % count == fold] for fold in range(count)]


def selection_posts(splits: Splits, data: DataSettings) -> list[Post]:
    """Those on which models are compared, in the order of their predictions."""
    return [post for fold in folds_of(splits, data.folds) for post in fold] or splits.dev


def check_folds(splits: Splits, data: DataSettings) -> None:
    key = "data.teacher" if data.teacher else "data.base_model" if data.base_model else None
    if key and data.folds:
        raise BertoxicError(
            f"data.folds scores on the training posts, which the model in {key} may have learned. "
            "Set data.folds to 0."
        )
    if not all(any(post.spans for post in fold) for fold in folds_of(splits, data.folds)):
        raise BertoxicError(
            f"{data.train_name} has too few posts with a span to put one in each of {data.folds} folds. "
            "Lower data.folds, or set it to 0."
        )
    if not data.folds and not any(post.spans for post in splits.dev):
        raise BertoxicError(
            f"None of the {len(splits.dev):,} dev posts is toxic, so marking nothing would win. "
            "Set data.folds to 2, or name posts with spans in data.dev."
        )


def _check_test_set(data: DataSettings) -> None:
    for source in (*data.train_sources, data.dev_source, data.harmless):
        if source and data.is_test_source(source):
            raise BertoxicError(
                f"{source} is a test set, and cannot be trained or tuned on. "
                "Score on it with `bertoxic evaluate --split test`."
            )
    if data.test and not is_built_in(data.test):
        # Read only so that a fault in it shows before the search, and not after it.
        read_source(data.test, data).announced()


def _judging_posts(read: Labelled, needs_spans: bool) -> list[Post]:
    if needs_spans or read.posts:
        return read.with_spans().posts
    return [label.as_post() for label in read.post_labels]


def _split(
    posts: list[Post], named_dev: list[Post], data: DataSettings, placer: Placer
) -> tuple[list[Post], list[Post], list[Post]]:
    """The posts with spans, as train, dev and holdout."""
    # The far end of the hash range from the holdout, so that neither share moves the other.
    share = data.dev_share or (0 if named_dev else DEV_SHARE)
    moved = placer.without(
        (post for post in posts if placer.position(post.text) >= 1 - share), placer.keys(named_dev)
    )
    candidates = named_dev + placer.once(moved)
    dev = [post for post in candidates if not placer.is_learned(post.text)]
    if candidates and not dev:
        raise BertoxicError(
            f"The model in data.{'base_model' if data.base_model else 'teacher'} trained on all the dev "
            "posts. Name new ones in data.dev."
        )
    in_dev = placer.keys(dev)
    held: list[Post] = []
    train: list[Post] = []
    for post in posts:
        is_held = placer.position(post.text) < data.holdout and not placer.is_learned(post.text)
        (held if is_held else train).append(post)
    train = placer.without(train, in_dev if data.drop_dev_from_train else in_dev - placer.keys(named_dev))
    if not dev or not any(post.spans for post in train):
        raise BertoxicError(
            f"{data.train_name} leaves {len(train)} posts to train on, "
            f"{sum(bool(post.spans) for post in train)} of them toxic, and {len(dev)} for dev. "
            "Give more posts with spans, or with labels alone."
        )
    # A public dev set is scored as it was published.
    dev = dev if is_built_in(data.dev_source or "") else placer.once(dev)
    return train, dev, placer.once(placer.without(held, in_dev))


def _new_labels(labels: Sequence[PostLabel], placer: Placer, *known: Sequence[Post]) -> list[PostLabel]:
    """One for each post that is not among the known ones. Of two labels, the more toxic one holds."""
    worst = {placer.key(label.text): label for label in sorted(labels, key=lambda label: label.toxicity)}
    new = placer.without(labels, placer.keys(post for posts in known for post in posts))
    return [worst[key] for key in dict.fromkeys(placer.key(label.text) for label in new)]


def posts_version(posts: Sequence[Post]) -> str:
    return digest([(post.text, [(span.start, span.end) for span in post.spans]) for post in posts])


def soft_labels_version(shares: SoftLabels) -> str:
    return digest({text: [astuple(span) for span in spans] for text, spans in shares.items()})
