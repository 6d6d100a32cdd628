"""How a file counts its offsets: as stated, or as a sample of its spans shows."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple, get_args

from bertoxic.core.spans import Counting, Span
from bertoxic.data.files.layout import Layout, stated_as
from bertoxic.data.files.opening import FileFault, excerpt
from bertoxic.text.language import has_english_stop_words
from bertoxic.text.scripts import is_unspaced

COUNTINGS: tuple[Counting, ...] = get_args(Counting)
SAMPLED_SPANS = 200
# How badly a span fits the words. One that cuts a word at one end only may well be a stem.
WHOLE, CUT, MISPLACED = 0, 1, 3
# The countings differ only after one of these: an emoji, a CRLF, or another character of several bytes.
_SHIFTS = [re.compile(each) for each in ("[\U00010000-\U0010ffff]", "\r\n", "[\x80-\uffff]")]
# Korean writes them on to a word, and annotators leave them out.
_PARTICLES = set("가이는은도를을의에야아들로와과만랑")


class WrittenSpan(NamedTuple):
    """A span as its file counts it."""

    text: str
    place: str
    start: int
    end: int
    quote: str | None = None
    has_end: bool = True
    """False for a run of offsets, which cannot be inclusive."""
    is_inclusive: bool = False

    def measure(self, counting: Counting) -> Span | None:
        """The span in code points, or None if it does not lie on the text's characters."""
        edges, end = _edges(self.text, counting), self.end + self.is_inclusive
        if not 0 <= self.start <= end <= edges[-1]:
            return None
        span = Span(bisect_left(edges, self.start), bisect_left(edges, end))
        return span if (edges[span.start], edges[span.end]) == (self.start, end) else None

    def words(self, counting: Counting) -> str | None:
        return self.text[span.start : span.end] if (span := self.measure(counting)) else None

    def error(self, counting: Counting) -> int:
        if (span := self.measure(counting)) is None:
            return MISPLACED
        if self.quote is None:
            return alignment_error(self.text, span)
        return WHOLE if _letters(self.text[span.start : span.end]) == _letters(self.quote) else MISPLACED

    def with_inclusive_end(self) -> "WrittenSpan":
        return self._replace(is_inclusive=self.has_end)


def detect_counting(spans: Sequence[WrittenSpan], of_tool: Counting | None) -> Counting:
    """That of the tool which wrote the file, or else Python's, unless the spans clearly fit another."""
    usual = of_tool or "code-points"
    sample = dict.fromkeys(
        span for shift in _SHIFTS for span in _sample([s for s in spans if shift.search(s.text[: s.end])])
    )
    errors = {counting: [span.error(counting) for span in sample] for counting in (usual, *COUNTINGS)}
    best = min(errors, key=lambda counting: sum(errors[counting]))
    for other in errors:
        # A quote settles its own span.
        disputed = [s for s in sample if s.quote is None and s.measure(other) not in (None, s.measure(best))]
        pairs = list(zip(errors[best], errors[other], strict=True))
        wins, losses = sum(own < its for own, its in pairs), sum(its == WHOLE < own for own, its in pairs)
        # One span that the other cuts may be a stem, but none has a space at its edge.
        needed = 2 if best != usual and (MISPLACED not in errors[other] or best == "utf-8") else 1
        # Bytes are rare, and nobody lists single offsets in a browser: neither competes without evidence.
        is_expected = best == usual and (of_tool or not any(span.has_end for span in disputed))
        is_unlikely = not losses and (is_expected or other == "utf-8")
        if disputed and wins < max(needed, 3 * losses) and not is_unlikely:
            raise _ambiguous(disputed[0], "counting", {way: disputed[0].words(way) for way in (best, other)})
    return best


