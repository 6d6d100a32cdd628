import csv
import json
import tracemalloc

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bertoxic import BertoxicError, Post, Span
from bertoxic.core.spans import spans_from_offsets
from bertoxic.data.files.labelled import read_labelled
from bertoxic.data.files.layout import Layout
from bertoxic.data.files.opening import MAX_POST_CHARACTERS
from bertoxic.data.files.readers import Comment, read_comments

POSTS = [Post("You fool, go", (Span(4, 8),)), Post("NA"), Post("123")]
CSV = 'text,spans\n"You fool, go","[[4, 8]]"\nNA,[]\n123,\n'
RECORDS = '{"text": "You fool, go", "spans": [[4, 8]]}\n{"text": "NA"}\n{"text": 123, "spans": null}\n'
ARRAY = f"[\n{RECORDS.strip().replace('}', '},', 2)}\n]"


def read_posts(*arguments):
    return read_labelled(*arguments).posts


@pytest.fixture
def save(tmp_path):
    def save(name, content, encoding="utf-8"):
        (tmp_path / name).write_bytes(content.encode(encoding))
        return tmp_path / name

    return save


def write(path, posts):
    records = [
        {"id": str(index), "text": post.text, "spans": [[span.start, span.end] for span in post.spans]}
        for index, post in enumerate(posts)
    ]
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), path)
        return
    with path.open("w", encoding="utf-8", newline="") as file:
        if path.suffix == ".json":
            json.dump(records, file, indent=1)
        elif path.suffix == ".jsonl":
            file.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
        else:
            writer = csv.DictWriter(file, records[0], delimiter="," if path.suffix == ".csv" else "\t")
            writer.writeheader()
            writer.writerows(records)


@st.composite
def posts(draw):
    pieces = st.sampled_from([*',;\t|"\n\r \x00\u2028😀א', "text", "NA", "\r\n"]) | st.text(max_size=3)
    text = "".join(draw(st.lists(pieces, max_size=8)))
    return Post(text, spans_from_offsets(draw(st.sets(st.integers(0, len(text) - 1))) if text else ()))


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".json", ".parquet"])
@given(st.lists(posts(), min_size=1, max_size=5))
def test_any_posts_come_back_exactly(tmp_path_factory, suffix, written):
    path = tmp_path_factory.getbasetemp() / f"round_trip{suffix}"
    write(path, written)
    assert read_posts(path, Layout(counting="code-points", span_ends="exclusive")) == written
    assert list(read_comments(path)) == [Comment(post.text, str(index)) for index, post in enumerate(written)]


SAVED = {
    "mark.csv": "\ufeff" + CSV,
    "crlf.csv": CSV.replace("\n", "\r\n"),
    "cr.csv": CSV.replace("\n", "\r"),
    "UPPER.CSV": CSV.replace("text,spans", " Comment Text , SPANS "),
    "semicolons.csv": "text;spans\nYou fool, go;[[4, 8]]\nNA;[]\n123;\n",
    "hint.csv": "sep=;\ntext;spans\nYou fool, go;[[4, 8]]\nNA;[]\n123;\n",
    "tabs.txt": "text\tspans\nYou fool, go\t[[4, 8]]\nNA\t[]\n123\t\n",
    "title.csv": "Comment,\nExported on Monday, by Ann\n\n" + CSV,
    "empty_rows.csv": CSV.replace("\nNA", "\n\n,\n  \nNA") + "\n\n",
    "joined.csv": CSV.replace("\nNA", "\ntext,spans\nNA"),
    "extra.csv": ',label,text,spans,\n0,1,"You fool, go","[[4, 8]]",\n1,0,NA,[],\n2,0,123,,\n',
    "padded.csv": 'id, text, spans\n1,"You fool, go", "[[4, 8]]"\n2, NA, []\n3, 123,\n',
    "plain.jsonl": RECORDS,
    "windows.jsonl": "\ufeff" + RECORDS.replace("\n", "\r\n\r\n"),
    "array.jsonl": ARRAY,
    "lines.json": RECORDS,
    "array.json": ARRAY,
    "one_after_another.json": RECORDS.replace("{", "{\n  ").replace("null", "NaN"),
    "wrapped.json": f'{{"count": 3, "comments": {ARRAY}}}',
    "response.json": f'{{"message": "ok", "items": {ARRAY}}}',
}


