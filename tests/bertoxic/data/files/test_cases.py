"""Model-written files with the structure of published ones: read as meant, or refused with sound advice."""

import json
import re
import shlex
import tracemalloc
import zipfile
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest

from bertoxic import BertoxicError
from bertoxic.data.files.formats import archives
from bertoxic.data.files.labelled import read_labelled
from bertoxic.data.files.layout import Layout
from bertoxic.data.files.readers import Comment, read_comments
from tests.bertoxic.data.files.test_labelled import marked, read

CASES = Path(__file__).with_name("cases")
TEXTS = [
    "What an idiot you are.",
    "Thanks, that helped.",
    "A stupid plan from a clown.",
    "See you at the meeting.",
]
RIGHT = [["idiot"], [], ["stupid", "clown"], []]
TOXIC = [True, False, True, False]


def toxicity(labelled):
    return [label.is_toxic for label in labelled.post_labels]


def refusal(path, reader=read_labelled, **stated):
    with pytest.raises(BertoxicError) as raised:
        list(reader(path, Layout(**stated)))
    return str(raised.value)


@pytest.mark.parametrize(
    ("name", "text", "spans"),
    [
        ("studio-plus-harmless.csv", None, "spans"),
        ("tab-comment.tsv", None, None),
        ("two-tag-columns.conll", None, "3"),
        ("spans-as-word-lists.jsonl", None, None),
        ("argilla-nested.json", "fields.text", "responses.toxic_spans.value"),
        ("argilla-nested.json", "fields.text", "responses.toxic_spans.0.value"),
        ("argilla-flat.jsonl", None, "toxic_spans.responses"),
        ("ground-truth.manifest", "source", "toxic-job.annotations.entities"),
    ],
)
def test_files_with_spans(name, text, spans):
    found = read_labelled(CASES / name, Layout(text_column=text, spans_column=spans))
    assert marked(found) == RIGHT
    assert [post.text.replace(" ", "") for post in found.posts] == [text.replace(" ", "") for text in TEXTS]


@pytest.mark.parametrize(
    ("name", "shown", "toxic"),
    [
        ("class-names.parquet", "'toxic' (2), 'non-toxic' (2)", ("toxic",)),
        ("three-classes.csv", "'2' (2), '0' (1), '1' (1)", ("0", "1")),
        ("named-classes.csv", "'OFF' (2), 'NOT' (2)", ("off",)),
    ],
)
def test_classes_of_posts_are_listed_until_they_are_named(name, shown, toxic):
    for stated in [{}, {"skip_faulty_rows": True}, {"toxic": ("misspelt",)}, {"toxic": ("all",)}]:
        message = refusal(CASES / name, **stated)
        assert shown in message and "--toxic" in message and "skip" not in message
    assert toxicity(read_labelled(CASES / name, Layout(toxic=toxic))) == TOXIC


def test_classes_of_tags_are_listed_until_they_are_named():
    path, columns = (
        CASES / "several-tag-classes.csv",
        {"text_column": "utterance", "spans_column": "slotClasses"},
    )
    message = refusal(path, **columns)
    assert "'T' (3), 'P' (2), 'S' (1)" in message and "--toxic" in message
    assert marked(read_labelled(path, Layout(toxic=("T",), **columns))) == [
        ["idiot"],
        [],
        ["stupid", "clown"],
        [],
    ]


LABELLED_SPANS = [
    [[0, 3, "TARGET"], [4, 8, "INSULT"]],
    [{"start": 0, "end": 3, "label": "TARGET"}, {"start": 4, "end": 8, "label": "INSULT"}],
    [{"start": 0, "end": 3, "labels": ["TARGET"]}, {"start": 4, "end": 8, "labels": ["TARGET", "INSULT"]}],
    {"start": [0, 4], "end": [3, 8], "label": ["TARGET", "INSULT"]},
    [{"text": "You", "label": "TARGET"}, {"text": "fool", "label": "INSULT"}],
    ["B-TARGET", "B-INSULT"],
]


def test_a_target_is_no_insult(saved):
    for cell in LABELLED_SPANS:
        path = saved([{"text": "You fool", "spans": cell}])
        assert re.search(r"'TARGET' .*'INSULT' \(1\).*--toxic", refusal(path)), cell
        assert marked(read_labelled(path, Layout(toxic=("INSULT",)))) == [["fool"]]
        assert marked(read_labelled(path, Layout(toxic=("all",)))) == [["You", "fool"]]


def test_classes_in_every_format(saved):
    for cells in (["sexism", "none", "racism"], [["sexism", "spam"], [], ["racism"]]):
        path = saved([{"text": text, "label": cell} for text, cell in zip(TEXTS, cells, strict=False)])
        assert "'sexism' (1)" in refusal(path)
        assert toxicity(read_labelled(path, Layout(toxic=("sexism", "racism")))) == TOXIC[:3]


