"""An Evaluation as JSON, and as text."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from bertoxic.metrics.estimates import Estimate
from bertoxic.metrics.post_scores import Precision
from bertoxic.metrics.rates import Rate, in_percent
from search.cli.output.console import one_line, say, say_table, share_cell
from search.evaluation.model_figures import Evaluation, PostFigures, SpanFigures

SLICES_SHOWN = 30
LONGEST_VALUE = 30


def as_json(evaluation: Evaluation, by: str | None, with_thresholds: bool = False) -> dict[str, Any]:
    figures = evaluation.of_posts()
    found = _figures_json(evaluation) | {
        "threshold": evaluation.threshold,
        "prevalence": evaluation.prevalence,
    }
    found["input"] = {
        **_share_json("post_precision", figures.own_precision),
        **_alarms_json(figures.own_alarms),
    }
    if with_thresholds:
        rows = evaluation.over_thresholds().items()
        found["thresholds"] = [{"threshold": each, **_posts_json(row)} for each, row in rows]
    if by:
        found["slices"] = [
            {"value": value, **_figures_json(part)} for value, part in evaluation.slices().items()
        ]
    return found


def _figures_json(evaluation: Evaluation) -> dict[str, Any]:
    found: dict[str, Any] = dict.fromkeys(("f1", "precision", "recall", "posts", "f1_interval", "empty_f1"))
    found["posts"] = evaluation.posts
    if spans := evaluation.of_spans():
        interval = [spans.f1.low, spans.f1.high]
        found |= asdict(spans.scores) | {"f1_interval": interval, "empty_f1": spans.empty_f1}
    return found | _posts_json(evaluation.of_posts())


def _posts_json(figures: PostFigures) -> dict[str, Any]:
    return {
        **_share_json("post_precision", figures.precision),
        **_share_json("post_recall", figures.recall),
        "toxic_posts": figures.recall.posts if figures.recall else 0,
        **_alarms_json(figures.alarms),
    }


def _alarms_json(rate: Rate | None) -> dict[str, Any]:
    named = {"harmless_posts": rate.posts if rate else 0, "harmless_name": rate.name if rate else None}
    return _share_json("false_alarms", rate) | named


def _share_json(key: str, figure: Rate | Precision | None) -> dict[str, Any]:
    return {key: figure.share if figure else None, f"{key}_interval": figure.interval if figure else None}


def as_lines(evaluation: Evaluation) -> Iterator[tuple[str, str]]:
    if spans := evaluation.of_spans():
        yield from _span_lines(spans)
    figures = evaluation.of_posts()
    if figures.recall:
        yield "Post recall", str(figures.recall)
        yield from (
            ("Post precision", line) for line in _precision_lines(figures, figures.recall, evaluation)
        )
    rates = [figures.alarms, figures.own_alarms]
    yield from (("False alarms", str(rate)) for rate in dict.fromkeys(rates) if rate)
    yield "Threshold", f"{evaluation.threshold:g}"


def _span_lines(spans: SpanFigures) -> Iterator[tuple[str, str]]:
    scores, ends = spans.scores, _ends_of_f1(spans.f1)
    yield "F1", f"{scores.f1:.5f}  ({f'95% interval {ends}' if ends else 'too few posts for an interval'})"
    yield "Precision", f"{scores.precision:.5f}"
    yield "Recall", f"{scores.recall:.5f}"
    yield "Posts", f"{scores.posts:,}"
    yield "Marking nothing", f"F1 {spans.empty_f1:.5f}"


def _ends_of_f1(f1: Estimate) -> str | None:
    low, high = f"{f1.low:.3f}", f"{f1.high:.3f}"
    return f"{low} to {high}" if f1.has_interval and low != high else None


def _precision_lines(figures: PostFigures, recall: Rate, evaluation: Evaluation) -> Iterator[str]:
    def line(precision: Precision | None, where: str) -> str:
        if not precision:
            return f"unknown {where}: no post is marked"
        return f"{precision.share:.1%} {where} (95% interval {in_percent(precision.interval)})"

    if figures.own_alarms:
        toxic = recall.posts / (recall.posts + figures.own_alarms.posts)
        yield line(figures.own_precision, f"on these posts, of which {toxic:.1%} are toxic")
    elif evaluation.prevalence is None:
        yield "unknown, as all these posts are toxic. State a share of toxic posts with --prevalence."
    if evaluation.prevalence is not None and figures.alarms:
        rest = f"the rest like the {figures.alarms.posts:,} {figures.alarms.name}"
        yield line(figures.precision, f"if {_percent(evaluation.prevalence)} of posts are toxic, and {rest}")


def show_thresholds(evaluation: Evaluation) -> None:
    table, used, prevalence = evaluation.over_thresholds(), evaluation.threshold, evaluation.prevalence
    alarms = table[used].alarms
    named = f" False alarms are on the {alarms.posts:,} {alarms.name}." if alarms else ""
    say(f"\nAt other thresholds, with 95% intervals.{named}")
    rows = [
        {
            "threshold": f"{each:g} (in use)" if each == used else f"{each:g}",
            **_post_cells(figures, prevalence),
        }
        for each, figures in table.items()
    ]
    say_table(rows)


def show_slices(evaluation: Evaluation, by: str) -> None:
    slices = evaluation.slices()
    shown = {value: (part, part.of_posts()) for value, part in list(slices.items())[:SLICES_SHOWN]}
    names = dict.fromkeys(figures.alarms.name for _, figures in shown.values() if figures.alarms)
    named = f" False alarms are on each slice's {', or else its '.join(names)}." if names else ""
    say(f"\nBy {by}, with 95% intervals.{named}")
    rows = [
        {
            "slice": one_line(value, LONGEST_VALUE),
            "toxic": f"{figures.recall.posts:,}" if figures.recall else "",
            "harmless": f"{figures.alarms.posts:,}" if figures.alarms else "",
            **_span_cells(part.of_spans()),
            **_post_cells(figures, evaluation.prevalence),
        }
        for value, (part, figures) in shown.items()
    ]
    say_table(rows)
    if len(slices) > len(shown):
        say(f"These are the largest {len(shown)} of {len(slices):,} slices. --json gives them all.")


def _span_cells(spans: SpanFigures | None) -> dict[str, str]:
    if not spans:
        return {"F1": "", "marking nothing": ""}
    ends = _ends_of_f1(spans.f1) or "too few posts"
    return {"F1": f"{spans.scores.f1:.3f} ({ends})", "marking nothing": f"{spans.empty_f1:.3f}"}


def _post_cells(figures: PostFigures, prevalence: float | None) -> dict[str, str]:
    precision = "post precision" if prevalence is None else f"precision at {_percent(prevalence)} toxic"
    cells = {"post recall": figures.recall, precision: figures.precision, "false alarms": figures.alarms}
    return {name: share_cell(each) for name, each in cells.items()}


def _percent(share: float) -> str:
    return f"{100 * share:g}%"
