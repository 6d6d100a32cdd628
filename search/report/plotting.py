"""What the report's Plotly figures share: their look, and trials as dots."""

import html
import math
import re
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from search.analysis.standings import Standing
from search.space.distributions import show

Figure = dict[str, Any]

# The page's style sheet has these in a light and a dark theme, and its script looks them up.
INK, MUTED, FAINT, GRID, PAPER = "--ink", "--muted", "--faint", "--line", "--paper"
BLUE, ORANGE, TEAL, VIOLET = "--blue", "--orange", "--teal", "--violet"
LABEL_LENGTH = 40
TICK_WIDTH, TICK_LINES = 16, 3
CROWD = 60

# Later ones are drawn on top. The page's key to the dots shows the same.
_MARKERS: dict[str, dict[str, Any]] = {
    "early": {"symbol": "circle-open", "color": MUTED},
    "over a bound": {"symbol": "x", "color": MUTED},
    "complete": {"symbol": "circle", "color": BLUE},
    "winner": {"symbol": "diamond", "color": ORANGE, "size": 12, "opacity": 1},
}


class Dot(NamedTuple):
    place: float
    f1: float
    trial: Standing
    early: str = ""
    """When the score was taken, if not at the end."""


def label(text: str, length: int = LABEL_LENGTH) -> str:
    """Plotly reads tags and links in its labels. Paths and model names differ at the end, so that is kept."""
    return html.escape(_cut(text, length), quote=False)


def tick_labels(texts: Sequence[str]) -> list[str]:
    """Wrapped and not cut, as encoders' names end alike. A folder or owner is left out if it can be."""
    short = [re.sub(r"^[\w./-]*/(?=.)", "", text) for text in texts]
    texts = short if len(set(short)) == len(short) else texts
    lines = (textwrap.wrap(_cut(text, TICK_WIDTH * TICK_LINES), TICK_WIDTH) for text in texts)
    return ["<br>".join(html.escape(line, quote=False) for line in own) for own in lines]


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
            "margin": {"l": 44, "r": 16, "t": 8, "b": 28},
            "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
            "paper_bgcolor": PAPER,
            "plot_bgcolor": PAPER,
            "hovermode": "closest",
            "hoverlabel": {"bgcolor": PAPER, "bordercolor": MUTED, "font": {"color": INK}, "align": "left"},
            "showlegend": False,
            **layout,
        },
    }


def titled(text: str, **axis: Any) -> dict[str, Any]:
    return {"title": {"text": text, "standoff": 8}, **axis}


def f1_range(f1s: Sequence[float]) -> tuple[float, float]:
    """Leaves out the far low outliers: one diverged trial would flatten all the others."""
    quartile = float(np.quantile(f1s, 0.25))
    low = min(f1 for f1 in f1s if f1 >= quartile - max(2 * (max(f1s) - quartile), 0.05))
    room = max(0.1 * (max(f1s) - low), 0.005)
    # Coarser than the dots' own rounding, which therefore never moves one off the scale.
    return math.floor(1000 * (low - room)) / 1000, math.ceil(1000 * (max(f1s) + room)) / 1000


def trial_dots(dots: Sequence[Dot], shown: tuple[float, float], f1_axis: str = "y") -> list[dict[str, Any]]:
    """A dot under the `shown` range is a triangle just inside its edge."""
    traces = []
    size = {"size": 5, "opacity": 0.55} if len(dots) > CROWD else {"size": 8, "opacity": 0.8}
    edge = shown[0] + 0.03 * (shown[1] - shown[0])
    other_axis, off_scale = ("x", "triangle-down") if f1_axis == "y" else ("y", "triangle-left")
    for kind, marker in _MARKERS.items():
        if own := [dot for dot in dots if _kind(dot) == kind]:
            symbols = [marker["symbol"] if dot.f1 >= shown[0] else off_scale for dot in own]
            traces.append(
                {
                    "mode": "markers",
                    other_axis: [dot.place for dot in own],
                    f1_axis: [round(dot.f1 if dot.f1 >= shown[0] else edge, 4) for dot in own],
                    "text": [_hover(dot) for dot in own],
                    "hoverinfo": "text",
                    "marker": size | marker | {"symbol": symbols},
                    "cliponaxis": False,
                }
            )
    return traces


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"…{text[1 - length :]}"


def _kind(dot: Dot) -> str:
    if dot.early:
        return "early"
    return "winner" if dot.trial.is_winner else "over a bound" if dot.trial.run.broken_bound else "complete"


def _hover(dot: Dot) -> str:
    recipe = " ".join(f"{short_key(key)}={show(value)}" for key, value in dot.trial.drawn.items())
    first = f"{dot.trial.label}: {dot.f1:.3f}{f' {dot.early}' if dot.early else ''}, {dot.trial.state}"
    lines = [line for text in (first, recipe) for line in textwrap.wrap(text, LABEL_LENGTH)]
    return "<br>".join(html.escape(line, quote=False) for line in lines)
