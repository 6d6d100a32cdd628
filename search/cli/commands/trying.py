"""`try`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bertoxic.core.errors import BertoxicError
from bertoxic.core.spans import Post
from bertoxic.data.files.chunks import chunks
from bertoxic.data.files.layout import Layout
from bertoxic.data.files.readers import Comment, read_comments
from search.cli.commands.predicting import default_model
from search.cli.file_options import ABOUT_SPANS, file_options
from search.cli.output.console import say
from search.cli.output.progress_of_posts import PostProgress
from search.common.names import NAME
from search.registry.names import CHALLENGER, CHAMPION

if TYPE_CHECKING:
    from search.ui.try_page import Differences, NamedModel

commands = typer.Typer()


@commands.command("try")
@file_options(without=("spans_column", "label_column", "id_column", *ABOUT_SPANS))
def try_models(
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--model",
            metavar="MODEL",
            help="A registry name, a models:/ URI or a folder. Can be repeated. "
            "One name alone shows its champion and its challenger. Default: bertoxic.",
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
    from search.registry import load_detector
    from search.ui.loopback import HOST, listen, serve
    from search.ui.try_page import NamedModel, try_app

    with listen(port) as listener:
        named = _named(models or [default_model()])
        if file and len(named) < 2:
            raise BertoxicError(f"--input compares models, and there is only {named[0][0]}. Add a --model.")
        comments = list(read_comments(file, layout)) if file else []
        shown = [NamedModel(name, remark, load_detector(name)) for name, remark in named]
        app = try_app(shown, _differences(shown, Path(file).name, comments) if file else None)
        say(f"The page is at http://{HOST}:{port}/  (Ctrl-C ends it)")
        serve(app, listener)


def _named(models: Sequence[str]) -> list[tuple[str, str]]:
    """Each under a name that stays true if an alias moves while the page is open, and with a remark."""
    from search.registry import versions
    from search.registry.serving.loading import is_saved_detector, pinned

    [first, *others] = models
    if not others and NAME.fullmatch(first) and not is_saved_detector(Path(first)):
        held = {alias for version in versions(first) for alias in version.aliases}
        models = [f"models:/{first}@{alias}" for alias in (CHAMPION, CHALLENGER) if alias in held] or models
    named = []
    for model in models:
        name, alias = pinned(model), model.partition("@")[2] or CHAMPION
        is_alias = name != model and ("@" in model or not model.startswith("models:"))
        named.append((name, f"The {alias} when this page was started." if is_alias else ""))
    return named


def _differences(models: "Sequence[NamedModel]", file: str, comments: list[Comment]) -> "Differences":
    from search.ui.try_page import Differences

    found: list[Sequence[Post]] = []
    with PostProgress(len(comments)) as progress:
        for batch in chunks(comments):
            marked = [model.detector.predict(comment.text for comment in batch) for model in models]
            for posts in zip(*marked, strict=True):
                if any(post.offsets() != posts[0].offsets() for post in posts):
                    found.append(posts)
            progress.advance(len(batch))
    return Differences(
        file, len(comments), sorted(found, key=lambda posts: all(post.spans for post in posts))
    )
