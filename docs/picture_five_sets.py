"""Draw the README's picture of `benchmarks.five_sets`: `python docs/picture_five_sets.py FOLDER`."""

import json
import sys
from pathlib import Path

from matplotlib.figure import Figure

PICTURE = Path(__file__).with_name("five-sets.png")
SETS = ("SemEval", "ViHOS", "Code reviews", "OLID-BR", "HateXplain")
# Each line's sides, marker and colour.
LINES = {
    "quick: its first trial, then the search": (["Its baseline", "quick, 90 s", "quick"], "o", "#0072b2"),
    "The release 1605acf": (["1605acf"], "s", "#56b4e9"),
    "Trainer with Optuna": (["Trainer"], "^", "#d55e00"),
    "spaCy": (["spaCy"], "v", "#009e73"),
    "FLAML": (["FLAML"], "D", "#cc79a7"),
    "A word list": (["A word list"], "X", "#555555"),
}


def draw(folder: Path) -> Figure:
    figure = Figure(figsize=(11, 3.4), layout="constrained")
    for name, axes in zip(SETS, figure.subplots(1, len(SETS), sharex=True), strict=True):
        for label, (sides, marker, colour) in LINES.items():
            files = (folder / name / side / "scores.json" for side in sides)
            curves = (json.loads(file.read_bytes())["curve"] for file in files if file.exists())
            points = [(seconds / 60, f1) for curve in curves for seconds, f1 in curve]
            axes.plot(*zip(*points, strict=True), marker=marker, color=colour, label=label, markersize=5)
        axes.set(title=name, xlabel="Core-minutes", xticks=[0, 5, 10])
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("Test F1")
    figure.legend(handles=figure.axes[0].lines, loc="outside lower center", ncols=len(LINES), frameon=False)
    return figure


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    draw(Path(sys.argv[1])).savefig(PICTURE, dpi=100)
