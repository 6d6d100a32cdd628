"""What only one format can hold."""

import json
import zipfile

import pyarrow
import pyarrow.parquet
import pytest

from bertoxic import BertoxicError, Post, Span
from bertoxic.data.files.labelled import read_labelled
from bertoxic.data.files.layout import Layout
from bertoxic.data.files.readers import Comment, read_comments

POSTS = [Post("You big fool", (Span(4, 12),)), Post("# text")]
PAIRS = [["You big fool", {"entities": [[4, 12, "T"]]}], ["# text", {"entities": []}]]
FILES = {
    "studio.conll": "-DOCSTART- -X- O\nYou -X- _ O\nbig -X- _ B-T\nfool -X- _ I-T\n\n"
    "# -X- _ O\ntext -X- _ O\n\n",
    "numbered.bio": "# id = 1\r\n1\tYou\tO\r\n2\tbig\tB\r\n3\tfool\tI\r\n\r\n\r\n1\t#\tO\r\n2\ttext\tO",
    "unnamed.txt": "You O\nbig B-T\nfool L-T\n\n# O\ntext O\n",
    "unnamed.tsv": "You\tO\nbig\tI-T\nfool\tI-T\n\n#\tO\ntext\tO\n",
    "gaps.csv": "token;label\nYou;0\nbig;1\nfool;1\n;\n#;0\ntext;0\n",
    "docs.csv": "doc_id,sentence_id,words,labels\n1,0,You,O\n1,0,big,B\n1,0,fool,I\n2,0,#,O\n2,0,text,O\n",
    "pairs.json": json.dumps(PAIRS, indent=1),
    "wrapped.json": json.dumps({"classes": ["T"], "annotations": PAIRS}),
    "pairs.jsonl": "\n".join(map(json.dumps, PAIRS)),
    "lines.json": '{"words": ["You", "big", "fool"], "tags": [0, 1, 1]}\n'
    '{"words": ["#", "text"], "tags": []}',
}


@pytest.mark.parametrize("name", FILES)
def test_words_and_pairs(tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name].encode())
    assert read_labelled(tmp_path / name).posts == POSTS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.conll", "You O\nfool\n\nHi O\n", "line 2: 'fool' should be a word and then its tag"),
        ("a.csv", "word,tag\nYou,O\nfool,B\n", "does not show where a post ends.*sentence_id"),
        ("a.csv", "word,tag,sent_id\nYou,O,1\n,,O,1\nHi,O,2\n", "row 3: the header has 3 cells"),
    ],
)
def test_faults_in_files_of_words(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(BertoxicError, match=message):
        read_labelled(tmp_path / name)


def test_parquet_names_its_numbered_tags(tmp_path):
    features = {"ner_tags": {"feature": {"names": ["B-T", "I-T", "O"], "_type": "ClassLabel"}}, "tokens": {}}
    columns = {"tokens": [post.text.split() for post in POSTS], "ner_tags": [[2, 0, 1], [2, 2]]}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pyarrow.parquet.write_table(pyarrow.table(columns, metadata=metadata), tmp_path / "a.parquet")
    assert read_labelled(tmp_path / "a.parquet").posts == POSTS


def test_a_workbook_is_read_as_it_is_shown(workbook):
    rows = [["Comment"], [""], ["id", "Text", "Spans"], [7, " a\r\nfool", "[[4, 8]]"], [""], [8, 123, ""]]
    path = workbook({"Notes": [["Comment", "Labelled in May"]], "Posts": rows})
    assert read_labelled(path).posts == [Post(" a\r\nfool", (Span(4, 8),)), Post("123")]
    assert list(read_comments(path)) == [Comment(" a\r\nfool", "7"), Comment("123", "8")]


def test_one_of_several_sheets_must_be_chosen(workbook):
    path = workbook({name: [["text", "spans"], [name, "[]"]] for name in ("May", "June")})
    with pytest.raises(BertoxicError, match=r"several sheets \(May, June\).*--sheet"):
        read_labelled(path)
    with pytest.raises(BertoxicError, match=r"no sheet 'July'.*May, June"):
        read_labelled(path, Layout(sheet="July"))
    assert read_labelled(path, Layout(sheet="June")).posts == [Post("June")]


@pytest.fixture
def export(tmp_path):
    """doccano's archive, from where each member starts the span of each post."""

    def export(**starts):
        with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
            for member, own in starts.items():
                labels = [[] if start is None else [[start, 11, "T"]] for start in own]
                rows = [
                    {"id": at, "text": f"😂 big fool {at}", "label": each} for at, each in enumerate(labels)
                ]
                archive.writestr(f"{member}.jsonl", "\n".join(map(json.dumps, rows)))
        return tmp_path / "export.zip"

    return export


def marked(path, **stated):
    posts = read_labelled(path, Layout(**stated)).posts
    return ["".join(post.text[span.start : span.end] for span in post.spans) for post in posts]


def test_doccanos_annotators_vote_but_an_idle_member_does_not(export):
    path = export(admin=[None] * 4, ann=[7, 7, 7, None], bo=[3, 7, None, None], cy=[7, None, None, None])
    assert marked(path) == ["fool", "fool", "", ""]
    assert "admin.jsonl, cy.jsonl" in str(read_labelled(path).notices)


def test_members_who_shared_the_work_do_not_outvote_each_other(export):
    path = export(ann=[7, 7, None, None], bo=[None, None, 3, None])
    assert marked(path) == ["fool", "fool", "big fool", ""]
    assert marked(path, agreement="majority") == [""] * 4


def test_the_splits_of_a_data_set_are_not_merged(export):
    with pytest.raises(BertoxicError, match=r"several files \(test.jsonl, train.jsonl\).*Unpack"):
        read_labelled(export(train=[7], test=[3]))


def test_a_fault_names_the_file_in_the_archive(export):
    with pytest.raises(BertoxicError, match=r"export.zip, bo.jsonl, row 2: the span 12 to 11"):
        read_labelled(export(ann=[7, 7], bo=[7, 12]))
