"""Which shape a file's spans have. One row seldom shows it, so all rows decide together."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

from bertoxic.core.spans import Span, SpanShape, spans_from_offsets
from bertoxic.data.files.cells import SHAPES, as_whole_number, bounds_of, whole_number
from bertoxic.data.files.classes import class_name
from bertoxic.data.files.counting import WrittenSpan, cuts_word
from bertoxic.data.files.layout import stated_as
from bertoxic.data.files.opening import FileFault, excerpt

TAG_OR_NUMBER = re.compile(r"O|[BIESLU]([-_].+)?|-?[\d.]+|(?i:true|false)")
_LABEL_KEYS = ("labels", "label", "entity_group", "entity", "type", "tag", "category", "class")


class SpanList(NamedTuple):
    """One annotator's list for one post."""

    place: str
    items: list[Any]
    text: str
    words: int


def is_flat(items: list[Any]) -> bool:
    return bool(items) and not any(isinstance(item, list | tuple | dict) for item in items)


def are_flags(lists: Sequence[Any]) -> bool:
    """Whether these are a list of 0 and 1 from each annotator, as HateXplain's are."""
    are_binary = all(isinstance(each, list) and all(flag in (0, 1) for flag in each) for each in lists)
    return are_binary and any(len(each) > 2 for each in lists)


def are_lists_of_annotators(lists: Sequence[Any]) -> bool:
    """Whether the items of a file's cells are each annotator's spans, and not pairs."""
    if not lists or not all(isinstance(each, list) for each in lists):
        return False
    firsts = [as_whole_number(each[0]) for each in lists if each]
    runs = (each[:4] == [each[0] + n for n in range(4)] for each in lists if each and type(each[0]) is int)
    return all(first is None for first in firsts) or any(runs) or are_flags(lists)


def find_words(words: Any, text: str, takes_endings: bool = True) -> list[Span]:
    """Wherever they stand in the text, whatever their case and spacing, also with an ending or a clitic.

    Without `takes_endings`, a longer word counts only if the text lacks the word itself.
    """
    words = _fields(words).get("text") if isinstance(words, dict) else words
    if not isinstance(words, str) or not words.strip() or len(words.strip()) > len(text):
        return []
    pattern = r"\s+".join(map(re.escape, words.split()))
    spans = [Span(*found.span()) for found in re.finditer(pattern, text, re.IGNORECASE)]
    stems = [span for span in spans if not cuts_word(text, span.start)]
    whole = [span for span in stems if not cuts_word(text, span.end)]
    # Any word has one or two Latin letters in it.
    if (words.isascii() and len(words) < 3) or (whole and not takes_endings):
        return whole
    # Arabic and Hebrew write articles and prepositions on to the front of a word.
    return spans if unicodedata.bidirectional(words.strip()[0]) in ("R", "AL") else stems or spans


def find_phrases(item: Any, text: str, takes_endings: bool = True) -> list[Span]:
    """As `find_words`, but one string may list several phrases. Empty unless each is found."""
    if (whole := find_words(item, text, takes_endings)) or not isinstance(item, str):
        return whole
    listed = filter(str.strip, re.split("[,;|\n\u060c\u061b\u3001\uff0c\uff1b]", item))
    parts = [find_words(part, text, takes_endings) for part in listed]
    return [span for part in parts for span in part] if all(parts) else []


def are_words(items: list[Any], text: str) -> bool:
    is_text = any(_is_phrase(item) for item in items)
    return is_text and all(find_phrases(item, text) for item in items)


def _is_phrase(item: Any) -> bool:
    if isinstance(item, dict):
        return "text" in _fields(item) and not bounds_of(_fields(item))
    return isinstance(item, str) and not TAG_OR_NUMBER.fullmatch(item)


