"""What a search returns."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from bertoxic.metrics.scorecard import Scorecard
from search.analysis.effect_table import effect_table
from search.analysis.effects import Effect
from search.analysis.gain import compare
from search.analysis.standings import trials_left_out
from search.report.wording import SIGNED
from search.selection.pareto import pareto_front
from search.store.runs import Purpose, Run, RunState
from search.store.search import Search, mlflow_id

_OF_EFFECT = ("key", "value", "against", "f1", "interval", "runs", "conclusion", "family")


@dataclass(frozen=True)
class Trial:
    id: str
    state: RunState
    recipe: dict[str, Any]
    dev_f1: float | None
    error: str | None
    folds_f1: float | None = None
    """With `data.folds`: the cross-validated F1, by which the search chose."""

    @classmethod
    def of(cls, run: Run, search: Search) -> Self:
        return cls(run.id, run.state, run.recipe, search.dev_f1(run), run.error, run.folds_f1)


@dataclass(frozen=True)
class Gain:
    f1: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class Finding:
    """Whether a technique helped."""

    technique: str
    reading: str
    f1: float | None
    """The F1 with it, minus that without. None if it was not measured."""
    interval: tuple[float, float] | None
    pairs: int
    """How many runs had it."""
    text: str

    @classmethod
    def of(cls, technique: str, effect: Effect) -> Self:
        reading, evidence = "was not measured", str(effect.conclusion)
        if found := effect.estimate:
            reading = effect.conclusion if effect.is_clear else "made no clear difference"
            evidence = f"{found.mean:{SIGNED}} F1 (95% interval {found.ends(SIGNED)})"
        text = f"{technique} {reading}: {evidence}."
        return cls(technique, reading, effect.f1, effect.interval, effect.runs, text)


@dataclass(frozen=True)
class FrontPoint:
    id: str
    dev_f1: float
    false_alarms: float
    """On the harmless tuning posts."""
    posts_per_second: float
    run_id: str | None
    """In MLflow. `bertoxic models register` takes it."""
    false_alarms_interval: tuple[float, float]
    false_alarms_posts: str

    @classmethod
    def of(cls, run: Run, search: Search) -> Self:
        assert run.outcome
        rate = search.tuning_rate(run)
        return cls(
            id=run.id,
            dev_f1=search.dev_f1(run) or 0,
            false_alarms=run.outcome.record.false_alarms_tuning,
            posts_per_second=run.outcome.record.posts_per_second,
            run_id=mlflow_id(search, run.id),
            false_alarms_interval=rate.interval,
            false_alarms_posts=f"{rate.posts:,} {rate.name}",
        )


@dataclass(frozen=True, kw_only=True)
class SearchResult:
    """What a search returns. `bertoxic search --json` prints the same fields.

    Those from `holdout_f1` to `toxic_f1` repeat figures of `scorecard`.
    """

    name: str
    run_id: str
    """The parent run in MLflow."""
    model_uri: str
    """The winner's version in the registry, promoted or not."""
    promoted: bool
    reason: str
    scorecard: Scorecard
    """Which run was registered, and what to expect of it."""
    winner: Trial
    """The trial that this run retrains, or that its vote began with, with the run's own recipe and F1."""
    holdout_f1: float | None
    holdout_interval: tuple[float, float] | None
    false_alarms: float
    false_alarms_interval: tuple[float, float]
    false_alarms_posts: str
    empty_f1: float
    post_recall: float | None
    toxic_f1: float | None
    trials: list[Trial]
    confirmations: list[Trial]
    ablations: list[Trial]
    votes: list[Trial]
    trials_left_out: int
    """Those for which the time budget left no time."""
    baseline: Trial | None
    """The trial to beat. None if the search did not finish it."""
    gain: Gain | None
    """The winner's dev F1 over the baseline's, on the same fresh seeds."""
    front: list[FrontPoint]
    """With several objectives: the models that no other beats on all of them."""
    effects: list[Effect]
    """One for each value of each drawn key: `key`, `value`, `against`, `f1`, `interval`, `runs` and more."""
    answers: list[Finding]
    """One for each technique that the search varied."""

    @classmethod
    def of(cls, search: Search) -> Self:
        winner, verdict, card = search.record.winner, search.record.verdict, search.scorecard
        assert winner and verdict and card
        found, table = compare(search), effect_table(search)

        def runs_for(purpose: Purpose) -> list[Trial]:
            return [Trial.of(run, search) for run in search.runs_for(purpose)]

        return cls(
            name=search.name,
            run_id=search.record.run_id,
            model_uri=f"models:/{search.space.settings.registry_name}/{verdict.version}",
            promoted=verdict.promoted,
            reason=verdict.reason,
            scorecard=card,
            winner=replace(Trial.of(search.runs[winner.weights], search), id=winner.trial),
            holdout_f1=card.holdout_f1,
            holdout_interval=card.expected_interval if card.judged_on == "holdout" else None,
            false_alarms=card.false_alarms,
            false_alarms_interval=card.false_alarm_rate.interval,
            false_alarms_posts=f"{card.harmless_posts:,} {card.harmless_name}",
            empty_f1=card.empty_f1,
            post_recall=card.post_recall,
            toxic_f1=card.toxic_f1,
            trials=runs_for("trial"),
            confirmations=runs_for("confirmation") + runs_for("refit"),
            ablations=runs_for("ablation"),
            votes=runs_for("vote"),
            trials_left_out=trials_left_out(search),
            baseline=Trial.of(found.baseline, search) if found else None,
            gain=Gain(found.gain.mean, (found.gain.low, found.gain.high)) if found else None,
            front=[FrontPoint.of(run, search) for run in pareto_front(search)],
            effects=table.effects,
            answers=[Finding.of(*each) for each in table.by_technique().items()],
        )

    def to_dict(self) -> dict[str, Any]:
        effects = [{name: getattr(each, name) for name in _OF_EFFECT} for each in self.effects]
        return asdict(self) | {"effects": effects}
