"""Fill the report's templates from a search, in whatever state it is."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from typing import Self

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from bertoxic.core.recipe import Recipe
from search.common.durations import duration
from search.common.estimates import Estimate
from search.policy.baseline import describe_gain
from search.policy.front import pareto_front
from search.policy.selection import confirmed_finalists
from search.report import charts, importance
from search.report.axes import axis_views, widest_contrast
from search.report.diagnostics import find_diagnostics
from search.report.effects import ablation_effects
from search.report.plotting import short_key
from search.report.standings import reference_trial, standings
from search.space.distributions import show
from search.store.search import Search


@dataclass(frozen=True)
class Scale:
    """Places the intervals of one table on one line."""

    low: float
    high: float

    @classmethod
    def over(cls, estimates: Iterable[Estimate | None], *marks: float) -> Self:
        ends = [end for estimate in estimates if estimate for end in (estimate.low, estimate.high)]
        return cls(min([*ends, *marks], default=0), max([*ends, *marks], default=1))

    def around_zero(self) -> Self:
        reach = max(-self.low, self.high)
        return type(self)(-reach, reach)

    def percent(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low) if self.high > self.low else 0.5
        return round(100 * min(max(share, 0), 1), 1)


def render_report(search: Search) -> str:
    trials, winner = standings(search), search.record.winner
    weights = search.runs[winner.weights] if winner else None
    axes = axis_views(list(search.space.axes.values()), trials)
    page = _template().render(
        search=search,
        settings=search.space.settings,
        started=f"{datetime.fromtimestamp(search.record.created, UTC):%Y-%m-%d %H:%M} UTC",
        is_over=search.record.is_trained,
        trials=trials,
        states=Counter(trial.run.state for trial in trials),
        failures=Counter(run.error for run in search.runs.values() if run.error).most_common(),
        reference=reference_trial(search),
        winner=winner,
        gain=describe_gain(search) if search.record.is_trained else "",
        front=pareto_front(search),
        verdict=search.record.verdict,
        weights=weights,
        recipe=weights and Recipe.from_keys(weights.recipe).to_yaml(),
        dev=weights and weights.outcome and Estimate.of_f1(weights.outcome.record.dev_f1_per_post),
        holdout=winner and winner.holdout_f1 and Estimate.of_f1(winner.holdout_f1),
        finalists=confirmed_finalists(search),
        effects=ablation_effects(search),
        axes=axes,
        contrast=widest_contrast(axes),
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
        "Scale": Scale,
        "plotly": Markup(get_plotlyjs()),
        "min_importance_trials": importance.MIN_TRIALS,
    }
    templates.filters |= {
        "show": show,
        "short_key": short_key,
        "duration": duration,
        "f1": "{:.3f}".format,
        "signed": lambda value: f"{value:+z.3f}".replace("-", "\N{MINUS SIGN}"),
        "percent": "{:.1%}".format,
        "whole": "{:,.0f}".format,
        "counted": lambda count, noun: f"{count:,} {noun}{'s' * (count != 1)}",
    }
    return templates.get_template("page.html")
