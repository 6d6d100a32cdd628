"""The kinds of harmless text on which a recipe may bound false alarms, each apart from the others."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from random import Random
from typing import Any, Self

from bertoxic.core.spans import Post
from bertoxic.data.augment.groups import count_marked, mentions
from bertoxic.data.splits import Splits
from bertoxic.metrics.rates import allowed_marks, posts_to_show
from bertoxic.recipe.schema import DecoderSettings
from bertoxic.text.sentences import SentenceSplitter

POSTS, SENTENCES, MENTIONS = "posts", "sentences", "mentions"
BOUND_KEYS = {POSTS: "max_false_alarms", SENTENCES: "max_sentence_alarms", MENTIONS: "max_mention_alarms"}
MOST_SENTENCES, MENTION_COUNT = 1000, 500


@dataclass(frozen=True)
class TuningTexts:
    """All kinds end to end, so that one pass predicts them."""

    texts: list[str]
    kinds: dict[str, slice]
    teacher_mentions: int | None = None

    @classmethod
    def of(cls, splits: Splits, others: Mapping[str, list[str]], teacher_mentions: int | None = None) -> Self:
        texts: list[str] = []
        kinds = {}
        for kind, own in {POSTS: splits.harmless_tuning, **others}.items():
            kinds[kind] = slice(len(texts), len(texts) + len(own))
            texts += own
        return cls(texts, kinds, teacher_mentions)

    def allowed(self, settings: DecoderSettings) -> dict[str, int]:
        """For each kind that is bounded, how many may get a span."""
        bounds = {kind: getattr(settings, BOUND_KEYS[kind]) for kind in self.kinds}
        most = {
            kind: allowed_marks(bound, len(self.texts[self.kinds[kind]]))
            for kind, bound in bounds.items()
            if bound is not None
        }
        if MENTIONS in most and self.teacher_mentions is not None:
            # A student may not be clearly less fair. This is about the upper end of the count's 95% interval.
            most[MENTIONS] = min(most[MENTIONS], int((self.teacher_mentions**0.5 + 1) ** 2) + 3)
        return most


def bounded_kinds(possible: Callable[[str], list[Any]]) -> dict[str, float]:
    """The strictest bound of each kind that some recipe bounds."""
    bounds = {kind: set(possible(f"decoder.{key}")) - {None} for kind, key in BOUND_KEYS.items()}
    return {kind: min(values) for kind, values in bounds.items() if values}


def other_tuning_texts(splits: Splits, kinds: Iterable[str]) -> dict[str, list[str]]:
    """Made from the dev posts and the harmless tuning posts, on which nothing trains."""
    if not (kinds := [kind for kind in kinds if kind != POSTS]):
        return {}
    splitter = SentenceSplitter()
    sentences = list(dict.fromkeys(unmarked_sentences(splits.dev, splitter)))
    others = [each.text for text in splits.harmless_tuning for each in splitter.posts(Post(text))]
    made = {
        SENTENCES: sentences[:MOST_SENTENCES],
        MENTIONS: mentions(sentences + others, MENTION_COUNT, Random("tuning"), count_marked(splits.train)),
    }
    return {kind: made[kind] for kind in kinds if made[kind]}


def unmarked_sentences(posts: Iterable[Post], splitter: SentenceSplitter) -> list[str]:
    """Span-free sentences of the posts that have spans: there, the raters looked and passed them by."""
    sentences = (sentence for post in posts if post.offsets() for sentence in splitter.posts(post))
    return [sentence.text for sentence in sentences if not sentence.spans]


def notices_of_few_texts(tuning: TuningTexts, bounds: Mapping[str, float]) -> Iterator[str]:
    for kind, bound in bounds.items():
        place = tuning.kinds.get(kind, slice(0, 0))
        if (count := place.stop - place.start) < (needed := posts_to_show(bound)):
            outcome = "None of them may get a span" if count else "It is not applied"
            yield (
                f"decoder.{BOUND_KEYS[kind]} of {bound:g} takes {needed:,} harmless texts to fit, and there "
                f"are {count:,}. {outcome}, and the bound may not hold on new posts."
            )
