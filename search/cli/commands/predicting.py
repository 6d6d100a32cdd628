"""`bertoxic predict` and `bertoxic export`."""

import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from bertoxic.core.errors import BertoxicError
from bertoxic.core.spans import MaskUnit, Post
from bertoxic.data.files.chunks import chunks, chunks_as_they_arrive
from bertoxic.data.files.layout import Layout
from bertoxic.data.files.opening import STANDARD_INPUT, is_stream
from bertoxic.data.files.readers import Comment, read_comments, read_records
from search.cli.file_options import ABOUT_SPANS, file_options
from search.cli.output.console import notice, say
from search.cli.output.prediction_formats import OutputFormat, print_lines
from search.cli.output.progress_of_posts import post_progress

if TYPE_CHECKING:
    from bertoxic import Detector


DEFAULT_MODEL, SAMPLE_MODEL = "bertoxic", "bertoxic-sample"
MODEL_HELP = "A registry name (meaning its champion), NAME@ALIAS, a models:/ URI or a folder."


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
    str, typer.Option("--model", metavar="MODEL", callback=_model_or_default, help=MODEL_HELP)
]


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
    output: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="A new .parquet, .csv or .jsonl file: the input's columns, spans, score and masked_text.",
        ),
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
    unit = mask_unit or ("word" if mask or output else None)
    if output and output_format != "text" and output.suffix.lower() != f".{output_format}":
        raise BertoxicError("The extension of --output gives its format. Leave out --format.")
    if unit and output_format == "semeval":
        raise BertoxicError("--format semeval prints no text for --mask to change. Leave out one of them.")
    from bertoxic.text.decoding import check_threshold
    from search.execution.batch import Predictions, predict_here, predict_on_ray
    from search.registry import load_detector

    if threshold is not None:
        check_threshold(threshold)
    path = _input_path(texts, file)

    def predicted(batches: Iterable[list[Comment]], total: int | None) -> Predictions:
        if total == 0:
            notice(f"{path} holds no posts.")
        detector = load_detector(model)
        if address:
            answers = predict_on_ray(detector, batches, address, threshold, unit)
        else:
            answers = predict_here(detector, batches, threshold, unit)
        # On a terminal the results themselves show the progress.
        with closing(answers), post_progress(total, shown=bool(output) or not sys.stdout.isatty()) as advance:
            for batch in answers:
                advance(len(batch))
                yield batch

    if output:
        from search.cli.output.prediction_files import write_predictions

        records = read_records(path, layout) if path else ((Comment(t), {"text": t}) for t in texts or ())
        write_predictions(records, predicted, output.expanduser(), path)
        say(str(output))
    else:
        with closing(predicted(*_comments(texts, path, layout))) as answers:
            print_lines(answers, output_format, is_masked=bool(unit))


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
    from bertoxic.export.sample import NoNetworkError, NotExportableError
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
        other = form == "transformers" and not isinstance(error, NoNetworkError)
        step = "Use --format onnx." if other else "Use it through `bertoxic predict` or MLflow."
        raise BertoxicError(f"'{model}' has no {form} form: {error}. {step}") from None
    except OSError as error:
        raise BertoxicError(f"Cannot write to {output}: {error.strerror}. Choose another folder.") from None
    say(str(output))


def predict_with_progress(
    detector: "Detector", texts: Sequence[str], threshold: float | None = None
) -> list[Post]:
    posts: list[Post] = []
    with post_progress(len(texts)) as advance:
        for batch in chunks(map(Comment, texts)):
            posts += detector.predict([comment.text for comment in batch], threshold)
            advance(len(batch))
    return posts


def _input_path(texts: list[str] | None, file: str | None) -> str | None:
    """None if the comments are the arguments."""
    if texts and file is not None:
        raise BertoxicError("Give comments either as arguments or with --input, not both.")
    if texts:
        if len(texts) == 1 and len(texts[0]) < 256 and Path(texts[0]).suffix and os.access(texts[0], os.R_OK):
            notice(f"Reading '{texts[0]}' as a comment. To read that file, put --input before it.")
        return None
    if file is None and os.isatty(0):
        raise BertoxicError('Give a comment, as in `bertoxic predict "You fool"`, or a file with --input.')
    return STANDARD_INPUT if file is None else file


def _comments(
    texts: list[str] | None, path: str | None, layout: Layout
) -> tuple[Iterable[list[Comment]], int | None]:
    """In chunks, and their number if it can be known."""
    if path is None:
        return chunks(map(Comment, texts or ())), len(texts or ())
    if is_stream(path):
        return chunks_as_they_arrive(read_comments(path, layout)), None
    # Reading is far quicker than predicting, so a fault in the last row is found before any work is done.
    total = sum(1 for _ in read_comments(path, layout))
    return chunks(read_comments(path, layout, quiet=True)), total
