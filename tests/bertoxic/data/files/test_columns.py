"""No column of labels is dropped, and a stem is a span like any other."""

import csv
import json
import re
import zipfile
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bertoxic import BertoxicError
from bertoxic.data.checks import warnings
from bertoxic.data.files.labelled import read_labelled
from bertoxic.data.files.layout import Layout
from bertoxic.data.files.opening import FaultyRows, FileFault
from bertoxic.data.files.tools import SUGGESTION
from bertoxic.data.sources import load_posts
from bertoxic.recipe.data_settings import DataSettings
from tests.bertoxic.data.files.test_cases import CASES, refusal, toxicity
from tests.bertoxic.data.files.test_labelled import BOUNDS, OFFSETS, RIGHT, TAGS, TEXTS, marked, read, regions


def case(name):
    with (CASES / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file) if name.endswith(".csv") else map(json.loads, file))


def table(**columns):
    rows = zip(TEXTS, *columns.values(), strict=True)
    return [dict(zip(["text", *columns], row, strict=True)) for row in rows]


@pytest.mark.parametrize("empty", ["", "[]"])
def test_two_columns_of_spans_that_disagree_stop_the_reading(saved, empty):
    rows = case("tags-beside-half-empty-spans.csv")
    path = saved([row | {"toxic_spans": row["toxic_spans"] or empty} for row in rows])
    for stated in ({}, {"skip_faulty_rows": True}):
        assert re.search(r"'toxic_spans'.*'BIO_tags'.* 3 rows", refusal(path, **stated))
    assert sum(marked(read_labelled(path, Layout(spans_column="BIO_tags"))), []) == [  # noqa: RUF017
        *("clown", "moron", "buffoon", "cretin", "dimwit")
    ]
    assert toxicity(read_labelled(path, Layout(spans_column="toxic_spans"))) == [True] * 3


OTHERS = {
    "entities": [list(map(list, bounds)) for bounds in BOUNDS],
    "offensive_spans": RIGHT,
    "toxic_words": ["fool", "", "daft; total clown"],
    "gold": list(map(" ".join, TAGS)),
    "token_labels": [[int(tag != "O") for tag in tags] for tags in TAGS],
}


@pytest.mark.parametrize("name", OTHERS)
def test_a_second_column_may_agree_but_not_add_a_span(name):
    assert marked(read(*table(spans=OFFSETS, **{name: OTHERS[name]}))) == RIGHT
    with pytest.raises(FileFault, match=f"both 'spans' and '{name}'"):
        read(*table(spans=[OFFSETS[0], [], [2, 3, 4, 5]], **{name: OTHERS[name]}))


def test_label_studios_raters_may_stand_beside_what_was_made_of_them():
    final, own = [regions(post) for post in range(3)], [regions(0, [(0, 3)]), [], []]
    rows = [row | {"annotation_id": 1} for row in table(spans=OFFSETS, final_label=final, rater1_label=own)]
    assert marked(read(*rows)) == RIGHT
    with pytest.raises(FileFault, match="both 'spans' and 'final_label'"):
        read(*(row | {"spans": []} for row in rows))


def test_columns_that_hold_something_else_are_no_rivals():
    others = {
        "pos_tags": [["NN"] * len(text.split()) for text in TEXTS],
        "hashtags": [["go"], ["lot"], []],
        "predicted_spans": [[[0, 3]]] * 3,
        "annotator_labels": [[1, 1, 0], [0, 0, 0], [1, 0, 1]],
        "start_time": [1, 2, 3],
        "end_time": [2, 3, 4],
        "rater 1": ["You", "", ""],
    }
    assert marked(read(*table(spans=OFFSETS, **others))) == RIGHT


@pytest.mark.parametrize("none", ["-1", -1, "-1.0", None, "", "null", "NaN"])
def test_start_and_end_columns(saved, none):
    rows = [
        {key: none if cell == "-1" else cell for key, cell in r.items()}
        for r in case("start-end-columns.csv")
    ]
    for stated in (None, "toxic_span_start", "toxic_span_end", ("toxic_span_start", "toxic_span_end")):
        found = read_labelled(saved(rows), Layout(spans_column=stated))
        assert (marked(found), found.notices) == ([["moron"], [], ["clown"], [], ["pathetic"]], [])