@pytest.mark.parametrize("name", SAVED)
def test_files_as_people_save_them(save, name):
    assert read_posts(save(name, SAVED[name])) == POSTS


FAULTS = {
    "outside.csv": (
        'text,spans\n"a\nb",[]\nfool,"[[0, 6]]"\n',
        r", row 3 \(line 4\): the span 0 to 6 is outside",
    ),
    "comma.csv": ("spans,text\n[],Well, well\n", ", row 2: the header has 2 cells, but this row 3"),
    "short.csv": (CSV + "Total\n", ", row 5: the header has 2 cells, but this row 1"),
    "quote.csv": ('spans,text\n[],"open\n[],next\n', ", row 2: has a quote"),
    "twice.csv": ("text,text,spans\na,b,[]\n", ": has two columns 'text'"),
    "unnamed.csv": ("tweet;spans\na;[]\n", ": has no column 'text' .found: 'tweet', 'spans'.*--text-column"),
    "titled.csv": ("Data\ntweet,spans\na,[]\nb,[]\n", ": has no column 'text' .found: 'tweet'"),
    "stray.tsv": ('text\tspans\n"a\t[[0, 1]]\nb\t[]\nc"\t[]\n', ", row 2: has a quote.*--no-quoting"),
    "stray.csv": ('text,spans\n"a,[]\nb,[]\nc",[]\n', ", row 2: has a quote.*--no-quoting"),
    "numbered.csv": ('id,text\n1,"a\n2,b"\n', ", row 2: has a quote.*--no-quoting"),
    "quotes_as_words.tsv": ('word\ttag\n"\tO\nfool\tB\n"\tO\n', ", row 2: has a quote.*--no-quoting"),
    "unlabelled.csv": ("text,rude\na,1\n", ": has no column 'spans'.*--spans-column.*--label-column"),
    "classes.csv": ("text,spans\nfool,1\n", ", row 2: 1 is not a list of spans"),
    "empty.csv": ("", ": holds no labelled posts"),
    "broken.jsonl": (RECORDS + '{"text": "a"\n', ", row 4: is not valid JSON"),
    "deep.jsonl": ('{"text": ' + "[" * 100_000, ", row 1: is not valid JSON"),
    "unlabelled.jsonl": ('{"text": "a", "spams": [[0, 1]]}\n', ": has no column 'spans'"),
    "cut.json": (ARRAY[:-1], ", line 5, column 1: is not valid JSON"),
    "columns.json": ('{"text": {"0": "a"}, "spans": {"0": []}}', ", row 1: .*orient='records'"),
    "textless.json": ('[{"spans": [{"start": 0, "end": 1, "text": "a"}]}]', ", row 1: has no column 'text'"),
    "not.parquet": (CSV, ": is not a Parquet file"),
    "not.xlsx": (CSV, ": is not a workbook"),
    "not.zip": (CSV, ": is not a zip archive"),
    "letter.docx": ("", ": '.docx' files cannot be read"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_names_file_row_and_cause(save, name):
    content, message = FAULTS[name]
    with pytest.raises(BertoxicError, match=name + message):
        read_posts(save(name, content))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(BertoxicError, match=r"absent\.csv: cannot be read"):
        read_posts(tmp_path / "absent.csv")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(save, encoding):
    path = save("posts.csv", "text,spans\ncafé,[]\n", encoding)
    with pytest.raises(BertoxicError, match="--encoding"):
        read_posts(path)
    with pytest.raises(BertoxicError, match="no encoding 'nonsense'"):
        read_posts(path, Layout(encoding="nonsense"))
    assert read_posts(path, Layout(encoding=encoding)) == [Post("café")]


@pytest.mark.parametrize(
    ("name", "head", "row"),
    [
        ("a.txt", "a", "%s"),
        ("a.tsv", "id\ttext", "1\t%s"),
        ("a.jsonl", '"a"', '"%s"'),
        ("a.json", "[", '"%s",'),
    ],
)
@pytest.mark.parametrize(("before", "line_end"), [(2, "\n"), (3000, "\r\n")])
def test_a_cut_character_is_named_by_its_line(tmp_path, name, head, row, before, line_end):
    sound = line_end.join([head, *[row % "café"] * before, ""]).encode()
    (tmp_path / name).write_bytes(sound + row.encode() % b"can\xe2\x80" + b"\n")
    with pytest.raises(BertoxicError, match=f"line {before + 2}: is not UTF-8"):
        list(read_comments(tmp_path / name))


def test_quotes_can_be_plain_text(save):
    path = save("a.tsv", 'text\tspans\n"you fool\t[[5, 9]]\nfine\t[]\n"no" he said"\t[]\n')
    expected = [Post('"you fool', (Span(5, 9),)), Post("fine"), Post('"no" he said"')]
    assert read_posts(path, Layout(quoting=False)) == expected


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.csv", 'id,text\n1,a\n2,b,c\n3,"d"e\n4,f\n'), ("a.jsonl", '\n"a"\n{"text\n{"text": []}\n"f"\n')],
)
def test_faulty_comments_are_reported_together_or_left_out(save, caplog, name, content):
    with pytest.raises(BertoxicError, match=r"(?s)row 3: .*row 4: .*Faulty rows: 2.*--skip-faulty-rows"):
        list(read_comments(save(name, content)))
    kept = read_comments(save(name, content), Layout(skip_faulty_rows=True))
    assert [comment.text for comment in kept] == ["a", "f"]
    assert "2 of 4" in caplog.text and "row 3, row 4" in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("lines.txt", "\ufeff a \r\n\nb\rc\x0cd\u2028e\nnull", [" a ", "", "b\rc\x0cd\u2028e", "null"]),
        ("mac.txt", "a\rb\r", ["a", "b"]),
        ("column.csv", 'comment\nWell, well\n""\n\ntext\n"a ""b"""\n', ["Well, well", "", "text", 'a "b"']),
        ("spaces.csv", "id, text\n1,a\n2, b \n3,c\n", ["a", " b ", "c"]),
        ("odd.json", '[{"text": NaN}, {"text": "\\ud83d"}]', ["", "\ud83d"]),
        ("strings.json", '["a", "b"]', ["a", "b"]),
        ("one.json", '{"text": "a b", "tokens": [{"text": "a"}, {"text": "b"}]}', ["a b"]),
        ("odd.jsonl", '{"text": 1.50}\n{"text": null}\n{"text": "\\ud83d"}\n', ["1.50", "", "\ud83d"]),
    ],
)
def test_comments_stay_as_written(save, name, content, texts):
    assert [comment.text for comment in read_comments(save(name, content))] == texts


def test_a_named_id_column_must_exist(save):
    path = save("posts.csv", "key,text\n007,a\n")
    assert list(read_comments(path, Layout(id_column="key"))) == [Comment("a", "007")]
    with pytest.raises(BertoxicError, match="no column 'code'"):
        list(read_comments(path, Layout(id_column="code")))


@pytest.mark.parametrize(("name", "form"), [("a.txt", "%s"), ("a.csv", "text\n%s"), ("a.json", '["%s"]')])
def test_the_limit_on_a_posts_length(save, name, form):
    longest = "a" * MAX_POST_CHARACTERS
    assert list(read_comments(save(name, form % longest))) == [Comment(longest)]
    with pytest.raises(BertoxicError, match="limit of 1,000,000 characters"):
        list(read_comments(save(name, form % (longest + "a"))))


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
def test_a_file_is_streamed(tmp_path, suffix):
    path = tmp_path / f"large{suffix}"
    write(path, [Post("word " * 1000)] * 1000)
    tracemalloc.start()
    try:
        count = sum(1 for _ in read_comments(path))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert count == 1000
    assert peak < path.stat().st_size / 3
