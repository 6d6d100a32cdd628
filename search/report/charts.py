"""The report's charts, as Plotly figures."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from search.analysis.axes import AxisView
from search.analysis.eda import EdaEffects
from search.analysis.snapshots import Snapshot
from search.analysis.standings import Standing
from search.evaluation.curves import Confusion, Curve
from search.report.plotting import (
    BLUE,
    FAINT,
    INK,
    MUTED,
    ORANGE,
    TEAL,
    VIOLET,
    Dot,
    Figure,
    f1_range,
    figure,
    label,
    tick_labels,
    titled,
    trial_dots,
)
from search.space.distributions import Range, show

NAMED_CURVE_COLOURS = (BLUE, TEAL, VIOLET)
MAX_GREY_CURVES = 60
GOLDEN_RATIO = 0.618034
OPTION_PIXELS, SCALE_PIXELS = 52, 40
_LEGEND = {"showlegend": True, "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"}}


def axis_chart(view: AxisView, snapshots: Sequence[Snapshot]) -> Figure:
    """Dev F1 runs across, which leaves room for the labels. All of a search's axis charts have one scale."""
    ranges = [f1_range(list(snapshot.f1s.values())) for snapshot in snapshots]
    shown = min(low for low, _ in ranges), max(high for _, high in ranges)
    dots, medians = [], []
    lane = 0.8 / len(snapshots)
    for row, snapshot in enumerate(snapshots):
        early = "" if snapshot.is_final else snapshot.label
        for place, group in enumerate(view.groups):
            middle = place - 0.4 + lane * (row + 0.5)
            for number, trial in enumerate(each for each in group.trials if each.run.id in snapshot.f1s):
                # Multiples of the golden ratio spread any number of dots evenly, and alike on every run.
                spread = round(middle + 0.6 * lane * ((0.5 + number * GOLDEN_RATIO) % 1 - 0.5), 3)
                own = trial.drawn[view.axis.key] if isinstance(view.axis, Range) else spread
                dots.append(Dot(own, snapshot.f1s[trial.run.id], trial, early))
            if (median := snapshot.median(group.trials)) is not None:
                ends = [middle - lane / 2, middle + lane / 2]
                medians.append(_line([median] * 2, ends, MUTED if early else INK, hoverinfo="skip"))
    traces, count = trial_dots(dots, shown, "x"), len(view.groups)
    if isinstance(view.axis, Range):
        return figure(traces, {"range": shown}, _whole_range(view.axis), height=3 * OPTION_PIXELS)
    ticks = {
        "tickvals": list(range(count)),
        "ticktext": tick_labels([group.label for group in view.groups]),
        "range": [count - 0.5, -0.5],
        "showgrid": False,
    }
    return figure(traces + medians, {"range": shown}, ticks, height=count * OPTION_PIXELS + SCALE_PIXELS)


def alpha_chart(effects: Sequence[EdaEffects]) -> Figure:
    traces = [
        _line(
            list(found.alphas),
            [round(slope.mean, 4) for slope in found.alphas.values()],
            BLUE if found.snapshot.is_final else MUTED,
            "solid" if found.snapshot.is_final else "dot",
            mode="lines+markers",
            name=found.snapshot.label,
            error_y={
                "array": [round(slope.reach or 0, 4) for slope in found.alphas.values()],
                "thickness": 1,
            },
            customdata=[slope.trials for slope in found.alphas.values()],
            hovertemplate="alpha %{x}: %{y:+.3f}, %{customdata} trials<extra></extra>",
            cliponaxis=False,
        )
        for found in reversed(effects)
        if found.alphas
    ]
    effect = titled("effect on dev F1", zeroline=True, zerolinecolor=MUTED)
    return figure(traces, titled("alpha"), effect, **_LEGEND)


