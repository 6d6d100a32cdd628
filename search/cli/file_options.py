"""The options that describe a user's file, shared by the commands that read one."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, get_type_hints

import typer

from bertoxic.data.files.layout import Layout

Command = Callable[..., None]

# For each field of a Layout: what follows its flag, and its help.
_OPTIONS: dict[str, tuple[str | None, str]] = {
    "text_column": ("NAME", "The column of the comments, or a dotted path such as message.body."),
    "spans_column": ("NAME", "The column of the spans or tags. Repeat it for each annotator's."),
    "label_column": ("NAME", "The column that says whether a whole post is toxic."),
    "toxic": ("CLASS", "A toxic class, tag or span label. Repeat it for several, or give all."),
    "id_column": ("NAME", "The column that names each post."),
    "encoding": ("NAME", "Such as cp1252, if not UTF-8."),
    "format": (None, "The format, if no extension gives it."),
    "sheet": ("NAME", "The sheet of a workbook that has several."),
    "quoting": (None, "Whether a table puts cells in quotes."),
    "skip_faulty_rows": (None, "Leave out faulty rows, and count them."),
    "span_shape": (None, "What a flat list holds. Default: as the file shows."),
    "counting": (None, "What offsets count. Default: as the file shows."),
    "span_ends": (None, "Whether an end is in its span. Default: as the file shows."),
    "harmless_tag": ("TAG", "The tag of an unmarked word, if not O or 0."),
    "agreement": (None, "How many of a post's annotators must mark a character."),
}
_FLAGS = {name: f"--{name.replace('_', '-')}" for name in _OPTIONS}
_FLAGS |= {"format": "--input-format", "quoting": "--quoting/--no-quoting"}
_PANEL = "Reading files"
ABOUT_SPANS = ("span_shape", "counting", "span_ends", "harmless_tag", "agreement")


def file_options(without: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Give a command an option for each field of a Layout, and hand them to it as its argument `layout`."""
    types, usual = get_type_hints(Layout) | {"toxic": list[str], "spans_column": list[str] | None}, Layout()
    if "label_column" in without:
        without += ("toxic",)
    options = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=getattr(usual, name),
            annotation=Annotated[
                types[name], typer.Option(_FLAGS[name], metavar=metavar, help=text, rich_help_panel=_PANEL)
            ],
        )
        for name, (metavar, text) in _OPTIONS.items()
        if name not in without
    ]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_layout(**arguments: Any) -> None:
            stated = {option.name: arguments.pop(option.name) for option in options}
            stated["toxic"] = tuple(stated.get("toxic") or ())
            if columns := tuple(dict.fromkeys(stated.pop("spans_column", None) or ())):
                stated["spans_column"] = columns if len(columns) > 1 else columns[0]
            command(layout=Layout(**stated), **arguments)

        own = [each for each in inspect.signature(command).parameters.values() if each.name != "layout"]
        with_layout.__signature__ = inspect.Signature(own + options)  # type: ignore[attr-defined]
        with_layout.__annotations__ = {each.name: each.annotation for each in own + options}
        return with_layout

    return decorate
