"""`bertoxic predict` and `bertoxic export`."""

import io
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from bertoxic.core.errors import BertoxicError
from bertoxic.core.spans import MaskUnit, Post
from bertoxic.data.files.chunks import chunks, chunks_as_they_arrive
from bertoxic.data.files.layout import Layout
from bertoxic.data.files.opening import STANDARD_INPUT
from bertoxic.data.files.readers import Comment, read_comments
from search.cli.file_options import ABOUT_SPANS, file_options
from search.cli.output.console import notice, results, say
from search.cli.output.prediction_formats import OutputFormat, json_line, semeval_line, text_line
from search.cli.output.progress_of_posts import PostProgress

if TYPE_CHECKING:
    from bertoxic import Detector

commands = typer.Typer()

DEFAULT_MODEL, SAMPLE_MODEL = "bertoxic", "bertoxic-sample"


def default_model() -> str:
    """Without the public data, `quick` trains on the sample. That model stands in for a real one."""
    from search.registry.serving.lookup import look_up

    if not look_up(SAMPLE_MODEL) or look_up(DEFAULT_MODEL):
        return DEFAULT_MODEL
    from search.registry.version.catalog import find_model
    from search.store.connection import connect_registry

    if find_model(connect_registry(), DEFAULT_MODEL):
        return DEFAULT_MODEL
    notice(f"There is no model {DEFAULT_MODEL} yet, so this is {SAMPLE_MODEL}, which knows only the sample.")
    return SAMPLE_MODEL


def _model_or_default(context: typer.Context, model: str) -> str:
    source = context.get_parameter_source("model")
    return default_model() if source and source.name == "DEFAULT" else model


ModelOption = Annotated[
    str,
    typer.Option(
        "--model",
        metavar="MODEL",
        callback=_model_or_default,
        help="A registry name (meaning its champion), a models:/ URI or a folder.",
    ),
]


@commands.command()
@file_options(without=("spans_column", "label_column", *ABOUT_SPANS))
def predict(
    texts: Annotated[
        list[str] | None,
        typer.Argument(metavar="TEXT", help="Without these or --input, standard input is read."),
    ] = None,
    model: ModelOption = DEFAULT_MODEL,
    file: Annotated[
        str | None,
        typer.Option("--input", metavar="FILE", help="CSV, TSV, JSON, Parquet, Excel or plain text."),
    ] = None,
    output_format: Annotated[OutputFormat, typer.Option("--format", help="One line a post.")] = "text",
    mask: Annotated[
        bool, typer.Option("--mask", help="Replace every word that reaches the threshold with *.")
    ] = False,
    mask_unit: Annotated[
        MaskUnit | None, typer.Option(help="Mask this much for each such word. Default: word.")
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(metavar="T", help="The score from which a post gets a span. Default: the model's own."),
    ] = None,
    address: Annotated[
        str | None, typer.Option(help="Run on this Ray cluster; 'local' starts one on this machine.")
    ] = None,
    *,
    layout: Layout,
) -> None:
    """Mark the toxic words in comments."""
    unit = mask_unit or ("word" if mask else None)
    if unit and output_format == "semeval":
        raise BertoxicError("--format semeval prints no text for --mask to change. Leave out one of them.")
    from bertoxic.text.decoding import check_threshold
    from search.execution.batch import predict_here, predict_on_ray
    from search.registry import load_detector

    if threshold is not None:
        check_threshold(threshold)
    batches, total = _input(texts, file, layout)
    detector = load_detector(model)
    predicted = (
        predict_on_ray(detector, batches, address, threshold, unit)
        if address
        else predict_here(detector, batches, threshold, unit)
    )
    colour = sys.stdout.isatty() and results.color_system is not None and not os.environ.get("NO_COLOR")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")

    def line(comment: Comment, post: Post, position: int) -> str:
        if output_format == "semeval":
            return semeval_line(post, position if comment.id is None else comment.id)
        if output_format == "jsonl":
            return json_line(post, comment.id)
        return text_line(Post(post.text) if unit else post, comment.id, colour)

    # On a terminal the results themselves show the progress.
    with closing(predicted), PostProgress(total, shown=not sys.stdout.isatty()) as progress:
        for batch in predicted:
            for position, (comment, post) in enumerate(batch, progress.done):
                print(line(comment, post, position))
            sys.stdout.flush()
            progress.advance(len(batch))


@commands.command()
def export(
    form: Annotated[
        Literal["onnx", "transformers"],
        typer.Option(
            "--format",
            help="onnx runs with NumPy, tokenizers and ONNX Runtime alone. transformers suits its pipeline.",
        ),
    ],
    output: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    model: ModelOption = DEFAULT_MODEL,
) -> None:
    """Write a model as a folder that runs without this project."""
    from bertoxic.detector import check_unused
    from bertoxic.export.sample import NotExportableError
    from search.registry.serving.loading import detector_folder

    output, source = output.expanduser().resolve(), detector_folder(model).resolve()
    check_unused(output)
    if form == "onnx":
        from bertoxic.export.standalone import export_onnx as write
    else:
        from bertoxic.export.checkpoint import export_checkpoint as write
    try:
        notice(write(source, output))
    except NotExportableError as error:
        other = form == "transformers" and error.has_transformer
        step = "Use --format onnx." if other else "Use it through `bertoxic predict` or MLflow."
        raise BertoxicError(f"'{model}' has no {form} form: {error}. {step}") from None
    except OSError as error:
        raise BertoxicError(f"Cannot write to {output}: {error.strerror}. Choose another folder.") from None
    say(str(output))


def predict_with_progress(
    detector: "Detector", texts: Sequence[str], threshold: float | None = None
) -> list[Post]:
    posts: list[Post] = []
    with PostProgress(len(texts)) as progress:
        for batch in chunks(map(Comment, texts)):
            posts += detector.predict([comment.text for comment in batch], threshold)
            progress.advance(len(batch))
    return posts


def _input(
    texts: list[str] | None, file: str | None, layout: Layout
) -> tuple[Iterable[list[Comment]], int | None]:
    """The comments in chunks, and their number if it can be known."""
    if texts and file is not None:
        raise BertoxicError("Give comments either as arguments or with --input, not both.")
    if texts:
        return chunks(_arguments(texts)), len(texts)
    if file is None and os.isatty(0):
        raise BertoxicError('Give a comment, as in `bertoxic predict "You fool"`, or a file with --input.')
    path = STANDARD_INPUT if file is None else file
    if path == STANDARD_INPUT or Path(path).is_fifo() or Path(path).is_char_device():
        return chunks_as_they_arrive(read_comments(path, layout)), None
    # Reading is far quicker than predicting, so a fault in the last row is found before any work is done.
    total = sum(1 for _ in read_comments(path, layout))
    if not total:
        notice(f"{path} holds no posts.")
    return chunks(read_comments(path, layout, quiet=True)), total


def _arguments(texts: list[str]) -> Iterator[Comment]:
    if len(texts) == 1 and len(texts[0]) < 256 and Path(texts[0]).suffix and os.access(texts[0], os.R_OK):
        notice(f"Reading '{texts[0]}' as a comment. To read that file, put --input before it.")
    return map(Comment, texts)
