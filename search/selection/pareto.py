"""The Pareto front: the models that no other beats on all of a search's objectives."""

from collections.abc import Sequence

from search.space.settings import ObjectiveName
from search.store.runs import Run
from search.store.search import Search


def values_of(run: Run, objectives: Sequence[ObjectiveName]) -> list[float]:
    """Higher is better for each."""
    assert run.outcome
    record = run.outcome.record
    values = {
        "f1": record.selection_f1,
        "false_alarms": -record.false_alarms_tuning,
        "speed": record.posts_per_second,
    }
    return [values[name] for name in objectives]


def pareto_front(search: Search) -> list[Run]:
    """Among the complete trials and the latest vote, best F1 first. Empty with only one objective."""
    objectives = search.space.settings.objectives
    runs = search.runs_for("trial") + search.runs_for("vote")[-1:] if len(objectives) > 1 else []
    points = [(values_of(run, objectives), run) for run in runs if run.outcome]
    front: list[tuple[list[float], Run]] = []
    for values, run in sorted(points, key=lambda point: point[0], reverse=True):
        if not any(all(a >= b for a, b in zip(better, values, strict=True)) for better, _ in front):
            front.append((values, run))
    return [run for _, run in front]
