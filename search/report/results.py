"""What a search returns."""

from dataclasses import asdict, dataclass, field
from statistics import fmean
from typing import Any, Self

from search.common.statistics import interval
from search.policy.baseline import compare
from search.policy.front import pareto_front
from search.store.runs import Run, RunState
from search.store.search import Search, mlflow_id


@dataclass(frozen=True)
class Trial:
    id: str
    state: RunState
    recipe: dict[str, Any]
    dev_f1: float | None
    error: str | None

    @classmethod
    def of(cls, run: Run) -> Self:
        return cls(run.id, run.state, run.recipe, run.dev_f1, run.error)


@dataclass(frozen=True)
class Gain:
    f1: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class FrontPoint:
    id: str
    dev_f1: float
    false_alarms: float
    """On the harmless tuning posts."""
    posts_per_second: float
    run_id: str | None
    """In MLflow. `bertoxic models register` takes it."""

    @classmethod
    def of(cls, run: Run, search: Search) -> Self:
        assert run.outcome
        record, run_id = run.outcome.record, mlflow_id(search, run.id)
        return cls(run.id, record.dev.f1, record.false_alarms_tuning, record.posts_per_second, run_id)


@dataclass(frozen=True)
class SearchResult:
    name: str
    run_id: str
    """The parent run in MLflow."""
    model_uri: str
    """The winner's version in the registry, promoted or not."""
    promoted: bool
    reason: str
    winner: Trial
    """The winning trial, with the seed and the dev F1 of the registered weights."""
    holdout_f1: float | None
    holdout_interval: tuple[float, float] | None
    false_alarms: float | None
    """The share of harmless posts, none of which tuned it, that the winner marks."""
    trials: list[Trial]
    confirmations: list[Trial]
    ablations: list[Trial]
    votes: list[Trial]
    baseline: Trial | None = None
    """The trial to beat. None if the search did not finish it."""
    gain: Gain | None = None
    """The winner's dev F1 over the baseline's, on the same fresh seeds."""
    front: list[FrontPoint] = field(default_factory=list)
    """With several objectives: the models that no other beats on all of them."""

    @classmethod
    def of(cls, search: Search) -> Self:
        winner, verdict = search.record.winner, search.record.verdict
        assert winner and verdict
        weights, holdout = search.runs[winner.weights], winner.holdout_f1 or []
        found = compare(search)
        return cls(
            search.name,
            search.record.run_id,
            f"models:/{search.space.settings.registry_name}/{verdict.version}",
            verdict.promoted,
            verdict.reason,
            Trial(winner.trial, weights.state, weights.recipe, weights.dev_f1, None),
            fmean(holdout) if holdout else None,
            interval(holdout) if len(holdout) > 1 else None,
            winner.false_alarms,
            [Trial.of(run) for run in search.of_kind("trial")],
            [Trial.of(run) for run in search.of_kind("confirmation")],
            [Trial.of(run) for run in search.of_kind("ablation")],
            [Trial.of(run) for run in search.of_kind("vote")],
            found and Trial.of(found.baseline),
            found and Gain(found.gain.mean, (found.gain.low, found.gain.high)),
            [FrontPoint.of(run, search) for run in pareto_front(search)],
        )

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
