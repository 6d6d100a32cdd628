"""Posts and their spans."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

# The ways in which a file can write its spans.
SpanShape = Literal["offsets", "pairs", "tags", "words"]
# With -lf, a CRLF counts as one character.
Counting = Literal["code-points", "utf-16", "utf-8", "code-points-lf", "utf-16-lf"]
SpanEnds = Literal["exclusive", "inclusive"]
Agreement = Literal["majority", "any"]
MaskUnit = Literal["word", "sentence", "post"]


@dataclass(frozen=True, slots=True, order=True)
class Span:
    """Code points `start` to `end` of a text, end exclusive. A predicted span has a `score`.

    Example:
        bertoxic.Span(8, 13)  # "idiot" in "What an idiot you are."
    """

    start: int
    end: int
    score: float | None = field(default=None, compare=False)


# The spans of a flagged post.
SOMEWHERE = (Span(0, 0),)


@dataclass(frozen=True, slots=True)
class Post:
    """A text with its toxic spans.

    Example:
        bertoxic.Post("What an idiot you are.", (bertoxic.Span(8, 13),)).to_dict()
    """

    text: str
    spans: tuple[Span, ...] = ()
    score: float | None = field(default=None, compare=False)
    """A predicted post's highest probability. It has spans if that reaches the detector's threshold."""

    def offsets(self) -> set[int]:
        """The toxic characters, as the SemEval task counts them."""
        return {offset for span in self.spans for offset in range(span.start, span.end)}

    @property
    def is_flagged(self) -> bool:
        """It is labelled toxic, and nobody has said where."""
        return self.spans == SOMEWHERE

    def offsets_against(self, predicted: "Post") -> set[int]:
        """Of a gold post. A flagged one is judged as a whole: any mark is right, and none is wrong."""
        return (predicted.offsets() or {-1}) if self.is_flagged else self.offsets()

    def to_dict(self) -> dict[str, Any]:
        """The object that `predict --format jsonl` and the registered model give."""
        spans = [
            {
                "start": span.start,
                "end": span.end,
                "text": self.text[span.start : span.end],
                "score": span.score,
            }
            for span in self.spans
        ]
        return {"text": self.text, "spans": spans} | ({} if self.score is None else {"score": self.score})


class PostLabel(NamedTuple):
    """A post that is labelled only as a whole."""

    text: str
    toxicity: float
    """0, 1, or the share of its raters who called it toxic."""

    @property
    def is_toxic(self) -> bool:
        return self.toxicity >= 0.5

    def as_post(self) -> Post:
        return Post(self.text, SOMEWHERE if self.is_toxic else ())


def merge_spans(spans: Iterable[Span]) -> tuple[Span, ...]:
    """The same characters as sorted spans that neither touch nor overlap."""
    merged: list[Span] = []
    for span in sorted(spans):
        if merged and span.start <= merged[-1].end:
            merged[-1] = Span(merged[-1].start, max(merged[-1].end, span.end))
        elif span.end > span.start:
            merged.append(span)
    return tuple(merged)


def spans_from_offsets(offsets: Iterable[int]) -> tuple[Span, ...]:
    marked = set(offsets)
    starts = sorted(offset for offset in marked if offset - 1 not in marked)
    return tuple(map(Span, starts, sorted(offset + 1 for offset in marked if offset + 1 not in marked)))
