"""What is worth knowing about labelled posts before compute is spent on them."""

import re
from collections.abc import Iterator, Mapping, Sequence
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


def summarise(posts: Sequence[Post]) -> dict[str, int]:
    marked = [post_key("".join(post.text[span.start : span.end] for span in post.spans)) for post in posts]
    return _summarise_texts([post.text for post in posts], marked) | {
        "spans": sum(len(post.spans) for post in posts),
        "without_spans": sum(not post.spans for post in posts),
        "spans_cutting_words": len(_cuts(posts)),
    }


def summarise_labels(labels: Sequence[PostLabel]) -> dict[str, int]:
    """`shares` counts the labels between 0 and 1."""
    toxic, shares = [each.is_toxic for each in labels], sum(0 < each.toxicity < 1 for each in labels)
    return _summarise_texts([each.text for each in labels], toxic) | {"toxic": sum(toxic), "shares": shares}


def _summarise_texts(texts: Sequence[str], labels: Sequence[object]) -> dict[str, int]:
    """A duplicate may differ in case, spaces or punctuation. It conflicts if its label is not the first's."""
    lengths = list(map(len, texts)) or [0]
    keyed = list(zip(map(post_key, texts), labels, strict=True))
    first = dict(reversed(keyed))
    return {
        "posts": len(texts),
        "shortest": min(lengths),
        "median_length": median_low(lengths),
        "longest": max(lengths),
        "blank": sum(not text.strip() for text in texts),
        "duplicates": len(texts) - len(first),
        "conflicting_duplicates": sum(label != first[key] for key, label in keyed),
    }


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


def warnings(named: Mapping[str, Sequence[Post | PostLabel]]) -> list[str]:
    """A line for each thing that would make a model or its score worse than it seems."""
    found = [f"{name}: {line}" for name, own in named.items() for line in _warnings(own)]
    for (first, second), shared in overlaps(named).items():
        if shared > MANY_SHARED * min(len(named[first]), len(named[second])):
            found.append(
                f"{first} and {second} share {shared:,} of their texts. "
                "A model that trains on one scores too well on the other."
            )
    return found


def _warnings(labelled: Sequence[Post | PostLabel]) -> Iterator[str]:
    posts = [each for each in labelled if isinstance(each, Post)]
    labels = [each for each in labelled if isinstance(each, PostLabel)]
    summary = summarise(posts)
    if 0 < len(posts) < FEW_POSTS:
        yield f"with a count of {len(posts)}, there are too few posts for a steady score. Label more."
    if summary["without_spans"] > MANY_WITHOUT_SPANS * len(posts):
        yield (
            f"{summary['without_spans']:,} of {len(posts):,} posts have no span, so a model that marks "
            "nothing scores well. Check the spans column, or add toxic posts."
        )
    kinds = [("posts", "other spans", summary), ("post labels", "the other label", summarise_labels(labels))]
    for noun, conflict, found in kinds:
        if found["duplicates"] > MANY_REPEATS * found["posts"]:
            yield (
                f"{found['duplicates']:,} of {found['posts']:,} {noun} repeat an earlier text, "
                f"{found['conflicting_duplicates']:,} of them with {conflict}. Keep one of each, or name "
                "their raters in a column 'annotator'."
            )
    # A span that cuts a word at one end only may well be a stem.
    shifted = [
        text[span.start : span.end] for text, span in _cuts(posts) if alignment_error(text, span) == MISPLACED
    ]
    if len(shifted) > MANY_CUT_WORDS * summary["spans"]:
        yield (
            f"{len(shifted):,} of {summary['spans']:,} spans seem shifted, such as {excerpt(shifted[0])}. "
            "Check that the offsets start at 0, and count in the text just as it is saved."
        )


def _cuts(posts: Sequence[Post]) -> list[tuple[str, Span]]:
    spans = ((post.text, span) for post in posts for span in post.spans)
    return [(text, span) for text, span in spans if cuts_word(text, span.start) or cuts_word(text, span.end)]
