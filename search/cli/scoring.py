"""`bertoxic evaluate` and `bertoxic score`."""

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from bertoxic.core import metrics
from bertoxic.core.errors import BertoxicError
from bertoxic.core.spans import Post
from bertoxic.data.labelled import read_labelled
from bertoxic.data.layout import Layout
from bertoxic.data.predictions import read_predictions
from bertoxic.data.sources import load_posts, read_harmless, read_source
from search.cli.file_options import ABOUT_SPANS, file_options
from search.cli.output import JsonFlag, notice, print_json, say
from search.cli.predicting import DEFAULT_MODEL, ModelOption, predict_with_progress

if TYPE_CHECKING:
    from bertoxic import Detector
    from bertoxic.core.data_settings import DataSettings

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
        _show(scores)


@commands.command()
@file_options(without=("id_column",))
def evaluate(
    model: ModelOption = DEFAULT_MODEL,
    split: Annotated[
        Literal["dev", "test"] | None,
        typer.Option(help="The model's dev set, or its test set (data.test), whose use is recorded."),
    ] = None,
    file: Annotated[str | None, typer.Option("--input", metavar="FILE", help="Your labelled posts.")] = None,
    harmless: Annotated[
        str | None, typer.Option(metavar="FILE", help="Harmless posts to count false alarms on.")
    ] = None,
    as_json: JsonFlag = False,
    *,
    layout: Layout,
) -> None:
    """Score a model on labelled posts, and count its false alarms on harmless ones."""
    if (split is None) == (file is None):
        raise BertoxicError("Name the posts to score on: one of --split dev, --split test and --input FILE.")
    # The user's files come first, as a fault in them should not wait for the model to load.
    gold = read_labelled(file, layout).announced().with_spans().posts if file else []
    harmless_texts = read_harmless(harmless, replace(layout, format=None)) if harmless else []

    from search.common.statistics import interval
    from search.registry import load_detector, record_test_use

    detector = load_detector(model)
    harmless_texts = harmless_texts or _harmless_to_report_on(detector)
    # A choice that the model's own files leave open can be stated here too.
    stated = {key: value for key in (*ABOUT_SPANS, "skip_faulty_rows") if (value := getattr(layout, key))}
    data = detector.recipe.data.model_copy(update=stated)
    gold = gold or (_own_test_set(detector, data) if split == "test" else _own_dev_set(detector, data))
    predicted = predict_with_progress(detector, [post.text for post in gold])
    scores = metrics.score(predicted, gold)
    if split == "test":
        record_test_use(model, scores, data.test_source)
    low, high = interval(metrics.f1_per_post(predicted, gold))
    low, high = max(low, 0.0), min(high, 1.0)
    false_alarms = metrics.false_alarm_rate(predict_with_progress(detector, harmless_texts))
    seen = sum(detector.trained_on(post.text) for post in gold)
    if seen:
        notice(f"The model trained on {seen:,} of these {len(gold):,} posts, which flatters its score.")
    if as_json:
        extras = {"false_alarms": false_alarms, "harmless_posts": len(harmless_texts), "trained_on": seen}
        named = {"test_set": data.test_source} if split == "test" else {}
        print_json({**asdict(scores), "f1_interval": [low, high], **extras, **named})
    else:
        _show(scores, f"  (95% interval {low:.3f} to {high:.3f})")
        say(f"{'False alarms':<14}{false_alarms:.1%} of {len(harmless_texts):,} harmless posts")
        if split == "test":
            say(f"{'Test set':<14}{data.test_source}")


def note_foreign_test_set(data: "DataSettings") -> None:
    if not data.test and not data.train.startswith("semeval:"):
        notice(
            f"The test set is SemEval's, which is English, although training was on {data.train}. "
            "Name your own with data.test before a search, or score a file with `bertoxic evaluate --input`."
        )


def _own_test_set(detector: "Detector", data: "DataSettings") -> list[Post]:
    if not data.test and not detector.record.english:
        raise BertoxicError(
            "The model has no test set: its recipe names none in data.test, and SemEval's is English, which "
            "its training posts are not. Score it on a file of your own with --input FILE."
        )
    note_foreign_test_set(data)
    try:
        return load_posts(data.test_source, data)
    except BertoxicError as error:
        raise type(error)(f"The model's test set is not at hand; --input names another. {error}") from None


def _own_dev_set(detector: "Detector", data: "DataSettings") -> list[Post]:
    from bertoxic.data.splits import posts_version
    from bertoxic.detector import splits_of

    try:
        dev = splits_of(detector, data).dev
    except BertoxicError as error:
        raise BertoxicError(f"The model's dev set is not at hand; --input names another. {error}") from None
    if posts_version(dev) != detector.record.data_versions.get("dev"):
        notice(
            "The dev set has changed since the model was trained, so its score may differ from the record."
        )
    return dev


def _harmless_to_report_on(detector: "Detector") -> list[str]:
    from bertoxic.detector import harmless_report_of

    if not detector.record.english and not detector.recipe.data.harmless:
        notice("False alarms are counted on the bundled English comments. Name your own with --harmless.")
    try:
        return harmless_report_of(detector)
    except BertoxicError as error:
        raise BertoxicError(
            f"The model's harmless posts are not at hand; --harmless names others. {error}"
        ) from None


def _show(scores: metrics.Scores, after_f1: str = "") -> None:
    say(f"{'F1':<14}{scores.f1:.5f}{after_f1}")
    say(f"{'Precision':<14}{scores.precision:.5f}")
    say(f"{'Recall':<14}{scores.recall:.5f}")
    say(f"{'Posts':<14}{scores.posts:,}")
