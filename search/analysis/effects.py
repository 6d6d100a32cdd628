"""What the ablations show: the effect on dev F1 of each single change to the winner."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from search.common.estimates import Estimate
from search.store.runs import Run
from search.store.search import Search


@dataclass(frozen=True)
class Effect:
    change: str
    seeds: int
    """Those on which both the changed and the unchanged recipe finished."""
    estimate: Estimate | None
    """Changed minus unchanged."""
    breaks_bound: bool
    """On some seed the change had too many false alarms."""

    @property
    def reading(self) -> str:
        if self.estimate is None or self.estimate.includes_zero:
            return "can't tell"
        return "better" if self.estimate.mean > 0 else "worse"


def ablation_effects(search: Search) -> list[Effect]:
    """The most harmful change first, which is the most useful part of the winner."""
    winner = search.record.winner
    by_change: dict[str | None, list[Run]] = defaultdict(list)
    for run in search.of_kind("ablation"):
        if winner and run.of == winner.trial:
            by_change[run.change].append(run)
    baseline = _scores_by_seed(by_change[None])
    effects = [_effect(change, runs, baseline) for change, runs in by_change.items() if change is not None]
    return sorted(effects, key=lambda effect: effect.estimate.mean if effect.estimate else np.inf)


def _effect(change: str, runs: list[Run], baseline: dict[int, tuple[float, ...]]) -> Effect:
    changed = _scores_by_seed(runs)
    rows = [np.subtract(changed[seed], baseline[seed]) for seed in changed if seed in baseline]
    estimate = Estimate.of_effect(np.array(rows)) if rows else None
    breaks_bound = any(run.is_whole and not run.objective.within_bound for run in runs)
    return Effect(change, len(rows), estimate, breaks_bound)


def _scores_by_seed(runs: list[Run]) -> dict[int, tuple[float, ...]]:
    return {
        run.recipe["train.seed"]: run.outcome.record.dev_f1_per_post
        for run in runs
        if run.outcome and run.is_whole
    }
