"""Fill the report's templates from a search, in whatever state it is."""

import re
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from typing import Self

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from bertoxic.data.datasets.hatecheck import KINDS_OF_ABUSE
from bertoxic.metrics.estimates import Estimate
from bertoxic.recipe.schema import Recipe
from search.analysis.effect_table import effect_table
from search.analysis.standings import leaders, standings
from search.common.durations import duration
from search.evaluation.diagnostics import find_diagnostics
from search.report import charts, wording
from search.report.reason import why_it_won
from search.report.shipping import advise
from search.report.wording import SIGNED
from search.selection.finalists import confirmed_finalists
from search.selection.pareto import pareto_front
from search.space.distributions import show
from search.store.search import Search


@dataclass(frozen=True)
class Scale:
    """Places the intervals of one table on one line."""

    low: float
    high: float

    @classmethod
    def over(cls, estimates: Iterable[Estimate | None], *marks: float) -> Self:
        ends = [end for estimate in estimates if estimate for end in _ends(estimate)]
        return cls(min([*ends, *marks], default=0), max([*ends, *marks], default=1))

    def around_zero(self) -> Self:
        reach = max(-self.low, self.high)
        return type(self)(-reach, reach)

    def percent(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low) if self.high > self.low else 0.5
        return round(100 * min(max(share, 0), 1), 1)


def _ends(estimate: Estimate) -> tuple[float, float]:
    return (estimate.low, estimate.high) if estimate.has_interval else (estimate.mean, estimate.mean)


def render_report(search: Search, *, lasting: bool = False) -> str:
    """A `lasting` page says only what stays true, and so not which version is the champion."""
    models, winner, verdict = standings(search), search.record.winner, search.record.verdict
    trials = [model for model in models if model.run.purpose == "trial"]
    weights = search.runs[winner.weights] if winner else None
    votes = [run for run in search.runs_for("vote") if run.outcome]
    vote = weights if weights and weights.voters else votes[-1] if votes else None
    advice = advise(search, verdict, lasting) if verdict else None
    template = _templates().get_template("page.html")
    page = template.render(
        search=search,
        settings=search.space.settings,
        now=time.time(),
        is_over=search.record.is_trained,
        models=models,
        trials=trials,
        states=Counter(trial.run.state for trial in trials),
        failures=Counter(run.error for run in search.runs.values() if run.error).most_common(),
        reference=next((model.run for model in models[:1] if model.run.outcome), None),
        winner=winner,
        why=winner and why_it_won(search, winner),
        effects=effect_table(search).shown,
        leaders=leaders(search, models),
        front=pareto_front(search),
        verdict=verdict,
        advice=advice,
        audit=advice and advice.audit,
        colours=charts.family_colours(search),
        weights=weights,
        vote=vote,
        voting=[search.runs[voter].family for voter in vote.voters] if vote else [],
        recipe=weights and Recipe.from_keys(weights.recipe).to_yaml(),
        finalists=confirmed_finalists(search),
        diagnostics=find_diagnostics(search),
    )
    # A post may hold a lone surrogate, which no UTF-8 file can.
    return page.encode(errors="replace").decode()


def render_effects(search: Search) -> str | None:
    """The report's forest plot, as an SVG file."""
    effects = effect_table(search).shown
    return _templates().get_template("effects.svg.j2").render(effects=effects) if effects else None


@cache
def _templates() -> Environment:
    templates = Environment(loader=PackageLoader("search.report"), autoescape=True, undefined=StrictUndefined)
    templates.globals |= {
        "charts": charts,
        "wording": wording,
        "Scale": Scale,
        "kinds_of_abuse": KINDS_OF_ABUSE,
        "plotly": Markup(get_plotlyjs()),
    }
    templates.filters |= {
        "show": show,
        "short_key": lambda key: key.removeprefix("model.").removeprefix("train."),
        "dev_f1s": lambda runs, search: list(map(search.dev_f1, runs)),
        "date": lambda seconds: f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC",
        "duration": duration,
        "f1": "{:.3f}".format,
        "signed": lambda value: _with_minus(format(value, SIGNED)),
        "signed_ends": lambda estimate: _with_minus(estimate.ends(SIGNED)),
        "with_minus": _with_minus,
        "rate_ends": lambda rate: "{:.1%} to {:.1%}".format(*rate.interval),
        "percent": "{:.1%}".format,
        "whole": "{:,.0f}".format,
        "counted": lambda count, noun: f"{count:,} {noun}{'s' * (count != 1)}",
    }
    return templates


def _with_minus(text: str) -> str:
    return re.sub(r"-(?=[01]\.\d)", "\N{MINUS SIGN}", text)
