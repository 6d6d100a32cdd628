"""What is worth knowing about labelled posts before compute is spent on them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import combinations
from statistics import median_low

from bertoxic.core.spans import Post, PostLabel, Span
from bertoxic.data.files.counting import MISPLACED, alignment_error, cuts_word
from bertoxic.data.files.opening import excerpt
from bertoxic.data.hashes import post_key

# Crowd-labelled data such as SemEval stays under each of these shares.
MANY_CUT_WORDS = 0.05
MANY_REPEATS = 0.05
MANY_SHARED = 0.02
MANY_WITHOUT_SPANS = 0.9
FEW_POSTS = 50
EXAMPLES = 5


@dataclass(frozen=True)
class Summary:
    posts: int
    spans: int
    shortest: int
    median_length: int
    longest: int
    blank: int
    without_spans: int
    duplicates: int
    """Posts that stood earlier in the file, perhaps with other case, spaces or punctuation."""
    conflicting_duplicates: int
    """The duplicates whose spans differ from those of the first."""
    spans_cutting_words: int


def summarise(posts: Sequence[Post]) -> Summary:
    lengths = [len(post.text) for post in posts] or [0]
    keyed = [(post_key(post.text), _marked(post)) for post in posts]
    first_spans = dict(reversed(keyed))
    return Summary(
        posts=len(posts),
        spans=sum(len(post.spans) for post in posts),
        shortest=min(lengths),
        median_length=median_low(lengths),
        longest=max(lengths),
        blank=sum(not post.text.strip() for post in posts),
        without_spans=sum(not post.spans for post in posts),
        duplicates=len(posts) - len(first_spans),
        conflicting_duplicates=sum(words != first_spans[key] for key, words in keyed),
        spans_cutting_words=len(_cuts(posts)),
    )


def _marked(post: Post) -> str:
    return post_key("".join(post.text[span.start : span.end] for span in post.spans))


def summarise_labels(labels: Sequence[PostLabel]) -> dict[str, int]:
    """`shares` counts the labels between 0 and 1. A duplicate conflicts if only one of the two is toxic."""
    whole = [Post(label.text, (Span(0, len(label.text)),) if label.is_toxic else ()) for label in labels]
    found = {name: value for name, value in asdict(summarise(whole)).items() if "spans" not in name}
    toxic, shares = sum(each.is_toxic for each in labels), sum(0 < each.toxicity < 1 for each in labels)
    return found | {"toxic": toxic, "shares": shares}


def examples(posts: Sequence[Post]) -> list[str]:
    """A few spans from all over the file, in their context. Those that a shift would hit come first."""
    marked = [(post.text, post.spans[-1]) for post in posts if post.spans]
    at_risk = [each for each in marked if "\r" in each[0] or max(each[0][: each[1].end]) > "\uffff"]
    spread = marked[:: max(1, len(marked) // EXAMPLES)]
    chosen = list(dict.fromkeys(at_risk[:2] + spread))[:EXAMPLES]
    return [_in_context(text, span) for text, span in chosen]


def _in_context(text: str, span: Span) -> str:
    before, words, after = text[: span.start], text[span.start : span.end], text[span.end :]
    before = before if len(before) <= 25 else f"...{before[-22:]}"
    words = words if len(words) <= 40 else f"{words[:20]}...{words[-17:]}"
    after = after if len(after) <= 25 else f"{after[:22]}..."
    return re.sub(r"\s", " ", f"{before}[[{words}]]{after}")


def label_examples(labels: Sequence[PostLabel]) -> dict[str, list[str]]:
    """A few posts of each kind, which show at a glance if 1 means harmless in this file."""
    kinds = {"toxic": True, "harmless": False}
    texts = {kind: [each.text for each in labels if each.is_toxic == toxic] for kind, toxic in kinds.items()}
    return {kind: list(map(excerpt, own[:: max(1, len(own) // 2)][:2])) for kind, own in texts.items()}


def overlaps(named_posts: Mapping[str, Sequence[Post | PostLabel]]) -> dict[tuple[str, str], int]:
    """For each pair of sets, the number of texts that stand in both."""
    texts = {name: {post_key(post.text) for post in posts} for name, posts in named_posts.items()}
    return {(first, second): len(texts[first] & texts[second]) for first, second in combinations(texts, 2)}


def warnings(
    named_posts: Mapping[str, Sequence[Post]], named_labels: Mapping[str, Sequence[PostLabel]] | None = None
) -> list[str]:
    """A line for each thing that would make a model or its score worse than it seems."""
    found = [
        f"{name}: {line}" for name, posts in named_posts.items() if posts for line in _span_warnings(posts)
    ]
    labels = named_labels or {}
    found += [f"{name}: {line}" for name, own in labels.items() if own for line in _label_warnings(own)]
    named = together(named_posts, labels)
    for (first, second), shared in overlaps(named).items():
        if shared > MANY_SHARED * min(len(named[first]), len(named[second])):
            found.append(
                f"{first} and {second} share {shared:,} of their texts. "
                "A model that trains on one scores too well on the other."
            )
    return found


def together(
    named_posts: Mapping[str, Sequence[Post]], named_labels: Mapping[str, Sequence[PostLabel]]
) -> dict[str, list[Post | PostLabel]]:
    names = dict.fromkeys([*named_posts, *named_labels])
    return {name: [*named_posts.get(name, ()), *named_labels.get(name, ())] for name in names}


def _label_warnings(labels: Sequence[PostLabel]) -> Iterator[str]:
    found = summarise_labels(labels)
    if found["duplicates"] > MANY_REPEATS * len(labels):
        yield (
            f"{found['duplicates']:,} of {len(labels):,} post labels repeat an earlier text, "
            f"{found['conflicting_duplicates']:,} of them with the other label. Keep one of each, or name "
            "their raters in a column 'annotator'."
        )


def _span_warnings(posts: Sequence[Post]) -> Iterator[str]:
    summary = summarise(posts)
    if summary.posts < FEW_POSTS:
        yield f"with a count of {summary.posts}, there are too few posts for a steady score. Label more."
    if summary.without_spans > MANY_WITHOUT_SPANS * summary.posts:
        yield (
            f"{summary.without_spans:,} of {summary.posts:,} posts have no span, so a model that marks "
            "nothing scores well. Check the spans column, or add toxic posts."
        )
    if summary.duplicates > MANY_REPEATS * summary.posts:
        yield (
            f"{summary.duplicates:,} of {summary.posts:,} posts repeat an earlier text, "
            f"{summary.conflicting_duplicates:,} of them with other spans. Keep one of each."
        )
    # A span that cuts a word at one end only may well be a stem.
    shifted = [
        text[span.start : span.end] for text, span in _cuts(posts) if alignment_error(text, span) == MISPLACED
    ]
    if len(shifted) > MANY_CUT_WORDS * summary.spans:
        yield (
            f"{len(shifted):,} of {summary.spans:,} spans seem shifted, such as {excerpt(shifted[0])}. "
            "Check that the offsets start at 0, and count in the text just as it is saved."
        )


def _cuts(posts: Sequence[Post]) -> list[tuple[str, Span]]:
    spans = ((post.text, span) for post in posts for span in post.spans)
    return [(text, span) for text, span in spans if cuts_word(text, span.start) or cuts_word(text, span.end)]
