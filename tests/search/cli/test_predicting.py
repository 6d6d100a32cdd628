import json
import os
import subprocess
import sys
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from bertoxic import BertoxicError, Detector, Post, Span
from search import registry
from search.cli import app
from search.cli.output import progress_of_posts
from search.cli.output.prediction_formats import json_line, semeval_line, text_line
from search.store.connection import connect
from tests.commands import COMMAND

RUDE = "What an idiot you are."
ODD = [RUDE, "", "😀 idiot 😀", "שלום, مرحبا", "\x1b]0;title\x07\r\n\x9b\u202e", "\ud83d", "word " * 20_000]


@pytest.fixture
def predict(detector_folder):
    def run(*arguments, model=detector_folder):
        command = ["predict", "--model", str(model), *map(str, arguments)]
        return CliRunner().invoke(app, command, catch_exceptions=False)

    return run


@pytest.fixture
def odd_file(tmp_path):
    path = tmp_path / "odd.jsonl"
    path.write_text("".join(json.dumps({"ID": f"c{n}", "text": text}) + "\n" for n, text in enumerate(ODD)))
    return path


def test_json_lines_are_the_detectors_posts_in_order_with_their_ids(predict, odd_file, detector_folder):
    lines = predict("--input", odd_file, "--format", "jsonl").stdout.splitlines()
    posts = Detector.load(detector_folder).predict(ODD)
    assert list(map(json.loads, lines)) == [{"id": f"c{n}"} | post.to_dict() for n, post in enumerate(posts)]


@pytest.mark.parametrize("output_format", ["text", "semeval"])
def test_one_line_a_post(predict, odd_file, output_format):
    lines = predict("--input", odd_file, "--format", output_format).stdout.splitlines()
    assert [line.partition("\t")[0] for line in lines] == [f"c{n}" for n in range(len(ODD))]


def test_arguments(predict):
    assert predict(RUDE).stdout == "What an [[idiot]] you are.\n"
    assert predict(RUDE, "--mask").stdout == "What an ***** you are.\n"
    assert predict(RUDE, "--mask-unit", "post").stdout == "*" * len(RUDE) + "\n"
    assert "idiot" not in predict(RUDE, "--mask", "--format", "jsonl").stdout
    assert predict("", RUDE, "--format", "semeval").stdout == "0\t[]\n1\t[8, 9, 10, 11, 12]\n"


def test_the_threshold_moves_the_spans_and_not_the_score(predict):
    usual = json.loads(predict(RUDE, "--format", "jsonl").stdout)
    assert json.loads(predict(RUDE, "--format", "jsonl", "--threshold", 1).stdout) == usual | {"spans": []}
    assert json.loads(predict(RUDE, "--format", "jsonl", "--mask").stdout)["score"] == usual["score"] > 0.5
    with pytest.raises(BertoxicError, match="over 0 and up to 1"):
        predict(RUDE, "--threshold", 50, model="./none")


@pytest.mark.parametrize(
    "command",
    [
        "predict --model a text --model=b",
        "predict --quoting --no-quoting",
        "search quick --trials 1 --trials 2",
        "models promote a 1 --cases a --cases b",
        "data check a --encoding a --encoding b",
    ],
)
def test_an_option_that_takes_one_value_is_refused_twice(command):
    with pytest.raises(BertoxicError, match="is given 2 times"):
        CliRunner().invoke(app, command.split(), catch_exceptions=False)


def test_a_table_gives_the_posts_of_its_text_column(detector_folder):
    import pandas as pd
    import pyarrow as pa

    detector, columns = Detector.load(detector_folder), {"id": [7, 8], "text": [RUDE, "Thanks."]}
    for table in (columns, pd.DataFrame(columns), pa.table(columns), pd.Series(columns["text"])):
        assert detector.predict(table) == detector.predict(columns["text"])
    with pytest.raises(BertoxicError, match="column `text`"):
        detector.predict(pd.DataFrame({"comment": [RUDE]}))