def decide_shape(lists: Sequence[SpanList], has_only_words: bool) -> SpanShape:
    """Pairs and objects explain themselves. A flat list may hold offsets, starts and ends, tags or words."""
    filled = [each for each in lists if each.items]
    phrases = [each for each in filled if all(map(_is_phrase, each.items))]
    as_long = (each for each in phrases if len(each.items) in (each.words, len(each.text)))
    as_tags = [each for each in as_long if not are_words(each.items, each.text)]
    if 2 * len(phrases) > len(filled) and 2 * len(as_tags) <= len(phrases):
        return "words"
    flat = [each for each in filled if is_flat(each.items)]
    if not flat:
        return "pairs"
    numbered = [(each, numbers) for each in flat if (numbers := _numbers(each.items)) is not None]
    others = len(filled) - sum(len(each.items) == each.words or _are_tags(each) for each in flat)
    if sum(map(_are_tags, flat)) > others or (has_only_words and not others):
        return "tags"
    like_flags = [each for each, numbers in numbered if sorted(numbers) == [0, 1] and not others]
    like_pairs = [each for each, numbers in numbered if _could_be_pairs(numbers)]
    if like_flags or 2 * len(like_pairs) > len(numbered):
        first, other = (like_flags[0], "tags") if like_flags else (like_pairs[0], "pairs")
        raise FileFault(
            f"{excerpt(first.items)} could be single offsets or {other}, and the other rows do not show "
            f"which. State it, with {stated_as('span_shape', other)} or --span-shape offsets.",
            first.place,
        )
    return "offsets"


def written_spans(items: list[Any], shape: SpanShape, text: str = "", place: str = "") -> list[WrittenSpan]:
    if not is_flat(items):
        return [WrittenSpan(text, place, *_bounds_and_quote(item)) for item in items]
    numbers = [whole_number(item) for item in items]
    if shape == "pairs":
        if len(numbers) % 2:
            raise FileFault(f"{excerpt(numbers)} does not have an end for each start. {SHAPES}")
        return [WrittenSpan(text, place, numbers[at], numbers[at + 1]) for at in range(0, len(numbers), 2)]
    if len(numbers) > 2 and set(numbers) <= {0, 1}:
        raise FileFault(f"{excerpt(numbers)} holds flags, but the file's spans are offsets. {SHAPES}")
    return [
        WrittenSpan(text, place, run.start, run.end, has_end=False) for run in spans_from_offsets(numbers)
    ]


def _numbers(items: list[Any]) -> list[int] | None:
    numbers = [number for number in map(as_whole_number, items) if number is not None]
    return numbers if len(numbers) == len(items) else None


def _are_tags(each: SpanList) -> bool:
    """Offsets are numbers that seldom repeat, while tags do, and there is one for each word."""
    if (numbers := _numbers(each.items)) is None:
        return True
    repeats = len(set(numbers)) < len(numbers)
    return repeats and (set(numbers) <= {0, 1} or len(numbers) in (each.words, len(each.text)))


def _could_be_pairs(numbers: list[int]) -> bool:
    pairs = zip(numbers[::2], numbers[1::2], strict=False)
    return len(numbers) % 2 == 0 and all(end > start + 1 for start, end in pairs)


def labels_of(item: Any) -> list[str]:
    """The classes of a span. doccano and spaCy put one third in a list."""
    label = item[2] if isinstance(item, list | tuple) and len(item) == 3 else None
    if isinstance(item, dict):
        fields = _fields(item)
        label = next((fields[key] for key in _LABEL_KEYS if fields.get(key) not in (None, "")), None)
    return [class_name(each) for each in (label if isinstance(label, list) else [label]) if each is not None]


def _fields(item: dict[Any, Any]) -> dict[str, Any]:
    fields = item["value"] if isinstance(item.get("value"), dict) else item
    return {str(name).strip().lower(): value for name, value in fields.items()}


def _bounds_and_quote(item: Any) -> tuple[int, int, str | None]:
    if isinstance(item, dict) and (bounds := bounds_of(fields := _fields(item))):
        quote = fields["text"] if isinstance(fields.get("text"), str) else None
        return whole_number(bounds[0]), whole_number(bounds[1]), quote
    if isinstance(item, list | tuple) and (len(item) == 2 or (len(item) == 3 and isinstance(item[2], str))):
        return whole_number(item[0]), whole_number(item[1]), None
    raise FileFault(f"{excerpt(item)} is not a span. {SHAPES}")
