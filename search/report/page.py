"""Fill the report's templates from a search, in whatever state it is."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from typing import Self

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from bertoxic.data.datasets.hatecheck import KINDS_OF_ABUSE
from bertoxic.recipe.schema import Recipe
from search.analysis import importance
from search.analysis.axes import axis_views
from search.analysis.diagnostics import find_diagnostics
from search.analysis.eda import OPERATION_NAMES, eda_effects
from search.analysis.effects import ablation_effects
from search.analysis.snapshots import snapshots
from search.analysis.standings import reference_run, standings
from search.analysis.tradeoff import leaders
from search.common.durations import duration
from search.common.estimates import Estimate
from search.policy import figures
from search.policy.answers import SIGNED, answers
from search.policy.baseline import compare, describe_gain
from search.policy.front import pareto_front
from search.policy.selection import confirmed_finalists
from search.report import charts
from search.report.plotting import short_key
from search.report.shipping import advise, winner_audit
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


def render_report(search: Search) -> str:
    models, winner, verdict = standings(search), search.record.winner, search.record.verdict
    trials = [model for model in models if model.run.kind == "trial"]
    weights = search.runs[winner.weights] if winner else None
    moments = snapshots(trials)
    page = _template().render(
        search=search,
        settings=search.space.settings,
        started=f"{datetime.fromtimestamp(search.record.created, UTC):%Y-%m-%d %H:%M} UTC",
        is_over=search.record.is_trained,
        models=models,
        trials=trials,
        states=Counter(trial.run.state for trial in trials),
        failures=Counter(run.error for run in search.runs.values() if run.error).most_common(),
        reference=reference_run(search),
        winner=winner,
        comparison=compare(search) if search.record.is_trained else None,
        gain=describe_gain(search) if search.record.is_trained else "",
        answers=answers(search),
        leaders=leaders(search, models),
        front=pareto_front(search),
        verdict=verdict,
        advice=verdict and advise(search, verdict),
        audit=verdict and winner_audit(search, verdict),
        weights=weights,
        recipe=weights and Recipe.from_keys(weights.recipe).to_yaml(),
        holdout=winner and winner.holdout_f1 and Estimate.of_f1(winner.holdout_f1),
        finalists=confirmed_finalists(search),
        effects=ablation_effects(search),
        axes=axis_views(list(search.space.axes.values()), trials),
        snapshots=moments,
        eda=[found for moment in moments if (found := eda_effects(search.space, trials, moment))],
        importance=importance.parameter_importance(search),
        diagnostics=find_diagnostics(search),
    )
    # A post may hold a lone surrogate, which no UTF-8 file can.
    return page.encode(errors="replace").decode()


@cache
def _template() -> Template:
    templates = Environment(
        loader=PackageLoader("search.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals |= {
        "charts": charts,
        "figures": figures,
        "Scale": Scale,
        "operation_names": OPERATION_NAMES,
        "kinds_of_abuse": KINDS_OF_ABUSE,
        "plotly": Markup(get_plotlyjs()),
        "min_importance_trials": importance.MIN_TRIALS,
    }
    templates.filters |= {
        "show": show,
        "short_key": short_key,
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
    return templates.get_template("page.html")


def _with_minus(text: str) -> str:
    return re.sub(r"-(?=[01]\.\d)", "\N{MINUS SIGN}", text)
