"""`bertoxic data`: get the public data, and check your own."""

import typer

from search.cli.output import say

commands = typer.Typer(help="Download the public data, or check your own.", no_args_is_help=True)


@commands.command()
def fetch() -> None:
    """Download the SemEval and HateXplain files that the data folder lacks."""
    from bertoxic.data.downloads import DOWNLOADS, data_file

    for name in DOWNLOADS:
        say(str(data_file(name)))
