import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bertoxic import Post, Span
from bertoxic.data.files import FileFault
from bertoxic.data.readers import read_posts
from bertoxic.data.span_cells import parse_spans

TEXT = "You fool, go"
FOOL = (Span(4, 8),)


@pytest.mark.parametrize(
    "cell",
    [
        "[4, 5, 6, 7]",
        [7, 6, 5, 4, 4],
        " [[4, 8]] ",
        "[(4, 8)]",
        [[4.0, "8"]],
        [[4, 6], [5, 8], [1, 1]],
        "[{'start': 4, 'end': 8}]",
        {"start": 4, "end": 8},
        Post(TEXT, FOOL).to_dict()["spans"],
    ],
)
def test_shapes(cell):
    assert parse_spans(cell, TEXT) == FOOL


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ([4, 8], "one span or two offsets"),
        ([12], "outside its text"),
        ([[-1, 3]], "outside its text"),
        ([[0, 10**30]], "outside its text"),
        ([[8, 4]], "ends before it starts"),
        ([[4, 8.5]], "not a character offset"),
        ([True], "not a character offset"),
        (["toxic"], "not a character offset"),
        ([[4, 5, 6]], "not a span"),
        ([{"start": 4}], "not a span"),
        ([{"start": 3, "end": 7, "text": "fool"}], "covers ' foo', but says 'fool'"),
        ("[4 5 6]", "cannot be parsed"),
        ("[" * 1000, "cannot be parsed"),
    ],
)
def test_faults(cell, cause):
    with pytest.raises(FileFault, match=cause):
        parse_spans(cell, TEXT)


def test_a_cell_is_never_run(tmp_path):
    with pytest.raises(FileFault, match="cannot be parsed"):
        parse_spans(f"[open({str(tmp_path / 'ran')!r}, 'w')]", TEXT)
    assert not (tmp_path / "ran").exists()


def test_a_quote_settles_offsets_that_a_browser_counted():
    assert parse_spans([{"start": 5, "end": 9, "text": "fool"}], "😀😀 fool") == (Span(3, 7),)


KEYS = st.sampled_from(["start", "end", "text", "value", "result", "type"])
CELLS = st.recursive(
    st.none() | st.integers(-2, 20) | st.floats() | st.text("[](),4 '", max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner),
)


@given(CELLS)
def test_any_cell_gives_spans_inside_the_text_or_a_fault(cell):
    try:
        spans = parse_spans(cell, TEXT)
    except FileFault:
        return
    assert all(0 <= span.start < span.end <= len(TEXT) for span in spans)


def annotation(*bounds, **flags):
    regions = [
        {"type": "labels", "value": {"start": start, "end": end, "text": TEXT[start:end], "labels": ["T"]}}
        for start, end in bounds
    ]
    return {"result": [*regions, {"type": "choices", "value": {"choices": ["Rude"]}}], **flags}


def task(text, *annotations):
    return {"id": 1, "data": {"text": text}, "annotations": annotations, "predictions": []}


EXPORTS = {
    "doccano": [
        {"id": 1, "text": TEXT, "label": [[4, 8, "TOXIC"]], "Comments": []},
        {"id": 2, "text": "Hi", "label": [], "Comments": []},
    ],
    "doccano with relations": [
        {"text": TEXT, "entities": [{"id": 0, "label": "T", "start_offset": 4, "end_offset": 8}]},
        {"text": "Hi", "entities": [], "relations": []},
    ],
    "Prodigy": [
        {"text": TEXT, "spans": [{"start": 4, "end": 8, "token_start": 1, "label": "T"}], "answer": "accept"},
        {"text": "Skipped", "answer": "ignore"},
        {"text": "Wrong", "spans": [{"start": 0, "end": 5}], "answer": "reject"},
        {"text": "Hi", "tokens": [{"text": "Hi", "start": 0, "end": 2}], "answer": "accept"},
    ],
    "Label Studio": [
        task(TEXT, annotation((4, 8)), annotation(was_cancelled=True)),
        task("Not yet labelled"),
        task("Hi", annotation()),
    ],
    "Label Studio, majority": [
        task(TEXT, annotation((4, 8)), annotation((0, 8)), annotation()),
        task("Hi", annotation()),
    ],
    "Label Studio, ground truth": [
        task(TEXT, annotation((0, 3)), annotation((4, 8), ground_truth=True), annotation((0, 3))),
        task("Hi", annotation()),
    ],
    "Label Studio, JSON-MIN": [
        {"text": TEXT, "label": [{"start": 4, "end": 8, "text": "fool", "labels": ["T"]}], "annotator": 1},
        {"text": "Hi", "annotator": 1},
    ],
}


@pytest.mark.parametrize("tool", EXPORTS)
def test_exports(tmp_path, caplog, tool):
    path = tmp_path / "export.json"
    path.write_text(json.dumps(EXPORTS[tool]))
    assert read_posts(path) == [Post(TEXT, FOOL), Post("Hi")]
    assert ("Left out" in caplog.text) == (len(EXPORTS[tool]) > 2)
