"""How MLflow's UI shows a search: its trials in rank order, and the story on its parent run."""

import json
import re
from collections.abc import Mapping

from search.analysis.effect_table import effect_table
from search.registry.gate.steps import as_markdown
from search.registry.names import CHAMPION
from search.report.wording import SIGNED, describe_winner, hint_for_time, winner_figures
from search.space.distributions import show, value_of
from search.space.space import Space
from search.store.runs import Run
from search.store.search import Search, Verdict, Winner
from search.store.tags import KIND_TAG

# The UI opens the view that an experiment's tag holds, if the link names it.
VIEW_KEY = "trials"
VIEW_TAG = f"mlflow.sharedViewState.{VIEW_KEY}"
TRIALS_FILTER = f"tags.{KIND_TAG} = 'trial'"
STANDING_TAG, WINNER = "standing", "winner"
RANK_METRIC = "rank_score"
MAX_STORY_LENGTH = 8000


def trials_view(space: Space) -> str:
    """The state of MLflow's page of runs: a table with the drawn settings, and one chart of them."""
    # A screen holds few, so the techniques come before the knobs of training.
    drawn = sorted(space.axes, key=lambda key: not key.startswith(("model.", "eda.", "hatexplain.")))
    widths = {
        "metrics.`dev_span_f1`": 105,
        "metrics.`false_alarms_tuning`": 150,
        f"tags.`{STANDING_TAG}`": 125,
    }
    widths |= {"tags.`recipe_name`": 200} if any(listed.name for listed in space.grid) else {}
    widths |= {f"params.`{key}`": 24 + 7 * len(key) for key in drawn}
    view: dict[str, object] = {"searchFilter": TRIALS_FILTER, "runsHiddenMode": "SHOW_ALL"}
    view |= {"orderByKey": f"metrics.`{RANK_METRIC}`", "orderByAsc": False}
    view |= {"selectedColumns": list(widths), "columnOrder": list(widths), "columnWidths": widths}
    # MLflow's Compare page takes no choice of parameters from a link, so this chart stands in for it.
    # On an axis that mixes numbers and words, it would leave out the trials that have the one or the other.
    if axes := [key for key in drawn if len(set(map(_is_number, space.axes[key].extremes()))) == 1]:
        chart = {"type": "PARALLEL", "selectedParams": axes, "selectedMetrics": ["dev_span_f1"]}
        section = {"name": "Drawn settings", "display": True, "isReordered": True, "columns": 1}
        view["compareRunCharts"] = [chart | {"uuid": "all", "metricSectionId": "drawn", "showAllRuns": True}]
        view["compareRunSections"] = [section | {"uuid": "drawn", "cardHeight": 450}]
        view["isAccordionReordered"] = True
    return json.dumps(view)


def _is_number(value: object) -> bool:
    return bool(re.fullmatch(r"-?[\d.]+(e[+-]\d+)?", show(value)))


def standing(run: Run, is_winner: bool) -> str:
    if is_winner:
        return f"{WINNER}, but {run.broken_bound}" if run.broken_bound else WINNER
    if run.broken_bound:
        return run.broken_bound
    if run.state == "pruned" and run.span_reports:
        return f"pruned at {run.span_reports[-1].progress:.0%}"
    return "cut short" if run.outcome and not run.completed else run.state


def rank_score(run: Run, is_winner: bool = False) -> float:
    """F1, moved by whole steps so that one column sorts: the winner, complete, pruned, over a bound."""
    step = 2 if is_winner else -4 if run.broken_bound else 0 if run.outcome else -2 if run.dev else -6
    return step + (run.selection_f1 or 0)


def blank_parameters(space: Space) -> dict[str, str]:
    """0 or "none", for a key that does not apply: Compare draws a missing one at the top of its axis."""
    blanks = {}
    for key in sorted(space.keys_in_use):
        values = [value for value in space.possible(key) or [value_of(space.base, key)] if value is not None]
        if values:
            blanks[key] = "0" if all(type(value) in {int, float} for value in values) else "none"
    return blanks


def parameters(blanks: Mapping[str, str], run: Run) -> dict[str, str]:
    shown = {key: show(value) for key, value in run.recipe.items() if value is not None}
    return {key: "none" if key in run.recipe else blank for key, blank in blanks.items()} | shown


def story(search: Search, winner: Winner, verdict: Verdict) -> str:
    """In Markdown. It is stored, so it says only what stays true."""
    name = search.space.settings.registry_name
    first = (
        f"{describe_winner(search, winner)} The gate said then: {verdict.reason} "
        f"The champion of today is whichever version models:/{name}@{CHAMPION} names."
    )
    figures = "\n".join(f"- {as_markdown(str(figure))}" for figure in winner_figures(search))
    effects = "\n".join(
        f"- {as_markdown(each.label)}: {each.conclusion}, {found.mean:{SIGNED}} ({found.ends(SIGNED)})"
        for each in effect_table(search).shown
        if (found := each.estimate)
    )
    hint = hint_for_time(search)
    left_out = f"{as_markdown(hint.text)} `bertoxic {hint.command}`" if hint else ""
    paragraphs = [as_markdown(first), figures, as_markdown(winner.why), effects, left_out]
    return "\n\n".join(filter(None, paragraphs))[:MAX_STORY_LENGTH]
