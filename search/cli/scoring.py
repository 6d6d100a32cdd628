"""`bertoxic evaluate` and `bertoxic score`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from bertoxic.core import metrics
from bertoxic.core.errors import BertoxicError
from bertoxic.core.spans import Post
from bertoxic.data.layout import Layout
from bertoxic.data.predictions import read_predictions
from bertoxic.data.readers import read_comments, read_posts
from bertoxic.data.sources import read_harmless, read_source
from search.cli.file_options import Encoding, IdColumn, InputFormat, SpansColumn, TextColumn
from search.cli.output import JsonFlag, notice, print_json, say
from search.cli.predicting import DEFAULT_MODEL, ModelOption, predict_with_progress

if TYPE_CHECKING:
    from bertoxic import Detector


def score(
    predictions: Annotated[str, typer.Argument(help="A SemEval submission, or predict's JSON Lines.")],
    gold: Annotated[str, typer.Argument(help="The labelled file, or a source such as semeval:dev.")],
    text_column: TextColumn = None,
    spans_column: SpansColumn = None,
    id_column: IdColumn = None,
    encoding: Encoding = None,
    input_format: InputFormat = None,
    as_json: JsonFlag = False,
) -> None:
    """Score a file of predictions with the official metric."""
    layout = Layout(text_column, spans_column, id_column, encoding, input_format)
    posts = read_source(gold, layout)

    def gold_ids() -> list[str]:
        is_built_in = gold.startswith(("semeval:", "sample:"))
        return [] if is_built_in else [str(comment.id).strip() for comment in read_comments(gold, layout)]

    predicted = read_predictions(predictions, posts, gold_ids)
    scores = metrics.score_offsets(predicted, [post.offsets() for post in posts])
    if as_json:
        print_json(asdict(scores))
    else:
        _show(scores)


def evaluate(
    model: ModelOption = DEFAULT_MODEL,
    split: Annotated[
        Literal["dev", "test"] | None,
        typer.Option(help="The model's own dev set, or SemEval's test set, whose use is recorded."),
    ] = None,
    file: Annotated[str | None, typer.Option("--input", metavar="FILE", help="Your labelled posts.")] = None,
    harmless: Annotated[
        str | None, typer.Option(metavar="FILE", help="Harmless posts to count false alarms on.")
    ] = None,
    text_column: TextColumn = None,
    spans_column: SpansColumn = None,
    encoding: Encoding = None,
    input_format: InputFormat = None,
    as_json: JsonFlag = False,
) -> None:
    """Score a model on labelled posts, and count its false alarms on harmless ones."""
    if (split is None) == (file is None):
        raise BertoxicError("Name the posts to score on: one of --split dev, --split test and --input FILE.")
    layout = Layout(text_column, spans_column, encoding=encoding)
    # The user's files come first, as a fault in them should not wait for the model to load.
    gold = read_posts(file, Layout(text_column, spans_column, None, encoding, input_format)) if file else []
    harmless_texts = read_harmless(harmless, layout) if harmless else []

    from search.common.statistics import interval
    from search.registry import load_detector, record_test_use

    detector = load_detector(model)
    harmless_texts = harmless_texts or _harmless_to_report_on(detector)
    gold = gold or (read_source("semeval:test", layout) if split == "test" else _own_dev_set(detector))
    predicted = predict_with_progress(detector, [post.text for post in gold])
    scores = metrics.score(predicted, gold)
    if split == "test":
        record_test_use(model, scores)
    low, high = interval(metrics.f1_per_post(predicted, gold))
    low, high = max(low, 0.0), min(high, 1.0)
    false_alarms = metrics.false_alarm_rate(predict_with_progress(detector, harmless_texts))
    seen = sum(detector.trained_on(post.text) for post in gold)
    if seen:
        notice(f"The model trained on {seen:,} of these {len(gold):,} posts, which flatters its score.")
    if as_json:
        extras = {"false_alarms": false_alarms, "harmless_posts": len(harmless_texts), "trained_on": seen}
        print_json({**asdict(scores), "f1_interval": [low, high], **extras})
    else:
        _show(scores, f"  (95% interval {low:.3f} to {high:.3f})")
        say(f"{'False alarms':<14}{false_alarms:.1%} of {len(harmless_texts):,} harmless posts")


def _own_dev_set(detector: "Detector") -> list[Post]:
    from bertoxic.data.splits import load_splits, posts_version

    try:
        dev = load_splits(detector.recipe.data).dev
    except BertoxicError as error:
        raise BertoxicError(f"The model's dev set is not at hand; --input names another. {error}") from None
    if posts_version(dev) != detector.record.data_versions.get("dev"):
        notice(
            "The dev set has changed since the model was trained, so its score may differ from the record."
        )
    return dev


def _harmless_to_report_on(detector: "Detector") -> list[str]:
    from bertoxic.data.splits import harmless_halves

    try:
        return harmless_halves(detector.recipe.data)[1]
    except BertoxicError as error:
        raise BertoxicError(
            f"The model's harmless posts are not at hand; --harmless names others. {error}"
        ) from None


def _show(scores: metrics.Scores, after_f1: str = "") -> None:
    say(f"{'F1':<14}{scores.f1:.5f}{after_f1}")
    say(f"{'Precision':<14}{scores.precision:.5f}")
    say(f"{'Recall':<14}{scores.recall:.5f}")
    say(f"{'Posts':<14}{scores.posts:,}")
