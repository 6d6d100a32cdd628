"""Files that label whole posts, alone or beside spans."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bertoxic import BertoxicError, Post, Span
from bertoxic.core.spans import PostLabel
from bertoxic.data.files.classes import share_of
from bertoxic.data.files.harmless_files import harmless_texts
from bertoxic.data.files.labelled import read_labelled
from bertoxic.data.files.layout import Layout
from bertoxic.data.files.opening import FaultyRows, FileFault
from tests.bertoxic.data.files.test_labelled import read

TOXIC, HARMLESS = "You fool", "Thanks a lot"
RIGHT = [PostLabel(TOXIC, 1), PostLabel(HARMLESS, 0)]
MARKED = Post("A clown", (Span(2, 7),))


def labelled(toxic, harmless, column="label", **others):
    return [{"text": TOXIC, column: toxic, **others}, {"text": HARMLESS, column: harmless, **others}]


def test_each_spelling_gives_the_same_labels(saved):
    for pair in [(1, 0), (1.0, 0.0), (True, False), ("TRUE", "FALSE"), (" Yes", "no "), ("1,0", "0,00")]:
        for column in ("label", "Is Toxic"):
            found = read_labelled(saved(labelled(*pair, column)))
            assert (found.posts, found.post_labels, found.notices) == ([], RIGHT, []), pair
            assert found.read_as == {"label_column": column}


@pytest.mark.parametrize("cell", [0.75, "0.75", "0,75", ",75", "75%", "75,0 %", "7.5E-01"])
def test_a_share_of_raters(cell):
    assert read(*labelled(cell, "FALSCH")).post_labels == [PostLabel(TOXIC, 0.75), RIGHT[1]]


@given(st.floats(0, 1))
def test_any_share_is_read_as_it_was_written(share):
    assert share_of(share) == share_of(repr(share).replace(".", ",")) == share


def test_a_blank_label_is_no_label(saved):
    blank = [{"text": "You moron", "label": cell} for cell in (None, " ", "NA", "NaN")]
    found = read_labelled(saved([*blank, *labelled("1", "0")]))
    assert (found.post_labels, found.label_rows, found.unlabelled) == (RIGHT, [4, 5], 4)
    assert "4 of 6" in found.notices[0]
    with pytest.raises(BertoxicError, match="holds no labelled posts"):
        read_labelled(saved(blank[:2]))


@pytest.mark.parametrize("pair", [(1, -1), (2, 0), ("1,5", "0,5"), ("toxic", "not toxic"), ("OFF", "NOT")])
def test_other_labels_get_one_error(tmp_path, pair):
    path = tmp_path / "a.csv"
    path.write_text("text;label\n" + f"a;{pair[0]}\nb;{pair[1]}\n" * 9)
    with pytest.raises(BertoxicError, match=rf"column 'label' .*'{pair[0]}' \(9\).*--toxic") as raised:
        read_labelled(path)
    assert "\n" not in str(raised.value)


def test_unscored_posts_can_be_skipped():
    found = read(*labelled(1, 0), {"text": "Unscored", "label": -1}, skip_faulty_rows=True)
    assert (found.post_labels, found.faulty) == (RIGHT, 1)


def test_one_layout_reads_both_kinds_of_file():
    for spans, label in [("marks", "rude"), ("label", "label"), ("label", None), (None, "label")]:
        stated = {"spans_column": spans, "label_column": label}
        assert read({"text": MARKED.text, spans or "label": [[2, 7]]}, **stated).posts == [MARKED]
        assert read(*labelled(1, 0, label or "label"), **stated).post_labels == RIGHT


def test_a_misspelt_column_is_not_replaced_in_silence():
    with pytest.raises(FileFault, match=r"no column 'insutl'.*--label-column"):
        read(*labelled(1, 0, insult=0), label_column="insutl")
    found = read(*labelled(1, 0, marks="[[0, 3]]"), spans_column="mraks")
    assert "'marks'" in found.notices[0]


@pytest.mark.parametrize("others", [{"tags": ["news"]}, {"tags": "news, sport"}, {"tag": ""}, {"label": "a"}])
def test_columns_of_topics_are_neither_spans_nor_labels(others):
    found = read(*labelled(1, 0, "toxic", **others))
    assert (found.posts, found.post_labels) == ([], RIGHT)


def test_raters_are_averaged():
    rows = [{"text": TOXIC, "toxic": vote, "rater": who} for who, vote in enumerate([1, 0, 1, 1, None])]
    assert read(*rows).post_labels == [PostLabel(TOXIC, 0.75)]


def test_label_studios_choices_are_labels():
    def task(text, *choices):
        results = [{"type": "choices", "from_name": "toxic", "value": {"choices": [c]}} for c in choices]
        return {"data": {"text": text}, "annotations": [{"result": [result]} for result in results]}

    found = read(task(TOXIC, "Yes", "No"), task(HARMLESS, "No"), label_column="toxic")
    assert (found.posts, found.post_labels) == ([Post(HARMLESS)], [PostLabel(TOXIC, 0.5)])
    assert read(*labelled("Yes", "No", "toxic", annotation_id=1, lead_time=2)).post_labels == RIGHT


BOTH = [
    {"text": MARKED.text, "spans": [[2, 7]], "label": 1},
    {"text": HARMLESS, "spans": None, "label": 0},
    {"text": TOXIC, "spans": None, "label": 1},
    {"text": "Go away", "spans": [], "label": 1},
    {"text": "Hello", "spans": [], "label": None},
    {"text": "Unread", "spans": None, "label": None},
]


def test_a_toxic_post_without_a_span_is_a_post_label(saved):
    path, toxic = saved(BOTH), [RIGHT[0], PostLabel("Go away", 1)]
    for stated in (None, "label"):
        found = read_labelled(path, Layout(label_column=stated))
        assert (found.posts, found.post_labels) == ([MARKED, Post(HARMLESS), Post("Hello")], toxic)
        assert (found.rows, found.label_rows, found.unlabelled) == ([0, 1, 4], [2, 3], 1)


@pytest.mark.parametrize("pair", [("OFF", "NOT"), ("toxic", "non_toxic"), ("hate", "normal"), (2, 0)])
def test_the_spans_show_which_class_is_the_toxic_one(pair):
    rows = [row | {"label": pair[1 - row["label"]]} for row in BOTH[:4]]
    found = read(*rows, {"text": "Buy", "spans": [], "label": "spam"})
    assert found.posts == [MARKED, Post(HARMLESS), Post("Buy")]
    assert found.post_labels == [RIGHT[0], PostLabel("Go away", 1)]


@pytest.mark.parametrize("pair", [(0, 1), (1, 2), ("news", "sport")])
def test_beside_spans_a_column_that_means_something_else_is_passed_over(pair):
    rows = [BOTH[0] | {"label": pair[0]}, BOTH[1] | {"label": pair[1]}]
    found = read(*rows)
    assert (found.posts, found.post_labels) == ([MARKED, Post(HARMLESS)], [])
    assert "label_column" not in found.read_as and "'label'" in found.notices[0]


CELLS = st.sampled_from([None, "", 0, 1, "0,6", -1, "x y", [], [[0, 1]], "O B", {"choices": 1}])


@given(
    st.lists(st.dictionaries(st.sampled_from(["spans", "label", "toxic", "tags"]), CELLS), max_size=4),
    st.sampled_from([None, "label", "toxic"]),
)
def test_each_row_is_a_post_a_label_or_counted(rows, stated):
    try:
        found = read(*({"text": "a b"} | row for row in rows), label_column=stated, skip_faulty_rows=True)
    except (FileFault, FaultyRows):
        return
    assert len({*found.rows, *found.label_rows}) + found.unlabelled + found.faulty == len(rows)


def test_what_needs_spans_refuses_post_labels(saved):
    with pytest.raises(BertoxicError, match=r"'label'.*--spans-column"):
        read_labelled(saved(labelled(1, 0))).with_spans()


def test_only_the_harmless_rows_are_harmless_posts(saved, caplog):
    path = saved([*labelled("0,6", "0,2", "toxicity"), {"text": "Unread", "toxicity": None}])
    assert harmless_texts(path, Layout()) == [HARMLESS]
    assert all(figure in caplog.text for figure in ("1 of 3", "'toxicity'", "1 toxic", "1 unlabelled"))
    for pair, cause in [
        ((1, 1), "no post that"),
        ((2, 0), "'2' .*--toxic"),
        (("OFF", "NOT"), "'OFF' .*--toxic"),
    ]:
        with pytest.raises(BertoxicError, match=cause):
            harmless_texts(saved(labelled(*pair)), Layout())
    assert harmless_texts(saved(labelled("OFF", "NOT")), Layout(toxic=("OFF",))) == [HARMLESS]
    assert harmless_texts(saved(labelled("news", "sport")), Layout(label_column="rude")) == [TOXIC, HARMLESS]


@pytest.mark.parametrize(("name", "toxic"), [("gn.csv", 59), ("gc.csv", 151)])
def test_the_wikipedia_comments_read_as_they_are(real_data, name, toxic):
    found = read_labelled(real_data / "wikitalk" / name)
    assert (len(found.post_labels), sum(label.is_toxic for label in found.post_labels)) == (10_000, toxic)
    assert (found.posts, found.notices) == ([], [])
