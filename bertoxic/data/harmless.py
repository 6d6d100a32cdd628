"""The harmless texts on which false alarms are counted: some to tune on, and others to report on."""

import logging
from collections.abc import Sequence, Set
from typing import NamedTuple

from bertoxic.core.errors import BertoxicError, MissingResourceError
from bertoxic.core.spans import Post, PostLabel
from bertoxic.data.datasets.wikipedia import load_wikipedia
from bertoxic.data.hashes import hash_position, text_hash
from bertoxic.data.sources import everyday_comments, load_harmless
from bertoxic.recipe.data_settings import BUNDLED, UNMARKED, WIKIPEDIA, DataSettings

# On fewer, one post moves the rate by more than a usual bound.
MIN_OWN = 20
# Of the posts that are labelled harmless as a whole. Every look at dev predicts those that tune.
LABELLED_SHARE, MOST_TUNING, MOST_REPORTED = 0.1, 1000, 2000


class Harmless(NamedTuple):
    tuning: list[str]
    report: list[str]
    source: str

    @property
    def is_enough(self) -> bool:
        return min(len(self.tuning), len(self.report)) >= MIN_OWN


def own_harmless(dev: Sequence[Post], holdout: Sequence[Post], labels: Sequence[PostLabel]) -> Harmless:
    """The posts without a span, and a share of those that are labelled harmless."""
    toxic = {post.text for post in (*dev, *holdout) if post.spans}
    toxic |= {label.text for label in labels if label.is_toxic}

    def harmless(posts: Sequence[Post | PostLabel]) -> list[str]:
        return sorted({post.text for post in posts if post.text.strip()} - toxic, key=text_hash)

    tuning, report = harmless(dev), harmless(holdout)
    taken = {*tuning, *report}
    labelled = [text for text in harmless(labels) if text not in taken]
    tuning += [text for text in labelled[::-1] if hash_position(text) >= 1 - LABELLED_SHARE][:MOST_TUNING]
    report += [text for text in labelled if hash_position(text) < LABELLED_SHARE][:MOST_REPORTED]
    return Harmless(tuning, report, UNMARKED)


def choose_harmless(data: DataSettings, own: Harmless, learned: Set[int]) -> Harmless:
    """What `data.harmless` names, or else the posts that come closest to the user's own."""
    if data.harmless == UNMARKED:
        if not own.tuning or not own.report:
            raise BertoxicError(
                f"data.harmless is {UNMARKED}, but the {'holdout' if own.tuning else 'dev set'} has no "
                "harmless post without a span. Name a file of harmless posts there."
            )
        return own
    if data.harmless:
        return named_harmless(data.harmless, data, learned)
    if data.train == "sample:train":
        return named_harmless(BUNDLED, data, learned)
    if own.is_enough:
        return own
    try:
        return named_harmless(WIKIPEDIA, data, learned)
    except MissingResourceError:
        logging.getLogger(__name__).warning(
            "Wikipedia's comments cannot be had (see `bertoxic data fetch`), so false alarms are counted on "
            "bundled, model-written comments. Real ones get more."
        )
        return named_harmless(BUNDLED, data, learned)


def named_harmless(source: str, data: DataSettings, learned: Set[int] = frozenset()) -> Harmless:
    """`learned` has the hashes of the texts that a base model trained on."""
    if source == WIKIPEDIA:
        parts = load_wikipedia()[:2]
    else:
        texts = everyday_comments() if source == BUNDLED else load_harmless(source, data)
        ordered = sorted(set(texts), key=text_hash)
        parts = ordered[::2], ordered[1::2]
    tuning, report = ([text for text in part if text_hash(text) not in learned] for part in parts)
    if not tuning or not report:
        new = " that data.base_model did not train on" if learned else ""
        raise BertoxicError(f"{source} needs at least two different posts{new}: one half tunes, one reports.")
    return Harmless(tuning, report, source)
