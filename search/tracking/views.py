"""How MLflow's UI shows a search: the winner and the trials in rank order, and the parent run's text."""

import json
import re
from collections.abc import Mapping

from search.analysis.effect_table import effect_table
from search.analysis.standings import Standing
from search.registry.gate.steps import as_markdown
from search.registry.names import CHAMPION
from search.report.reason import why_it_won
from search.report.wording import SIGNED, describe_winner, hint_for_time, winner_figures
from search.space.distributions import show, value_of
from search.space.space import Space
from search.store.runs import Run
from search.store.search import Search, Verdict, Winner

# The UI opens the view that an experiment's tag holds, if the link names it.
VIEW_KEY = "trials"
VIEW_TAG = f"mlflow.sharedViewState.{VIEW_KEY}"
STANDING_TAG = "standing"
SORT_METRIC, SELECTION_METRIC = "rank_score", "selection_f1"
MAX_DESCRIPTION_LENGTH = 8000
# More overlap at 1,280 pixels.
MAX_AXES = 6


def trials_view(space: Space) -> str:
    """The state of MLflow's page of runs: a table with the drawn settings, and one chart of them."""
    families = space.each_family.values()
    drawn = [key for key in space.axes if any(key in family.axes for family in families)]
    # A screen holds few, so the techniques come before the knobs of training.
    drawn.sort(key=lambda key: not key.startswith(("model.", "eda.operations", "hatexplain.filter")))
    axes = [key for key in drawn if _draws_every_trial(space, key)]
    if space.families or not axes:
        axes.insert(0, "family")
    widths = {f"tags.`{STANDING_TAG}`": 115}
    widths |= {f"metrics.`{name}`": 105 for name in ("expected_f1", SELECTION_METRIC, "dev_span_f1")}
    if any(listed.name for listed in space.grid):
        widths["tags.`recipe_name`"] = 200
    widths |= {f"params.`{key}`": max(100, 24 + 7 * len(key)) for key in [*axes, *drawn]}
    widths["metrics.`false_alarms_tuning`"] = 160
    # MLflow's Compare page takes no choice of parameters from a link, so this chart stands in for it.
    chart = {"type": "PARALLEL", "selectedParams": axes[:MAX_AXES], "selectedMetrics": [SELECTION_METRIC]}
    section = {"name": "Drawn settings", "display": True, "isReordered": True, "columns": 1}
    view = {
        "searchFilter": f"tags.{STANDING_TAG} != ''",
        "orderByKey": f"metrics.`{SORT_METRIC}`",
        "orderByAsc": False,
        "selectedColumns": list(widths),
        "columnOrder": list(widths),
        "columnWidths": widths,
        "runListHidden": True,
        "runsHiddenMode": "SHOW_ALL",
        "compareRunCharts": [chart | {"uuid": "all", "metricSectionId": "drawn", "showAllRuns": True}],
        "compareRunSections": [section | {"uuid": "drawn", "cardHeight": 380}],
        "isAccordionReordered": True,
    }
    return json.dumps(view)


def _draws_every_trial(space: Space, key: str) -> bool:
    """MLflow's chart leaves runs out if an axis mixes numbers and words, or has over 30 words."""
    is_shared = all(key in family.keys_in_use for family in space.each_family.values())
    values = [*map(show, space.possible(key)), blank_parameters(space).get(key, "none")]
    kinds = {bool(re.fullmatch(r"-?[\d.]+(e[+-]\d+)?", value)) for value in values}
    # A subset has a distribution for each member, and five members make 32 words.
    return is_shared and len(kinds) == 1 and len(values) <= 30 and len(space.axes[key].distributions()) < 5


def is_winner(search: Search, run: Run) -> bool:
    """Its weights are the registered ones."""
    return search.scorecard is not None and search.scorecard.run == run.id


def standing(search: Search, run: Run) -> str:
    if is_winner(search, run):
        return f"winner, but {run.broken_bound}" if run.broken_bound else "winner"
    if run.state == "pruned" and run.span_reports:
        return f"pruned at {run.span_reports[-1].progress:.0%}"
    return Standing(search, run, run).state


def row_metrics(search: Search, run: Run) -> dict[str, float | None]:
    """What its row in the table shows. The winner's figures are those of its Scorecard."""
    if not run.ended:
        return {}
    metrics = {SELECTION_METRIC: run.selection_f1, "dev_span_f1": search.dev_f1(run)}
    # The table sorts by one column, so whole steps set its groups of rows apart.
    if search.scorecard and is_winner(search, run):
        step, metrics = 2, metrics | search.scorecard.metrics()
    elif run.broken_bound:
        step = -4
    elif run.outcome:
        step = 0
    else:
        step = -2 if run.dev else -6
    return metrics | {SORT_METRIC: step + (run.selection_f1 or 0)}


def blank_parameters(space: Space) -> dict[str, str]:
    """0 or "none", for a key that does not apply: Compare draws a missing one at the top of its axis."""
    blanks = {}
    for key in sorted(space.keys_in_use):
        values = [value for value in space.possible(key) or [value_of(space.base, key)] if value is not None]
        if values:
            blanks[key] = "0" if all(type(value) in {int, float} for value in values) else "none"
    return blanks


def parameters(blanks: Mapping[str, str], run: Run) -> dict[str, str]:
    shown = {key: "none" if key in run.recipe else blank for key, blank in blanks.items()}
    shown |= {key: show(value) for key, value in run.recipe.items() if value is not None}
    return shown | {"family": "vote" if run.voters else run.family}


def description(search: Search, winner: Winner, verdict: Verdict) -> str:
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
    paragraphs = [as_markdown(first), figures, as_markdown(why_it_won(search, winner)), effects, left_out]
    return "\n\n".join(filter(None, paragraphs))[:MAX_DESCRIPTION_LENGTH]