def compute_chart(trials: Sequence[Standing]) -> Figure:
    """Each complete trial at the worker time spent on all trials when it ended, under the best so far."""
    ordered = sorted(trials, key=lambda trial: trial.run.ended or float("inf"))
    total = sum(trial.run.seconds for trial in ordered)
    unit, seconds = ("hours", 3600) if total > 3 * 3600 else ("minutes", 60)
    spent = accumulate(trial.run.seconds / seconds for trial in ordered)
    dots = [Dot(round(x, 3), each.f1.mean, each) for x, each in zip(spent, ordered, strict=True) if each.f1]
    eligible = [dot for dot in dots if dot.trial.run.objective.within_bound]
    best = list(accumulate((dot.f1 for dot in eligible), max))
    steps = _line(
        [*(dot.place for dot in eligible), total / seconds], best + best[-1:], INK, hoverinfo="skip"
    )
    steps["line"]["shape"] = "hv"
    return _against_f1(dots, titled(f"worker {unit}", rangemode="tozero"), steps)


def speed_chart(models: Sequence[Standing]) -> Figure:
    dots = [
        Dot(round(model.run.outcome.record.posts_per_second), model.f1.mean, model)
        for model in models
        if model.run.outcome and model.f1
    ]
    return _against_f1(dots, titled("posts per second", rangemode="tozero"))


def false_alarm_chart(models: Sequence[Standing]) -> Figure:
    dots = [
        Dot(round(model.false_alarms.share, 4), model.f1.mean, model)
        for model in models
        if model.false_alarms and model.f1
    ]
    return _against_f1(dots, titled("false alarms", rangemode="tozero", tickformat=".1~%"))


def learning_chart(models: Sequence[Standing]) -> Figure:
    """The winner and the next best by name, before an even sample of the others."""
    ranked = [model for model in models if model.run.span_reports]
    colours = [ORANGE] * any(model.is_winner for model in ranked) + list(NAMED_CURVE_COLOURS)
    others = ranked[len(colours) :]
    grey = [
        _learning_curve(model, FAINT, 1) | {"showlegend": False}
        for model in others[:: len(others) // MAX_GREY_CURVES + 1]
    ]
    named = [
        _learning_curve(model, colour, 2) | {"legendrank": rank}
        for rank, (model, colour) in enumerate(zip(ranked, colours, strict=False))
    ]
    # Late fusion may share its tagger's curve with another trial, so its dashes come last.
    curves = sorted(grey + named[::-1], key=lambda curve: curve["line"]["dash"] != "solid")
    steps = titled("share of planned steps", tickformat=".0%", range=[0, 1.03])
    return figure(curves, steps, titled("dev F1"), **_LEGEND)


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


def _against_f1(dots: Sequence[Dot], across: dict[str, Any], *behind: dict[str, Any]) -> Figure:
    shown = f1_range([dot.f1 for dot in dots])
    return figure([*behind, *trial_dots(dots, shown)], across, titled("dev F1", range=shown))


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


def _line(
    x: list[float], y: Sequence[float], colour: str, dash: str = "solid", **more: Any
) -> dict[str, Any]:
    return {"mode": "lines", "x": x, "y": y, "line": {"color": colour, "width": 2, "dash": dash}, **more}


def _learning_curve(model: Standing, colour: str, width: int) -> dict[str, Any]:
    run = model.run
    points = [(report.progress, report.dev.f1) for report in run.span_reports if report.dev]
    sizes = [5] * len(points)
    is_fused = run.recipe.get("model.ensemble") == "late_fusion"
    if is_fused and model.f1:
        # Its reports are those of its tagger alone. The last step joins the sentence classifier.
        points, sizes = [*points, (points[-1][0], model.f1.mean)], [*sizes, 10]
    return {
        "mode": "lines+markers",
        "name": label(model.label),
        "x": [round(progress, 4) for progress, _ in points],
        "y": [round(f1, 4) for _, f1 in points],
        "line": {"color": colour, "width": width + is_fused, "dash": "dot" if is_fused else "solid"},
        "marker": {"size": sizes, "opacity": 1, "line": {"width": 0}},
        "hovertemplate": "%{fullData.name}: %{y:.3f}<extra></extra>",
    }
