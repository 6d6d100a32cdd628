"""What the report's Plotly figures share: their look, and trials as dots."""

import html
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np

from search.report.standings import Standing
from search.space.distributions import show

Figure = dict[str, Any]

INK, MUTED, GRID, BLUE, ORANGE = "#1c2430", "#8a94a3", "#e9ecf1", "#2f6bd8", "#d9620f"
LABEL_LENGTH = 40
CROWD = 60

# Later ones are drawn on top. The page's key to the dots shows the same.
_MARKERS: dict[str, dict[str, Any]] = {
    "unfinished": {"symbol": "circle-open", "color": MUTED},
    "too many false alarms": {"symbol": "x", "color": MUTED},
    "complete": {"symbol": "circle", "color": BLUE},
    "winner": {"symbol": "diamond", "color": ORANGE, "size": 11, "opacity": 1},
}


def label(text: str, length: int = LABEL_LENGTH) -> str:
    """Plotly reads tags and links in its labels. Paths and model names differ at the end, so that is kept."""
    return html.escape(text if len(text) <= length else f"…{text[1 - length :]}", quote=False)


def short_key(key: str) -> str:
    """Without its section, where the rest is clear alone."""
    return key.removeprefix("model.").removeprefix("train.")


def figure(traces: list[dict[str, Any]], x: dict[str, Any], y: dict[str, Any], **layout: Any) -> Figure:
    # Fixed ranges let a finger scroll the page across a chart.
    axis = {
        "gridcolor": GRID,
        "zeroline": False,
        "automargin": True,
        "fixedrange": True,
        "ticklabelstandoff": 4,
        "ticklabeloverflow": "allow",
    }
    return {
        "data": traces,
        "layout": {
            "xaxis": axis | x,
            "yaxis": axis | y,
            "margin": {"l": 44, "r": 12, "t": 8, "b": 28},
            "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
            "hovermode": "closest",
            "hoverlabel": {"bgcolor": "white", "bordercolor": MUTED, "font": {"color": INK}, "align": "left"},
            "showlegend": False,
            **layout,
        },
    }


def titled(text: str, **axis: Any) -> dict[str, Any]:
    return {"title": {"text": text, "standoff": 8}, **axis}


def f1_range(trials: Sequence[Standing]) -> tuple[float, float]:
    """Leaves out the far low outliers: one diverged trial would flatten all the others."""
    f1s = [trial.run.dev.f1 for trial in trials if trial.run.dev]
    quartile = float(np.quantile(f1s, 0.25))
    low = min(f1 for f1 in f1s if f1 >= quartile - max(2 * (max(f1s) - quartile), 0.05))
    room = max(0.1 * (max(f1s) - low), 0.005)
    return low - room, max(f1s) + room


def trial_dots(points: Sequence[tuple[float, Standing]], shown: tuple[float, float]) -> list[dict[str, Any]]:
    """Dev F1 over the given x. A trial under the `shown` range is a triangle on its edge."""
    traces = []
    size = {"size": 5, "opacity": 0.55} if len(points) > CROWD else {"size": 8, "opacity": 0.8}
    for kind, marker in _MARKERS.items():
        if own := [(x, trial, trial.run.dev_f1 or 0) for x, trial in points if _kind(trial) == kind]:
            symbols = [marker["symbol"] if f1 >= shown[0] else "triangle-down" for _, _, f1 in own]
            traces.append(
                {
                    "mode": "markers",
                    "x": [x for x, _, _ in own],
                    "y": [round(max(f1, shown[0]), 4) for _, _, f1 in own],
                    "text": [_hover(trial) for _, trial, _ in own],
                    "hoverinfo": "text",
                    "marker": size | marker | {"symbol": symbols},
                    "cliponaxis": False,
                }
            )
    return traces


def _kind(trial: Standing) -> str:
    if trial.is_winner:
        return "winner"
    if trial.state in _MARKERS:
        return trial.state
    return "complete" if trial.f1 else "unfinished"


def _hover(trial: Standing) -> str:
    recipe = " ".join(f"{short_key(key)}={show(value)}" for key, value in trial.drawn.items())
    lines = [f"{trial.run.id}: {trial.run.dev_f1:.4f}, {trial.state}", *textwrap.wrap(recipe, LABEL_LENGTH)]
    return "<br>".join(html.escape(line, quote=False) for line in lines)