def test_what_toxic_names_depends_on_the_file():
    both = [{"text": "You fool", "spans": [[4, 8, "T"]], "label": "OFF"}, {"text": "Go", "label": "OFF"}]
    found = read(*both, toxic=("OFF",))
    assert (marked(found), toxicity(found)) == ([["fool"]], [True])
    assert toxicity(read({"text": "a", "label": "0E+00"}, {"text": "b", "label": 1}, toxic=("0",))) == [
        True,
        False,
    ]
    assert toxicity(read({"text": "a", "label": 0}, {"text": "b", "label": 1}, toxic=("all",))) == [
        False,
        True,
    ]
    assert marked(read({"text": "a a b c", "tags": [0, 0, 1, 2]}, toxic=("2",))) == [["c"]]
    assert marked(read({"text": "a b c", "tags": ["ok", "ok", "rude"]}, toxic=("rude",))) == [["c"]]
    assert marked(read({"text": "a b c", "tags": ["O", "B", "I"]})) == [["b c"]]


def test_a_class_that_stands_in_its_posts_is_no_span():
    found = read({"text": "I hate you", "label": "hate"}, {"text": "ok then", "label": "ok"}, toxic=("hate",))
    assert (found.posts, toxicity(found)) == ([], [True, False])


def test_parquet_names_the_labels_of_its_spans(tmp_path):
    label = {"names": ["INSULT", "TARGET"], "_type": "ClassLabel"}
    features = {"spans": {"feature": {"label": label}, "_type": "List"}}
    spans = [{"start": 0, "end": 3, "label": 1}, {"start": 4, "end": 8, "label": 0}]
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    table = pyarrow.table({"text": ["You fool"], "spans": [spans]}, metadata=metadata)
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    assert marked(read_labelled(tmp_path / "a.parquet", Layout(toxic=("INSULT",)))) == [["fool"]]


def test_the_advice_on_two_columns_of_tags_works():
    message = refusal(CASES / "two-tag-columns.conll")
    assert "column 3 has 'O' (21), 'B-TOXIC' (3); column 4 has 'O' (24)" in message
    [column] = shlex.split(re.search(r"--spans-column (\S+)", message)[1])
    assert marked(read_labelled(CASES / "two-tag-columns.conll", Layout(spans_column=column))) == RIGHT
    assert len(list(read_comments(CASES / "two-tag-columns.conll"))) == 4


@pytest.mark.parametrize("more", ["", "\n#fools -X- _ B-T\n#1 -X- _ O\nyou -X- _ O\n"])
def test_a_conll_word_may_look_like_a_number_or_a_comment(tmp_path, more):
    (tmp_path / "a.conll").write_text(f"#newdoc\n1 -X- _ O\n{more}")
    texts = [post.text for post in read_labelled(tmp_path / "a.conll").posts]
    assert texts == ["1", "#fools #1 you"][: 1 + bool(more)]


def test_the_paths_that_an_error_shows_lead_to_the_posts():
    assert "'message.body'" in refusal(CASES / "twitch.json", read_comments)
    for path in ("message.body", "comments.message.body"):
        assert [each.text for each in read_comments(CASES / "twitch.json", Layout(path))] == TEXTS
    assert "'fields.text'" in refusal(CASES / "argilla-nested.json")
    for spans in (None, "responses.toxic_spans.misspelt"):
        message = refusal(CASES / "argilla-nested.json", text_column="fields.text", spans_column=spans)
        assert "'responses.toxic_spans.value'" in message


def test_dotted_paths_in_every_format(saved):
    fool, votes = [{"start": 4, "end": 8}], [{"says": "rude"}, {"says": "rude"}, {"says": "fine"}]
    rows = [
        {
            "post": {"body": "You fool", "key": "a"},
            "raters": [{"spans": fool}, {"spans": fool}, {"spans": []}],
        },
        {"post": {"body": "Unread", "key": "b"}, "raters": []},
    ]
    layout = Layout("post.body", "raters.spans", "post.key")
    found = read_labelled(saved(rows), layout)
    assert (marked(found), found.ids, found.unlabelled) == ([["fool"]], ["a", "b"], 1)
    found = read_labelled(
        saved([{"text": "a", "annotations": votes}]), Layout(label_column="annotations.says", toxic=("rude",))
    )
    assert found.post_labels[0].toxicity == pytest.approx(2 / 3)


