"""Each kind of labelled file, in every format, with the words that it really marks."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bertoxic import BertoxicError, Post, Span
from bertoxic.data.files.counting import COUNTINGS
from bertoxic.data.files.labelled import labelled_of, read_labelled
from bertoxic.data.files.layout import Layout
from bertoxic.data.files.opening import FaultyRows, FileFault, Row
from bertoxic.data.files.readers import read_comments

TEXTS = ["You fool , go", "Thanks a lot", "A daft plan by a total clown"]
BOUNDS = [[(4, 8)], [], [(2, 6), (17, 28)]]
RIGHT = [["fool"], [], ["daft", "total clown"]]
FLAGS = [[0, 1, 0, 0], [0, 0, 0], [0, 1, 0, 0, 0, 1, 1]]
TAGS = [["O", "B-T", "O", "O"], ["O"] * 3, ["O", "B-T", "O", "O", "O", "B-T", "I-T"]]
OFFSETS = [[at for start, end in bounds for at in range(start, end)] for bounds in BOUNDS]


def marked(labelled):
    return [[post.text[span.start : span.end] for span in post.spans] for post in labelled.posts]


def with_text(column, cells, **others):
    return [{"text": text, column: cell, **others} for text, cell in zip(TEXTS, cells, strict=True)]


def with_words(column, cells, show=list):
    return [{"tokens": show(text.split()), column: cell} for text, cell in zip(TEXTS, cells, strict=True)]


def as_numpy(items):
    return "[ " + "\n ".join(map(repr, items)) + "]"


def regions(post, bounds=None):
    return [
        {"start": start, "end": end, "text": TEXTS[post][start:end], "labels": ["T"]}
        for start, end in (BOUNDS[post] if bounds is None else bounds)
    ]


def annotation(post, bounds=None, **flags):
    results = [{"type": "labels", "value": region} for region in regions(post, bounds)]
    return {"result": [*results, {"type": "choices", "value": {"choices": ["Rude"]}}], **flags}


def tasks(annotations_of, key="annotations", **imported):
    return [{"id": at, "data": {"text": TEXTS[at], **imported}, key: annotations_of(at)} for at in range(3)]


def flat_task(post, annotator=1, bounds=None, column="label", **imported):
    found = regions(post, bounds)
    about = {"annotator": annotator, "annotation_id": 10 * post + annotator, "lead_time": 1.5}
    return {"id": post, "text": TEXTS[post], **imported, **({column: found} if found else {}), **about}


def word_rows(number):
    return [
        {"Word": word, "Tag": tag, "sentence_id": number(post, at)}
        for post, text in enumerate(TEXTS)
        for at, (word, tag) in enumerate(zip(text.split(), TAGS[post], strict=True))
    ]


KINDS = {
    "offsets": with_text("index_spans", OFFSETS),
    "offsets as NumPy prints them": with_text("spans", map(as_numpy, OFFSETS)),
    "pairs": with_text("spans", [list(map(list, bounds)) for bounds in BOUNDS]),
    "pairs as NumPy prints them": with_text("spans", ["[array([4, 8])]", "[]", "[[ 2  6]\n [17 28]]"]),
    "inclusive ends": with_text("spans", [[[start, end - 1] for start, end in each] for each in BOUNDS]),
    "objects as NumPy prints them": with_text("spans", [as_numpy(regions(post)) for post in range(3)]),
    "an object of lists": with_text(
        "spans", [{"start": [s for s, _ in each], "end": [e for _, e in each]} for each in BOUNDS]
    ),
    "an object of arrays": with_text(
        "spans",
        [
            "{'start': array([4]), 'end': array([8]), 'text': array(['fool'], dtype=object)}",
            "{'start': array([], dtype=int32), 'end': array([], dtype=int32)}",
            "{'start': [np.int64(2), np.int64(17)], 'end': array([ 6, 28])}",
        ],
    ),
    "spaCy's entities": with_text(
        "annotations", [{"entities": [[*b, "T"] for b in each]} for each in BOUNDS]
    ),
    "flags beside a class": with_text("rationales", [FLAGS[0], [], FLAGS[2]], label="OFF"),
    "flags by character": with_text(
        "labels", [[int(at in OFFSETS[post]) for at in range(len(TEXTS[post]))] for post in range(3)]
    ),
    "flags of each annotator": with_text("rationales", [[each, each, [0] * len(each)] for each in FLAGS]),
    "shares": with_text("rationales", [[0.33 + flag / 3 for flag in each] for each in FLAGS]),
    "tags without brackets": with_text("tags", map(" ".join, TAGS)),
    "words and tags": with_words("ner_tags", TAGS),
    "words and numbered tags": with_words("ner_tags", FLAGS),
    "the words themselves": with_text("toxic_spans", RIGHT, label="OFF"),
    "the words as phrases": with_text("toxic_spans", ["FOOL", "NA", "daft, total  clown"], label="OFF"),
    "the words in objects": with_text("spans", [[{"text": w, "label": "T"} for w in each] for each in RIGHT]),
    "the words of each annotator": with_text("spans", [[each, each, []] for each in RIGHT]),
    "the offsets of each annotator": with_text("spans", [[each, each, []] for each in OFFSETS]),
    "the objects of each annotator": with_text(
        "spans", [[regions(at), None, regions(at), []] for at in range(3)]
    ),
    "spaCy's Doc": with_text("ents", map(regions, range(3)), tokens=[{"id": 0, "start": 0, "end": 1}]),
    "spaCy's span group": with_text("spans", [{"sc": regions(at)} for at in range(3)]),
    "words as NumPy prints them": with_words("ner_tags", map(as_numpy, TAGS), as_numpy),
    "words in one string, beside a class": [
        row | {"label": "OFF"} for row in with_words("rationales", FLAGS, " ".join)
    ],
    "a word a row": word_rows(lambda post, _: post),
    "a word a row, numbered once": word_rows(lambda post, at: None if at else f"Sentence: {post}"),
    "doccano beside an imported column": [
        row | {"id": 1, "spans": [[0, 1]], "Comments": []}
        for row in with_text("label", [[[*bounds, "T"] for bounds in each] for each in BOUNDS])
    ],
    "doccano with relations": with_text(
        "entities", [[{"start_offset": s, "end_offset": e, "label": "T"} for s, e in each] for each in BOUNDS]
    ),
    "Prodigy": [
        {"text": "Skipped", "answer": "ignore"},
        {"text": "Wrong", "spans": [{"start": 0, "end": 5}], "answer": "reject"},
        *with_text("spans", map(regions, range(3)), answer="accept", tokens=[{"text": "a", "start": 0}]),
    ],
    "Prodigy with three annotators": [
        *with_text("spans", map(regions, range(3)), _annotator_id="ann"),
        *with_text("spans", [[{"start": 0, "end": 1}]] * 3, _annotator_id="bo"),
        *with_text("spans", map(regions, range(3)), _annotator_id="cy"),
    ],
    "Label Studio": [
        *tasks(lambda post: [annotation(post), annotation(post, [], was_cancelled=True)]),
        {"id": 9, "data": {"text": "Not yet labelled"}, "annotations": []},
    ],
    "Label Studio beside an imported column": tasks(lambda post: [annotation(post)], spans="[0, 1, 2]"),
    "Label Studio before 1.0": tasks(
        lambda post: [annotation(post), annotation(post, [], skipped=True)], "completions"
    ),
    "Label Studio, majority": tasks(lambda at: [annotation(at), annotation(at, [(0, 1)]), annotation(at)]),
    "Label Studio, ground truth": tasks(
        lambda post: [annotation(post, []), annotation(post, ground_truth=True), annotation(post, [])]
    ),
    "JSON-MIN beside an imported column": [flat_task(at, column="ner", spans="[0, 1, 2]") for at in range(3)],
    "JSON-MIN with unlabelled tasks": [
        {"id": 8, "text": "You moron"},
        *map(flat_task, range(3)),
        {"id": 9, "text": "You moron", "annotator": None, "annotation_id": None},
    ],
    "JSON-MIN, majority": [
        flat_task(post, annotator, [(0, 1)] if annotator == 2 else None)
        for post in range(3)
        for annotator in (1, 2, 3)
    ],
}
UNLABELLED = {"Prodigy": 2, "Label Studio": 1, "JSON-MIN with unlabelled tasks": 2}


def test_each_kind_gives_the_same_posts(saved):
    for kind, records in KINDS.items():
        path = saved(records)
        labelled = read_labelled(path)
        assert (marked(labelled), [post.text for post in labelled.posts]) == (RIGHT, TEXTS), kind
        assert labelled.unlabelled == UNLABELLED.get(kind, 0), kind
        assert (f"{labelled.unlabelled} of {len(records)}" in str(labelled.notices)) == (
            kind in UNLABELLED
        ), kind
        comments = list(read_comments(path))
        assert [comments[row].text for row in labelled.rows] == TEXTS, kind


def test_other_rows_show_that_two_numbers_are_offsets(saved):
    labelled = read_labelled(saved([*KINDS["offsets"], {"text": "Oh f u", "index_spans": [3, 5]}]))
    assert (marked(labelled), labelled.read_as["span_shape"]) == ([*RIGHT, ["f", "u"]], "offsets")


@pytest.mark.parametrize("cell", [[4, 5, 6, 7, 8], [[4, 9]], [{"start": 4, "end": 9, "text": "fool"}]])
def test_a_span_one_past_the_end_is_cut_with_a_notice(saved, cell):
    labelled = read_labelled(saved([{"text": "You fool", "spans": cell}]))
    assert (marked(labelled), len(labelled.notices)) == ([["fool"]], 1)


LEFT_OPEN = [
    ("You fool", [4, 8], "span_shape", {"pairs": ["fool"]}),
    ("You fool, go", [0, 3, 4, 8], "span_shape", {"pairs": ["You", "fool"], "offsets": ["Y", " f", ","]}),
    ("Cc you", [0, 1], "span_shape", {"tags": ["you"], "offsets": ["Cc"]}),
    ("😂你是笨蛋啊啊", [[4, 6]], "counting", {"utf-16": ["笨蛋"], "code-points": ["蛋啊"]}),
    ("😂😂😂😂 you ass you", [[9, 12]], "counting", {"utf-16": ["you"], "code-points": ["ass"]}),
    ("You big fool", ["ok", "ok", "rude"], "harmless_tag", {"ok": ["fool"]}),
    ("You big fool", [2, 2, 0], "harmless_tag", {"2": ["fool"]}),
]


def test_what_a_file_leaves_open_must_be_stated(saved):
    for text, cell, key, readings in LEFT_OPEN:
        path = saved([{"text": text, "spans": cell}])
        with pytest.raises(BertoxicError, match=rf"--{key.replace('_', '-')} .*data\.{key}"):
            read_labelled(path)
        for value, words in readings.items():
            assert marked(read_labelled(path, Layout(**{key: value}))) == [words]


def read(*records, **stated):
    return labelled_of([Row(f"row {at}", cells) for at, cells in enumerate(records, 1)], Layout(**stated))


def test_a_known_tool_settles_what_the_spans_leave_open():
    text = "😂你是笨蛋啊啊"
    assert marked(read({"id": 1, "text": text, "label": [[4, 6, "T"]], "Comments": []})) == [["笨蛋"]]
    assert marked(read({"text": text, "spans": [{"start": 3, "end": 5}], "_input_hash": 1})) == [["笨蛋"]]
    assert marked(read({"text": text, "spans": [3, 4]})) == [["笨蛋"]]


def test_a_file_that_counts_in_two_ways_needs_quotes():
    spans = [{"start": 3, "end": 7}, {"start": 5, "end": 9}]
    with pytest.raises(FileFault, match="--counting"):
        read(*({"text": "😀😀 fool again", "spans": [span]} for span in spans))
    quoted = read(*({"text": "😀😀 fool again", "spans": [span | {"text": "fool"}]} for span in spans))
    assert marked(quoted) == [["fool"], ["fool"]]
    assert "utf-16" in quoted.notices[0]


def count(text, counting):
    text = text.replace("\r\n", "\n") if counting.endswith("-lf") else text
    if counting == "utf-8":
        return len(text.encode())
    return len(text.encode("utf-16-le")) // 2 if counting.startswith("utf-16") else len(text)


@settings(max_examples=12)
@given(
    before=st.lists(st.text("😂é中a \n", max_size=6) | st.just("Hi\r\n"), max_size=4),
    counting=st.sampled_from(COUNTINGS),
    shape=st.sampled_from(["offsets", "pairs", "quotes"]),
)
def test_the_way_of_counting_is_found(saved, before, counting, shape):
    records = []
    for start in ["😂 ", "Hi\r\n", "Café 😂\r\n", "é ", *before]:
        first = count(start + " you ", counting)
        cells = {
            "offsets": list(range(first, first + 9)),
            "pairs": [[first, first + 9]],
            "quotes": [{"start": first, "end": first + 9, "text": "numbskull"}],
        }
        records.append({"text": f"{start} you numbskull extraordinaire", "spans": cells[shape]})
    labelled = read_labelled(saved(records))
    assert (marked(labelled), labelled.read_as["counting"]) == ([["numbskull"]] * len(records), counting)


@pytest.mark.parametrize("counting", ["code-points", "utf-16", "code-points-lf", "utf-16-lf"])
def test_a_few_rows_show_the_counting_among_many_that_do_not(counting):
    starts = ["é"] * 1000
    starts[501], starts[703] = "😂😂😂", "a\r\nb\r\nc\r\nd"
    firsts = [count(f"{start} you ", counting) for start in starts]
    rows = [
        {"text": f"{start} you numbskull extraordinaire", "spans": [[first, first + 9]]}
        for start, first in zip(starts, firsts, strict=True)
    ]
    assert marked(read(*rows)) == [["numbskull"]] * len(rows)


def test_faulty_rows_are_reported_together_or_left_out(saved):
    faulty = [{"text": "Hi", "spans": [[0, 9]]}, {"text": "Hi", "spans": [[2, 0]]}]
    path = saved([faulty[0], *KINDS["pairs"], faulty[1]])
    with pytest.raises(BertoxicError, match=r"(?s)outside.*before it starts.*rows: 2.*--skip-faulty-rows"):
        read_labelled(path)
    labelled = read_labelled(path, Layout(skip_faulty_rows=True))
    assert (marked(labelled), labelled.faulty) == (RIGHT, 2)
    assert "2 of 5" in labelled.notices[0]
    with pytest.raises(BertoxicError, match=r"(?s)outside.*before it starts"):
        read_labelled(saved(faulty), Layout(skip_faulty_rows=True))


def test_empty_cells_beside_empty_lists_get_a_notice(saved):
    labelled = read_labelled(saved([*KINDS["pairs"], {"text": "You moron", "spans": None}]))
    assert marked(labelled) == [*RIGHT, []]
    assert [re.findall(r"\d+", notice) for notice in labelled.notices] == [["1"]]


def test_annotators_give_shares_and_any_of_them_can_be_enough():
    rows = [flat_task(0, 1), flat_task(0, 2, [(0, 8)]), flat_task(0, 3, []), flat_task(0, 4, [])]
    assert marked(read(*rows)) == [[]]
    assert marked(read(*rows, agreement="any")) == [["You fool"]]
    assert [(span.end, span.score) for span in read(*rows).votes[TEXTS[0]]] == [(4, 0.25), (8, 0.5)]


def test_early_doccano_names_the_annotator_in_each_span():
    spans = [{"start_offset": start, "end_offset": 8, "user": user} for user, start in enumerate([0, 4, 4])]
    assert marked(read({"text": TEXTS[0], "annotations": spans})) == [["fool"]]


def test_tags_follow_their_words_into_the_text_as_given():
    row = {"text": "You  fool, fool!", "tokens": ["You", "fool", ",", "fool", "!"], "tags": [0, 0, 0, 1, 0]}
    assert read(row).posts == [Post(row["text"], (Span(11, 15),))]
    joined = read(row | {"text": "YOU FOOL, FOOL!"})
    assert joined.posts == [Post("You fool , fool !", (Span(11, 15),))]
    assert len(joined.notices) == len(read(row).notices) + 1
    assert marked(
        read({"w": ["a", "fool", "fool"], "t": ["O", "B", "B"]}, text_column="w", spans_column="t")
    ) == [["fool", "fool"]]


def test_joined_files_may_name_their_spans_differently():
    rows = [{"text": "a fool", "spans": [[2, 6]]}, {"text": "a fool", "label": [[2, 6, "T"]]}]
    assert marked(read(*rows, {"text": "Hi", "tags": ["news"]})) == [["fool"], ["fool"], []]


@pytest.mark.parametrize(
    "cell",
    [
        [7, 6, 5, 4, 4],
        " [[4, 8]] ",
        "[(4, 8)]",
        "{4, 5, 6, 7}",
        "[4. 5. 6. 7.]",
        "4 5 6 7",
        [[4.0, "8"]],
        [[4, 6], [5, 8], [1, 1]],
        {"start": 4, "end": 8},
        Post(TEXTS[0], (Span(4, 8),)).to_dict()["spans"],
    ],
)
def test_spellings_of_a_cell(cell):
    assert marked(read({"text": TEXTS[0], "spans": cell})) == [["fool"]]


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ([13], "outside its text"),
        ([[-1, 3]], "outside its text"),
        ([[0, 10**30]], "outside its text"),
        ([[8, 4]], "ends before it starts"),
        ([[4, 8.5]], "not a character offset"),
        (["toxic"], "not among the words"),
        (["fo"], "not among the words"),
        ([0, 1, 0], "3 tags for 4 words"),
        ([[4, 5, 6]], "not a span"),
        ([{"start": 4}], "not a span"),
        ({"start": [4, 5], "end": [8]}, "an end for each start"),
        ([{"start": 3, "end": 7, "text": "fool"}], "covers ' foo', but says 'fool'"),
        ("[4 5 ... 7]", "was shortened"),
        ("[4, 5", "cannot be parsed"),
        ("[" * 1000, "cannot be parsed"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_faults_in_a_cell(cell, cause):
    with pytest.raises(FaultyRows) as raised:
        read({"text": TEXTS[0], "spans": cell})
    assert re.search(f"row 1: .*{cause}", raised.value.explain("file"))


def test_a_cell_is_never_run(tmp_path):
    with pytest.raises(FaultyRows):
        read({"text": "a", "spans": f"[open({str(tmp_path / 'ran')!r}, 'w')]"})
    assert not (tmp_path / "ran").exists()


KEYS = st.sampled_from(["start", "end", "text", "value", "result", "type", "entities"])
CELLS = st.recursive(
    st.none() | st.integers(-2, 20) | st.floats() | st.text("[](),4 'O", max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=10,
)
COLUMNS = st.sampled_from(["spans", "annotations", "tokens", "data", "label", "annotation_id", "annotator"])


@given(st.lists(st.dictionaries(COLUMNS, CELLS, max_size=3), min_size=1, max_size=3))
def test_any_cells_give_spans_inside_the_text_or_a_fault(rows):
    try:
        posts = read(*({"text": "😂 a\r\nfool"} | row for row in rows)).posts
    except (FileFault, FaultyRows):
        return
    assert all(0 <= span.start < span.end <= len(post.text) for post in posts for span in post.spans)
