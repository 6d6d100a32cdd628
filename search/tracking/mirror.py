"""What MLflow shows of a search. Every write can be repeated, so after a fault we just write again."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar

import yaml
from mlflow.entities import Metric, Param, RunTag, ViewType
from mlflow.utils.mlflow_tags import MLFLOW_PARENT_RUN_ID

from bertoxic.core.version import code_version
from bertoxic.metrics.span_scores import Scores
from bertoxic.recipe.schema import Recipe
from search.analysis.gain import compare
from search.registry.version.catalog import all_pages
from search.store import tags
from search.store.connection import connect
from search.store.runs import Run
from search.store.search import Search
from search.store.storage import StorageError
from search.tracking import views
from search.tracking.status import DISK_TAG, RECIPE_TAG

T = TypeVar("T")
Texts = dict[str, str]

_STATUS = {"running": "RUNNING", "complete": "FINISHED", "pruned": "FINISHED", "failed": "FAILED"}
DISK_CHECK_SECONDS = 60


@dataclass
class Logged:
    """What MLflow holds of a run, so that only what has changed is sent."""

    id: str
    status: str
    tags: dict[str, str]
    latest: dict[str, float | None] = field(default_factory=dict)
    parameters: dict[str, str] = field(default_factory=dict)
    points: int = 0
    """How many of its curves' points this process has sent."""


