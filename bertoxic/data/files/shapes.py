"""Which shape a file's spans have. One row seldom shows it, so all rows decide together."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from bertoxic.core.spans import SpanShape, spans_from_offsets
from bertoxic.data.files.cells import SHAPES, as_whole_number, whole_number
from bertoxic.data.files.layout import stated_as
from bertoxic.data.files.opening import FileFault, excerpt

_BOUNDS = (("start", "end"), ("start_offset", "end_offset"), ("starts", "ends"), ("begin", "end"))


class Mark(NamedTuple):
    """A span as its file counts it."""

    start: int
    end: int
    quote: str | None = None
    has_end: bool = True
    """False for a run of offsets, which cannot be inclusive."""


class Sample(NamedTuple):
    place: str
    items: list[Any]
    words: int
    characters: int


def is_flat(items: list[Any]) -> bool:
    return bool(items) and not any(isinstance(item, list | tuple | dict) for item in items)


def are_flags_of_annotators(cells: Sequence[list[Any]]) -> bool:
    """Whether the cells hold a list of 0 and 1 for each annotator, as HateXplain's do."""
    lists = [item for items in cells for item in items]
    are_flags = all(isinstance(item, list) and all(flag in (0, 1) for flag in item) for item in lists)
    return are_flags and any(len(item) > 2 for item in lists)


def decide_shape(samples: Sequence[Sample], has_only_words: bool) -> SpanShape:
    """Pairs and objects explain themselves. A flat list may hold offsets, starts and ends, or tags."""
    flat = [sample for sample in samples if is_flat(sample.items)]
    if not flat:
        return "pairs"
    numbered = [(each, numbers) for each in flat if (numbers := _numbers(each.items)) is not None]
    tags = sum(map(_are_tags, flat))
    others = sum(
        not is_flat(each.items) or (len(each.items) != each.words and not _are_tags(each))
        for each in samples
        if each.items
    )
    if tags > others or (has_only_words and not others):
        return "tags"
    if not others and any(numbers in ([0, 1], [1, 0]) for _, numbers in numbered):
        raise FileFault(
            f"{excerpt(flat[0].items)} could be character offsets or a flag for each word. "
            f"State which, with {stated_as('span_shape', 'offsets')} or --span-shape tags.",
            flat[0].place,
        )
    open_rows = [(each, numbers) for each, numbers in numbered if _could_be_pairs(numbers)]
    if 2 * len(open_rows) > len(numbered):
        sample, numbers = open_rows[0]
        raise FileFault(
            f"{excerpt(numbers)} could be start and end, or single offsets, and the other rows do not show "
            f"which. State it, with {stated_as('span_shape', 'pairs')} or --span-shape offsets.",
            sample.place,
        )
    return "offsets"


def marks_of(items: list[Any], shape: SpanShape) -> list[Mark]:
    if not is_flat(items):
        return [_mark(item) for item in items]
    numbers = [whole_number(item) for item in items]
    if shape == "pairs":
        if len(numbers) % 2:
            raise FileFault(f"{excerpt(numbers)} does not have an end for each start. {SHAPES}")
        return [Mark(start, end) for start, end in zip(numbers[::2], numbers[1::2], strict=True)]
    if len(numbers) > 2 and set(numbers) <= {0, 1}:
        raise FileFault(f"{excerpt(numbers)} holds flags, but the file's spans are offsets. {SHAPES}")
    return [Mark(span.start, span.end, has_end=False) for span in spans_from_offsets(numbers)]


def _numbers(items: list[Any]) -> list[int] | None:
    numbers = [number for item in items if (number := as_whole_number(item)) is not None]
    return numbers if len(numbers) == len(items) else None


def _are_tags(sample: Sample) -> bool:
    """Offsets are numbers that seldom repeat, while tags do, and there is one for each word."""
    if (numbers := _numbers(sample.items)) is None:
        return True
    repeats = len(set(numbers)) < len(numbers)
    return repeats and (set(numbers) <= {0, 1} or len(numbers) in (sample.words, sample.characters))


def _could_be_pairs(numbers: list[int]) -> bool:
    pairs = zip(numbers[::2], numbers[1::2], strict=False)
    return len(numbers) % 2 == 0 and all(end > start + 1 for start, end in pairs)


def _mark(item: Any) -> Mark:
    if isinstance(item, dict):
        fields = item["value"] if isinstance(item.get("value"), dict) else item
        fields = {str(name).strip().lower(): value for name, value in fields.items()}
        for start, end in _BOUNDS:
            if start in fields and end in fields:
                quote = fields["text"] if isinstance(fields.get("text"), str) else None
                return Mark(whole_number(fields[start]), whole_number(fields[end]), quote)
    # doccano and spaCy put a label third.
    elif isinstance(item, list | tuple) and (len(item) == 2 or (len(item) == 3 and isinstance(item[2], str))):
        return Mark(whole_number(item[0]), whole_number(item[1]))
    raise FileFault(f"{excerpt(item)} is not a span. {SHAPES}")
