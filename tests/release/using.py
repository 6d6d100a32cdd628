"""What the tests of the release share. Like them, it knows only the public names."""

import csv
import json
from itertools import product

import pytest
from typer.testing import CliRunner

from bertoxic import BertoxicError, Post, Span
from search.cli import app

POSTS = [
    Post(f"{before}{word}{after}", (Span(len(before), len(before) + len(word)),))
    for before, word, after in product(
        ["What an ", "Café owner, you ", "Only a "], ["idiot", "moron", "fool"], [".", " you are."]
    )
]
TEXTS = [post.text for post in POSTS] + ["Thank you!", "", "Fine.\nYou 🙂 stupid clown. " * 40]


def run(command, *arguments):
    """Standard output of a command. It runs in this process, as loading torch and Ray takes seconds."""
    done = CliRunner().invoke(app, [*command.split(), *map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def run_json(command, *arguments):
    return json.loads(run(command, *arguments, "--json"))


def refusal(command, *arguments):
    with pytest.raises(BertoxicError) as caught:
        run(command, *arguments)
    return str(caught.value)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def write_posts(path, columns=("spans", "text", "id"), encoding="utf-8"):
    rows = [(sorted(post.offsets()), post.text, f"post-{number}") for number, post in enumerate(POSTS)]
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file).writerows([columns, *rows])
    return path


def assert_holds(now, released, tolerance=0, where="result"):
    """Whatever the release gave is still there. A mapping may have gained keys."""
    if isinstance(released, dict):
        for key, value in released.items():
            assert key in now, f"{where} has lost {key}"
            assert_holds(now[key], value, tolerance, f"{where}[{key!r}]")
    elif isinstance(released, list):
        assert len(now) == len(released), f"{where} was {released}, and is {now}"
        for index, value in enumerate(released):
            assert_holds(now[index], value, tolerance, f"{where}[{index}]")
    else:
        expected = pytest.approx(released, abs=tolerance) if isinstance(released, float) else released
        assert now == expected, f"{where} was {released!r}, and is {now!r}"
