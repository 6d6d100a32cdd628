"""How a file counts its offsets: as stated, as its quotes prove, or as its spans leave no doubt."""

import unicodedata
from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple, get_args

from bertoxic.core.spans import Counting, Span, SpanEnds
from bertoxic.data.files.layout import Layout, stated_as
from bertoxic.data.files.opening import FileFault, excerpt
from bertoxic.text.language import has_english_stop_words
from bertoxic.text.scripts import is_unspaced

COUNTINGS: tuple[Counting, ...] = get_args(Counting)
# How badly a span lies. One that cuts a word at one end only may well be a stem.
WHOLE, CUT, MISPLACED = 0, 1, 3
# Korean writes them on to a word, and annotators leave them out.
_PARTICLES = set("가이는은도를을의에야아들로와과만랑")


class WrittenSpan(NamedTuple):
    """A span as its file counts it."""

    start: int
    end: int
    quote: str | None = None
    has_end: bool = True
    """False for a run of offsets, which cannot be inclusive."""


class PlacedSpan(NamedTuple):
    written: WrittenSpan
    text: str
    place: str


class OffsetScheme(NamedTuple):
    counting: Counting = "code-points"
    ends: SpanEnds = "exclusive"

    def measure(self, written: WrittenSpan, text: str) -> Span | None:
        """The span in code points, or None if it does not lie on the text's characters."""
        start, end = written.start, written.end + (self.ends == "inclusive" and written.has_end)
        edges = _edges(text, self.counting)
        if not 0 <= start <= end <= edges[-1]:
            return None
        span = Span(bisect_left(edges, start), bisect_left(edges, end))
        return span if (edges[span.start], edges[span.end]) == (start, end) else None

    def misfit(self, written: WrittenSpan, text: str) -> int:
        if (span := self.measure(written, text)) is None:
            return MISPLACED
        if written.quote is None:
            return misfit(text, span)
        return MISPLACED * (_letters(text[span.start : span.end]) != _letters(written.quote))


def decide_scheme(placed: Sequence[PlacedSpan], layout: Layout, usual: Counting | None) -> OffsetScheme:
    """`usual` is the way of the tool that wrote the file. It settles what the spans leave open."""
    ways = [layout.counting] if layout.counting else sorted(COUNTINGS, key=lambda each: each != usual)
    ends = layout.span_ends or _decide_ends([e for e in placed if e.written.has_end], ways[0])
    # On other texts, all ways agree.
    telling = [each for each in placed if not each.text.isascii() or "\r\n" in each.text]
    schemes = [OffsetScheme(counting, ends) for counting in ways]
    misfits = {scheme: [scheme.misfit(*each[:2]) for each in telling] for scheme in schemes}
    best = min(schemes, key=lambda scheme: sum(misfits[scheme]))
    for rival in schemes:
        # A quote settles its own span.
        at_stake = [e for e in telling if rival.measure(*e[:2]) not in (None, best.measure(*e[:2]))]
        at_stake = [each for each in at_stake if each.written.quote is None]
        pairs = list(zip(misfits[best], misfits[rival], strict=True))
        wins, losses = sum(own < its for own, its in pairs), sum(its == WHOLE < own for own, its in pairs)
        # Bytes are rare, and nobody lists single offsets in a browser: neither is a rival without evidence.
        is_usual = best == schemes[0] and (usual or not any(each.written.has_end for each in at_stake))
        # One span that the rival cuts may be a stem, but none has a space at its edge.
        fewest = (
            2 if best != schemes[0] and (MISPLACED not in misfits[rival] or best.counting == "utf-8") else 1
        )
        if (
            at_stake
            and wins < max(fewest, 3 * losses)
            and (losses or not (is_usual or rival.counting == "utf-8"))
        ):
            raise _left_open(at_stake[0], "counting", {scheme.counting: scheme for scheme in (best, rival)})
    return best


def _decide_ends(placed: Sequence[PlacedSpan], counting: Counting) -> SpanEnds:
    """Exclusive, unless most spans stop one letter short of the end of a word, and that is no ending."""
    schemes: dict[str, OffsetScheme] = {ends: OffsetScheme(counting, ends) for ends in get_args(SpanEnds)}
    short = [
        (each, each.text[span.end - 1])
        for each in placed
        if schemes["exclusive"].misfit(*each[:2]) and not schemes["inclusive"].misfit(*each[:2])
        if (span := schemes["inclusive"].measure(*each[:2])) and not misfit(each.text, span)
    ]
    letters = [letter for _, letter in short if letter not in _PARTICLES]
    if 2 * len(short) > len(placed) and any(each.written.quote for each, _ in short):
        return "inclusive"
    if 2 * len(letters) <= len(placed) or len(placed) < 3:
        return "exclusive"
    # No language has a dozen endings of one letter, and English has one.
    is_english = has_english_stop_words([each.text for each in placed]) and 2 * letters.count("s") < len(
        letters
    )
    if is_english or len(set(letters)) > 12:
        return "inclusive"
    raise _left_open(short[0][0], "span_ends", schemes)


def _left_open(example: PlacedSpan, key: str, schemes: dict[str, OffsetScheme]) -> FileFault:
    written, text, place = example
    first, second = (
        f"{excerpt(text[span.start : span.end]) if span else 'outside its text'} with {stated_as(key, value)}"
        for value, scheme in schemes.items()
        for span in [scheme.measure(written, text)]
    )
    cause = f"the span {written.start} to {written.end} is {first}, and {second}."
    return FileFault(f"{cause} The other rows do not show how the file counts, so state it.", place)


def locate(
    written: WrittenSpan, text: str, scheme: OffsetScheme, may_recount: bool
) -> tuple[Span, str | None]:
    """The span in code points, and what had to be mended to get it."""
    span = scheme.measure(written, text)
    if span and (written.quote is None or not scheme.misfit(written, text)):
        return span, None
    for way in COUNTINGS if written.quote is not None and may_recount else ():
        other = scheme._replace(counting=way)
        if not other.misfit(written, text) and (found := other.measure(written, text)):
            return found, f"fit their quotes only when counted as {way}, and were read so"
    shorter = written._replace(end=written.end - 1)
    cut = None if span else scheme.measure(shorter, text)
    if cut and cut.start < cut.end == len(text) and not (written.quote and scheme.misfit(shorter, text)):
        return cut, "end one past their text, and were cut to it"
    name, length = f"the span {written.start} to {written.end}", _edges(text, scheme.counting)[-1]
    if written.start > written.end:
        raise FileFault(f"{name} ends before it starts. Give start, then end.")
    if span:
        raise FileFault(
            f"{name} covers {excerpt(text[span.start : span.end])}, but says {excerpt(written.quote)}. "
            "Was the text changed after it was labelled? Export the file again."
        )
    if written.start >= 0 and written.end < length:
        raise FileFault(f"{name} cuts a character in two as {scheme.counting}. Check --counting.")
    raise FileFault(
        f"{name} is outside its text of {length} characters. "
        "Count from 0 in the text just as it is saved, and not as it was before a change."
    )


def misfit(text: str, span: Span) -> int:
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
