"""The report's charts, as Plotly figures."""

import html
import math
import textwrap
from collections.abc import Sequence
from itertools import accumulate, cycle
from typing import Any

import numpy as np

from bertoxic.metrics.record import standing_report
from search.analysis.standings import Standing
from search.evaluation.curves import Confusion, Curve
from search.store.search import Search

Figure = dict[str, Any]
Colours = dict[str, str]
Dots = Sequence[tuple[float, Standing]]

# The page's style sheet has these in a light and a dark theme, and its script looks them up.
INK, MUTED, FAINT, GRID, PAPER, ORANGE = "--ink", "--muted", "--faint", "--line", "--paper", "--orange"
FAMILY_COLOURS = ("--blue", "--teal", "--violet", "--pink", "--olive")
WINNER: Figure = {"symbol": "diamond", "color": ORANGE, "size": 12}
CROWD = 60


def family_colours(search: Search) -> dict[str, str]:
    families = dict.fromkeys(run.family for run in search.runs_for("trial"))
    return dict(zip(families, cycle(FAMILY_COLOURS), strict=False))


def time_chart(trials: Sequence[Standing], colours: Colours) -> Figure:
    """Each complete trial at the worker time spent on all trials when it ended, under its family's best."""
    ordered = sorted(trials, key=lambda trial: trial.run.ended or math.inf)
    total = sum(trial.run.seconds for trial in ordered)
    unit, seconds = ("hours", 3600) if total > 3 * 3600 else ("minutes", 60)
    spent = accumulate(trial.run.seconds / seconds for trial in ordered)
    dots = [(round(x, 3), trial) for x, trial in zip(spent, ordered, strict=True) if trial.run.outcome]
    lines = []
    for family, colour in colours.items():
        own = [(x, trial) for x, trial in dots if trial.family == family and not trial.run.broken_bound]
        best = list(accumulate((_dev_f1(trial) for _, trial in own), max))
        steps = _line([*(x for x, _ in own), total / seconds], best + best[-1:], colour, hoverinfo="skip")
        steps["line"]["shape"] = "hv"
        lines.append(steps)
    return _against_f1(dots, colours, f"worker {unit}", *lines)


def speed_chart(models: Sequence[Standing], colours: Colours) -> Figure:
    dots = [(round(each.run.outcome.record.posts_per_second), each) for each in models if each.run.outcome]
    # Families differ in speed by orders of magnitude.
    scale = {"type": "log", "dtick": "D2", "minorloglabels": "complete"} if len(colours) > 1 else {}
    return _against_f1(dots, colours, "posts per second on its worker", **scale)


