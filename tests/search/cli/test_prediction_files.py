"""`predict --output`."""

import csv
import json
import tracemalloc
from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bertoxic import BertoxicError, Detector, Post
from bertoxic.data.files.readers import Comment
from search.cli.output.prediction_files import write_predictions
from tests.search.cli.test_scoring import run

RUDE = "What an idiot you are."


@pytest.fixture
def predict(detector_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: run("predict", "--model", detector_folder, *arguments)


def read(path):
    if path.suffix == ".parquet":
        return pq.read_table(path).to_pylist()
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file) if path.suffix == ".csv" else map(json.loads, file))


def unmarked(batches, total):
    return ([(comment, Post(comment.text, (), 0.0)) for comment in batch] for batch in batches)


@pytest.mark.parametrize("suffix", [".parquet", ".csv", ".jsonl"])
def test_every_row_keeps_its_columns_and_gains_the_prediction(predict, detector_folder, tmp_path, suffix):
    (tmp_path / "in.csv").write_text(
        f'ticket,note,text,note\n007,a,{RUDE},b\n8,,"Fine,\r\nthanks 😀",\n9,,,\n'
    )
    predict("--input", "in.csv", "--output", f"out{suffix}")
    rows = read(tmp_path / f"out{suffix}")
    assert list(rows[0].values())[:4] == ["007", "a", RUDE, "b"]
    assert list(rows[0])[4:] == ["spans", "score", "masked_text"]
    assert [row["masked_text"] for row in rows] == ["What an ***** you are.", "Fine,\r\nthanks 😀", ""]
    for row, post in zip(
        rows, Detector.load(detector_folder).predict(row["text"] for row in rows), strict=True
    ):
        assert (json.loads(row["spans"]) if suffix == ".csv" else row["spans"]) == post.to_dict()["spans"]
        assert float(row["score"]) == post.score
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", f"out{suffix}"]


def test_parquet_keeps_its_types_and_a_column_is_never_replaced(predict, tmp_path):
    columns = {
        "text": pa.array([RUDE, None], pa.large_string()),
        "key": pa.array([2**63 + 1, None], pa.uint64()),
        "score": pa.array([5, 6], pa.int8()),
        "at": pa.array([datetime(2024, 1, 2), None], pa.timestamp("ms", "UTC")),
        "price": pa.array([Decimal("1.50"), None]),
        "forum": pa.array(["a", "b"]).dictionary_encode(),
        "nothing": pa.array([None, None], pa.int32()),
        "more": [{"blob": b"\xff", "ratios": [float("inf")]}, None],
    }
    pq.write_table(pa.table(columns), tmp_path / "in.parquet")
    for suffix in ("parquet", "jsonl", "csv"):
        assert "predicted_score" in predict("--input", "in.parquet", "--output", f"out.{suffix}").stderr
    assert pq.read_table(tmp_path / "out.parquet").select(list(columns)) == pq.read_table(
        tmp_path / "in.parquet"
    )
    first, _ = read(tmp_path / "out.jsonl")
    assert (first["key"], first["score"], first["at"]) == (2**63 + 1, 5, "2024-01-02T00:00:00Z")
    assert first["more"]["ratios"] == [None] and 0.5 < first["predicted_score"] <= 1


def test_json_keeps_its_numbers_and_late_columns(predict, tmp_path, monkeypatch):
    monkeypatch.setattr("search.cli.output.prediction_files.CHUNK_POSTS", 1)
    rows = [
        {"text": "a", "weight": 1, "id": 1},
        {"text": "b", "weight": 0.5, "id": "x", "late": {"a": [0.25]}},
    ]
    (tmp_path / "in.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    for suffix in ("parquet", "jsonl"):
        predict("--input", "in.jsonl", "--output", f"out.{suffix}")
    assert all(
        row.items() <= out.items() for row, out in zip(rows, read(tmp_path / "out.jsonl"), strict=True)
    )
    table = pq.read_table(tmp_path / "out.parquet").to_pydict()
    assert (table["weight"], table["id"], table["late"]) == ([1, 0.5], ["1", "x"], [None, {"a": [0.25]}])


def test_no_cell_of_a_csv_is_a_formula(predict, tmp_path):
    texts = ["=1+1", " @SUM(A1)", "-2+3", "+cmd|x", "\tx", "\r=1", "-5", "a;=1"]
    (tmp_path / "in.jsonl").write_text(
        "".join(json.dumps({"text": text, "=x": text}) + "\n" for text in texts)
    )
    predict("--input", "in.jsonl", "--output", "out.csv", "--threshold", 1)
    expected = [f"'{text}" for text in texts[:-2]] + texts[-2:]
    for column in ("text", "'=x", "masked_text"):
        assert [row[column] for row in read(tmp_path / "out.csv")] == expected


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--output in.jsonl", "already exists"),
        ("--output out.xlsx", r"\.parquet, \.csv, \.jsonl"),
        ("--output out.csv --format jsonl", "Leave out --format"),
        ("--output in.jsonl/out.csv", "Cannot write"),
        ("--output out.csv", "row 2"),
        ("--output out.csv --skip-faulty-rows", "detector.json"),
    ],
)
def test_a_mistake_leaves_the_folder_as_it_was(tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.jsonl").write_text('{"text": "a"}\n{\n')
    with pytest.raises(BertoxicError, match=cause):
        run("predict", "--model", "./none", "--input", "in.jsonl", *options.split())
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"in.jsonl": '{"text": "a"}\n{\n'}


TEXT = st.text(st.characters(), max_size=4)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=3,
)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.dictionaries(st.sampled_from(["a", "", "spans", "\ud83d"]), JSON), max_size=4))
def test_any_cells_can_be_written_and_none_is_lost(tmp_path_factory, rows):
    folder = tmp_path_factory.mktemp("written")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("search.cli.output.prediction_files.CHUNK_POSTS", 2)
        for name in ("out.parquet", "out.csv", "out.jsonl"):
            write_predictions([(Comment("\ud83d"), row) for row in rows], unmarked, folder / name, None)
            assert len(read(folder / name)) == len(rows)
    for row, written in zip(rows, read(folder / "out.parquet"), strict=True):
        for name in row.keys() & {"a", "", "spans"}:
            if isinstance(row[name], int):
                assert written[name] in (row[name], json.dumps(row[name]))


def test_memory_stays_flat(tmp_path):
    def peak(count):
        records = ((Comment(f"post {n}"), {"text": f"post {n}", "key": n}) for n in range(count))
        tracemalloc.start()
        write_predictions(records, unmarked, tmp_path / f"{count}.parquet", None)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(12_000) < 1.3 * peak(4_000)
