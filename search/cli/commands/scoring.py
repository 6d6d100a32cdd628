"""`bertoxic evaluate` and `bertoxic score`."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from functools import partial
from typing import Annotated, Literal

import typer

from bertoxic.core.errors import BertoxicError
from bertoxic.data.files.layout import Layout
from bertoxic.data.files.predictions import read_predictions
from bertoxic.data.sources import read_source
from bertoxic.metrics import span_scores as metrics
from bertoxic.metrics.post_scores import check_prevalence
from search.cli.commands.predicting import DEFAULT_MODEL, ModelOption, predict_with_progress
from search.cli.file_options import ABOUT_SPANS, file_options
from search.cli.output.console import JsonFlag, notice, print_json, say

commands = typer.Typer()


@commands.command()
@file_options()
def score(
    predictions: Annotated[str, typer.Argument(help="A SemEval submission or predict's JSON Lines.")],
    gold: Annotated[str, typer.Argument(help="The labelled file, or a source such as semeval:dev.")],
    as_json: JsonFlag = False,
    *,
    layout: Layout,
) -> None:
    """Score a file of predictions with the official metric."""
    labelled = read_source(gold, layout).announced().with_spans()
    predicted = read_predictions(predictions, labelled)
    scores = metrics.score_offsets(predicted, [post.offsets() for post in labelled.posts])
    if as_json:
        print_json(asdict(scores))
    else:
        shares = {"F1": scores.f1, "Precision": scores.precision, "Recall": scores.recall}
        lines = {name: f"{share:.5f}" for name, share in shares.items()} | {"Posts": f"{scores.posts:,}"}
        _show(lines.items(), width=14)


@commands.command()
@file_options(without=("id_column",))
def evaluate(
    model: ModelOption = DEFAULT_MODEL,
    split: Annotated[
        Literal["dev", "test"] | None,
        typer.Option(help="The model's dev set, or its test set (data.test), whose use is recorded."),
    ] = None,
    file: Annotated[
        str | None, typer.Option("--input", metavar="FILE", help="Your posts, with spans or post labels.")
    ] = None,
    harmless: Annotated[
        str | None, typer.Option(metavar="FILE", help="Harmless posts to count false alarms on.")
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(metavar="T", help="The score from which a post is marked. Default: the model's own."),
    ] = None,
    prevalence: Annotated[
        float | None,
        typer.Option(metavar="P", help="Give post precision at this share of toxic posts, such as 0.05."),
    ] = None,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Give the figures for each value of this column.")
    ] = None,
    as_json: JsonFlag = False,
    *,
    layout: Layout,
) -> None:
    """Score a model on labelled posts, and count its false alarms on harmless ones."""
    _check_options(split, file, harmless, threshold, prevalence, by)

    from search.cli.output import evaluation_output as output
    from search.evaluation import sets
    from search.evaluation.model_figures import Evaluation, Predicted
    from search.registry import load_detector
    from search.registry.serving.loading import record_test_use

    # The user's files come first, as a fault in them should not wait for the model to load.
    labelled = sets.input_set(file, layout, by) if file else None
    if labelled and prevalence and not any(example.is_toxic for example in labelled.examples):
        raise BertoxicError(f"--prevalence needs toxic posts, and {file} has none. Leave it out.")
    # --input-format is about --input, where that is given.
    harmless_layout = replace(layout, format=None) if file else layout
    others = sets.harmless_set(harmless, harmless_layout, by, not file) if harmless else None

    detector = load_detector(model)
    # A choice that the model's own files leave open can be stated here too.
    stated = {
        key: value for key in (*ABOUT_SPANS, "toxic", "skip_faulty_rows") if (value := getattr(layout, key))
    }
    data = detector.recipe.data.model_copy(update=stated)
    if split:
        labelled = (sets.own_test_set if split == "test" else sets.own_dev_set)(detector, data, notice)
    labelled, seen = sets.unseen(detector, labelled, notice) if labelled else (None, 0)
    if labelled and not others and not (file and labelled.has_harmless):
        others = sets.own_harmless_set(detector, labelled, notice)
    others, seen_harmless = sets.unseen(detector, others, notice) if others else (None, 0)

    predict = partial(predict_with_progress, detector, threshold=threshold)
    evaluation = Evaluation(Predicted.of(labelled, predict), Predicted.of(others, predict), prevalence)
    used = detector.decoder.at(threshold).post_threshold
    if split == "test" and (spans := evaluation.of_spans()):
        record_test_use(model, spans.scores, data.test_source + f" at threshold {used:g}" * bool(threshold))
    # A table to choose a threshold from would let the test set steer that choice.
    is_test = split == "test" or any(sets.is_test_set(path, data) for path in (file, harmless) if path)
    table = None if is_test else evaluation.over_thresholds(used)

    if as_json:
        named = {"test_set": data.test_source} if split == "test" else {}
        print_json(
            output.as_json(evaluation, used, table, by)
            | {"trained_on": seen if labelled else seen_harmless}
            | named
        )
    else:
        test_set = [("Test set", data.test_source)] if split == "test" else []
        _show([*output.as_lines(evaluation, used), *test_set])
        if table:
            say("\n".join(["", *output.threshold_table(table, used, prevalence)]))
        if by:
            say("\n".join(["", *output.slice_table(evaluation, by)]))


def _check_options(
    split: str | None,
    file: str | None,
    harmless: str | None,
    threshold: float | None,
    prevalence: float | None,
    by: str | None,
) -> None:
    from bertoxic.text.decoding import check_threshold

    if (split and file) or not (split or file or harmless):
        raise BertoxicError(
            "Name the posts to score on: one of --split dev, --split test and --input FILE, "
            "or --harmless FILE alone."
        )
    if by and split:
        raise BertoxicError("--by needs the columns of a file. Name it with --input, in place of --split.")
    if threshold is not None:
        check_threshold(threshold)
    if prevalence is not None:
        check_prevalence(prevalence)
        if not (split or file):
            raise BertoxicError("--prevalence needs toxic posts too. Add --input FILE or --split dev.")


def _show(lines: Iterable[tuple[str, str]], width: int = 17) -> None:
    for label, value in lines:
        say(f"{label:<{width}}{value}")
