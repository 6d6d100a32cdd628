"""What a search returns."""

from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any, Self

from search.common.statistics import interval
from search.store.runs import Run, RunState
from search.store.search import Search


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

    @classmethod
    def of(cls, search: Search) -> Self:
        winner, verdict = search.record.winner, search.record.verdict
        assert winner and verdict
        weights, holdout = search.runs[winner.weights], winner.holdout_f1 or []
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
        )

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)
