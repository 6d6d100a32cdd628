"""Posts that come as words, with a tag or a flag for each."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from bertoxic.core.spans import Span, merge_spans
from bertoxic.data.files.cells import as_text, column, is_blank, parsed
from bertoxic.data.files.classes import ambiguous_classes, named_toxic, toxic_classes
from bertoxic.data.files.layout import Layout
from bertoxic.data.files.opening import FileFault, Row, excerpt

_SAMPLED_ROWS = 100
_OPENS_LIST = re.compile(r"""\s*\[\s*["'\]]""")
_SCHEME = re.compile(r"[BIESLU](?:[-_](.+))?")
_OPENS_SPAN = re.compile(r"[BSU]([-_].+)?")
# -100 is what transformers' examples write for a token without a label.
_HARMLESS = ("O", "0", "-100")


def words_column(cells: dict[str, Any], layout: Layout) -> str | None:
    """One with a usual name, or the text column that the user named, if that holds a list of words."""
    named = column("text", cells, layout) if layout.text_column else None
    if named and isinstance(cells[named], list) and all(map(_is_one_word, cells[named])):
        return named
    return column("words", cells, layout)


def _is_one_word(item: Any) -> bool:
    return isinstance(item, str) and " " not in item.strip()


def words_of(cells: dict[str, Any], layout: Layout) -> list[str] | None:
    """The row's words, if it lists them."""
    name = words_column(cells, layout)
    cell = cells[name] if name else None
    if isinstance(cell, str):
        listed = parsed(cell) if _OPENS_LIST.match(cell) else None
        cell = listed if isinstance(listed, list) else cell.split()
    if not isinstance(cell, list):
        return None
    # Prodigy's tokens are objects.
    return [as_text(word.get("text") if isinstance(word, dict) else word) for word in cell]


def join_word_rows(source: Iterable[Row], layout: Layout) -> Iterator[Row]:
    """A table with a word a row, as a row for each post. Any other rows pass as they are."""
    rows = iter(source)
    head = list(islice(rows, 1))
    names = head[0].cells if head else {}
    words, texts = column("words", names, layout), layout.columns("text", names)
    if words and texts in ([], [words]) and not _is_listed(names[words]):
        head += islice(rows, _SAMPLED_ROWS)
        tags = column("spans", names, layout)
        is_singular = not words.strip().lower().endswith("s")
        cells = (row.cells.get(name) for row in head for name in (words, tags) if name)
        if is_singular or all(map(_is_one_item, cells)):
            yield from _joined(chain(head, rows), words, tags, layout)
            return
    yield from chain(head, rows)


def _is_one_item(cell: Any) -> bool:
    return not _is_listed(cell) and len(str(cell).split()) < 2


def _is_listed(cell: Any) -> bool:
    return isinstance(cell, list) or (isinstance(cell, str) and bool(_OPENS_LIST.match(cell)))


def _joined(rows: Iterable[Row], words: str, tags: str | None, layout: Layout) -> Iterator[Row]:
    def post(group: list[Row]) -> Row:
        # A post that lacks a word would be misread, so it is faulty as a whole.
        if faulty := next((row for row in group if row.fault), None):
            return faulty
        lists = {name: [row.cells.get(name) for row in group] for name in (words, tags) if name}
        about = {name: key for name, key in current.items() if layout.columns("annotator", [name])}
        ids = {layout.wanted("id")[0]: key for key in list(current.values())[:1]}
        return Row(group[0].place, ids | about | lists, member=group[0].member)

    group: list[Row] = []
    current: dict[str, str] = {}
    has_gaps = False
    for row in rows:
        names = layout.all_columns("id" if layout.id_column else "sentence", row.cells)
        names += layout.columns("annotator", row.cells) if names else []
        # Some files number only the first word of each post.
        key = current | {name: str(row.cells[name]) for name in names if not is_blank(row.cells[name])}
        if group and (key != current or (row.follows_gap and not current)):
            yield post(group)
            group, has_gaps = [], True
        group.append(row)
        current = key
    if not has_gaps and not current:
        raise FileFault(
            "has a word a row, but does not show where a post ends. "
            "Number the posts in a column 'sentence_id', or leave an empty row after each."
        )
    yield post(group)


def tag_name(tag: Any) -> str:
    """One spelling for 1, 1.0 and true. A share of annotators counts if it is over a half."""
    name = "O" if is_blank(tag) else str(tag).strip()
    name = {"true": "1", "false": "0", "o": "O"}.get(name.lower(), name)
    if re.fullmatch(r"\d{1,9}\.\d*", name):
        return str(int(float(name) > 0.5) if float(name) <= 1 else int(float(name)))
    return name


def toxic_tags(
    tagged: Iterable[list[Any]], layout: Layout, notices: list[str], names_posts: bool
) -> dict[str, str]:
    """Those of a file's tags that mark a word, each with its class, which may be empty."""
    counts = Counter(tag_name(tag) for tags in tagged for tag in tags)
    harmless = set(_HARMLESS)
    if layout.harmless_tag is not None:
        harmless = {tag_name(layout.harmless_tag), "O", "-100"}
        if counts and tag_name(layout.harmless_tag) not in counts:
            raise FileFault(f"has no tag '{layout.harmless_tag}'. Name one of {', '.join(list(counts)[:9])}.")
    if counts.keys() <= {"0", "1", "O", "-100"}:
        return dict.fromkeys(counts.keys() - harmless, "")
    # B-TOXIC and I-TOXIC are one class, and B and I have none. Without those two, S is a name like any other.
    is_bio, kinds = "B" in counts or "I" in counts, {}
    for tag in counts:
        if tag not in harmless or named_toxic([tag], layout):
            prefixed = _SCHEME.fullmatch(tag)
            kinds[tag] = (prefixed[1] or "") if prefixed and (prefixed[1] or is_bio) else tag
    # Numbered tags usually start with O, but a data set may number them in any order.
    is_clear = layout.harmless_tag or "O" in counts or counts["0"] == max(counts.values())
    named = named_toxic([*kinds, *kinds.values()], layout)
    if not (is_clear or named or all(map(_SCHEME.fullmatch, kinds))):
        raise ambiguous_classes(
            "its tags", counts, "Or name the harmless one with --harmless-tag (data.harmless_tag)."
        )
    classes: Counter[str] = Counter()
    for tag, kind in kinds.items():
        classes[kind] += counts[tag]
    del classes[""]
    layout = replace(layout, toxic=(*layout.toxic, *(kinds[tag] for tag in named if tag in kinds)))
    toxic = toxic_classes("its tags", classes, layout, notices, names_posts) | {""}
    return {tag: kind for tag, kind in kinds.items() if kind in toxic}


def places_of(words: list[str] | None, text: str) -> list[Span] | None:
    """Where the words stand in the text, or None if they are not its words."""
    if words is None:
        return [Span(*word.span()) for word in re.finditer(r"\S+", text)]
    places, done = [], 0
    for word in map(str.strip, words):
        start = text.find(word, done)
        if start < 0 or text[done:start].strip():
            return None
        done = start + len(word)
        places.append(Span(start, done))
    return None if text[done:].strip() else places


def tagged_spans(places: list[Span], tags: list[Any], toxic: Container[str]) -> tuple[Span, ...]:
    """Neighbouring toxic words form one span, with the space between them, unless a tag opens another."""
    if tags and len(tags) != len(places):
        raise FileFault(f"has {len(tags):,} tags for {len(places):,} words. Give one for each word.")
    spans: list[Span] = []
    is_open = False
    for place, tag in zip(places, map(tag_name, tags), strict=False):
        if " " in tag:
            raise FileFault(f"{excerpt(tag)} is not the tag of one word. Write tags such as O and B-TOXIC.")
        if tag in toxic:
            continues = is_open and not _OPENS_SPAN.fullmatch(tag)
            spans.append(Span(spans[-1].end if continues else place.start, place.end))
        is_open = tag in toxic
    return merge_spans(spans)
