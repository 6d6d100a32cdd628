"""`try`."""

from pathlib import Path
from typing import Annotated

import typer

from bertoxic.core.errors import BertoxicError
from bertoxic.data.files.layout import Layout
from bertoxic.data.files.readers import read_comments
from search.cli.commands.predicting import default_model
from search.cli.file_options import ABOUT_SPANS, file_options
from search.cli.output.console import say
from search.cli.output.progress_of_posts import post_progress


@file_options(without=("spans_column", "label_column", "id_column", *ABOUT_SPANS))
def try_models(
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--model",
            metavar="MODEL",
            help="A registry name, a models:/ URI or a folder. Can be repeated. "
            "One name alone shows its champion, its challenger and its latest version. Default: bertoxic.",
        ),
    ] = None,
    file: Annotated[
        str | None, typer.Option("--input", metavar="FILE", help="List its posts on which the models differ.")
    ] = None,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port on 127.0.0.1.")] = 5050,
    *,
    layout: Layout,
) -> None:
    """Serve a page on which you type a comment, and see what each model marks."""
    from search.ui.lineup import LiveLineup, resolve
    from search.ui.loopback import HOST, listen, serve
    from search.ui.try_page import try_app

    with listen(port) as listener:
        models = models or [default_model()]
        if file and len(found := list(resolve(models))) < 2:
            raise BertoxicError(f"--input compares models, and there is only {found[0]}. Add a --model.")
        texts = [comment.text for comment in read_comments(file, layout)] if file else []
        lineup = LiveLineup(models, texts)
        with post_progress(len(texts), shown=bool(texts)) as advance:
            lineup.refresh(advance)
        say(f"The page is at http://{HOST}:{port}/  (Ctrl-C ends it)")
        serve(try_app(lineup, Path(file).name if file else None), listener)
