import json

import pytest
from typer.testing import CliRunner

from bertoxic import BertoxicError
from search.cli import app


def test_check_describes_files_and_their_overlap(tmp_path):
    first, second = tmp_path / "a.csv", tmp_path / "b.jsonl"
    first.write_text('tweet,marks\nYou fool,"[[4, 7]]"\nHello,[]\n')
    second.write_text('{"tweet": "Hello", "marks": []}\n')
    command = ["data", "check", str(first), str(second), "--text-column", "tweet", "--spans-column", "marks"]
    report = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)
    assert [(file["posts"], file["spans_cutting_words"]) for file in report["files"]] == [(2, 1), (1, 0)]
    assert report["overlap"] == [{"files": [str(first), str(second)], "texts": 1}]
    shown = CliRunner().invoke(app, command).stdout
    assert "1 (50.0%)" in shown
    assert "--span-ends" not in shown and "shifted" not in shown  # It may be a stem.


def test_check_says_what_was_decided_and_shows_marked_words(tmp_path):
    (tmp_path / "a.csv").write_text(
        'text,spans\n😂 a fool here,"[[5, 9]]"\nHi,"[[0, 9]]"\n', encoding="utf-8"
    )
    command = ["data", "check", str(tmp_path / "a.csv"), "--skip-faulty-rows"]
    shown = CliRunner().invoke(app, command).stdout
    assert "utf-16 (an emoji counts as two" in shown and "😂 a [[fool]] here" in shown
    [file] = json.loads(CliRunner().invoke(app, [*command, "--counting", "code-points", "--json"]).stdout)[
        "files"
    ]
    assert (file["examples"], file["faulty_rows"]) == (["😂 a f[[ool ]]here"], 1)
    assert file["read_as"]["counting"] == "code-points"


def test_check_does_not_read_the_test_split():
    with pytest.raises(BertoxicError, match="must not steer"):
        CliRunner().invoke(app, ["data", "check", "semeval:test"], catch_exceptions=False)


def test_check_describes_post_labels(tmp_path):
    (tmp_path / "a.csv").write_text("text;rude\nYou fool;0,8\nHello;0\nHello;1\nUnread;\n")
    (tmp_path / "b.csv").write_text("text,spans\nHello,[]\n")
    command = ["data", "check", str(tmp_path / "a.csv"), str(tmp_path / "b.csv"), "--label-column", "rude"]
    report = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)
    labels = report["files"][0]["post_labels"]
    assert [labels[key] for key in ("posts", "toxic", "shares", "conflicting_duplicates")] == [3, 2, 1, 1]
    assert (report["files"][1]["post_labels"], report["overlap"][0]["texts"]) == (None, 1)
    shown = CliRunner().invoke(app, command).stdout
    assert "2 (66.7%)" in shown and "'You fool'" in shown and "1 of them with the other label" in shown


def test_the_advice_on_classes_works_when_it_is_followed(tmp_path):
    (tmp_path / "a.csv").write_text("text,class\nYou fool,0\nHello,2\nYou clown,1\n")
    command = ["data", "check", str(tmp_path / "a.csv"), "--json"]
    with pytest.raises(BertoxicError, match="--toxic CLASS"):
        CliRunner().invoke(app, command, catch_exceptions=False)
    [file] = json.loads(CliRunner().invoke(app, [*command, "--toxic", "0", "--toxic", "1"]).stdout)["files"]
    assert (file["post_labels"]["posts"], file["post_labels"]["toxic"]) == (3, 2)


def test_each_spans_column_is_an_annotator(tmp_path):
    (tmp_path / "a.csv").write_text("text,ann,bo\nYou lazy clown,lazy clown,clown\n")
    command = ["data", "check", str(tmp_path / "a.csv"), "--spans-column", "ann", "--spans-column", "bo"]
    for agreement, example in [("majority", "You lazy [[clown]]"), ("any", "You [[lazy clown]]")]:
        report = json.loads(CliRunner().invoke(app, [*command, "--agreement", agreement, "--json"]).stdout)
        assert report["files"][0]["examples"] == [example]
