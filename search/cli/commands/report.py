"""`report`."""

from pathlib import Path
from typing import Annotated

import typer

from bertoxic.core.errors import BertoxicError
from search.cli import options
from search.cli.output.console import say


def report(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="The name of a search. Default: the latest.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Where to write the page. Default: NAME.html.")
    ] = None,
    storage: options.StorageOption = None,
) -> None:
    """Write one HTML page on a search: who won, what helped, and where the winner errs."""
    from search.report.page import render_report
    from search.store.search import Search
    from search.tracking.status import statuses

    if name is None:
        if not (searches := statuses()):
            raise BertoxicError("MLflow knows no search. Start one with `bertoxic search`, or give a NAME.")
        name = searches[0].name
    page = render_report(Search.open(name, storage))
    file = output or Path(f"{name}.html")
    try:
        file.write_text(page, encoding="utf-8")
    except OSError as error:
        raise BertoxicError(f"Cannot write {file}: {error.strerror}. Give another --output.") from None
    say(str(file))
