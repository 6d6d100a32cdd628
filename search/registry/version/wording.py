"""A model and its Scorecard in words, which the card, the summary, MLflow and the report share."""

from collections import Counter
from typing import NamedTuple

from bertoxic.metrics.rates import Rate, in_percent
from bertoxic.metrics.scorecard import Scorecard
from bertoxic.recipe.schema import Recipe, members_of
from bertoxic.recipe.variants import ENSEMBLE, variant
from search.common.durations import duration

_POSTS = {"holdout": "held-out", "folds": "cross-validated", "dev": "dev"}
# From here on, harmless posts make up much of any F1, so none is shown without that of marking nothing.
NOTABLE_EMPTY_F1 = 0.2


class Figure(NamedTuple):
    label: str
    value: str
    detail: str
    """Its 95% interval, and the posts behind it."""
    note: str = ""
    """For where there is room."""

    def __str__(self) -> str:
        return f"{self.label}: {self.value} ({self.detail}). {self.note}".rstrip()


def describe_model(recipe: Recipe) -> str:
    """Such as "a vote of n-grams (2 models) and a head on all-MiniLM-L6-v2"."""
    counts = Counter(map(_describe_member, members_of(recipe)))
    *others, last = (f"{name} ({count} models)" if count > 1 else name for name, count in counts.items())
    listed = f"{', '.join(others)} and {last}" if others else last
    return f"a vote of {listed}" if counts.total() > 1 else listed


def _describe_member(recipe: Recipe) -> str:
    kind, encoder = recipe.model.kind, recipe.model.encoder.rstrip("/").rpartition("/")[2]
    if variant(kind).has_encoder:
        name = f"a fine-tuned {encoder}" if variant(kind).fine_tunes else f"a head on {encoder}"
    else:
        name = "n-grams" if kind == "ngram" else f"a {kind} model"
    method = recipe.to_keys().get(ENSEMBLE, "none")
    return name if method == "none" else f"{name} with {method}"


def figures_of(card: Scorecard) -> list[Figure]:
    figures = [_expected_f1(card), _recall(card), _weakest_kind(card), _false_alarms(card), _speed(card)]
    return [figure for figure in figures if figure]


def _expected_f1(card: Scorecard) -> Figure:
    detail = f"{card.expected.ends()}, on {card.posts:,} {_POSTS[card.judged_on]} posts"
    note = "They neither trained nor chose it." if card.judged_on == "holdout" else "They also chose it."
    if card.empty_f1 >= NOTABLE_EMPTY_F1:
        detail += f"; marking nothing scores {card.empty_f1:.3f}"
    else:
        note += f" Marking nothing scores {card.empty_f1:.3f}."
    if card.word_list_f1 is not None:
        note += f" A word list scores {card.word_list_f1:.3f}."
    if card.judged_on == "dev":
        detail += "; no posts were held out, so expect less"
    return Figure("F1 to expect", f"{card.expected_f1:.3f}", detail, note)


def _recall(card: Scorecard) -> Figure | None:
    if card.post_recall is None:
        return None
    caught = Rate.of_share(card.post_recall, card.toxic_posts)
    detail = f"{in_percent(caught.interval)}, of {caught.posts:,} toxic {_POSTS[card.judged_on]} posts"
    return Figure("Posts caught", f"{caught.share:.1%}", detail, f"Its F1 on them is {card.toxic_f1:.3f}.")


def _weakest_kind(card: Scorecard) -> Figure | None:
    rates = [Rate.of_share(own.recall, own.posts, kind) for kind, own in card.recall_by_kind.items()]
    if not rates:
        return None
    # By the top of the interval, so that a kind with two posts does not hide one that is surely missed.
    weakest, *others = sorted(rates, key=lambda rate: rate.interval[1])
    listed = [f"{rate.name} {rate.share:.0%} of {rate.posts:,}" for rate in others]
    # The kinds that it clearly misses more often than toxic posts as a whole.
    missed = sum(rate.interval[1] < (card.post_recall or 0) for rate in others)
    detail = "; ".join([f"{weakest.name}, of {weakest.posts:,} posts", *listed[:missed]])
    note = f"Its interval is {in_percent(weakest.interval)}."
    if listed[missed:]:
        note += f" Other kinds: {', '.join(listed[missed:])}."
    return Figure("Least caught", f"{weakest.share:.1%}", detail, note)


def _false_alarms(card: Scorecard) -> Figure:
    rate, bound, note = card.false_alarm_rate, card.max_false_alarms, "None of them tuned it."
    detail = f"{in_percent(rate.interval)}, of {rate.posts:,} {rate.name}"
    # These posts can lie over a bound that the tuning posts kept.
    if bound is not None and rate.share > bound:
        detail += f"; over its bound of {bound:.1%}, which was fitted on others"
    elif bound is not None:
        note += f" That is within its bound of {bound:.1%}."
    return Figure("False alarms", f"{rate.share:.1%}", detail, note)


def _speed(card: Scorecard) -> Figure | None:
    if card.posts_per_second is None:
        return None
    detail = "as it is served"
    if card.training_tokens and card.training_seconds:
        detail += f"; trained on {card.training_tokens:,} tokens in {duration(card.training_seconds)}"
    return Figure("Posts/second", f"{card.posts_per_second:,.0f}", detail)
