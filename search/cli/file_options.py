"""The options that describe a user's file, shared by the commands that read one."""

from typing import Annotated

import typer

from bertoxic.data.layout import FileFormat

_PANEL = "Reading files"

TextColumn = Annotated[
    str | None, typer.Option(metavar="NAME", help="The column of the comments.", rich_help_panel=_PANEL)
]
SpansColumn = Annotated[
    str | None, typer.Option(metavar="NAME", help="The column of the spans.", rich_help_panel=_PANEL)
]
IdColumn = Annotated[
    str | None, typer.Option(metavar="NAME", help="The column that names each post.", rich_help_panel=_PANEL)
]
Encoding = Annotated[
    str | None, typer.Option(metavar="NAME", help="Such as cp1252, if not UTF-8.", rich_help_panel=_PANEL)
]
InputFormat = Annotated[
    FileFormat | None, typer.Option(help="The format, if no extension gives it.", rich_help_panel=_PANEL)
]
