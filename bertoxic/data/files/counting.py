"""How a file counts its offsets. The way under which its spans fit their quotes and words is taken."""

import unicodedata
from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from statistics import fmean
from typing import NamedTuple, get_args

from bertoxic.core.spans import Counting, Span, SpanEnds
from bertoxic.data.files.layout import Layout, stated_as
from bertoxic.data.files.opening import FileFault, excerpt
from bertoxic.text.scripts import is_unspaced

COUNTINGS: tuple[Counting, ...] = get_args(Counting)
# A way of counting wins if it alone fits this many times as often as its rival alone does.
CLEAR_LEAD = 3
FEWEST_TO_SHOW_ENDS = 3
MOST = 0.8


class WrittenSpan(NamedTuple):
    """A span as its file counts it."""

    start: int
    end: int
    quote: str | None = None
    has_end: bool = True
    """False for a run of offsets, which cannot be inclusive."""


class PlacedSpan(NamedTuple):
    place: str
    text: str
    written: WrittenSpan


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

    def holds(self, written: WrittenSpan, text: str) -> bool:
        """Whether the span lies on the text's characters, or ends just one past them."""
        shorter = self.measure(written._replace(end=written.end - 1), text)
        return bool(self.measure(written, text) or (shorter and shorter.start < shorter.end == len(text)))

    def fits(self, written: WrittenSpan, text: str) -> bool:
        span = self.measure(written, text)
        if span is None:
            return False
        words = text[span.start : span.end]
        if written.quote is not None:
            return _letters(words) == _letters(written.quote)
        return words == words.strip() and not cuts_word(text, span)


def decide_scheme(placed: Sequence[PlacedSpan], layout: Layout, usual: Counting | None) -> OffsetScheme:
    """`usual` is the way of the tool that wrote the file. It settles what the spans leave open."""
    countings = [layout.counting] if layout.counting else sorted(COUNTINGS, key=lambda each: each != usual)
    ends = layout.span_ends or _decide_ends([each for each in placed if each.written.has_end], countings)
    if len(countings) == 1:
        return OffsetScheme(countings[0], ends)
    # On other texts, all ways agree.
    telling = [each for each in placed if not each.text.isascii() or "\r\n" in each.text]
    schemes = [OffsetScheme(counting, ends) for counting in countings]
    fits = {scheme: [scheme.fits(written, text) for _, text, written in telling] for scheme in schemes}
    outside = {
        scheme: sum(not scheme.holds(written, text) for _, text, written in telling) for scheme in schemes
    }
    best = max(schemes, key=lambda scheme: sum(fits[scheme]) - outside[scheme])
    for rival in schemes:
        # A quote settles its own span.
        at_stake = [
            each
            for each in telling
            if each.written.quote is None
            and rival.measure(each.written, each.text) not in (None, best.measure(each.written, each.text))
        ]
        pairs = list(zip(fits[best], fits[rival], strict=True))
        wins, losses = pairs.count((True, False)), pairs.count((False, True))
        # A reading that cannot be right is no rival.
        if outside[rival] > max(losses, CLEAR_LEAD * outside[best]):
            continue
        # Bytes are rare, and nobody lists single offsets in a browser: neither is a rival without evidence.
        is_usual = best.counting == usual or rival.counting == "utf-8"
        is_usual |= best.counting == "code-points" and not any(each.written.has_end for each in at_stake)
        fewest = 2 if best.counting == "utf-8" else 1
        if at_stake and not (wins >= max(fewest, CLEAR_LEAD * losses) or (is_usual and not losses)):
            raise _left_open(at_stake[0], best, rival)
    return best


def locate(
    written: WrittenSpan, text: str, scheme: OffsetScheme, may_recount: bool
) -> tuple[Span, str | None]:
    """The span in code points, and what had to be mended to get it."""
    span = scheme.measure(written, text)
    if span and (written.quote is None or scheme.fits(written, text)):
        return span, None
    if written.quote is not None and may_recount:
        for other in (OffsetScheme(counting, scheme.ends) for counting in COUNTINGS):
            if other.fits(written, text) and (found := other.measure(written, text)):
                return found, f"fit their quotes only when counted as {other.counting}, and were read so"
    shorter = written._replace(end=written.end - 1)
    cut = None if span else scheme.measure(shorter, text)
    if cut and cut.start < cut.end == len(text) and (written.quote is None or scheme.fits(shorter, text)):
        return cut, "end one past their text, and were cut to it"
    name = f"the span {written.start} to {written.end}"
    if written.start > written.end:
        raise FileFault(f"{name} ends before it starts. Give start, then end.")
    if span:
        raise FileFault(
            f"{name} covers {excerpt(text[span.start : span.end])}, but says {excerpt(written.quote)}. "
            "Was the text changed after it was labelled? Export the file again."
        )
    length = _edges(text, scheme.counting)[-1]
    if written.start >= 0 and written.end < length:
        raise FileFault(
            f"{name} cuts a character in two when counted as {scheme.counting}. Check --counting."
        )
    raise FileFault(
        f"{name} is outside its text of {length} characters. "
        "Count from 0 in the text just as it is saved, and not as it was before a change."
    )


def cuts_word(text: str, span: Span) -> bool:
    """Where words have no spaces between them, nobody can tell."""
    return any(
        0 < edge < len(text) and _is_in_word(text[edge - 1]) and _is_in_word(text[edge])
        for edge in (span.start, span.end)
    )


def _is_in_word(character: str) -> bool:
    is_accent = unicodedata.category(character) in ("Mn", "Mc") and not "\ufe00" <= character <= "\ufe0f"
    return (character.isalnum() or is_accent) and not is_unspaced(character)


def _decide_ends(placed: Sequence[PlacedSpan], countings: Sequence[Counting]) -> SpanEnds:
    def share_fitting(ends: SpanEnds, spans: list[WrittenSpan]) -> float:
        schemes = [OffsetScheme(counting, ends) for counting in countings]
        texts = (each.text for each in placed)
        return fmean(any(scheme.fits(*each) for scheme in schemes) for each in zip(spans, texts, strict=True))

    if len(placed) < FEWEST_TO_SHOW_ENDS and not any(each.written.quote for each in placed):
        return "exclusive"
    quoted = [each.written for each in placed]
    # A quote also fits a span that has a space too many, so the words' edges must agree.
    unquoted = [written._replace(quote=None) for written in quoted]
    is_inclusive = share_fitting("exclusive", quoted) < 1 / CLEAR_LEAD and all(
        share_fitting("inclusive", spans) > MOST for spans in (quoted, unquoted)
    )
    return "inclusive" if is_inclusive else "exclusive"


def _left_open(example: PlacedSpan, *schemes: OffsetScheme) -> FileFault:
    place, text, written = example
    first, second = (
        f"{excerpt(text[span.start : span.end]) if span else 'outside its text'} as {scheme.counting}"
        for scheme in schemes
        for span in [scheme.measure(written, text)]
    )
    return FileFault(
        f"the span {written.start} to {written.end} is {first} and {second}, and the other rows do not "
        f"show how the file counts. State it, with {stated_as('counting', schemes[0].counting)} "
        f"or --counting {schemes[1].counting}.",
        place,
    )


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