def test_the_samples_model_is_the_default_until_there_is_a_real_one(ready_home, detector_folder):
    def run(*arguments):
        return CliRunner().invoke(app, ["predict", RUDE, *arguments], catch_exceptions=False).stdout

    registry.register(detector_folder, "bertoxic-sample")
    connect().set_registered_model_alias("bertoxic-sample", "champion", 1)
    assert run() == "What an [[idiot]] you are.\n"
    with pytest.raises(BertoxicError, match="No model 'bertoxic'"):
        run("--model", "bertoxic")
    connect().create_registered_model("bertoxic")
    with pytest.raises(BertoxicError, match="'bertoxic' has no champion"):
        run()
    with pytest.raises(BertoxicError, match="'bertoxic' has no champion"):
        CliRunner().invoke(app, ["evaluate", "--split", "dev"], catch_exceptions=False)


def test_an_alias_follows_a_name(ready_home, detector_folder, predict):
    registry.register(detector_folder, "aliased")
    connect().set_registered_model_alias("aliased", "challenger", 1)
    assert predict(RUDE, model="aliased@challenger").stdout == predict(RUDE).stdout
    with pytest.raises(BertoxicError, match="'aliased' has no champion"):
        predict(RUDE, model="aliased@champion")


def test_a_file_given_as_a_comment_gets_a_hint(predict, odd_file):
    assert "--input" in predict(odd_file).stderr


def test_positions_and_progress_run_on_across_chunks(predict, monkeypatch):
    monkeypatch.setattr("bertoxic.data.files.chunks.CHUNK_POSTS", 2)
    monkeypatch.setattr(progress_of_posts, "SECONDS_BETWEEN_LINES", 0)
    result = predict(*"abcde", "--format", "semeval")
    assert [line.partition("\t")[0] for line in result.stdout.splitlines()] == list("01234")
    assert result.stderr.splitlines() == ["2 of 5 posts", "4 of 5 posts", "5 of 5 posts"]


def test_a_bad_row_is_found_before_the_model_loads(tmp_path):
    path = tmp_path / "bad.jsonl"
    path.write_text('{"text": "a"}\n' * 3000 + "{\n")
    with pytest.raises(BertoxicError, match="row 3001"):
        CliRunner().invoke(
            app, ["predict", "--model", "./none", "--input", str(path)], catch_exceptions=False
        )


def test_highlighting():
    post = Post("a fool\n", (Span(2, 6),))
    assert text_line(post, None, colour=True) == "a \x1b[1;7;31mfool\x1b[0m\\n"
    assert text_line(post, 7, colour=False) == "7\ta [[fool]]\\n"


@given(st.text(st.characters(categories=["Cc", "Cs", "Zl", "Ll"])))
def test_no_control_character_is_printed_raw(text):
    post = Post(text, (Span(0, len(text) // 2),))
    for line in (text_line(post, text, colour=False), json_line(post, text), semeval_line(post, text)):
        assert not {"Cc", "Cs", "Zl"} & set(map(unicodedata.category, line.replace("\t", "", 1)))


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX pipes")
def test_predicting_on_this_machine_imports_no_ray(detector_folder):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "predict", "--model", detector_folder, RUDE]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "torch" in imported and not imported & {"ray", "optuna"}


def test_a_live_stream_is_answered_until_its_reader_leaves(detector_folder):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    # An ASCII terminal must not end the stream either.
    env = os.environ | {"PYTHONIOENCODING": "ascii"}
    with subprocess.Popen([*COMMAND, "predict", "--model", detector_folder], env=env, **pipes) as process:
        process.stdin.write(f"{RUDE}\n😀\n".encode())
        process.stdin.flush()
        assert process.stdout.readline() == b"What an [[idiot]] you are.\n"
        assert b"\\U0001f600" in process.stdout.readline()
        process.stdout.close()
        process.stdin.write(b"one more\n")
        process.stdin.flush()
        assert process.wait(60) == 1
        assert process.stderr.read() == b""


def test_a_detector_gives_each_words_probability(detector_folder):
    detector = Detector.load(detector_folder)
    empty, post = detector.words(["", RUDE])
    assert [RUDE[span.start : span.end] for span in post.spans] == ["What", "an", "idiot", "you", "are", "."]
    assert post.spans[2].score == detector.predict([RUDE])[0].score > post.spans[0].score
    assert (empty.spans, detector.words([])) == ((), [])