class Mirror:
    """A run's status is written last, so a run that MLflow shows as ended has all its curves."""

    def __init__(self, search: Search) -> None:
        self._search, self._client = search, connect()
        self._constants = {
            tags.SEARCH_TAG: search.name,
            "code_version": code_version(),
            **{f"data_version.{name}": version for name, version in search.inputs.splits.versions().items()},
        }
        self.logged: dict[str, Logged] = {}
        self._experiment: str | None = None
        self._blanks = views.blank_parameters(search.space)
        self._disk_checked: tuple[str, int] | None = None

    def write_run(self, run: Run, ending: bool) -> None:
        logged, points = self._ensure(run), []
        if logged.status == "DELETED":
            return
        if not run.ended or logged.status != _STATUS[run.state]:
            points = list(_curves(run))[logged.points :]
            if not logged.parameters:
                self._client.log_text(logged.id, Recipe.from_keys(run.recipe).to_yaml(), "recipe.yaml")
            if run.traceback:
                self._client.log_text(logged.id, run.traceback, "error.txt")
        if "error" in logged.tags and not run.error:  # The run is being tried again.
            self._client.delete_tag(logged.id, "error")
            del logged.tags["error"]
        latest = logged.latest | {point.key: point.value for point in points}
        row = _changed(views.row_metrics(self._search, run), latest)
        run_tags = _changed(self._tags(run), logged.tags)
        wanted = views.parameters(self._blanks, run)  # MLflow lets none change.
        parameters = {key: value for key, value in wanted.items() if key not in logged.parameters}
        # Of a metric's points MLflow shows the last at the highest step. An extension can change them again.
        step = max(_final_step(run), len(self._search.runs))
        self._log(logged.id, points + _points(row, time.time(), step), run_tags, parameters)
        logged.points += len(points)
        logged.latest = latest | row
        logged.tags |= run_tags
        logged.parameters |= parameters
        self.write_status(run, ending)

    def write_status(self, run: Run, ending: bool) -> None:
        logged, status = self.logged[run.id], "KILLED" if ending and not run.ended else _STATUS[run.state]
        if status != logged.status:
            self._set_status(logged.id, status, run.ended)
            logged.status = status

    def write_parent(self) -> None:
        search, record, index = self._search, self._search.record, self._search.runs.index()
        run_tags = self._constants | {
            tags.STAGE_TAG: record.stage,
            tags.HEARTBEAT_TAG: str(round(time.time())),
            tags.PLANNED_TRIALS_TAG: str(search.space.settings.budget.trials),
        }
        metrics = {"trials_done": index.ended, "best_dev_span_f1": index.best.dev_f1 if index.best else None}
        if record.is_trained and record.winner and record.verdict and search.scorecard:
            metrics |= search.scorecard.metrics()
            run_tags |= {
                "winner": record.winner.weights,
                "model_uri": f"models:/{search.space.settings.registry_name}/{record.verdict.version}",
                "false_alarms": str(search.scorecard.false_alarm_rate),
                "mlflow.note.content": views.description(search, record.winner, record.verdict),
            }
            if found := compare(search):
                metrics["gain_dev_span_f1"], run_tags["baseline"] = found.gain.mean, found.baseline.id
        # For `status` on a machine that does not reach the storage. Listing S3 takes a while.
        moment = record.stage, int(time.monotonic() // DISK_CHECK_SECONDS)
        if moment != self._disk_checked:
            with suppress(StorageError):
                run_tags[DISK_TAG] = str(search.folder.size())
        at = index.last_end or record.created
        self._log(record.run_id, _points(metrics, at, index.ended), run_tags, {})
        self._disk_checked = moment

    def write_space(self) -> None:
        space = self._search.space
        self._client.set_experiment_tag(self._look_up(), views.VIEW_TAG, views.trials_view(space))
        text = yaml.safe_dump(space.content, sort_keys=False, allow_unicode=True)
        self._client.log_text(self._search.record.run_id, text, "space.yaml")

    def write_parent_status(self, status: str) -> None:
        run_id = self._search.record.run_id
        if self._client.get_run(run_id).info.status != status:
            self._set_status(run_id, status)

    def _tags(self, run: Run) -> dict[str, str]:
        run_tags = {
            tags.STATE_TAG: run.state,
            "error": run.error and run.error[:2000],
            "change": run.change,
            "voters": ", ".join(run.voters),
            "recipe_name": self._search.space.name_of(run.recipe),
            RECIPE_TAG: json.dumps(run.recipe) if run.purpose == "trial" else None,
        }
        # A vote or a retraining that won before an extension keeps its row.
        has_row = run.id in self.logged and views.STANDING_TAG in self.logged[run.id].tags
        if run.purpose == "trial" or views.is_winner(self._search, run) or has_row:
            run_tags[views.STANDING_TAG] = views.standing(self._search, run)
        if run.outcome:
            record = run.outcome.record
            run_tags |= {
                "decoder": run.outcome.decoder,
                "device": record.device,
                "code_version": record.code_version,
                **{f"data_version.{name}": version for name, version in record.data_versions.items()},
            }
        return {key: value for key, value in run_tags.items() if value}

    def _log(self, run_id: str, points: list[Metric], run_tags: Texts, parameters: Texts) -> None:
        params = [Param(*each) for each in parameters.items()]
        self._client.log_batch(run_id, points, params, [RunTag(*each) for each in run_tags.items()])

    def _set_status(self, run_id: str, status: str, ended: float | None = None) -> None:
        if status == "RUNNING":
            self._client.update_run(run_id, status)
        else:
            self._client.set_terminated(run_id, status, _millis(ended or time.time()))

    def _look_up(self) -> str:
        """Learn which runs MLflow has, if that is not known. Returns the experiment."""
        if self._experiment is None:
            experiment = self._client.get_run(self._search.record.run_id).info.experiment_id
            for found in all_pages(self._client.search_runs, [experiment], run_view_type=ViewType.ALL):
                info, data = found.info, found.data
                status = info.status if info.lifecycle_stage == "active" else "DELETED"
                if run_id := data.tags.get(tags.RUN_TAG):
                    self.logged[run_id] = Logged(info.run_id, status, data.tags, data.metrics, data.params)
            self._experiment = experiment
        return self._experiment

    def _ensure(self, run: Run) -> Logged:
        experiment = self._look_up()
        if run.id not in self.logged:
            parent = self._ensure(self._search.runs[run.of]).id if run.of else self._search.record.run_id
            run_tags = {MLFLOW_PARENT_RUN_ID: parent, tags.RUN_TAG: run.id, tags.KIND_TAG: run.purpose}
            run_tags |= self._constants | self._tags(run)
            # If no answer comes, the run may have been made all the same, so the ids are looked up again.
            self._experiment = None
            made = self._client.create_run(experiment, _millis(run.started), run_tags, run.id)
            self._experiment = experiment
            self.logged[run.id] = Logged(made.info.run_id, "RUNNING", run_tags)
        return self.logged[run.id]


def _changed(wanted: Mapping[str, T], logged: Mapping[str, T]) -> dict[str, T]:
    return {key: value for key, value in wanted.items() if logged.get(key) != value}


def _curves(run: Run) -> Iterator[Metric]:
    """The times are derived, not read from the clock, so that MLflow drops a point that it already has."""
    for order, report in enumerate(run.reports):
        losses = {"loss" if report.dev else f"{report.part}_loss": report.loss}
        yield from _points(losses | _span_scores(report.dev), run.started + order / 1000, report.step)
    if not run.ended:
        return
    # MLflow's tables show a metric's last step, which should be the weights that were kept.
    final = {"cost_seconds": run.seconds, "folds_span_f1": run.folds_f1, **_span_scores(run.dev)}
    if run.outcome:
        record = run.outcome.record
        final |= {
            "cost_tokens": record.tokens,
            "false_alarms_tuning": record.false_alarms_tuning,
            "posts_per_second": record.posts_per_second,
            "size": run.outcome.size,
        }
    yield from _points(final, run.started + len(run.reports) / 1000, _final_step(run))


def _final_step(run: Run) -> int:
    return max((report.step for report in run.span_reports), default=0) + 1


def _points(values: Mapping[str, float | None], seconds: float, step: int) -> list[Metric]:
    return [Metric(key, value, _millis(seconds), step) for key, value in values.items() if value is not None]


def _span_scores(dev: Scores | None) -> dict[str, float]:
    return {f"dev_span_{name}": getattr(dev, name) for name in ("f1", "precision", "recall") if dev}


def _millis(seconds: float) -> int:
    return round(seconds * 1000)