def test_replies_are_posts(saved):
    path = saved(json.loads((CASES / "nested-replies.json").read_text()))
    texts, ids = [TEXTS[1], TEXTS[0], *TEXTS[2:]], ["c1", "c1.1", "c1.2", "c2"]
    assert list(read_comments(path)) == list(map(Comment, texts, ids))
    replies = [{"text": "a fool", "spans": [[2, 6]]}, {"text": "Unread"}]
    found = read_labelled(saved([{"text": "Hi", "spans": [], "replies": replies}]))
    assert (marked(found), found.unlabelled) == ([[], ["fool"]], 1)


@pytest.mark.parametrize(
    ("path", "content"),
    [
        (None, {"body": "a", "kids": [], "replies": [{"body": "b", "replies": [{"body": "c"}]}]}),
        (
            None,
            [
                {"id": 1, "text": "a", "below": [{"id": 2, "text": "b"}]},
                {"text": "c", "urls": [{"text": "x"}]},
            ],
        ),
        (
            "items.top.snippet.text",
            {
                "items": [
                    {
                        "top": {"snippet": {"text": "a"}},
                        "replies": {"comments": [{"snippet": {"text": t}} for t in "bc"]},
                    }
                ]
            },
        ),
    ],
)
def test_replies_at_any_depth(tmp_path, path, content):
    (tmp_path / "a.json").write_text(json.dumps(content))
    assert [each.text for each in read_comments(tmp_path / "a.json", Layout(path))] == ["a", "b", "c"]


def test_a_named_column_makes_a_table_of_a_text_file_that_has_it():
    comments = list(read_comments(CASES / "table-as.txt", Layout("text")))
    assert comments == list(map(Comment, TEXTS, "1234"))
    assert len(list(read_comments(CASES / "table-as.txt", Layout("tweet")))) == 5


def test_skipping_is_not_advised_where_it_would_lose_the_insults(saved):
    message = refusal(CASES / "telegram.json", read_comments)
    assert "not a string" in message and "--skip" not in message
    assert "is WebAnno TSV" in refusal(CASES / "webanno.tsv")
    rows = [{"text": "You fool", "spans": [[40, 44]]}, {"text": "Hi", "spans": []}]
    assert "--skip" not in refusal(saved(rows))
    rows.append({"text": "You fool", "spans": [[4, 8]]})
    assert "--skip-faulty-rows" in refusal(saved(rows))
    assert marked(read_labelled(saved(rows), Layout(skip_faulty_rows=True))) == [[], ["fool"]]


def test_words_are_marked_wherever_they_stand_as_words():
    assert marked(read({"text": "Ass, a class ass", "spans": ["ass"]})) == [["Ass", "ass"]]
    assert marked(read({"text": "你是笨蛋啊", "spans": "笨蛋"})) == [["笨蛋"]]
    assert marked(read({"text": "Stupid clown", "spans": ["Stupid", "clown"]})) == [["Stupid", "clown"]]


def test_a_far_cell_costs_nothing(workbook):
    path = workbook({"Posts": [["text", "spans"], ["You fool", "[[4, 8]]"]]})
    with zipfile.ZipFile(path) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    far = b'<row r="1048576"><c r="Z1048576"><v>1</v></c></row></sheetData>'
    with zipfile.ZipFile(path, "w") as book:
        for name, xml in parts.items():
            book.writestr(name, xml.replace(b"</sheetData>", far))
    tracemalloc.start()
    try:
        found, peak = read_labelled(path), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert marked(found) == [["fool"]] and peak < 5_000_000


def test_the_limit_on_what_is_unpacked(saved, monkeypatch):
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 5000)
    if (path := saved([{"text": "a" * 6000, "spans": []}])).suffix in (".zip", ".xlsx"):
        assert "over the limit" in refusal(path)
    assert read_labelled(saved([{"text": "a", "spans": []}])).posts


def test_the_published_sets(real_data):
    if not all((real_data / name).is_dir() for name in ("reviews", "olid-br", "vihos")):
        pytest.skip("`bertoxic data fetch` does not get these sets")
    reviews = read_labelled(real_data / "reviews" / "CR_full_span_dataset.csv")
    assert sum(not post.spans for post in reviews.posts) == 15_894
    assert "#ERROR!" in reviews.notices[0]
    olid = read_labelled(real_data / "olid-br" / "majority_vote.csv", Layout(skip_faulty_rows=True))
    assert (len(olid.posts), len(olid.post_labels), olid.faulty) == (2585, 284, 127)
    vihos = read_labelled(real_data / "vihos" / "dev.csv").posts
    rows = ({"text": p.text, "spans": [{"start": at, "end": at + 1} for at in p.offsets()]} for p in vihos)
    assert read(*rows).posts == vihos
