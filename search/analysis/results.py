"""What a search returns."""

from dataclasses import asdict, dataclass, field
from statistics import fmean
from typing import Any, Self

from bertoxic.metrics.rates import Rate
from search.analysis import figures
from search.analysis.answers import SIGNED, Answers
from search.analysis.effects import Effect
from search.analysis.gain import compare
from search.selection.pareto import pareto_front
from search.store.runs import Run, RunState
from search.store.search import Search, mlflow_id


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
    def of(cls, run: Run) -> Self:
        return cls(run.id, run.state, run.recipe, run.dev_f1, run.error, run.folds_f1)


@dataclass(frozen=True)
class Gain:
    f1: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class SettingEffect:
    """What one value of a drawn key does to F1."""

    key: str
    value: Any
    against: Any
    f1: float | None
    """The F1 with the value, minus that with `against`. None if the trials are too few to estimate it."""
    interval: tuple[float, float] | None
    runs: int
    """How many had the value."""
    conclusion: str
    """`helped`, `hurt`, `no clear difference`, `too few trials` or `too few posts`."""
    family: str | None
    """Set if it is estimated from the runs of this `model.kind` alone."""

    @classmethod
    def of(cls, effect: Effect) -> Self:
        f1, ends = (found.mean, (found.low, found.high)) if (found := effect.estimate) else (None, None)
        return cls(
            effect.key, effect.value, effect.against, f1, ends, effect.runs, effect.conclusion, effect.family
        )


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
        own, found = SettingEffect.of(effect), effect.estimate
        reading = (
            own.conclusion if effect.is_clear else "made no clear difference" if found else "was not measured"
        )
        evidence = f"{found.mean:{SIGNED}} F1 ({found.in_words(SIGNED)})" if found else own.conclusion
        return cls(technique, reading, own.f1, own.interval, own.runs, f"{technique} {reading}: {evidence}.")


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
        record, run_id = run.outcome.record, mlflow_id(search, run.id)
        rate, scores = figures.tuning_rate(search, run), (search.dev_f1(run) or 0, record.false_alarms_tuning)
        return cls(run.id, *scores, record.posts_per_second, run_id, rate.interval, _posts_of(rate))


@dataclass(frozen=True)
class SearchResult:
    """What a search returns. `bertoxic search --json` prints the same fields."""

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
    answers: list[Finding] = field(default_factory=list)
    """One for each technique that the search varied."""
    false_alarms_interval: tuple[float, float] | None = None
    false_alarms_posts: str | None = None
    """How many harmless posts, and which."""
    empty_f1: float | None = None
    """The F1 of marking nothing, on the holdout, or on dev if there is none."""
    trials_left_out: int = 0
    """Those for which the time budget left no time."""
    post_recall: float | None = None
    """The share of the toxic posts that the winner marks, on the holdout, or on dev if there is none."""
    toxic_f1: float | None = None
    """Its span F1 on those toxic posts."""
    effects: list[SettingEffect] = field(default_factory=list)
    """One for each value of each drawn key."""

    @classmethod
    def of(cls, search: Search) -> Self:
        winner, verdict = search.record.winner, search.record.verdict
        assert winner and verdict
        weights, holdout = search.runs[winner.weights], winner.holdout_f1 or []
        found, expected, answers = compare(search), figures.expectation(search, winner), Answers(search)
        rate = None if winner.false_alarms is None else figures.report_rate(search, winner.false_alarms)
        return cls(
            search.name,
            search.record.run_id,
            f"models:/{search.space.settings.registry_name}/{verdict.version}",
            verdict.promoted,
            verdict.reason,
            Trial(
                winner.trial, weights.state, weights.recipe, search.dev_f1(weights), None, weights.folds_f1
            ),
            fmean(holdout) if holdout else None,
            (expected.low, expected.high) if expected and len(holdout) > 1 else None,
            winner.false_alarms,
            [Trial.of(run) for run in search.runs_for("trial")],
            [Trial.of(run) for run in search.runs_for("confirmation")],
            [Trial.of(run) for run in search.runs_for("ablation")],
            [Trial.of(run) for run in search.runs_for("vote")],
            found and Trial.of(found.baseline),
            found and Gain(found.gain.mean, (found.gain.low, found.gain.high)),
            [FrontPoint.of(run, search) for run in pareto_front(search)],
            [Finding.of(*each) for each in answers.by_technique().items()],
            rate.interval if rate else None,
            _posts_of(rate) if rate else None,
            figures.empty_f1(search),
            figures.trials_left_out(search),
            winner.caught.share if winner.caught else None,
            winner.toxic_f1,
            list(map(SettingEffect.of, answers.effects)),
        )

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def _posts_of(rate: Rate) -> str:
    return f"{rate.posts:,} {rate.name}"
