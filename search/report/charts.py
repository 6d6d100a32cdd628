"""The report's charts, as Plotly figures."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from search.report.axes import AxisView
from search.report.curves import Confusion, Curve
from search.report.plotting import BLUE, INK, ORANGE, Figure, f1_range, figure, label, titled, trial_dots
from search.report.standings import Standing
from search.space.distributions import Range, show

NAMED_CURVE_COLOURS = (BLUE, "#12917e", "#8a55c9")
MAX_GREY_CURVES = 60
TICK_CHARACTERS = 33
MAX_LEVEL_TICKS = 5
GOLDEN_RATIO = 0.618034


def axis_chart(view: AxisView, trials: Sequence[Standing]) -> Figure:
    """All of a search's axis charts have one scale, that of `trials`."""
    shown = f1_range(trials)
    if isinstance(view.axis, Range):
        points = [(trial.drawn[view.axis.key], trial) for group in view.groups for trial in group.trials]
        return figure(trial_dots(points, shown), _whole_range(view.axis), {"range": shown})
    # Multiples of the golden ratio spread any number of dots evenly, and alike on every run.
    points = [
        (round(place + 0.5 * ((0.5 + number * GOLDEN_RATIO) % 1 - 0.5), 3), trial)
        for place, group in enumerate(view.groups)
        for number, trial in enumerate(group.trials)
    ]
    medians = [
        _line([place - 0.34, place + 0.34], [group.median_f1] * 2, INK, hoverinfo="skip")
        for place, group in enumerate(view.groups)
        if group.median_f1 is not None
    ]
    count = len(view.groups)
    ticks = {
        "tickvals": list(range(count)),
        "ticktext": [label(group.label, max(6, TICK_CHARACTERS // count)) for group in view.groups],
        "tickangle": 0 if count <= MAX_LEVEL_TICKS else -90,
        "range": [-0.5, count - 0.5],
        "showgrid": False,
    }
    return figure([*trial_dots(points, shown), *medians], ticks, {"range": shown})


def compute_chart(trials: Sequence[Standing]) -> Figure:
    """Each trial at the worker time spent on trials when it ended, under the best one so far."""
    ordered = sorted(trials, key=lambda trial: trial.run.ended or float("inf"))
    total = sum(trial.run.seconds for trial in ordered)
    unit, seconds = ("hours", 3600) if total > 3 * 3600 else ("minutes", 60)
    spent = accumulate(trial.run.seconds / seconds for trial in ordered)
    points = [(round(x, 3), trial) for x, trial in zip(spent, ordered, strict=True) if trial.run.dev]
    eligible = [(x, trial.f1.mean) for x, trial in points if trial.f1 and trial.run.objective.within_bound]
    best = list(accumulate((f1 for _, f1 in eligible), max))
    steps = _line([*(x for x, _ in eligible), total / seconds], best + best[-1:], INK, hoverinfo="skip")
    steps["line"]["shape"] = "hv"
    shown = f1_range(trials)
    return figure(
        [steps, *trial_dots(points, shown)],
        titled(f"worker {unit}", rangemode="tozero"),
        titled("dev F1", range=shown),
    )


def learning_chart(trials: Sequence[Standing]) -> Figure:
    """The winner and the next best by name, before an even sample of the others."""
    ranked = sorted((trial for trial in trials if trial.run.span_reports), key=lambda t: not t.is_winner)
    colours = [ORANGE] * any(trial.is_winner for trial in ranked) + list(NAMED_CURVE_COLOURS)
    others = ranked[len(colours) :]
    grey = [
        _learning_curve(trial, "#c5cbd6", 1) | {"showlegend": False}
        for trial in others[:: len(others) // MAX_GREY_CURVES + 1]
    ]
    named = [_learning_curve(trial, colour, 2) for trial, colour in zip(ranked, colours, strict=False)]
    return figure(
        grey + named[::-1],
        titled("share of planned steps", tickformat=".0%", range=[0, 1.03]),
        titled("dev F1"),
        showlegend=True,
        legend={"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "reversed"},
    )


def speed_chart(trials: Sequence[Standing]) -> Figure:
    points = [(round(t.run.outcome.record.posts_per_second, 1), t) for t in trials if t.run.outcome]
    shown = f1_range([trial for _, trial in points])
    return figure(
        trial_dots(points, shown),
        titled("posts per second", rangemode="tozero"),
        titled("dev F1", range=shown),
    )


def precision_recall_chart(curve: Curve, confusion: Confusion) -> Figure:
    scores = "precision %{y:.3f}, recall %{x:.3f}<extra></extra>"
    hover = f"threshold %{{customdata}}<br>{scores}"
    line = _line(curve.recall, curve.precision, BLUE, customdata=curve.thresholds, hovertemplate=hover)
    decoder = {
        "mode": "markers",
        "x": [confusion.recall],
        "y": [confusion.precision],
        "marker": {"symbol": "diamond", "color": ORANGE, "size": 12},
        "hovertemplate": f"the decoder<br>{scores}",
        "cliponaxis": False,
    }
    return figure([line, decoder], titled("recall", range=[0, 1.02]), titled("precision", range=[0, 1.03]))


def _whole_range(axis: Range) -> dict[str, Any]:
    """From end to end, so that it shows where no trial went."""
    (low, high), is_log = axis.extremes(), axis.distribution.log
    start, end = (math.log10(low), math.log10(high)) if is_log else (low, high)
    room, ticks = 0.08 * (end - start), [low, axis.middle(), high]
    return {
        "type": "log" if is_log else "linear",
        "range": [start - room, end + room],
        "tickvals": ticks,
        "ticktext": [show(tick) for tick in ticks],
    }


def _line(x: list[float], y: Sequence[float | None], colour: str, **more: Any) -> dict[str, Any]:
    return {"mode": "lines", "x": x, "y": y, "line": {"color": colour, "width": 2}, **more}


def _learning_curve(trial: Standing, colour: str, width: int) -> dict[str, Any]:
    reports = trial.run.span_reports
    return {
        "mode": "lines+markers",
        "name": label(trial.run.id),
        "x": [round(report.progress, 4) for report in reports],
        "y": [round(report.dev.f1, 4) for report in reports if report.dev],
        "line": {"color": colour, "width": width},
        "marker": {"size": 5},
        "hovertemplate": "%{fullData.name}: %{y:.4f}<extra></extra>",
    }
