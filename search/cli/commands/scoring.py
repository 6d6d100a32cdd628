"""`bertoxic evaluate` and `bertoxic score`."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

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

if TYPE_CHECKING:
    from bertoxic import Detector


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
        print_json(scores)
    else:
        shares = {"F1": scores.f1, "Precision": scores.precision, "Recall": scores.recall}
        lines = {name: f"{share:.5f}" for name, share in shares.items()} | {"Posts": f"{scores.posts:,}"}
        _show(lines.items(), width=14)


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

    from search.cli.output import comparison_output, evaluation_output
    from search.evaluation import sets
    from search.evaluation.model_figures import Evaluation
    from search.registry.serving import loading

    # The user's files come first, as a fault in them should not wait for the model to load.
    labelled = sets.input_set(file, layout, by) if file else []
    if file and prevalence and not any(example.is_toxic for example in labelled):
        raise BertoxicError(f"--prevalence needs toxic posts, and {file} has none. Leave it out.")
    # --input-format is about --input, where that is given.
    harmless_layout = replace(layout, format=None) if file else layout
    others = sets.harmless_set(harmless, harmless_layout, by, not file) if harmless else []

    models = models or [default_model()]
    if split == "test":
        # An alias can move during the evaluation, whose scores belong to the version that was loaded.
        models = [loading.pinned(models[0])]
    detector, *rivals = detectors = list(map(loading.load_detector, models))
    # A choice that the model's own files leave open can be stated here too.
    stated = {
        key: value for key in (*ABOUT_SPANS, "toxic", "skip_faulty_rows") if (value := getattr(layout, key))
    }
    data = detector.recipe.data.model_copy(update=stated)
    if split:
        labelled = (sets.own_test_set if split == "test" else sets.own_dev_set)(detector, data, notice)

    def trained_on(text: str) -> bool:
        return any(each.trained_on(text) for each in detectors)

    about: dict[str, Any] = {"trained_on": sum(trained_on(example.text) for example in labelled or others)}
    labelled = sets.unseen(labelled, trained_on, "posts", notice)
    has_harmless = file and any(each.text.strip() and not each.is_toxic for each in labelled)
    # Not for two models, as the harmless posts of one may have tuned the other.
    if not (others or rivals or has_harmless):
        others = sets.own_harmless_set(detector, labelled, notice)
    others = sets.unseen(others, trained_on, "harmless posts", notice)

    def evaluated(model: "Detector") -> Evaluation:
        predict = partial(predict_with_progress, model, threshold=threshold)
        return Evaluation.of(
            predict, (labelled, others), model.decoder.at(threshold).post_threshold, prevalence
        )

    evaluation, *_ = evaluations = list(map(evaluated, detectors))
    if split == "test" and (spans := evaluation.of_spans()):
        about["test_set"] = data.test_source
        used = f"{data.test_source} at threshold {threshold:g}" if threshold else data.test_source
        loading.record_test_use(models[0], spans.scores, used)
    # A table to choose a threshold from would let the test set steer that choice.
    may_choose = split != "test" and not any(
        sets.is_test_set(path, data) for path in (file, harmless) if path
    )
    if rivals and as_json:
        print_json(about | comparison_output.as_json(models, evaluations, by))
    elif rivals:
        comparison_output.show(models, evaluations, by)
    elif as_json:
        print_json(evaluation_output.as_json(evaluation, by, may_choose) | about)
    else:
        _show(evaluation_output.as_lines(evaluation))
        if split == "test":
            _show([("Test set", data.test_source)])
        if may_choose:
            evaluation_output.show_thresholds(evaluation)
        if by:
            evaluation_output.show_slices(evaluation, by)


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
