"""`report`."""

from pathlib import Path
from typing import Annotated

import typer

from bertoxic.core.errors import BertoxicError
from search.cli import options
from search.cli.output.console import say

commands = typer.Typer()


@commands.command()
def report(
    name: options.SearchName,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Where to write the page. Default: NAME.html.")
    ] = None,
    storage: options.StorageOption = None,
) -> None:
    """Write one HTML page on a search: who won, what helped, and where the winner errs."""
    from search.report.page import render_report
    from search.store.search import Search

    page = render_report(Search.open(name, storage))
    file = output or Path(f"{name}.html")
    try:
        file.write_text(page, encoding="utf-8")
    except OSError as error:
        raise BertoxicError(f"Cannot write {file}: {error.strerror}. Give another --output.") from None
    say(str(file))