@pytest.mark.parametrize(
    ("start", "end"),
    [("start", "end"), ("Begin", "End"), ("startOffset", "endOffset"), ("span start", "span end")],
)
def test_several_spans_in_start_and_end_columns(saved, start, end):
    starts, ends = ([[each[side] for each in bounds] for bounds in BOUNDS] for side in (0, 1))
    for write in (list, lambda numbers: "; ".join(map(str, numbers))):
        rows = table(**{start: list(map(write, starts)), end: list(map(write, ends))})
        assert marked(read_labelled(saved(rows))) == RIGHT
    one_a_row = [
        {"text": text, start: first, end: last}
        for text, bounds in zip(TEXTS, BOUNDS, strict=True)
        for first, last in bounds or [(None, None)]
    ]
    found = read_labelled(saved(one_a_row))
    assert (marked(found), found.notices, found.unlabelled) == (RIGHT, [], 0)


def test_start_and_end_columns_have_classes_annotators_and_faults():
    rows = [{"text": "You fool", "start": 0, "end": 3, "type": "TARGET"}]
    rows.append({"text": "You fool", "start": 4, "end": 8, "type": "INSULT"})
    with pytest.raises(FileFault, match="'TARGET'"):
        read(*rows)
    assert marked(read(*rows, toxic=("INSULT",))) == [["fool"]]
    votes = [row | {"rater": "ann"} for row in rows] + [rows[1] | {"rater": "bo"}]
    assert marked(read(*votes, toxic=("all",))) == [["fool"]]
    with pytest.raises(FaultyRows):
        read(rows[1], {"text": "A fool", "start": 2, "end": None})
    recording = [{"text": "Hi", "start": 60.5 * at, "end": 61.5 * at, "label": at % 2} for at in (1, 2)]
    assert toxicity(read(*recording)) == [True, False]


def test_a_column_for_each_annotator(saved):
    path, both = saved(case("column-per-annotator.csv")), ("rater 1", "rater 2")
    for stated in (both, None):
        found = read_labelled(path, Layout(spans_column=stated))
        assert (marked(found), len(found.votes)) == ([["clown"], [], [], ["twit"]], 4)
    posts = load_posts(str(path), DataSettings(spans_column=list(both), agreement="any"))
    assert [len(post.offsets()) for post in posts] == [10, 0, 5, 12]
    assert "no column 'rater 3'" in refusal(path, spans_column=("rater 1", "rater 3"))


def test_an_annotator_who_was_not_asked_has_no_vote():
    rows = table(ann=OFFSETS, bo=[None, [], [2, 3, 4, 5]], label=[1, 0, 1])
    assert marked(read(*rows, spans_column=("ann", "bo"))) == [["fool"], [], ["daft"]]


def test_conll_has_a_column_of_tags_for_each_annotator(tmp_path):
    (tmp_path / "a.conll").write_text("You O B-T O\nfool B-T I-T B-T\n")
    assert marked(read_labelled(tmp_path / "a.conll", Layout(spans_column=("2", "3", "4")))) == [["fool"]]


@pytest.mark.parametrize("name", ["toxic_one_hot", "labels", "label", "probabilities"])
def test_a_one_hot_label_is_no_span(saved, name):
    rows = [row | {name: row.pop("toxic_one_hot")} for row in case("one-hot-label.csv")]
    rows = [{key: cell for key, cell in row.items() if key in ("content", "toxic", name)} for row in rows]
    found = read_labelled(path := saved(rows))
    assert (found.posts, toxicity(found), found.notices) == ([], [False, True] * 3, [])
    assert "label whole posts" in refusal(path, spans_column=name)


def test_only_a_column_that_can_be_read_as_spans_is_suggested():
    others = {
        "input_ids": [[101, 7, 102]] * 3,
        "offset_mapping": [[[0, 3]]] * 3,
        "spans_in_title": [[[40, 44]]] * 3,
    }
    assert read(*table(label=[1, 0, 1], **others)).notices == []
    assert "'gold'" in read(*table(label=[1, 0, 1], gold=OTHERS["gold"], **others)).notices[0]


