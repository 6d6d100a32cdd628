"""ASHA, with rungs at a quarter and a half of each trial's own run."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from ray.tune.experiment import Trial
from ray.tune.schedulers import ASHAScheduler

from bertoxic.record import Report
from search.state.runs import Run, objective

FIRST_RUNG = 0.25
# ASHA never uses the controller that it is handed.
_NO_CONTROLLER: Any = None


class Pruner(ASHAScheduler):
    """Knows trials by our ids, not by Tune's, so that its rungs can be refilled from stored reports."""

    def __init__(self, runs: Mapping[str, Run]) -> None:
        super().__init__(
            time_attr="progress",
            metric="objective",
            mode="max",
            max_t=1,
            grace_period=FIRST_RUNG,  # type: ignore[arg-type]
            reduction_factor=2,
            stop_last_trials=False,
        )
        self._runs = runs
        for run in runs.values():
            for report in run.span_reports:
                self.decide(run, report)

    def decide(self, run: Run, report: Report) -> str:
        if run.kind != "trial" or not report.dev or report.progress >= 1:
            return self.CONTINUE
        # A trial keeps its best weights, so its best report so far is what it has to show.
        merits = [earlier.merit for earlier in run.span_reports if earlier.step < report.step]
        result = {"progress": report.progress, "objective": objective(max([*merits, report.merit]))}
        stand_in: Any = SimpleNamespace(trial_id=run.id)
        super().on_trial_add(_NO_CONTROLLER, stand_in)
        decision = super().on_trial_result(_NO_CONTROLLER, stand_in, result)
        super().on_trial_remove(_NO_CONTROLLER, stand_in)
        return self.CONTINUE if decision == self.CONTINUE or self._is_spared(run) else decision

    def _is_spared(self, run: Run) -> bool:
        # The trials that set the bar may have failed since, and then this one is the only hope.
        rivals = (other for other in self._runs.values() if other.id != run.id)
        return run.requested or not any(other.state in {"complete", "running"} for other in rivals)

    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict) -> str:
        return (
            self.decide(self._runs[trial.config["run"]], result["report"])
            if "report" in result
            else self.CONTINUE
        )

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        pass

    def on_trial_complete(self, tune_controller: Any, trial: Trial, result: dict) -> None:
        pass

    def on_trial_remove(self, tune_controller: Any, trial: Trial) -> None:
        pass
