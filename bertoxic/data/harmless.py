"""The harmless texts on which false alarms are counted: some to tune on, and others to report on."""

import logging
from bisect import bisect
from collections.abc import Sequence
from typing import NamedTuple, Self

from bertoxic.core.errors import BertoxicError, MissingResourceError
from bertoxic.core.spans import Post, PostLabel
from bertoxic.data.datasets.wikipedia import load_wikipedia
from bertoxic.data.files.harmless_files import harmless_texts
from bertoxic.data.files.layout import Layout
from bertoxic.data.hashes import text_hash
from bertoxic.data.placing import Placer
from bertoxic.data.sources import everyday_comments
from bertoxic.recipe.data_settings import BUNDLED, UNMARKED, WIKIPEDIA, DataSettings

# On fewer, one post moves the rate by more than a usual bound.
MIN_OWN = 20
# Of the posts that are labelled harmless as a whole. Every evaluation on dev predicts those that tune.
LABELLED_SHARE, MOST_TUNING, MOST_REPORTED = 0.1, 1000, 2000


class Harmless(NamedTuple):
    tuning: list[str]
    report: list[str]
    source: str

    def apart_from(self, train: list[Post], dev: list[Post], holdout: list[Post], placer: Placer) -> Self:
        """A post that trains judges nothing, and none both tunes and reports."""
        if placer.by_exact_text or self.source == UNMARKED:
            return self
        tuning = placer.without(map(Post, self.tuning), placer.keys(train + holdout))
        report = placer.without(map(Post, self.report), placer.keys(train + dev + tuning))
        if not tuning or not report:
            raise BertoxicError(
                f"{self.source} needs at least two different posts that are not in data.train: "
                "one half tunes, one reports."
            )
        return self._replace(tuning=[post.text for post in tuning], report=[post.text for post in report])


def own_harmless(
    dev: Sequence[Post], holdout: Sequence[Post], labels: Sequence[PostLabel], placer: Placer
) -> Harmless:
    """The posts without a span, and a share of those that are labelled harmless."""
    toxic = placer.keys(post for post in (*dev, *holdout) if post.spans)
    toxic |= placer.keys(label for label in labels if label.is_toxic)

    def harmless(posts: Sequence[Post | PostLabel]) -> list[str]:
        texts = {post.text for post in placer.without(posts, toxic) if post.text.strip()}
        # The posts of a template share a position.
        return sorted(texts, key=lambda text: (placer.position(text), text))

    tuning, report = harmless(dev), harmless(holdout)
    taken = {*tuning, *report}
    labelled = [text for text in harmless(labels) if text not in taken]
    tuning += [text for text in labelled[::-1] if placer.position(text) >= 1 - LABELLED_SHARE][:MOST_TUNING]
    report += [text for text in labelled if placer.position(text) < LABELLED_SHARE][:MOST_REPORTED]
    return Harmless(tuning, report, UNMARKED)


def choose_harmless(data: DataSettings, own: Harmless, placer: Placer) -> Harmless:
    """What `data.harmless` names, or else the posts that come closest to the user's own."""
    if data.harmless == UNMARKED:
        if not own.tuning or not own.report:
            raise BertoxicError(
                f"data.harmless is {UNMARKED}, but the {'holdout' if own.tuning else 'dev set'} has no "
                "harmless post without a span. Name a file of harmless posts there."
            )
        return own
    if data.harmless:
        return named_harmless(data.harmless, data, placer)
    if data.train == "sample:train":
        return named_harmless(BUNDLED, data, placer)
    if min(len(own.tuning), len(own.report)) >= MIN_OWN:
        return own
    try:
        return named_harmless(WIKIPEDIA, data, placer)
    except MissingResourceError:
        logging.getLogger(__name__).warning(
            "Wikipedia's comments cannot be had (see `bertoxic data fetch`), so false alarms are counted on "
            "bundled, model-written comments. Real ones get more."
        )
        return named_harmless(BUNDLED, data, placer)


def named_harmless(source: str, data: DataSettings, placer: Placer) -> Harmless:
    if source == WIKIPEDIA:
        parts = load_wikipedia()[:2]
    elif source == BUNDLED:
        parts = halves(everyday_comments(), Placer(by_exact_text=True))
    else:
        parts = halves(harmless_texts(source, Layout.of(data, source)), placer)
    tuning, report = ([text for text in part if not placer.is_learned(text)] for part in parts)
    if not tuning or not report:
        new = " that data.base_model did not train on" if data.base_model else ""
        raise BertoxicError(f"{source} needs at least two different posts{new}: one half tunes, one reports.")
    return Harmless(tuning, report, source)


def halves(texts: Sequence[str], placer: Placer) -> tuple[list[str], list[str]]:
    """Those to tune on, and those to report on."""
    if placer.by_exact_text:
        ordered = sorted(set(texts), key=text_hash)
        return ordered[::2], ordered[1::2]
    ordered = sorted((post.text for post in placer.once(list(map(Post, texts)))), key=placer.position)
    # By the hash, on the holdout's and dev's sides, unless so few posts would leave a half empty.
    middle = min(max(1, bisect(ordered, 0.5, key=placer.position)), len(ordered) - 1)
    return ordered[middle:], ordered[:middle]
