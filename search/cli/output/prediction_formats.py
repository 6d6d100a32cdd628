"""One predicted post as one line of output."""

import io
import json
import os
import sys
from collections.abc import Iterable
from itertools import count
from typing import Literal

from bertoxic.core.spans import Post, merge_spans
from bertoxic.data.files.readers import Comment
from search.cli.output.console import printable, results

OutputFormat = Literal["text", "jsonl", "semeval"]

_HIGHLIGHT = ("\x1b[1;7;31m", "\x1b[0m")
_BRACKETS = ("[[", "]]")
_LINE_BREAKERS = str.maketrans({"\t": r"\t", "\n": r"\n", "\u2028": r"\u2028", "\u2029": r"\u2029"})


def print_lines(batches: Iterable[list[tuple[Comment, Post]]], form: OutputFormat, is_masked: bool) -> None:
    colour = sys.stdout.isatty() and results.color_system is not None and not os.environ.get("NO_COLOR")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    positions = count()
    for batch in batches:
        for (comment, post), position in zip(batch, positions, strict=False):
            if form == "semeval":
                print(semeval_line(post, position if comment.id is None else comment.id))
            elif form == "jsonl":
                print(json_line(post, comment.id))
            else:
                print(text_line(Post(post.text) if is_masked else post, comment.id, colour))
        sys.stdout.flush()


def text_line(post: Post, post_id: str | int | None, colour: bool) -> str:
    before, after = _HIGHLIGHT if colour else _BRACKETS
    parts, position = [] if post_id is None else [_one_line(str(post_id)), "\t"], 0
    for span in merge_spans(post.spans):
        plain, toxic = post.text[position : span.start], post.text[span.start : span.end]
        parts += [_one_line(plain), before, _one_line(toxic), after]
        position = span.end
    return "".join([*parts, _one_line(post.text[position:])])


def json_line(post: Post, post_id: str | int | None) -> str:
    # Escaping all but ASCII keeps control characters off the terminal, whatever its encoding.
    return json.dumps(({} if post_id is None else {"id": post_id}) | post.to_dict())


def semeval_line(post: Post, key: str | int) -> str:
    return f"{_one_line(str(key))}\t{sorted(post.offsets())}"


def _one_line(text: str) -> str:
    return printable(text).translate(_LINE_BREAKERS)
