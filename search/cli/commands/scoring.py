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
from search.cli.commands.predicting import MODEL_HELP, default_model, predict_with_progress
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
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--model", metavar="MODEL", help=f"{MODEL_HELP} Give two to compare. Default: bertoxic."
        ),
    ] = None,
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
    """Score a model, or compare two, on labelled posts, and count false alarms on harmless ones."""
    _check_options(split, file, harmless, threshold, prevalence, by)
    if models and len(models) > 1 and (split or len(models) > 2):
        raise BertoxicError("To compare, give --model twice, and name the posts with --input or --harmless.")

    from search.cli.output import comparison_output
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

    models = models or [default_model()]
    detector, *rivals = detectors = list(map(load_detector, models))
    # A choice that the model's own files leave open can be stated here too.
    stated = {
        key: value for key in (*ABOUT_SPANS, "toxic", "skip_faulty_rows") if (value := getattr(layout, key))
    }
    data = detector.recipe.data.model_copy(update=stated)
    if split:
        labelled = (sets.own_test_set if split == "test" else sets.own_dev_set)(detector, data, notice)

    def trained_on(text: str) -> bool:
        return any(each.trained_on(text) for each in detectors)

    given = labelled or others
    seen = sum(trained_on(example.text) for example in given.examples) if given else 0
    if labelled:
        labelled = replace(labelled, examples=sets.unseen(labelled.examples, trained_on, "posts", notice))
        # One model's own harmless posts may have tuned the other.
        if not (others or rivals or (file and labelled.has_harmless)):
            others = sets.own_harmless_set(detector, labelled, notice)
    if others:
        others = replace(
            others, examples=sets.unseen(others.examples, trained_on, others.harmless_name, notice)
        )

    evaluations = [
        Evaluation(Predicted.of(labelled, predict), Predicted.of(others, predict), prevalence)
        for predict in (partial(predict_with_progress, each, threshold=threshold) for each in detectors)
    ]
    thresholds = [each.decoder.at(threshold).post_threshold for each in detectors]
    if rivals and as_json:
        figures = [
            {"model": name} | output.as_json(evaluation, used, None, by)
            for name, evaluation, used in zip(models, evaluations, thresholds, strict=True)
        ]
        first, second = evaluations
        print_json({"models": figures, "trained_on": seen} | comparison_output.as_json(first, second, by))
        return
    if rivals:
        say(f"A is {models[0]}, and B is {models[1]}.\n")
        comparison_output.show(evaluations[0], evaluations[1], by)
        return

    [evaluation], [used] = evaluations, thresholds
    test_set = data.test_source if split == "test" else None
    if test_set and (spans := evaluation.of_spans()):
        record_test_use(
            models[0], spans.scores, f"{test_set} at threshold {used:g}" if threshold else test_set
        )
    # A table to choose a threshold from would let the test set steer that choice.
    is_test = test_set or any(sets.is_test_set(path, data) for path in (file, harmless) if path)
    table = None if is_test else evaluation.over_thresholds(used)
    if as_json:
        named = {"test_set": test_set} if test_set else {}
        print_json(output.as_json(evaluation, used, table, by) | {"trained_on": seen} | named)
        return
    _show(output.as_lines(evaluation, used))
    if test_set:
        _show([("Test set", test_set)])
    if table:
        output.show_thresholds(table, used, prevalence)
    if by:
        output.show_slices(evaluation, by)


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
