"""A cell of spans in any of the shapes that people and annotation tools write."""

import ast
import json
import re
import warnings
from collections import Counter
from typing import Any

from bertoxic.core.spans import Span, merge_spans, spans_from_offsets
from bertoxic.data.files import FileFault, excerpt

_SHAPES = 'Write spans as [[start, end], ...], [{"start": 0, "end": 5}, ...] or offsets [0, 1, 2, ...].'
_BOUNDS = (("start", "end"), ("start_offset", "end_offset"))
_WHOLE_NUMBER = re.compile(r"\s*(-?[0-9]{1,18})(\.0*)?\s*")


def parse_spans(cell: Any, text: str) -> tuple[Span, ...]:
    items = as_list(cell)
    if items and all(isinstance(item, dict) and "result" in item for item in items):
        return _agreed_spans(items, text)
    if any(isinstance(item, list | tuple | dict) for item in items):
        return merge_spans(_span(item, text) for item in items)
    offsets = [whole_number(item) for item in items]
    if len(offsets) == 2 and offsets[1] - offsets[0] > 1:
        start, end = offsets
        raise FileFault(
            f"{offsets} could be one span or two offsets. Write [[{start}, {end}]] for the span, "
            f"or [[{start}, {start + 1}], [{end}, {end + 1}]] for the two characters."
        )
    return tuple(_within(span, text) for span in spans_from_offsets(offsets))


def as_list(cell: Any) -> list[Any]:
    if isinstance(cell, str):
        cell = _parse_literal(cell.strip()) if cell.strip() else None
    if isinstance(cell, dict):
        return [cell]
    if not isinstance(cell, list | tuple | None):
        raise FileFault(f"{excerpt(cell)} is not a list of spans. {_SHAPES}")
    return list(cell or ())


def whole_number(value: Any) -> int:
    if type(value) is int:
        return value
    if isinstance(value, str | float) and (match := _WHOLE_NUMBER.fullmatch(str(value))):
        return int(match[1])
    raise FileFault(f"{excerpt(value)} is not a character offset. {_SHAPES}")


def _parse_literal(cell: str) -> Any:
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        pass
    try:
        # pandas writes lists as Python does: [(0, 5)] or [{'start': 0}]. This parses, and runs nothing.
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(cell)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise FileFault(f"the spans {excerpt(cell)} cannot be parsed. {_SHAPES}") from None


def _span(item: Any, text: str) -> Span:
    if isinstance(item, dict):
        fields = item["value"] if isinstance(item.get("value"), dict) else item
        fields = {str(name).strip().lower(): value for name, value in fields.items()}
        for start, end in _BOUNDS:
            if start in fields and end in fields:
                span = Span(whole_number(fields[start]), whole_number(fields[end]))
                quote = fields.get("text")
                return _on_quote(span, quote, text) if isinstance(quote, str) else _within(span, text)
    # doccano and spaCy put a label third.
    elif isinstance(item, list | tuple) and (len(item) == 2 or (len(item) == 3 and isinstance(item[2], str))):
        return _within(Span(whole_number(item[0]), whole_number(item[1])), text)
    raise FileFault(f"{excerpt(item)} is not a span. {_SHAPES}")


def _within(span: Span, text: str) -> Span:
    if span.start > span.end:
        raise FileFault(f"the span {span.start} to {span.end} ends before it starts. Give start, then end.")
    if span.start < 0 or span.end > len(text):
        raise FileFault(
            f"the span {span.start} to {span.end} is outside its text of {len(text)} characters. "
            "Count code points from 0, with the end exclusive, in the text exactly as it is saved."
        )
    return span


def _on_quote(span: Span, quote: str, text: str) -> Span:
    """The span, checked against the words that it says it covers."""

    def letters(words: str) -> str:
        # Label Studio trims a quote, and writes a line break in it as backslash and n.
        return "".join(words.replace("\\n", "").split())

    if letters(text[span.start : span.end]) == letters(quote):
        return _within(span, text)
    # Tools that run in a browser may count an emoji as two characters.
    units = text.encode("utf-16-le", "surrogatepass")
    start, end = (len(units[: 2 * at].decode("utf-16-le", "surrogatepass")) for at in (span.start, span.end))
    if span.start >= 0 and letters(text[start:end]) == letters(quote):
        return Span(start, end)
    _within(span, text)
    raise FileFault(
        f"the span {span.start} to {span.end} covers {excerpt(text[span.start : span.end])}, but says "
        f"{excerpt(quote)}. Was the text changed after it was labelled? Export the file again."
    )


def _agreed_spans(annotations: list[dict[str, Any]], text: str) -> tuple[Span, ...]:
    """Label Studio's ground truth if there is one; else, as in SemEval, what most annotators marked."""
    finished = [annotation for annotation in annotations if not annotation.get("was_cancelled")]
    voters = [annotation for annotation in finished if annotation.get("ground_truth")] or finished
    votes: Counter[int] = Counter()
    for annotation in voters:
        # Other results are choices, ratings and relations.
        regions = [
            result
            for result in as_list(annotation["result"])
            if not isinstance(result, dict) or result.get("type", "labels") == "labels"
        ]
        spans = merge_spans(_span(region, text) for region in regions)
        votes.update(offset for span in spans for offset in range(span.start, span.end))
    return spans_from_offsets(offset for offset, count in votes.items() if 2 * count > len(voters))
