"""Options that several commands share."""

from typing import Annotated

import typer

NOT_PROMOTED = 3
SPACE_HELP = "A shipped space (quick, multilingual, full, paper, best, small) or a file."

SpaceArgument = Annotated[str, typer.Argument(metavar="SPACE", help=SPACE_HELP)]
SearchName = Annotated[str, typer.Argument(metavar="NAME", help="The name of a search.")]
NewName = Annotated[str | None, typer.Option("--name", help="A name for the search. Default: a new one.")]
Trials = Annotated[int | None, typer.Option("--trials", min=1, help="The number of trials in all.")]
Time = Annotated[str | None, typer.Option("--time", help="A time budget, such as 90s, 30m or 2h.")]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Set a dotted key; the value is YAML. Can be repeated."),
]
StartFrom = Annotated[
    str | None, typer.Option("--from", metavar="NAME", help="Start from what an earlier search learned.")
]
Check = Annotated[bool, typer.Option("--check", help="Exit with 3 if the version is not promoted.")]
Address = Annotated[
    str | None,
    typer.Option("--address", help="A running Ray cluster. Default: RAY_ADDRESS, or this machine."),
]
StorageOption = Annotated[
    str | None,
    typer.Option(
        "--storage",
        help="A folder or s3:// address for searches. Default: BERTOXIC_STORAGE, or the home folder.",
    ),
]
