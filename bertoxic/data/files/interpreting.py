"""From the lists in a file's cells to spans in its texts."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from bertoxic.core.spans import Span, SpanShape, merge_spans
from bertoxic.data.files.classes import count_classes, named_toxic, toxic_classes
from bertoxic.data.files.counting import WrittenSpan, detect_counting, detect_ends, locate
from bertoxic.data.files.entries import Entries
from bertoxic.data.files.opening import FileFault, excerpt
from bertoxic.data.files.shapes import SpanList, decide_shape, find_phrases, is_flat, labels_of, written_spans
from bertoxic.data.files.tools import usual_counting
from bertoxic.data.files.words import places_of, tag_name, tagged_spans, toxic_tags
from bertoxic.text.language import has_english_stop_words


def interpret(file: Entries) -> dict[str, str]:
    """Turn each entry's lists into spans, and say how they were read."""
    layout, names, repairs = file.layout, file.columns.filled, Counter[str]()
    lists = [
        SpanList(entry.row.place, items, entry.text, len(entry.words or entry.text.split()))
        for entry in file.valid
        for items in entry.lists
    ]
    has_only_words = layout.columns("text", names) in ([], layout.columns("words", names))
    shape = layout.span_shape or decide_shape(lists, has_only_words)
    read_as = {"spans_column": ", ".join(file.spans_columns), "span_shape": shape}
    classes = (
        count_classes(file.columns.cells(file.label_column)) if file.label_column and layout.toxic else ()
    )
    names_posts = bool(named_toxic(classes, layout))
    if shape == "tags":
        _read_tags(file, lists, names_posts, repairs)
    else:
        _keep_toxic_spans(file, lists, names_posts)
        if shape == "words":
            _read_words(file)
        else:
            read_as |= _read_offsets(file, shape, repairs)
    file.notices += [what.format(f"{count:,}") for what, count in repairs.items()]
    return read_as


def _keep_toxic_spans(file: Entries, lists: list[SpanList], names_posts: bool) -> None:
    objects = (item for each in lists for item in each.items if type(item) is not int)
    counts = Counter(label for item in objects for label in labels_of(item))
    toxic = toxic_classes("its span labels", counts, file.layout, file.notices, names_posts)
    harmless = counts.keys() - toxic
    for entry in file.valid:
        if harmless:
            entry.lists = [[i for i in own if set(labels_of(i) or [""]) - harmless] for own in entry.lists]
        if len(toxic) > 1:
            entry.kinds |= toxic & {label for own in entry.lists for item in own for label in labels_of(item)}


def _read_tags(file: Entries, lists: list[SpanList], names_posts: bool, repairs: Counter[str]) -> None:
    flat = [each for each in lists if is_flat(each.items)]
    is_by_character = sum((len(e.items) == len(e.text)) - (len(e.items) == e.words) for e in flat) > 0
    fitting = [each.items for each in flat if len(each.items) in (each.words, len(each.text))]
    toxic = toxic_tags(fitting, file.layout, file.notices, names_posts)
    has_kinds = len(set(toxic.values()) - {""}) > 1
    for entry in file.valid:
        with entry:
            if any(items and not is_flat(items) for items in entry.lists):
                raise FileFault("holds spans, but the other rows hold tags. Give a tag for each word.")
            if is_by_character:
                places = [Span(offset, offset + 1) for offset in range(len(entry.text))]
            elif (found := places_of(entry.words, entry.text)) is not None:
                places = found
            else:
                entry.text = " ".join(filter(None, entry.words or ()))
                places = places_of(entry.words, entry.text) or []
                repairs["Rows whose text lacks their words: {}. The words were joined instead."] += 1
            entry.spans = [tagged_spans(places, tags, toxic) for tags in entry.lists]
            if has_kinds:
                entry.kinds |= {toxic.get(tag_name(tag), "") for tags in entry.lists for tag in tags} - {""}
            if entry.words is None and not is_by_character:
                entry.spans = [tuple(_unpunctuated(span, entry.text) for span in own) for own in entry.spans]


def _unpunctuated(span: Span, text: str) -> Span:
    """A tag is that of a word, and not of the full stop that no space parts from it."""
    word = text[span.start : span.end]
    return Span(span.start, span.start + len(word.rstrip(".,;:!? ") or word))


def _read_words(file: Entries) -> None:
    # In English, "ass" is not the stem of "assume".
    takes_endings = not has_english_stop_words([e.text for e in file.valid])

    def find(items: list[Any], text: str) -> Iterator[Span]:
        for item in items:
            if not (found := find_phrases(item, text, takes_endings)) and str(item).strip():
                raise FileFault(f"{excerpt(item)} is not among the words of its text. Quote it as it stands.")
            yield from found

    for entry in file.valid:
        with entry:
            entry.spans = [merge_spans(find(items, entry.text)) for items in entry.lists]


def _read_offsets(file: Entries, shape: SpanShape, repairs: Counter[str]) -> dict[str, str]:
    layout, written = file.layout, []
    for entry in file.valid:
        with entry:
            lists = [written_spans(items, shape, entry.text, entry.row.place) for items in entry.lists]
            written.append((entry, lists))
    spans = [span for _, lists in written for own in lists for span in own]
    of_tool = "utf-16" if file.is_doccano else usual_counting([entry.row.cells for entry in file.all])
    ends = layout.span_ends or detect_ends(spans, layout.counting or of_tool or "code-points")

    def closed(own: list[WrittenSpan]) -> list[WrittenSpan]:
        return [span.with_inclusive_end() for span in own] if ends == "inclusive" else own

    counting = layout.counting or detect_counting(closed(spans), of_tool)
    for entry, lists in written:
        with entry:
            found = [[locate(span, counting, layout) for span in closed(own)] for own in lists]
            repairs.update(f"Spans that {what}: {{}}." for own in found for _, what in own if what)
            entry.spans = [merge_spans(span for span, _ in own) for own in found]
    return {"counting": counting} | ({"span_ends": ends} if shape == "pairs" else {})