def test_korean_stems_stand_as_they_are(saved):
    rows = case("korean-stem-offsets.jsonl")
    rows.append({"text": "😂 저 바보가 또", "spans": [[4, 6]]})
    found = read_labelled(saved(rows))
    assert {word for words in marked(found) for word in words} == {"바보", "멍청이", "머저리", "쓰레기"}
    assert found.notices == [] and not any("--" in line for line in warnings({"a": found.posts}))
    found = read_labelled(saved(case("korean-stem-words.jsonl")))
    assert marked(found) == [["멍청이"], ["바보"], [], ["바보"], ["바보", "바보"], ["쓰레기"]]


@pytest.mark.parametrize(
    ("text", "stem", "count"),
    [
        ("aptal adam, hepiniz aptallars\u0131n\u0131z", "aptal", 2),
        ("هذا الغبي وغبي آخر", "غبي", 2),
        ("Olet idiootti, kuten muutkin idiootit", "idioot", 2),
        ("They are idiots", "idiot", 1),
        ("What an ass, I assume", "ass", 1),
    ],
)
def test_a_quoted_word_may_carry_an_ending_or_a_clitic(text, stem, count):
    assert marked(read({"text": text, "spans": [stem]})) == [[stem] * count]


@given(
    st.lists(st.sampled_from(["", "s\u0131n", "lar", "a", "\u0131"]), min_size=1, max_size=9), st.booleans()
)
def test_stems_are_read_as_they_stand_or_the_reader_asks(endings, has_emoji):
    before = "😂 sen " if has_emoji else "sen "
    rows = [
        {"text": f"{before}aptal{ending} ya", "spans": [[len(before), len(before) + 5]]} for ending in endings
    ]
    try:
        found = read(*rows)
    except FileFault as fault:
        assert "'aptal' with --span-ends exclusive" in fault.cause
        assert sum(len(ending) == 1 for ending in endings) > len(endings) / 2
        found = read(*rows, span_ends="exclusive")
    assert marked(found) == [["aptal"]] * len(rows)


GOLD = [[[2, 6, "toxic"]] if at % 3 else [] for at in range(20)]
MODEL = [own if at % 4 == 1 else [[0, 1, "toxic"]] if at % 2 else [] for at, own in enumerate(GOLD)]


def doccano(path, **members):
    """Its export of a batch from `data suggest`. Each member has their labels by post."""
    with zipfile.ZipFile(path := path / "export.zip", "w") as archive:
        for member, labels in members.items():
            rows = [
                {"id": at, "text": f"a fool {at}", "label": own, "Comments": []}
                | {SUGGESTION: {"batch": "20 posts, abc", "label": MODEL[at]}}
                for at, own in (labels.items() if isinstance(labels, dict) else enumerate(labels))
            ]
            archive.writestr(f"{member}.jsonl", "\n".join(map(json.dumps, rows)))
    return {
        int(p.text.split()[-1]): [[s.start, s.end, "toxic"] for s in p.spans]
        for p in read_labelled(path).posts
    }


@given(st.integers(3, 20), st.booleans())
def test_only_what_a_person_read_of_a_suggested_batch_is_labelled(tmp_path_factory, count, is_importer):
    members = {"admin": MODEL, "ann": GOLD[:count] + [[]] * (20 - count), "idle": [[]] * 20}
    members = members | {"admin": GOLD[:count] + MODEL[count:], "ann": [[]] * 20} if is_importer else members
    found = doccano(tmp_path_factory.getbasetemp(), **members)
    assert found == dict(enumerate(GOLD[: len(found)])) and count - 3 <= len(found) <= count


def test_approved_posts_all_count_and_unreviewed_marks_never(tmp_path):
    approved = {at: GOLD[at] for at in sorted(Random(0).sample(range(20), 12))}
    assert doccano(tmp_path, admin=[], ann=approved) == approved
    halves = {"ann": GOLD[:6] + [[]] * 14, "bo": [[]] * 13 + GOLD[13:]}
    assert doccano(tmp_path, admin=MODEL, **halves) == {at: GOLD[at] for at in (*range(6), *range(13, 20))}
    for members in ({"admin": MODEL}, {"admin": MODEL[:9]}, {"admin": MODEL, "ann": [[]] * 20}):
        with pytest.raises(BertoxicError, match="nobody seems to have reviewed"):
            doccano(tmp_path, **members)
