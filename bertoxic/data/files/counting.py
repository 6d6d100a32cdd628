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
from bertoxic.data.files.shapes import Mark
from bertoxic.text.scripts import is_unspaced

COUNTINGS: tuple[Counting, ...] = get_args(Counting)
# A way of counting wins if it alone fits this many times as often as its rival alone does.
CLEAR_LEAD = 3
FEWEST_TO_SHOW_ENDS = 3
MOST = 0.8


class Marked(NamedTuple):
    place: str
    text: str
    mark: Mark


class Ruler(NamedTuple):
    counting: Counting = "code-points"
    ends: SpanEnds = "exclusive"

    def measure(self, mark: Mark, text: str) -> Span | None:
        """The span in code points, or None if it does not lie on the text's characters."""
        start, end = mark.start, mark.end + (self.ends == "inclusive" and mark.has_end)
        edges = _edges(text, self.counting)
        if not 0 <= start <= end <= edges[-1]:
            return None
        span = Span(bisect_left(edges, start), bisect_left(edges, end))
        return span if (edges[span.start], edges[span.end]) == (start, end) else None

    def fits(self, mark: Mark, text: str) -> bool:
        span = self.measure(mark, text)
        if span is None:
            return False
        words = text[span.start : span.end]
        if mark.quote is not None:
            return _letters(words) == _letters(mark.quote)
        return words == words.strip() and not cuts_word(text, span)


def decide_ruler(marked: Sequence[Marked], layout: Layout, usual: Counting | None) -> Ruler:
    """`usual` is the way of the tool that wrote the file. It settles what the spans leave open."""
    countings = [layout.counting] if layout.counting else sorted(COUNTINGS, key=lambda each: each != usual)
    ends = layout.span_ends or _decide_ends([each for each in marked if each.mark.has_end], countings)
    if len(countings) == 1:
        return Ruler(countings[0], ends)
    # On other texts, all ways agree.
    telling = [each for each in marked if not each.text.isascii() or "\r\n" in each.text]
    rulers = [Ruler(counting, ends) for counting in countings]
    fits = {ruler: [ruler.fits(mark, text) for _, text, mark in telling] for ruler in rulers}
    best = max(rulers, key=lambda ruler: sum(fits[ruler]))
    for rival in rulers:
        # A quote settles its own span.
        at_stake = [
            each
            for each in telling
            if each.mark.quote is None
            and rival.measure(each.mark, each.text) not in (None, best.measure(each.mark, each.text))
        ]
        pairs = list(zip(fits[best], fits[rival], strict=True))
        wins, losses = pairs.count((True, False)), pairs.count((False, True))
        # Bytes are rare, and nobody lists single offsets in a browser: neither is a rival without evidence.
        is_usual = best.counting == usual or rival.counting == "utf-8"
        is_usual |= best.counting == "code-points" and not any(each.mark.has_end for each in at_stake)
        fewest = 2 if best.counting == "utf-8" else 1
        if at_stake and not (wins >= max(fewest, CLEAR_LEAD * losses) or (is_usual and not losses)):
            raise _left_open(at_stake[0], best, rival)
    return best


def locate(mark: Mark, text: str, ruler: Ruler, may_recount: bool) -> tuple[Span, str | None]:
    """The span in code points, and what had to be mended to get it."""
    span = ruler.measure(mark, text)
    if span and (mark.quote is None or ruler.fits(mark, text)):
        return span, None
    if mark.quote is not None and may_recount:
        for other in (Ruler(counting, ruler.ends) for counting in COUNTINGS):
            if other.fits(mark, text) and (found := other.measure(mark, text)):
                return found, f"fit their quotes only when counted as {other.counting}, and were read so"
    shorter = mark._replace(end=mark.end - 1)
    cut = None if span else ruler.measure(shorter, text)
    if cut and cut.start < cut.end == len(text) and (mark.quote is None or ruler.fits(shorter, text)):
        return cut, "end one past their text, and were cut to it"
    name = f"the span {mark.start} to {mark.end}"
    if mark.start > mark.end:
        raise FileFault(f"{name} ends before it starts. Give start, then end.")
    if span:
        raise FileFault(
            f"{name} covers {excerpt(text[span.start : span.end])}, but says {excerpt(mark.quote)}. "
            "Was the text changed after it was labelled? Export the file again."
        )
    length = _edges(text, ruler.counting)[-1]
    if mark.start >= 0 and mark.end < length:
        raise FileFault(f"{name} cuts a character in two when counted as {ruler.counting}. Check --counting.")
    raise FileFault(
        f"{name} is outside its text of {length} characters. Count from 0, in the text just as it is saved."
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


def _decide_ends(marked: Sequence[Marked], countings: Sequence[Counting]) -> SpanEnds:
    def share_fitting(ends: SpanEnds, marks: list[Mark]) -> float:
        rulers = [Ruler(counting, ends) for counting in countings]
        texts = (each.text for each in marked)
        return fmean(any(ruler.fits(*each) for ruler in rulers) for each in zip(marks, texts, strict=True))

    if len(marked) < FEWEST_TO_SHOW_ENDS and not any(each.mark.quote for each in marked):
        return "exclusive"
    quoted = [each.mark for each in marked]
    # A quote also fits a span that has a space too many, so the words' edges must agree.
    unquoted = [mark._replace(quote=None) for mark in quoted]
    is_inclusive = share_fitting("exclusive", quoted) < 1 / CLEAR_LEAD and all(
        share_fitting("inclusive", marks) > MOST for marks in (quoted, unquoted)
    )
    return "inclusive" if is_inclusive else "exclusive"


def _left_open(example: Marked, *rulers: Ruler) -> FileFault:
    place, text, mark = example
    first, second = (
        f"{excerpt(text[span.start : span.end]) if span else 'outside its text'} as {ruler.counting}"
        for ruler in rulers
        for span in [ruler.measure(mark, text)]
    )
    return FileFault(
        f"the span {mark.start} to {mark.end} is {first} and {second}, and the other rows do not show how "
        f"the file counts. State it, with {stated_as('counting', rulers[0].counting)} "
        f"or --counting {rulers[1].counting}.",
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