def learning_chart(models: Sequence[Standing], colours: Colours) -> Figure:
    """The winner and each family's best, with a mark on the kept weights, before a sample of the others."""
    ranked = [model for model in models if model.run.span_reports and not model.run.voters]
    best = {ORANGE if model.is_winner else colours[model.family]: model for model in reversed(ranked)}
    traces = [_learning_curve(model, FAINT) for model in ranked[:: len(ranked) // CROWD + 1]]
    for colour, model in best.items():
        name = _plain(f"{model.label} ({'winner' if model.is_winner else model.family})")
        traces.append(_learning_curve(model, colour) | {"showlegend": True, "name": name})
        if model.run.outcome:
            kept, marker = standing_report(model.run.span_reports).progress, WINNER | {"color": colour}
            traces.append(_markers([kept], [_dev_f1(model)], marker, text=[_hover(model)]))
    across = _axis("share of planned steps", tickformat=".0%", range=[0, 1.03])
    return _figure(traces, across, _axis("dev F1"))


def precision_recall_chart(curve: Curve, confusion: Confusion) -> Figure:
    scores = "token precision %{y:.3f}, token recall %{x:.3f}<extra></extra>"
    hover = f"threshold %{{customdata}}<br>{scores}"
    line = _line(curve.recall, curve.precision, ORANGE, customdata=curve.thresholds, hovertemplate=hover)
    decoder = _markers([confusion.recall], [confusion.precision], WINNER, hovertemplate=scores)
    axes = (_axis(f"token {name}", range=[0, 1.03]) for name in ("recall", "precision"))
    return _figure([line, decoder], *axes)


def f1_range(f1s: Sequence[float]) -> tuple[float, float]:
    """Leaves out the far low outliers: one diverged trial would flatten all the others."""
    quartile, best = float(np.quantile(f1s, 0.25)), max(f1s)
    low = min(f1 for f1 in f1s if f1 >= quartile - max(2 * (best - quartile), 0.05))
    room = max(0.1 * (best - low), 0.005)
    return low - room, best + room


def _against_f1(dots: Dots, colours: Colours, across: str, *behind: Figure, **axis: Any) -> Figure:
    """A dot under the scale is a triangle just inside its edge. No family's best is under it."""
    groups: dict[str, list[tuple[float, Standing]]] = {name: [] for name in (*colours, "winner")}
    for x, model in dots:
        groups["winner" if model.is_winner else model.family].append((x, model))
    groups = {name: own for name, own in groups.items() if own}
    ranges = [f1_range([_dev_f1(model) for _, model in own]) for own in groups.values()]
    low, high = min(low for low, _ in ranges), max(high for _, high in ranges)
    traces = list(behind)
    size = {"size": 5, "opacity": 0.55} if len(dots) > CROWD else {"size": 8, "opacity": 0.8}
    for name, own in groups.items():
        xs, models = zip(*own, strict=True)
        symbols = [
            "triangle-down" if _dev_f1(model) < low else "x" if model.run.broken_bound else "circle"
            for model in models
        ]
        heights = [max(_dev_f1(model), round(low + 0.03 * (high - low), 4)) for model in models]
        marker = WINNER if name == "winner" else size | {"symbol": symbols, "color": colours[name]}
        traces.append(_markers(xs, heights, marker, name=name, showlegend=True, text=[*map(_hover, models)]))
    return _figure(traces, _axis(across, rangemode="tozero", **axis), _axis("dev F1", range=[low, high]))


def _dev_f1(model: Standing) -> float:
    return round(model.search.dev_f1(model.run) or 0, 4)


def _learning_curve(model: Standing, colour: str) -> Figure:
    x = [round(each.progress, 4) for each in model.run.span_reports]
    y = [round(each.dev.f1, 4) for each in model.run.span_reports if each.dev]
    named = {"name": _plain(model.label), "hovertemplate": "%{fullData.name}: %{y:.3f}<extra></extra>"}
    return _line(x, y, colour, mode="lines+markers", marker={"size": 5}, **named)


def _line(x: Sequence[float], y: Sequence[float], colour: str, **more: Any) -> Figure:
    line = {"color": colour, "width": 1 if colour == FAINT else 2}
    return {"mode": "lines", "x": x, "y": y, "line": line, "showlegend": False, **more}


def _markers(x: Sequence[float | None], y: Sequence[float | None], marker: Figure, **more: Any) -> Figure:
    plain = {"hoverinfo": "text", "showlegend": False, "cliponaxis": False}
    return {"mode": "markers", "x": x, "y": y, "marker": marker, **plain, **more}


def _hover(model: Standing) -> str:
    return _plain(f"{model.label}: {model.search.dev_f1(model.run):.3f}, {model.state}")


def _plain(text: str) -> str:
    """Plotly reads tags and links in its labels."""
    return "<br>".join(html.escape(line, quote=False) for line in textwrap.wrap(text, 40))


def _axis(title: str, **more: Any) -> Figure:
    look = {"gridcolor": GRID, "zeroline": False, "automargin": True, "ticklabelstandoff": 4}
    return {"title": {"text": title, "standoff": 8}, "fixedrange": True, **look, **more}


def _figure(traces: list[Figure], x: Figure, y: Figure) -> Figure:
    layout = {
        "xaxis": x,
        "yaxis": y,
        # With any other mode Plotly takes every touch, and a finger cannot scroll the page.
        "dragmode": False,
        "margin": {"l": 44, "r": 16, "t": 8, "b": 28},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
        "paper_bgcolor": PAPER,
        "plot_bgcolor": PAPER,
        "hoverlabel": {"bgcolor": PAPER, "bordercolor": MUTED, "font": {"color": INK}, "align": "left"},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
    }
    return {"data": traces, "layout": layout}