def detect_ends(spans: Sequence[WrittenSpan], counting: Counting) -> str:
    """Exclusive, unless most spans stop one letter short of the end of a word, and that is no ending."""
    sample = _sample([span for span in spans if span.has_end])
    short, letters = [], list[str]()
    for span in sample:
        longer = span.with_inclusive_end()
        found = longer.measure(counting) if span.error(counting) and not longer.error(counting) else None
        if found and not alignment_error(span.text, found):
            short.append(span)
            letters += set(span.text[found.end - 1]) - _PARTICLES
    if 2 * len(short) > len(sample) and any(span.quote for span in short):
        return "inclusive"
    if 2 * len(letters) <= len(sample) or len(sample) < 3:
        return "exclusive"
    # No language has a dozen endings of one letter, and English has one.
    is_english = has_english_stop_words([span.text for span in sample])
    if len(set(letters)) > 12 or (is_english and 2 * letters.count("s") < len(letters)):
        return "inclusive"
    readings = {"exclusive": short[0], "inclusive": short[0].with_inclusive_end()}
    raise _ambiguous(short[0], "span_ends", {ends: span.words(counting) for ends, span in readings.items()})


def _sample(spans: Sequence[WrittenSpan]) -> Sequence[WrittenSpan]:
    return spans[:: max(1, len(spans) // SAMPLED_SPANS)]


def _ambiguous(span: WrittenSpan, key: str, readings: dict[str, str | None]) -> FileFault:
    first, second = (
        f"{'outside its text' if words is None else excerpt(words)} with {stated_as(key, value)}"
        for value, words in readings.items()
    )
    cause = f"the span {span.start} to {span.end} is {first}, and {second}."
    return FileFault(f"{cause} The other rows do not show how the file counts, so state it.", span.place)


def locate(written: WrittenSpan, counting: Counting, layout: Layout) -> tuple[Span, str | None]:
    """The span in code points, and what had to be repaired to get it."""
    if (span := written.measure(counting)) and (written.quote is None or not written.error(counting)):
        return span, None
    if written.quote is not None and not layout.counting:
        for other in COUNTINGS:
            if not written.error(other) and (found := written.measure(other)):
                return found, f"fit their quotes only when counted as {other}, and were read so"
    shorter = written._replace(end=written.end - 1)
    cut = None if span else shorter.measure(counting)
    if cut and cut.start < cut.end == len(written.text) and not (written.quote and shorter.error(counting)):
        return cut, "end one past their text, and were cut to it"
    name, length = f"the span {written.start} to {written.end}", _edges(written.text, counting)[-1]
    if written.start > written.end:
        raise FileFault(f"{name} ends before it starts. Give start, then end.")
    if span:
        raise FileFault(
            f"{name} covers {excerpt(written.words(counting))}, but says {excerpt(written.quote)}. "
            "Was the text changed after it was labelled? Export the file again."
        )
    if written.start >= 0 and written.end < length:
        raise FileFault(f"{name} cuts a character in two as {counting}. Check --counting.")
    raise FileFault(
        f"{name} is outside its text of {length} characters. "
        "Count from 0 in the text just as it is saved, and not as it was before a change."
    )


def alignment_error(text: str, span: Span) -> int:
    words, cuts = text[span.start : span.end], cuts_word(text, span.start) + cuts_word(text, span.end)
    return MISPLACED if words != words.strip() else (WHOLE, CUT, MISPLACED)[cuts]


def cuts_word(text: str, edge: int) -> bool:
    """Where words have no spaces between them, nobody can tell."""
    return 0 < edge < len(text) and _is_in_word(text[edge - 1]) and _is_in_word(text[edge])


def _is_in_word(character: str) -> bool:
    is_accent = unicodedata.category(character) in ("Mn", "Mc") and not "\ufe00" <= character <= "\ufe0f"
    return (character.isalnum() or is_accent) and not is_unspaced(character)


@lru_cache(maxsize=2 * len(COUNTINGS))
def _edges(text: str, counting: Counting) -> Sequence[int]:
    """The file's offset of each code point, and of the end of the text."""
    joins_crlf = counting.endswith("-lf") and "\r\n" in text
    if not joins_crlf and (text.isascii() or counting.startswith("code-points")):
        return range(len(text) + 1)
    if counting == "utf-8":
        widths = [len(character.encode("utf-8", "surrogatepass")) for character in text]
    else:
        widths = [1 + (character > "\uffff" and counting.startswith("utf-16")) for character in text]
    if joins_crlf:
        # The CR has no width, so an offset at a line end lies before it.
        widths = [0 if text.startswith("\r\n", at) else width for at, width in enumerate(widths)]
    return list(accumulate(widths, initial=0))


def _letters(words: str) -> str:
    # Label Studio trims a quote, and writes a line break in it as backslash and n.
    return "".join(words.replace("\\n", "").split())
