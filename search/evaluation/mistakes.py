"""How predictions go wrong, post by post."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, get_args

from bertoxic.core.spans import Post, Span
from bertoxic.metrics.span_scores import f1_per_post

WORST_POSTS = 12

Match = Literal["exact", "partial", "elsewhere", "missed", "false_alarm"]
Mark = Literal["both", "gold", "predicted"]
_MARKS: dict[tuple[bool, bool], Mark] = {
    (True, True): "both",
    (True, False): "gold",
    (False, True): "predicted",
}


@dataclass(frozen=True)
class Mistake:
    gold: Post
    predicted: tuple[Span, ...]
    f1: float
    outcome: Match

    def pieces(self) -> list[tuple[str, Mark | None]]:
        """The whole text, cut wherever a gold or a predicted span starts or ends."""
        text, gold = self.gold.text, self.gold.offsets()
        predicted = Post(text, self.predicted).offsets()
        runs = groupby(range(len(text)), lambda offset: (offset in gold, offset in predicted))
        return [("".join(text[offset] for offset in run), _MARKS.get(inside)) for inside, run in runs]


def outcome_of(predicted: Post, gold: Post) -> Match:
    mine, right = predicted.offsets(), gold.offsets_against(predicted)
    if mine == right:
        return "exact"
    if mine and right:
        return "partial" if mine & right else "elsewhere"
    return "missed" if right else "false_alarm"


def count_outcomes(predicted: Sequence[Post], gold: Sequence[Post]) -> dict[Match, int]:
    counts = Counter(map(outcome_of, predicted, gold))
    return {outcome: counts[outcome] for outcome in get_args(Match)}


def worst_posts(predicted: Sequence[Post], gold: Sequence[Post]) -> list[Mistake]:
    """The lowest in F1. Many tie at 0, so the kinds of mistake take turns."""
    seen: Counter[Match] = Counter()
    ranked = []
    for mine, right, f1 in zip(predicted, gold, f1_per_post(predicted, gold), strict=True):
        if (outcome := outcome_of(mine, right)) != "exact":
            seen[outcome] += 1
            ranked.append(((f1, seen[outcome]), Mistake(right, mine.spans, f1, outcome)))
    return [mistake for _, mistake in sorted(ranked, key=lambda entry: entry[0])[:WORST_POSTS]]
