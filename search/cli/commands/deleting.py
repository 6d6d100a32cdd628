"""`delete`."""

import sys
from typing import Annotated

import typer
from rich.filesize import decimal

from bertoxic.core.errors import BertoxicError
from search.cli import options
from search.cli.output.console import printable, say


def delete(
    name: options.SearchName,
    storage: options.StorageOption = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
) -> None:
    """Delete a search with its weights and its MLflow runs. Registered versions stay."""
    from search.store.deletion import Remains
    from search.tracking.status import statuses

    remains = Remains.find(name, storage)
    size = decimal(remains.folder.size()) if remains.folder else None
    if not remains.folder and any(found.state == "running" for found in statuses(name)):
        raise BertoxicError(
            f"Search '{name}' is running elsewhere. End it with `bertoxic stop {name}` first."
        )
    if not yes:
        remains.check_not_running()
        parts = [f"{size} in {remains.folder.uri}"] if remains.folder else []
        what = ", and ".join([*parts, "its MLflow runs"] if remains.experiment else parts)
        what += "" if remains.folder else ", but not its folder, which is gone or on another machine"
        _confirm(f"Delete search '{name}': {what}? Registered versions stay.")
    remains.delete()
    freed = f", which freed {size}" if size else " from MLflow. Its folder is gone, or on another machine"
    say(f"Deleted {name}{freed}. Registered versions are as they were.")


def _confirm(question: str) -> None:
    try:
        agreed = typer.confirm(printable(question), err=True)
    except typer.Abort:
        if sys.stdin.isatty():
            raise
        raise BertoxicError("No answer came, so nothing was deleted. In a script, give --yes.") from None
    if not agreed:
        say("Nothing was deleted.")
        raise typer.Exit(1)
